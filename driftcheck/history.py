"""The `history` command: checks every published version of a chart against its release."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from driftcheck import versions
from driftcheck.config.target import Target
from driftcheck.engine import judge
from driftcheck.engine.check_run import CheckRun
from driftcheck.engine.options import CheckOptions
from driftcheck.engine.run import apply_policy, check_request
from driftcheck.errors import CheckError, NotFoundError, join_names
from driftcheck.fetcher.git import GitRepository, as_git_source
from driftcheck.fetcher.source import Source
from driftcheck.inputs.fetch import fetch_reference
from driftcheck.inputs.request import CheckRequest, DriftRequest
from driftcheck.model import Command, Report, Unchecked
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.parallel import map_in_parallel


def run_history(runtime: Runtime, options: CheckOptions, constraint: str | None) -> Report:
    """Check each published version of one chart that is in the range `constraint`."""
    policy = options.build_policy(runtime)
    target, *others = options.select_targets(policy.config)
    if others:
        raise CheckError("history is for one chart. Name its target.")
    charts = _list_charts(runtime, target, constraint)
    for release in target.release:
        release.prefetch_versions(runtime)
    name = target.name or target.chart.name
    targets = [replace(target, name=name, chart=chart, release=_match_releases(target, chart)) for chart in charts]
    requests = [options.build_request(DriftRequest, each, Command.HISTORY) for each in targets]
    check_runs = map_in_parallel(partial(_check_version, runtime), requests, runtime.progress)
    return Report(tuple(judge.build_result(each, policy) for each in apply_policy(runtime, check_runs, policy)))


def _check_version(runtime: Runtime, request: CheckRequest) -> CheckRun:
    """Check one version of the chart.

    A file of roles or webhooks is often younger than the chart. A source that did not exist yet is listed as not
    checked, provided that the others have all of the chart's CRDs.
    """
    whole = check_request(runtime, request)
    chart, releases = whole.candidate, request.target.release
    if not whole.error or chart is None:
        return whole
    absent = [each for each in releases if _is_absent(partial(fetch_reference, runtime, request, each, chart))]
    if len(absent) in (0, len(releases)):
        return whole
    target = replace(request.target, release=tuple(each for each in releases if each not in absent))
    rest = check_request(runtime, replace(request, target=target))
    if rest.error or rest.uncompared:
        return whole
    gaps = (Unchecked("reference", "", f"{each} does not exist for this version.") for each in absent)
    return replace(rest, unchecked=(*rest.unchecked, *gaps))


def _list_charts(runtime: Runtime, target: Target, constraint: str | None) -> list[Source]:
    """List the chart's published versions in the range, oldest first."""
    published = _find_published(target)
    tags = published.tags(runtime, published.chart_name(runtime))
    written = published.fixed_version
    wanted = constraint or next((version for version, tag in tags.items() if tag == written), written) or "*"
    charts = [published.at(tags[version]) for version in reversed(versions.in_range(tags, wanted))]
    if isinstance(published, GitRepository):
        absences = map_in_parallel(_is_absent, [partial(chart.fetch, runtime) for chart in charts], runtime.progress)
        # The tags from before the chart was written are no fault. If all lack it, the first says so.
        charts = [chart for chart, is_absent in zip(charts, absences, strict=True) if not is_absent] or charts[-1:]
    if not charts:
        raise CheckError(
            f"{published} has no stable version in that range. Its newest are: "
            f"{join_names(versions.newest_first(tags))}."
        )
    return charts


def _find_published(target: Target) -> Source:
    """Return where the chart's versions are.

    For a local chart, that is its `previous`, or else its repository's tags.
    """
    if target.chart.path is None:
        return target.chart
    if target.previous and target.previous.has_versions:
        return target.previous.at(None) if target.previous.fixed_version else target.previous
    return as_git_source(target.chart)


def _is_absent(fetch: Callable[[], object]) -> bool:
    """Tell whether a fetch fails because the thing does not exist, and not for any other reason."""
    try:
        fetch()
    except CheckError as error:
        return isinstance(error, NotFoundError)
    return False


def _match_releases(target: Target, chart: Source) -> tuple[Source, ...]:
    """Return the releases for one chart version.

    Files beside a local chart are read at the chart's tag, or else at that of its appVersion.
    """
    if target.chart.path is None:
        return target.release
    tag = chart.version if isinstance(chart, GitRepository) and not chart.is_remote else None
    return tuple(as_git_source(release).at(tag) if release.path else release for release in target.release)
