"""Finds the upstream files that hold the operator's roles and admission webhooks."""

import contextlib
import posixpath
from collections.abc import Iterator
from dataclasses import replace

from driftcheck.errors import CheckError
from driftcheck.fetcher.git import GitRepository
from driftcheck.fetcher.github import GitHubRelease
from driftcheck.fetcher.local import LocalPath
from driftcheck.fetcher.source import Source
from driftcheck.inputs import fetch
from driftcheck.inputs.operator_setup import read_setup_objects
from driftcheck.rollout.operator_setup import ROLES, WEBHOOKS
from driftcheck.rollout.roles import is_for_people
from driftcheck.scaffold import guess_sources
from driftcheck.scaffold.upstream import UpstreamSearch
from driftcheck.values import maps_at, texts_at

_KINDS = {"roles": ROLES, "admission webhooks": WEBHOOKS}
# Where controller-gen writes them, below the directory that also has crd/.
_FILES = {"roles": "rbac/role.yaml", "admission webhooks": "webhook/manifests.yaml"}


def guess_setup_sources(search: UpstreamSearch, releases: list[Source]) -> list[tuple[Source, str]]:
    """Return the sources to add to `releases`, each with what it holds. The chart must have such objects too."""
    wanted = _list_holdings(search, None)
    for release in releases:
        wanted -= _list_holdings(search, release)
    found: list[tuple[Source, str]] = []
    for release in releases:
        for source in _list_candidates(search, release, wanted) if wanted else ():
            held = _list_holdings(search, source) & wanted
            if held and not search.check_against([*releases, *(each for each, _ in found), source]).error:
                found.append((source, " and ".join(name for name in _KINDS if name in held)))
                wanted -= held
            if not wanted:
                break
    return found


def _list_candidates(search: UpstreamSearch, release: Source, wanted: set[str]) -> Iterator[Source]:
    """Yield the places in a release's own project that may hold roles or webhooks."""
    files = [file for name, file in _FILES.items() if name in wanted]
    if isinstance(release, LocalPath):
        yield from (LocalPath(posixpath.join(_find_config(release.location), file)) for file in files)
    elif isinstance(release, GitRepository):
        config = _find_config(release.selector or "")
        yield from (replace(release, selector=posixpath.join(config, file)) for file in files)
    elif isinstance(release, GitHubRelease):
        for lead in (lead for lead in search.leads if lead.repository == release.location):
            with contextlib.suppress(CheckError):
                yield from guess_sources.guess_assets(search.runtime, lead)
        if host := guess_sources.find_git_host(search.runtime):
            url = f"{host}/{release.location}"
            yield from (GitRepository(url, release.version, f"config/{file}") for file in files)


def _find_config(crds: str) -> str:
    """Return the directory above crd/ or crds/ in a path, or else kubebuilder's own."""
    parts = crds.split("/")
    return next(("/".join(parts[:index]) for index, part in enumerate(parts) if part in ("crd", "crds")), "config")


def _list_holdings(search: UpstreamSearch, source: Source | None) -> set[str]:
    """Say which of roles and webhooks a source has for the chart's API groups. None stands for the chart itself."""
    groups = {name.partition(".")[2] for name in search.crds}
    try:
        side = fetch.fetch_candidate(search.runtime, search.request)
        if source:
            side = fetch.fetch_reference(search.runtime, search.request, source, side)
        objects = [each for each in read_setup_objects(side) if not (each.kind in ROLES and is_for_people(each))]
    except CheckError:
        return set()
    held = set()
    for each in objects:
        holders = maps_at(each.body, "webhooks") or [each.body]
        named = {group for one in holders for rule in maps_at(one, "rules") for group in texts_at(rule, "apiGroups")}
        if source is None or named & groups:
            held |= {name for name, kinds in _KINDS.items() if each.kind in kinds}
    return held
