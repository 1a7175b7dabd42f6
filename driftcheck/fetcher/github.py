"""Fetch the assets of a GitHub release."""

import contextlib
import fnmatch
import re
from dataclasses import replace
from functools import partial
from typing import Any, Self
from urllib.parse import quote

from driftcheck import versions
from driftcheck.errors import CheckError, NotFoundError, join_names
from driftcheck.fetcher import placeholders
from driftcheck.fetcher.content import FetchedContent, content_from_files
from driftcheck.fetcher.one_file import content_from_bytes
from driftcheck.fetcher.previous import PublishedChart, choose_previous
from driftcheck.fetcher.source import PublishedVersion, Source
from driftcheck.fetcher.tags import TagSeries, names_chart
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.files import SizeBudget
from driftcheck.runtime.github import GitHub, connect
from driftcheck.runtime.http import Http, OfflineError
from driftcheck.values import maps_at

ReleaseJson = dict[str, Any]

_YAML = re.compile(r"\.ya?ml(\.gz)?$", re.I)
_READABLE = re.compile(r"\.(ya?ml|json)(\.gz)?$|\.(tgz|tar|tar\.gz|zip)$", re.I)
_DEFAULT_PAGE = 30
_MOST_RELEASES_TRIED = 5


class GitHubRelease(Source):
    """The source `github:OWNER/REPO[@TAG][#ASSET]`: the assets of a release."""

    prefix = "github:"
    form = "github:OWNER/REPO[@TAG][#ASSET]"
    location_pattern = r"([\w.-]+(:\d+)?/)?\w[\w.-]*/(?!\.+$)[\w.-]+"
    has_versions = True
    needs_app_version = True

    def chart_name(self, runtime: Runtime) -> str:
        """Take the chart's name from the selected asset, which is named NAME-VERSION.tgz."""
        return re.split(r"-?v?[*{]|-v?\d+\.|\.tgz", self.selector or "")[0] or self.name

    def previous_to(self, runtime: Runtime, current: FetchedContent) -> Self | None:
        """Choose the release that users upgrade from. Tags with the chart's name count the chart's versions."""
        if self.fixed_version or current.chart is None:
            return self
        tags = self.tags(runtime, current.chart.name)
        prefix = versions.split_tag(next(iter(tags.values()), ""))[0]
        is_charts = "{chart_version}" in self.version if self.version else names_chart(prefix, current.chart.name)
        now = (current.label if is_charts else current.app_version) or ""
        if not versions.parse(now):
            return self
        if is_charts or (self.selector and not _YAML.search(self.selector) and self._holds_chart(runtime, tags)):
            charts = (PublishedChart(self.at(tags[each]), each) for each in versions.newest_first(tags))
            found = choose_previous(runtime, current, now, charts)
            return found.source if found else None
        # These are the operator's own releases, and those from the chart's appVersion on are in no chart yet.
        earlier = versions.older_than(tags, now)
        return self.at(tags[earlier[0]]) if earlier else None

    def _holds_chart(self, runtime: Runtime, tags: TagSeries) -> bool:
        """Tell whether the selected asset is a chart, in the newest release that has one."""
        for version in versions.newest_first(tags)[:_MOST_RELEASES_TRIED]:
            with contextlib.suppress(NotFoundError):
                return self.at(tags[version]).fetch(runtime).chart is not None
        return False

    def prefetch_versions(self, runtime: Runtime) -> None:
        """List the releases once, to answer for every tag. If that fails, each version's fetch says why."""
        if not placeholders.has_any(self.location):
            with contextlib.suppress(CheckError):
                self.list_versions(runtime)

    def _fetch(self, runtime: Runtime, app_version: str | None) -> FetchedContent:
        client, repository = self._connect(runtime.http)
        return client.read_public(partial(self._read_release, runtime, repository, app_version))

    def _read_release(
        self, runtime: Runtime, repository: str, app_version: str | None, client: GitHub
    ) -> FetchedContent:
        """Find the release, choose its assets and download them."""
        release, is_listed = _find_release(client, repository, self.version or app_version)
        tag, assets = release["tag_name"], _uploaded_assets(release.get("assets"))
        chosen = _choose_assets(assets, self.selector)
        is_first_choice = bool(chosen) and (is_listed or bool(self.selector) or "crd" in chosen[0]["name"].lower())
        # The list inside a release may be cut short.
        if not is_first_choice or len(assets) >= _DEFAULT_PAGE:
            path = f"{repository}/releases/{quote(str(release.get('id')), safe='')}/assets"
            try:
                assets = runtime.memo.once((client, path), lambda: _uploaded_assets(list(client.pages(path)))) or assets
            except (OfflineError, NotFoundError):
                if not chosen and runtime.offline:
                    raise
            chosen = _choose_assets(assets, self.selector)
        names = join_names((asset["name"] for asset in assets), 20)
        advice = (
            f"The assets of {tag} are: {names}. Choose one with #NAME, or read the repository with git:URL#config/crd."
        )
        if not chosen:
            raise NotFoundError(
                f"no asset {f'matches #{self.selector}' if self.selector else 'is YAML or has crd in its name'}. "
                f"{advice}"
            )
        budget, files = SizeBudget(), {}
        for asset in chosen:
            files[asset["name"]] = client.download(asset)
            budget.spend(asset["name"], len(files[asset["name"]]))
        if len(files) == 1:
            content = content_from_bytes(runtime, *files.popitem())
        else:
            content = content_from_files(runtime.cache, files)
        return replace(content, version=tag, release=tag, hint=advice)

    def _list_versions(self, runtime: Runtime) -> list[PublishedVersion]:
        client, repository = self._connect(runtime.http)
        releases = client.read_public(lambda each: _list_releases(each, repository))
        return list(map(PublishedVersion, _stable_tags(releases)))

    def likely_assets(self, http: Http, version: str | None) -> list[str]:
        """Return the names of a release's assets that may hold CRDs, likeliest first."""
        client, repository = self._connect(http)
        release = client.read_public(lambda each: _find_release(each, repository, version))[0]
        assets = _uploaded_assets(release.get("assets"))
        likely = [*_choose_assets(assets, None), *(asset for asset in assets if _YAML.search(asset["name"]))]
        return list(dict.fromkeys(asset["name"] for asset in likely))

    def _connect(self, http: Http) -> tuple[GitHub, str]:
        """Return the client for the source's host, and the API path of its repository."""
        *host, owner, name = self.location.removesuffix(".git").split("/")
        return connect(http, host[0] if host else None), f"/repos/{owner}/{name}"


def _list_releases(client: GitHub, repository: str) -> dict[str, ReleaseJson]:
    """Return the repository's published releases, by tag. They are listed once in a run."""

    def read() -> dict[str, ReleaseJson]:
        releases = client.pages(f"{repository}/releases", may_be_cut=True)
        tagged = (item for item in releases if isinstance(item.get("tag_name"), str))
        return {item["tag_name"]: item for item in tagged if not item.get("draft")}

    return client.http.memo.once((client, repository), read)


def _stable_tags(releases: dict[str, ReleaseJson]) -> list[str]:
    return versions.drop_build_ids(tag for tag, release in releases.items() if not release.get("prerelease"))


def _find_release(client: GitHub, repository: str, version: str | None) -> tuple[ReleaseJson, bool]:
    """Return the release for a version, or the newest, and whether it came from the list of all releases.

    That list is used once anything has needed it.
    """
    tags = versions.spellings(version) if version else ()
    if version is None or client.http.memo.knows((client, repository)):
        releases = _list_releases(client, repository)
        for tag in tags or versions.newest_first(_stable_tags(releases))[:1]:
            if tag in releases:
                return releases[tag], True
    # The list may have been cut before this release.
    misses = []
    for tag in tags:
        path = f"{repository}/releases/tags/{quote(tag, safe='')}"
        try:
            return {"tag_name": tag} | client.http.memo.once((client, path), partial(client.get, path)), False
        except (NotFoundError, OfflineError) as error:
            misses.append(error)
    if misses and client.http.offline:
        raise misses[-1]
    if version and versions.is_placeholder(version):
        raise NotFoundError(
            f"{version} is a placeholder, and the chart is at no git tag that could stand for it. Fetch the tags "
            "(fetch-depth: 0 in a workflow), or name the release with @TAG."
        )
    spelled = " or ".join(tags)
    tried = f"no release is tagged {spelled}" if tags else "no release has a stable version as its tag"
    raise NotFoundError(
        f"{tried}, or the repository is missing or not permitted. Name the tag with @TAG, where {{version}} may "
        "stand; a private repository needs GITHUB_TOKEN."
    )


def _uploaded_assets(assets: Any) -> list[dict[str, Any]]:
    """Return the assets whose upload has finished, sorted by name."""
    named = (asset for asset in maps_at(assets) if isinstance(asset.get("name"), str))
    uploaded = (asset for asset in named if asset.get("state", "uploaded") == "uploaded")
    return sorted(uploaded, key=lambda asset: asset["name"])


def _choose_assets(assets: list[dict[str, Any]], selector: str | None) -> list[dict[str, Any]]:
    """Return the assets that match the selector. Without one, prefer those with crd in their name, then any YAML."""
    if selector:
        matching = [asset for asset in assets if fnmatch.fnmatchcase(asset["name"], selector)]
        return [asset for asset in matching if _READABLE.search(asset["name"])] or matching
    crds = [asset for asset in assets if "crd" in asset["name"].lower() and _READABLE.search(asset["name"])]
    plain = [asset for asset in assets if _YAML.search(asset["name"])]
    return [asset for asset in crds if asset in plain] or crds or plain
