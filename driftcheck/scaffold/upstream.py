"""Guesses the upstream of a chart's CRDs. Each guess is tried."""

import posixpath
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple, Self

from driftcheck.config.target import Target
from driftcheck.engine.check_run import CheckRun
from driftcheck.engine.run import check_request
from driftcheck.errors import CheckError
from driftcheck.fetcher.content import FetchedContent, read_chart_metadata
from driftcheck.fetcher.git import GitRepository, as_git_source
from driftcheck.fetcher.github import GitHubRelease
from driftcheck.fetcher.source import Source
from driftcheck.inputs import fetch
from driftcheck.inputs.request import DriftRequest
from driftcheck.model import Command, Finding
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.failure import error_text
from driftcheck.runtime.files import boundary_of
from driftcheck.runtime.git import Repository
from driftcheck.scaffold import generated, guess_sources
from driftcheck.scaffold.guess_repositories import (
    RepositoryGuess,
    guess_for_dependencies,
    guess_repositories,
    parse_repository,
)
from driftcheck.scaffold.guess_values import try_render

_MOST_COMMITS = 20
_LEAST_COMMITS = 3
_MOST_REPOSITORIES = 16
# The operator is built here, so the CRDs here are no mere copy.
_SIGNS_OF_AN_OPERATOR = ("config/crd", "PROJECT", "go.mod", "Cargo.toml", "pom.xml", "build.gradle", "Dockerfile")

SourceFinder = Callable[[set[str]], Iterable[Source]]
"""Given the CRDs that are still wanted, the sources that may have them."""


class UpstreamGuess(NamedTuple):
    """A source that was seen to define some of a chart's CRDs."""

    source: Source
    crds: set[str]
    """The chart's CRDs that it defines."""
    origin: str
    is_elsewhere: bool = False
    """It is in another repository than the chart."""


def collect_crds(releases: Iterable[UpstreamGuess]) -> set[str]:
    """Return the names of all the CRDs that these guesses define."""
    return {name for release in releases for name in release.crds}


def _is_meant_for_crds(source: Source) -> bool:
    """Tell whether a source exists to publish CRDs, unlike a directory of examples that happens to have them."""
    return isinstance(source, GitHubRelease) or "crd" in source.text.lower()


def _count_faults(result: CheckRun) -> tuple[int, int]:
    return len(result.active("error")), len(result.active("warning"))


class UpstreamSearch:
    """A search for the releases that have one chart's CRDs.

    They are chosen by the CRDs that they have, not by the verdict.
    """

    def __init__(self, runtime: Runtime, target: Target) -> None:
        self.runtime, self.request = runtime, DriftRequest(target, Command.CHECK)
        rendered = try_render(runtime, target)
        if rendered.error:
            raise rendered.error
        self.crds = set(rendered.crds)
        self.content = fetch.fetch_candidate(runtime, self.request).content
        path = target.chart.path
        top = boundary_of(Path(path)) if path else None
        self.checkout = top if top and (top / ".git").exists() else None
        self.address = Repository(runtime.programs, self.checkout).origin() if self.checkout else target.chart.location
        guesses = guess_repositories(self.content.unpacked_files(), self.content.app_version, self.address)
        self.leads = guesses[:_MOST_REPOSITORIES]
        self.foreign_crds: dict[str, str] = {}
        """The CRDs that are another chart's part of the project, each with that chart's name."""
        self.failures: list[str] = []
        """Why each guess did not work."""
        self.given: list[Source] = []
        self.generated: list[Source] = []
        """The guesses that were passed over because they are made from the chart."""

    @cached_property
    def _chart_in_checkout(self) -> str:
        """The chart's directory from the top of its checkout, or "" if it is in none."""
        return as_git_source(self.request.target.chart).selector or "" if self.checkout else ""

    @cached_property
    def _build_commands(self) -> list[str]:
        return generated.read_build_commands(self.checkout) if self.checkout and self._chart_in_checkout else []

    @property
    def name(self) -> str:
        """The chart's name."""
        assert self.content.chart
        return self.content.chart.name

    @property
    def has_only_copies_of_chart(self) -> bool:
        """The repository keeps its CRDs in the chart, and makes any other copy from that."""
        return bool(self.generated) or generated.is_generator_output(self._build_commands, self._chart_in_checkout)

    def learn_from(self, neighbours: Iterable[Self]) -> None:
        """Take into account the other charts of the repository.

        One with none of the same CRDs may ship the rest of the project's. One with the same CRDs and a related name,
        as NAME and NAME-crds have, may know their upstream.
        """
        version = self.content.app_version
        for other in neighbours:
            if not other.crds & self.crds:
                self.foreign_crds |= dict.fromkeys(other.crds, other.name)
            elif version and (self.name.startswith(other.name) or other.name.startswith(self.name)):
                known = {lead.repository for lead in self.leads}
                self.leads += [
                    RepositoryGuess(lead.repository, None, version, f"the chart {other.name}")
                    for lead in other.leads
                    if lead.repository not in known and lead.placeholder is None
                ]

    def check_against(self, sources: Iterable[Source]) -> CheckRun:
        """Compare the chart with these sources, leaving out what is said of other charts' CRDs."""
        result = self._check_once(sources)
        return replace(result, findings=tuple(each for each in result.findings if each.crd not in self.foreign_crds))

    def list_foreign_findings(self, sources: Iterable[Source]) -> list[Finding]:
        """Return the errors and warnings about CRDs that another chart ships in this one's place."""
        return [each for each in self._check_once(sources).active("error", "warning") if each.crd in self.foreign_crds]

    def _check_once(self, sources: Iterable[Source]) -> CheckRun:
        request = replace(self.request, target=replace(self.request.target, release=tuple(sources)))
        return self.runtime.memo.once(("guess", request), lambda: check_request(self.runtime, request))

    def guess_upstreams(self) -> list[UpstreamGuess]:
        """Find sources that define the chart's CRDs, from what the chart and its repository show."""
        bundled = self._search_repositories(guess_for_dependencies(self.content.unpacked_files()), self.crds)
        wanted, top = self.crds - collect_crds(bundled), self.checkout or Path()
        beside = partial(guess_sources.guess_local_paths, self.runtime.memo, top, self._chart_in_checkout)
        here = self._cover_crds([beside], wanted, "the files here") if self.request.target.chart.path else []
        others = [lead for lead in self.leads if lead.repository != parse_repository(self.address)]
        has_operator = any((top / sign).exists() for sign in _SIGNS_OF_AN_OPERATOR)
        if not here and self.has_only_copies_of_chart:
            # Where the operator is built elsewhere, the chart's CRDs may themselves be a copy of its.
            return bundled if has_operator else self._search_repositories(others, wanted) + bundled
        if not here or not has_operator:
            return (self._search_repositories(self.leads, wanted) or self._hold_to_tag(here) or here) + bundled
        return self._choose_own_source(here) + bundled + self._search_repositories(others, wanted - collect_crds(here))

    def confirm_upstream(self, source: Source) -> list[UpstreamGuess]:
        """Try a source that the user gave. A repository that does not work as it stands is searched."""
        runtime, version = self.runtime, self.content.app_version
        self.given.append(source)
        found = self._cover_crds([lambda _: [source]], self.crds, "--release")
        if not found and isinstance(source, GitHubRelease) and not (source.selector or source.version):
            found = self._search_repositories([RepositoryGuess(source.location, None, version, "--release")], self.crds)
        if not found and isinstance(source, GitRepository) and not source.selector:
            tag = source.fill_placeholders(self.content, version).version or version
            search = partial(guess_sources.search_repository, runtime, source, tag)
            found = self._cover_crds([search], self.crds, "--release")
        return found

    def _choose_own_source(self, here: list[UpstreamGuess]) -> list[UpstreamGuess]:
        """Choose between the CRDs beside the chart and the release's.

        Some projects copy the CRDs into the chart only for a release.
        """
        written = read_chart_metadata(self.runtime.cache, self.content.files())
        is_tags_version = written.app_version != self.content.app_version
        if is_tags_version:
            return here
        if tagged := self._hold_to_tag(here):
            return tagged
        if self._is_passing(here):
            return here
        released = self._search_repositories(self.leads, collect_crds(here))
        if collect_crds(released) != collect_crds(here) or not self._is_passing(released):
            return here
        origin = f", as {here[0].source} has changed since that release"
        return [each._replace(origin=each.origin + origin, is_elsewhere=False) for each in released]

    def _hold_to_tag(self, here: list[UpstreamGuess]) -> list[UpstreamGuess]:
        """Return the same paths at the chart's own tag, if the chart is a released one. Otherwise return none."""
        if not (here and self.checkout):
            return []
        version = self.content.app_version
        spelled = ("{app_version}", version) if version else ("{chart_version}", self.content.label)
        origin = "the files here at the chart's tag, since the chart follows releases"
        try:
            tagged = [
                each._replace(source=guess_sources.guess_own_tag(self.runtime, each.source, *spelled), origin=origin)
                for each in here
            ]
        except CheckError:
            return []
        then, now = (self.check_against(each.source for each in guesses) for guesses in (tagged, here))
        if then.error or set(then.uncompared) - set(now.uncompared):
            return []
        if _count_faults(then) < _count_faults(now) and not then.active("error"):
            return tagged
        return tagged if _count_faults(then) <= _count_faults(now) and self._changes_apart(here[0].source) else []

    def _changes_apart(self, crds: Source) -> bool:
        """Tell whether most of the last commits that changed these CRDs left the chart as it was."""
        assert self.checkout and self.content.chart
        git = Repository(self.runtime.programs, self.checkout, offline=True).git
        path = f":(literal){as_git_source(crds).selector}"
        commits = git.rev_list("HEAD", "--", path, no_merges=True, max_count=_MOST_COMMITS).split()
        if len(commits) < _LEAST_COMMITS:
            return False
        # The chart's CRDs may be in a chart beside it.
        addresses = (each.get("repository", "") for each in self.content.chart.dependencies)
        beside = (address.removeprefix("file://") for address in addresses if address.startswith("file://"))
        directories = (posixpath.normpath(posixpath.join(self._chart_in_checkout, each)) for each in (".", *beside))
        charts = [f":(literal){each}" for each in directories if not each.startswith(("../", "/"))]
        together = git.log(*commits, "--", *charts, no_walk=True, format="%H").split()
        return len(together) < len(commits) / 2

    def _is_generated(self, source: Source, content: FetchedContent) -> bool:
        """Tell whether a guess in the chart's own project is made from the chart."""
        if source in self.given or self._is_elsewhere(source) or self.content.chart is None:
            return False
        if generated.has_marks_of_chart(content.files(), self.content.chart.name):
            return True
        if not self._build_commands or isinstance(source, GitHubRelease):
            return False
        path = (as_git_source(source) if source.path else source).selector
        return bool(path) and generated.is_written_from_chart(self._build_commands, path or "", self._chart_in_checkout)

    def _is_passing(self, releases: list[UpstreamGuess]) -> bool:
        result = self.check_against(each.source for each in releases)
        return not result.error and not result.active("error")

    def _search_repositories(self, leads: Iterable[RepositoryGuess], wanted: set[str]) -> list[UpstreamGuess]:
        """Look for the wanted CRDs in each repository's release assets, and then in its files."""
        found: list[UpstreamGuess] = []
        for lead in leads:
            options: list[SourceFinder] = [
                lambda _, lead=lead: guess_sources.guess_assets(self.runtime, lead),  # type: ignore[misc]
                partial(guess_sources.guess_git_paths, self.runtime, lead),
            ]
            found += self._cover_crds(options, wanted - collect_crds(found), lead.origin)
        return found

    def _cover_crds(self, options: list[SourceFinder], wanted: set[str], origin: str) -> list[UpstreamGuess]:
        """Pick the source with most of the wanted CRDs, and then others for the rest."""
        found: list[UpstreamGuess] = []
        while (rest := wanted - collect_crds(found)) and (best := self._pick_source(options, rest)):
            found.append(UpstreamGuess(*best, origin, self._is_elsewhere(best[0])))
        return found

    def _pick_source(self, options: list[SourceFinder], wanted: set[str]) -> tuple[Source, set[str]] | None:
        """Return the source that has most of the wanted CRDs, with their names."""
        tried: dict[Source, set[str]] = {}
        for sources in options:
            try:
                for source in sources(wanted):
                    # A kustomization's bases lack its patches, so they are only for the CRDs that it leaves out.
                    is_base = any(source.text == f"{other.text}/bases" and crds for other, crds in tried.items())
                    tried[source] = set() if is_base else self._try_source(source, wanted)
                    if tried[source] == wanted:
                        return source, wanted
            except CheckError as error:
                self.failures.append(error_text(error))
        useful = (item for item in tried.items() if item[1])
        return max(useful, key=lambda item: (len(item[1]), _is_meant_for_crds(item[0])), default=None)

    def _try_source(self, source: Source, wanted: set[str]) -> set[str]:
        """Return the chart's CRDs that a source defines.

        It counts for none if another source was chosen for one of them, since the two could differ.
        """
        result = self.check_against([source])
        held = set() if result.error else self.crds - set(result.uncompared)
        if held and self._is_generated(source, result.references[0].content):
            self.generated.append(source)
            self.failures.append(f"{source} is generated from the chart.")
            return set()
        if not held:
            self.failures.append(result.error or f"{source} has none of the chart's CRDs.")
        return held if held <= wanted else set()

    def _is_elsewhere(self, source: Source) -> bool:
        theirs = source.location if isinstance(source, GitHubRelease) else parse_repository(source.location)
        ours = parse_repository(self.address)
        return source.is_remote and not (theirs and ours and theirs.lower() == ours.lower())
