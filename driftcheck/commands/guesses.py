"""What init guesses about a chart: the values that switch its CRDs on, and their upstream. Each guess is tried."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from driftcheck.commands import guess_sources
from driftcheck.commands.guess_repositories import Lead, dependencies_leads, own_leads, repository_in
from driftcheck.errors import CheckError
from driftcheck.helm.switches import crd_switches
from driftcheck.model import Command
from driftcheck.pipeline import resolve
from driftcheck.pipeline.examination import Examination
from driftcheck.pipeline.load import bundle_from
from driftcheck.pipeline.request import Question, Request
from driftcheck.pipeline.run import examination
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.failure import error_text
from driftcheck.runtime.files import boundary_of
from driftcheck.runtime.git import Repository
from driftcheck.sources.content import Content, chart_of
from driftcheck.sources.git import GitRepository
from driftcheck.sources.github import GitHubRelease
from driftcheck.sources.source import Source
from driftcheck.targets.target import Target, Values

_MOST_SWITCHES = 8
_MOST_REPOSITORIES = 16
# The operator is built here, so the CRDs here are no mere copy.
_SIGNS_OF_AN_OPERATOR = ("config/crd", "PROJECT", "go.mod", "Cargo.toml", "pom.xml", "build.gradle", "Dockerfile")

Options = Callable[[set[str]], Iterable[Source]]
"""Given the CRDs that are still wanted, the sources that may have them."""


class Release(NamedTuple):
    source: Source
    crds: set[str]
    """Those of the chart's that it was seen to have."""
    origin: str
    is_elsewhere: bool = False
    """It is another repository's."""


def _crds(runtime: Runtime, target: Target) -> set[str]:
    return set(bundle_from(resolve.candidate_of(runtime, Request(target, Question.INSTALL, Command.LINT))).by_name)


def switched_on(runtime: Runtime, target: Target, content: Content) -> Target:
    """Keep each likely switch that makes the chart render more CRDs."""

    def number(option: Target) -> int:
        try:
            return len(_crds(runtime, option))
        except CheckError:
            return 0

    most = number(target)
    for switch in crd_switches(content.spread())[:_MOST_SWITCHES]:
        if (found := number(option := replace(target, values=target.values.extended(Values(set=(switch,)))))) > most:
            target, most = option, found
    return target


def covered(releases: Iterable[Release]) -> set[str]:
    return {name for release in releases for name in release.crds}


def _is_meant_for_crds(source: Source) -> bool:
    """Unlike a directory of examples, which only happens to have them."""
    return isinstance(source, GitHubRelease) or "crd" in source.text.lower()


class Search:
    """For the releases that have one chart's CRDs. They are chosen by the CRDs that they have, not by the verdict."""

    def __init__(self, runtime: Runtime, target: Target) -> None:
        self.runtime, self.request = runtime, Request(target, Question.DRIFT, Command.CHECK)
        self.crds = _crds(runtime, target)
        self.content = resolve.candidate_of(runtime, self.request).content
        path = target.chart.path
        top = boundary_of(Path(path)) if path else None
        self.checkout = top if top and (top / ".git").exists() else None
        self.address = Repository(runtime.programs, self.checkout).origin() if self.checkout else target.chart.location
        self.leads = own_leads(self.content.spread(), self.content.app_version, self.address)[:_MOST_REPOSITORIES]
        self.failures: list[str] = []
        """Why each guess did not work."""

    def checked(self, sources: Iterable[Source]) -> Examination:
        target = replace(self.request.target, release=tuple(sources))
        return examination(self.runtime, replace(self.request, target=target))

    def guessed(self) -> list[Release]:
        bundled = self._following(dependencies_leads(self.content.spread()), self.crds)
        wanted, top = self.crds - covered(bundled), self.checkout or Path()
        beside = partial(guess_sources.here, self.runtime, top)
        here = self._cover([beside], wanted, "the files here") if self.request.target.chart.path else []
        if not here or not any((top / sign).exists() for sign in _SIGNS_OF_AN_OPERATOR):
            return (self._following(self.leads, wanted) or here) + bundled
        others = [lead for lead in self.leads if lead.repository != repository_in(self.address)]
        return self._in_own_repository(here) + bundled + self._following(others, wanted - covered(here))

    def given(self, source: Source) -> list[Release]:
        """A repository that does not work as it stands is searched."""
        runtime, version = self.runtime, self.content.app_version
        found = self._cover([lambda _: [source]], self.crds, "--release")
        if not found and isinstance(source, GitHubRelease) and not (source.selector or source.version):
            found = self._following([Lead(source.location, None, version, "--release")], self.crds)
        if not found and isinstance(source, GitRepository) and not source.selector:
            tag = source.filled(self.content, version).version or version
            found = self._cover([partial(guess_sources.in_repository, runtime, source, tag)], self.crds, "--release")
        return found

    def _in_own_repository(self, here: list[Release]) -> list[Release]:
        """Some projects copy the CRDs only for a release. Their chart is then sound for its appVersion."""
        is_tags_version = chart_of(self.runtime.cache, self.content.files()).app_version != self.content.app_version
        if is_tags_version or self._passes(here):
            return here
        released = self._following(self.leads, covered(here))
        if covered(released) != covered(here) or not self._passes(released):
            return here
        origin = f", as {here[0].source} has changed since that release"
        return [each._replace(origin=each.origin + origin, is_elsewhere=False) for each in released]

    def _passes(self, releases: list[Release]) -> bool:
        result = self.checked(each.source for each in releases)
        return not result.error and not result.active("error")

    def _following(self, leads: Iterable[Lead], wanted: set[str]) -> list[Release]:
        found: list[Release] = []
        for lead in leads:
            options: list[Options] = [
                lambda _, lead=lead: guess_sources.assets(self.runtime, lead),  # type: ignore[misc]
                partial(guess_sources.on_git_host, self.runtime, lead),
            ]
            found += self._cover(options, wanted - covered(found), lead.origin)
        return found

    def _cover(self, options: list[Options], wanted: set[str], origin: str) -> list[Release]:
        """The source with most of the CRDs, and then others for the rest."""
        found: list[Release] = []
        while (rest := wanted - covered(found)) and (best := self._best(options, rest)):
            found.append(Release(*best, origin, self._is_elsewhere(best[0])))
        return found

    def _best(self, options: list[Options], wanted: set[str]) -> tuple[Source, set[str]] | None:
        tried: dict[Source, set[str]] = {}
        for sources in options:
            try:
                for source in sources(wanted):
                    # A kustomization's bases lack its patches, so they are only for the CRDs that it leaves out.
                    is_base = any(source.text == f"{other.text}/bases" and crds for other, crds in tried.items())
                    tried[source] = set() if is_base else self._held_by(source, wanted)
                    if tried[source] == wanted:
                        return source, wanted
            except CheckError as error:
                self.failures.append(error_text(error))
        useful = (item for item in tried.items() if item[1])
        return max(useful, key=lambda item: (len(item[1]), _is_meant_for_crds(item[0])), default=None)

    def _held_by(self, source: Source, wanted: set[str]) -> set[str]:
        """Nothing where it also has a CRD that another release was chosen for, since the two could differ."""
        result = self.runtime.memo.once(("guess", self.request, source), lambda: self.checked([source]))
        held = set() if result.error else self.crds - set(result.observed.uncompared)
        if not held:
            self.failures.append(result.error or f"{source} has none of the chart's CRDs.")
        return held if held <= wanted else set()

    def _is_elsewhere(self, source: Source) -> bool:
        theirs = source.location if isinstance(source, GitHubRelease) else repository_in(source.location)
        ours = repository_in(self.address)
        return source.is_remote and not (theirs and ours and theirs.lower() == ours.lower())
