"""What init guesses about a chart: the values that switch its CRDs on, and their upstream. Each guess is tried."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from driftcheck.config import Target
from driftcheck.errors import CheckError
from driftcheck.fetch import github
from driftcheck.fetch.content import Content
from driftcheck.fetch.load import spread
from driftcheck.fetch.source import parse_source
from driftcheck.fetch.switches import crd_switches
from driftcheck.jobs.compare import run_target
from driftcheck.jobs.settings import Settings
from driftcheck.jobs.sides import Fetched
from driftcheck.model import Result
from driftcheck.net.github import PUBLIC_API, connect
from driftcheck.net.session import Session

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


def switched_on(session: Session, target: Target, content: Content) -> Target:
    """Keep each likely switch that makes the chart render more CRDs."""

    def crds(option: Target) -> int:
        try:
            return len(Fetched(session, option, content).bundle().by_name)
        except CheckError:
            return 0

    most = crds(target)
    for switch in crd_switches(spread(content))[: 2 * _MOST_TRIES]:
        if (found := crds(option := replace(target, set=(*target.set, switch)))) > most:
            target, most = option, found
    Fetched(session, target, content).bundle()  # With none at all, this says why.
    return target


def upstream_of(session: Session, target: Target, content: Content) -> Upstream:
    """The first release that has the chart's CRDs, or else the directory here that has most of them."""

    def tried(option: str) -> Result:
        return run_target(session, replace(target, release=(parse_source(option),)), "check", Settings())

    repositories, errors = _repositories(content), []
    for option in (option for name in repositories for option in _published(session, name, content)):
        result = tried(option)
        if result.crds_compared and result.reference:
            return Upstream(option, f"guessed from Chart.yaml; {result.reference.version} has {_share(result)}")
        errors.append(result.error or f"{option} has none of the chart's CRDs.")
    beside = {option: tried(option) for option in (_generated_here() if target.chart.kind == "local" else ())}
    best = max(beside, key=lambda option: beside[option].crds_compared, default=None)
    if best and beside[best].crds_compared:
        return Upstream(best, f"guessed: no release was found, and this has {_share(beside[best])}")
    if not repositories:
        return Upstream(None, "Chart.yaml names no GitHub repository in sources or home")
    return Upstream(f"github:{repositories[0]}", f"guessed from Chart.yaml, and not confirmed: {errors[0]}")


def _share(result: Result) -> str:
    return f"{result.crds_compared} of the chart's {result.crds_compared + len(result.uncompared)} CRDs"


def _repositories(content: Content) -> list[str]:
    found = map(_REPOSITORY.match, content.chart.links if content.chart else [])
    names = dict.fromkeys(match[1] for match in found if match)
    # A repository of charts is the least likely to be the operator's.
    return sorted(names, key=lambda name: bool(re.search(r"helm|charts?$", name)))[:_MOST_TRIES]


def _published(session: Session, repository: str, content: Content) -> Iterator[str]:
    yield (plain := f"github:{repository}")
    version = content.chart.app_version if content.chart else None
    try:
        names = github.likely_assets(session, parse_source(plain), version)
    except CheckError:
        return
    for name in names[:_MOST_TRIES]:
        yield f"{plain}#{name.replace(version.removeprefix('v'), '{version}') if version else name}"
    # Projects that publish no asset keep their CRDs where kubebuilder puts them.
    if connect(session).api == PUBLIC_API:
        yield from (f"git:{PUBLIC_GIT}/{repository}#{path}" for path in ("config/crd", "config/crd/bases"))


def _generated_here() -> list[str]:
    """Where an operator's own repository keeps its CRDs. A kustomization comes before its unpatched bases."""
    paths = (path.replace(os.sep, "/") for path, is_chart in directories_here() if not is_chart)
    found = [path for path in paths if re.search(r"(^|/)crds?(/bases)?$", path) and not re.search(r"\btest", path)]
    return [f"./{path}" for path in found[: 2 * _MOST_TRIES]]
