"""The `history` command: checks every published version of a chart against its release."""

from dataclasses import replace
from functools import partial

from driftcheck import versions
from driftcheck.config.target import Target
from driftcheck.engine.options import CheckOptions
from driftcheck.engine.run import run_requests
from driftcheck.errors import CheckError, NotFoundError, join_names
from driftcheck.fetcher.git import GitRepository, as_git_source
from driftcheck.fetcher.source import Source
from driftcheck.inputs.request import DriftRequest
from driftcheck.model import Command, Report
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
    return run_requests(
        runtime, [options.build_request(DriftRequest, each, Command.HISTORY) for each in targets], policy
    )


def _list_charts(runtime: Runtime, target: Target, constraint: str | None) -> list[Source]:
    """List the chart's published versions in the range, oldest first."""
    published = _find_published(target)
    tags = published.tags(runtime, published.chart_name(runtime))
    written = published.fixed_version
    wanted = constraint or next((version for version, tag in tags.items() if tag == written), written) or "*"
    charts = [published.at(tags[version]) for version in reversed(versions.in_range(tags, wanted))]
    if isinstance(published, GitRepository):
        found = map_in_parallel(partial(_is_fetchable, runtime), charts, runtime.progress)
        # The tags from before the chart was written are no fault. If all lack it, the first says so.
        charts = [chart for chart, exists in zip(charts, found, strict=True) if exists] or charts[-1:]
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


def _is_fetchable(runtime: Runtime, chart: Source) -> bool:
    try:
        chart.fetch(runtime)
    except CheckError as error:
        return not isinstance(error, NotFoundError)
    return True


def _match_releases(target: Target, chart: Source) -> tuple[Source, ...]:
    """Return the releases for one chart version.

    Files beside a local chart are read at the chart's tag, or else at that of its appVersion.
    """
    if target.chart.path is None:
        return target.release
    tag = chart.version if isinstance(chart, GitRepository) and not chart.is_remote else None
    return tuple(as_git_source(release).at(tag) if release.path else release for release in target.release)
