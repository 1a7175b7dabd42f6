"""Lists the sources in one project that may have a chart's CRDs, likeliest first."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from driftcheck import versions
from driftcheck.errors import CheckError
from driftcheck.fetcher.git import GitRepository, as_git_source
from driftcheck.fetcher.github import GitHubRelease
from driftcheck.fetcher.local import LocalPath
from driftcheck.fetcher.source import Source
from driftcheck.fetcher.tags import names_chart
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.git import Repository
from driftcheck.runtime.github import PUBLIC_API, connect
from driftcheck.runtime.http import Http
from driftcheck.runtime.memo import Memo
from driftcheck.runtime.programs import Programs
from driftcheck.scaffold.guess_paths import find_crd_paths, rank_paths
from driftcheck.scaffold.guess_repositories import RepositoryGuess

_PUBLIC_GIT = "https://github.com"
_MOST_TRIES = 4

SourceT = TypeVar("SourceT", bound=Source)


def guess_local_paths(memo: Memo, top: Path, chart: str, wanted: set[str]) -> list[Source]:
    """List the paths below `top` that may define the wanted CRDs. `chart` is the chart's directory from there."""
    found = memo.once(("holdings", top), lambda: find_crd_paths(top))
    paths = (Path(os.path.relpath(top / path)).as_posix() for path in rank_paths(found, wanted, chart)[:_MOST_TRIES])
    return list(map(LocalPath, paths))


def guess_assets(runtime: Runtime, lead: RepositoryGuess) -> Iterator[Source]:
    """Yield a project's GitHub release, and then those of its assets that may hold CRDs."""
    release, tag = _follow_tags(runtime, GitHubRelease(lead.repository), lead)
    yield release
    for name in release.likely_assets(runtime.http, tag)[:_MOST_TRIES]:
        number = (lead.version or "").removeprefix("v")
        # Only {version} leaves the v out, so another placeholder cannot be put in an asset's name.
        selector = name.replace(number, "*" if lead.placeholder else "{version}") if number else name
        yield replace(release, selector=selector)


def guess_git_paths(runtime: Runtime, lead: RepositoryGuess, wanted: set[str]) -> Iterator[Source]:
    """Yield the paths in a project's git repository that may define the wanted CRDs."""
    if host := find_git_host(runtime):
        tagged = _follow_tags(runtime, GitRepository(f"{host}/{lead.repository}"), lead)
        yield from search_repository(runtime, *tagged, wanted)


def search_repository(runtime: Runtime, repository: GitRepository, tag: str | None, wanted: set[str]) -> list[Source]:
    """Check out a repository at a tag, and list the paths that may define the wanted CRDs."""

    def survey() -> dict[str, set[str]]:
        with repository.at(tag).temporary_checkout(runtime) as top:
            return find_crd_paths(top)

    found = runtime.memo.once(("holdings", repository.location, tag), survey)
    return [replace(repository, selector=path) for path in rank_paths(found, wanted)[:_MOST_TRIES]]


def guess_own_tag(runtime: Runtime, local: Source, placeholder: str, version: str | None) -> Source:
    """Return a path of the working tree as it is at the tag for the chart's version, which `placeholder` stands for."""
    return _follow_tags(runtime, as_git_source(local), RepositoryGuess("", placeholder, version, ""))[0]


def _follow_tags(runtime: Runtime, source: SourceT, lead: RepositoryGuess) -> tuple[SourceT, str]:
    """Return a source that follows the chart's version, with the prefix that the project's tags have, and
    today's tag.
    """
    if lead.version is None:
        raise CheckError(f"{source}: the chart has no appVersion to choose a release by.")
    spellings = versions.spellings(lead.version)
    tags = [item.version for item in source.list_versions(runtime) if versions.split_tag(item.version)[1] in spellings]
    # Tags such as api/v1.2.3 and chart-1.2.3 are another part's.
    own = [tag for tag in tags if "/" not in tag and not names_chart(versions.split_tag(tag)[0], "")]
    tag = min(own or [lead.version], key=len)
    if not versions.split_tag(tag)[0] or tag == lead.version:
        return source.at(lead.placeholder), tag
    written = lead.version if lead.placeholder and tag.endswith(lead.version) else lead.version.removeprefix("v")
    return source.at(tag.removesuffix(written) + (lead.placeholder or "{version}")), tag


def find_git_host(runtime: Runtime) -> str | None:
    """Return the host to clone from. It is chosen once in a run."""
    return runtime.memo.once("git host", lambda: _choose_git_host(runtime.http, runtime.programs))


def _choose_git_host(http: Http, programs: Programs) -> str | None:
    """Return the host to clone from.

    A workflow on another GitHub may reach github.com only if git is set up to use a mirror.
    """
    if connect(http).api == PUBLIC_API:
        return _PUBLIC_GIT
    example = f"{_PUBLIC_GIT}/owner/name"
    nowhere = Repository(programs, programs.workspace.scratch())
    is_mirrored = nowhere.git.ls_remote(example, get_url=True) != example
    return _PUBLIC_GIT if is_mirrored else os.environ.get("GITHUB_SERVER_URL", "").rstrip("/")
