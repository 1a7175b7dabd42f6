"""What init guesses about a chart: the values that switch its CRDs on, and their upstream. Each guess is tried."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from driftcheck.crd.definition import Bundle
from driftcheck.errors import CheckError
from driftcheck.helm.switches import crd_switches
from driftcheck.model import Command
from driftcheck.pipeline import resolve
from driftcheck.pipeline.examination import Examination
from driftcheck.pipeline.load import bundle_from
from driftcheck.pipeline.request import Question, Request
from driftcheck.pipeline.run import examination
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.github import PUBLIC_API, connect
from driftcheck.sources.content import Content
from driftcheck.sources.github import GitHubRelease
from driftcheck.sources.kinds import parse_source
from driftcheck.targets.target import Target, Values

PUBLIC_GIT = "https://github.com"
_MOST_TRIES = 4
_REPOSITORY = re.compile(r"(?:https?://|git@)(?:www\.)?github\.com[/:](\w[\w.-]*/\w[\w.-]*?)(?:\.git)?(?:[/#?]|$)")


class Upstream(NamedTuple):
    source: str | None
    remark: str


def directories_here() -> Iterator[tuple[str, bool]]:
    """The project's own directories, each with whether it is a chart. Charts are not entered."""
    for directory, names, files in os.walk("."):
        is_chart = "Chart.yaml" in files
        yield os.path.normpath(directory), is_chart
        names[:] = sorted(
            name
            for name in names
            if not is_chart and not name.startswith(".") and name not in ("node_modules", "vendor")
        )


def _bundle(runtime: Runtime, target: Target) -> Bundle:
    return bundle_from(resolve.candidate_of(runtime, Request(target, Question.INSTALL, Command.LINT)))


def switched_on(runtime: Runtime, target: Target, content: Content) -> Target:
    """Keep each likely switch that makes the chart render more CRDs."""

    def crds(option: Target) -> int:
        try:
            return len(_bundle(runtime, option).by_name)
        except CheckError:
            return 0

    most = crds(target)
    for switch in crd_switches(content.spread())[: 2 * _MOST_TRIES]:
        if (found := crds(option := replace(target, values=target.values.extended(Values(set=(switch,)))))) > most:
            target, most = option, found
    _bundle(runtime, target)  # With none at all, this says why.
    return target


def upstream_of(runtime: Runtime, target: Target, content: Content) -> Upstream:
    """The first release that has the chart's CRDs, or else the directory here that has most of them."""

    def tried(option: str) -> Examination:
        return examination(
            runtime, Request(replace(target, release=(parse_source(option),)), Question.DRIFT, Command.CHECK)
        )

    repositories, errors = _repositories(content), []
    for option in (option for name in repositories for option in _published(runtime, name, content)):
        result = tried(option)
        if result.observed.crds_compared:
            return Upstream(
                option, f"guessed from Chart.yaml; {result.references[0].side.version} has {_share(result)}"
            )
        errors.append(result.error or f"{option} has none of the chart's CRDs.")
    beside = {option: tried(option) for option in (_generated_here() if target.chart.path else ())}
    best = max(beside, key=lambda option: beside[option].observed.crds_compared, default=None)
    if best and beside[best].observed.crds_compared:
        return Upstream(best, f"guessed: no release was found, and this has {_share(beside[best])}")
    if not repositories:
        return Upstream(None, "Chart.yaml names no GitHub repository in sources or home")
    return Upstream(f"github:{repositories[0]}", f"guessed from Chart.yaml, and not confirmed: {errors[0]}")


def _share(result: Examination) -> str:
    shared = result.observed.crds_compared
    return f"{shared} of the chart's {shared + len(result.observed.uncompared)} CRDs"


def _repositories(content: Content) -> list[str]:
    found = map(_REPOSITORY.match, content.chart.links if content.chart else [])
    names = dict.fromkeys(match[1] for match in found if match)
    # A repository of charts is the least likely to be the operator's.
    return sorted(names, key=lambda name: bool(re.search(r"helm|charts?$", name)))[:_MOST_TRIES]


def _published(runtime: Runtime, repository: str, content: Content) -> Iterator[str]:
    yield (plain := f"github:{repository}")
    version = content.chart.app_version if content.chart else None
    try:
        names = GitHubRelease(repository).likely_assets(runtime, version)
    except CheckError:
        return
    for name in names[:_MOST_TRIES]:
        yield f"{plain}#{name.replace(version.removeprefix('v'), '{version}') if version else name}"
    # Projects that publish no asset keep their CRDs where kubebuilder puts them.
    if connect(runtime.http).api == PUBLIC_API:
        yield from (f"git:{PUBLIC_GIT}/{repository}#{path}" for path in ("config/crd", "config/crd/bases"))


def _generated_here() -> list[str]:
    """Where an operator's own repository keeps its CRDs. A kustomization comes before its unpatched bases."""
    paths = (path.replace(os.sep, "/") for path, is_chart in directories_here() if not is_chart)
    found = [path for path in paths if re.search(r"(^|/)crds?(/bases)?$", path) and not re.search(r"\btest", path)]
    return [f"./{path}" for path in found[: 2 * _MOST_TRIES]]
