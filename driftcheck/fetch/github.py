"""The assets of a GitHub release."""

import fnmatch
import re
from dataclasses import replace
from functools import partial
from typing import Any
from urllib.parse import quote

from driftcheck import versions
from driftcheck.errors import CheckError, NotFoundError, listing
from driftcheck.fetch.content import Content, from_bytes, from_files
from driftcheck.fetch.files import Budget
from driftcheck.fetch.source import Source
from driftcheck.fetch.sources import Published
from driftcheck.net.github import GitHub, connect
from driftcheck.net.http import OfflineError
from driftcheck.net.session import Session

Release = dict[str, Any]

_YAML = re.compile(r"\.ya?ml(\.gz)?$", re.I)
_READABLE = re.compile(r"\.(ya?ml|json)(\.gz)?$|\.(tgz|tar|tar\.gz|zip)$", re.I)
_DEFAULT_PAGE = 30


def fetch(session: Session, source: Source, app_version: str | None) -> Content:
    client, repository = _client(session, source)
    release, is_listed = _release(client, repository, source.version or app_version)
    tag, assets = release["tag_name"], _uploaded(release.get("assets"))
    chosen = _choose(assets, source.selector)
    is_first_choice = bool(chosen) and (is_listed or bool(source.selector) or "crd" in chosen[0]["name"].lower())
    # The list inside a release may be cut short.
    if not is_first_choice or len(assets) >= _DEFAULT_PAGE:
        path = f"{repository}/releases/{quote(str(release.get('id')), safe='')}/assets"
        try:
            assets = session.once((client.api, path), lambda: _uploaded(list(client.pages(path)))) or assets
        except (OfflineError, NotFoundError):
            if not chosen and session.offline:
                raise
        chosen = _choose(assets, source.selector)
    names = listing((asset["name"] for asset in assets), 20)
    advice = f"The assets of {tag} are: {names}. Choose one with #NAME, or read the repository with git:URL#config/crd."
    if not chosen:
        raise CheckError(
            f"no asset {f'matches #{source.selector}' if source.selector else 'is YAML or has crd in its name'}. "
            f"{advice}"
        )
    budget, files = Budget(), {}
    for asset in chosen:
        files[asset["name"]] = client.download(asset)
        budget.spend(asset["name"], len(files[asset["name"]]))
    content = from_bytes(session, source, *files.popitem()) if len(files) == 1 else from_files(session, source, files)
    return replace(content, version=tag, hint=advice)


def published(session: Session, source: Source) -> list[Published]:
    releases = _all_releases(*_client(session, source))
    return [Published(tag) for tag, release in releases.items() if not release.get("prerelease")]


def likely_assets(session: Session, source: Source, version: str | None) -> list[str]:
    """The names of a release's assets that may hold CRDs, likeliest first."""
    assets = _uploaded(_release(*_client(session, source), version)[0].get("assets"))
    return list(
        dict.fromkeys(
            asset["name"]
            for asset in (*_choose(assets, None), *(asset for asset in assets if _YAML.search(asset["name"])))
        )
    )


def _client(session: Session, source: Source) -> tuple[GitHub, str]:
    *host, owner, name = source.location.removesuffix(".git").split("/")
    return connect(session, host[0] if host else None), f"/repos/{owner}/{name}"


def _all_releases(client: GitHub, repository: str) -> dict[str, Release]:
    def read() -> dict[str, Release]:
        releases = client.pages(f"{repository}/releases")
        return {
            item["tag_name"]: item
            for item in releases
            if isinstance(item.get("tag_name"), str) and not item.get("draft")
        }

    return client.session.once((client.api, repository), read)


def _release(client: GitHub, repository: str, version: str | None) -> tuple[Release, bool]:
    """The release, and whether it came from the list of all, which is used once anything has needed it."""
    if version is None or client.session.knows((client.api, repository)):
        releases = _all_releases(client, repository)
        stable = versions.newest_first(tag for tag, release in releases.items() if not release.get("prerelease"))
        for tag in versions.spellings(version) if version else stable[:1]:
            if tag in releases:
                return releases[tag], True
    else:
        misses = []
        for tag in versions.spellings(version):
            path = f"{repository}/releases/tags/{quote(tag, safe='')}"
            try:
                return {"tag_name": tag} | client.session.once((client.api, path), partial(client.get, path)), False
            except (NotFoundError, OfflineError) as error:
                misses.append(error)
        if client.session.offline:
            raise misses[-1]
    tried = (
        f"no release is tagged {' or '.join(versions.spellings(version))}"
        if version
        else "no release has a stable version as its tag"
    )
    raise NotFoundError(
        f"{tried}, or the repository is missing or not permitted. Name the tag with @TAG, where {{version}} may "
        "stand; a private repository needs GITHUB_TOKEN."
    )


def _uploaded(assets: Any) -> list[dict[str, Any]]:
    named = (
        asset
        for asset in (assets if isinstance(assets, list) else ())
        if isinstance(asset, dict) and isinstance(asset.get("name"), str)
    )
    return sorted(
        (asset for asset in named if asset.get("state", "uploaded") == "uploaded"), key=lambda asset: asset["name"]
    )


def _choose(assets: list[dict[str, Any]], selector: str | None) -> list[dict[str, Any]]:
    if selector:
        matching = [asset for asset in assets if fnmatch.fnmatchcase(asset["name"], selector)]
        return [asset for asset in matching if _READABLE.search(asset["name"])] or matching
    crds = [asset for asset in assets if "crd" in asset["name"].lower() and _READABLE.search(asset["name"])]
    return (
        [asset for asset in crds if _YAML.search(asset["name"])]
        or crds
        or [asset for asset in assets if _YAML.search(asset["name"])]
    )
