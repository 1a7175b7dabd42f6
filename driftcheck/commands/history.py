"""history: every published chart version against its release."""

from dataclasses import replace
from functools import partial

from driftcheck import versions
from driftcheck.commands.options import Options
from driftcheck.errors import CheckError, NotFoundError, listing
from driftcheck.model import Command, Report
from driftcheck.pipeline.request import Question
from driftcheck.pipeline.run import run
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.parallel import in_parallel
from driftcheck.sources.git import GitRepository, in_git
from driftcheck.sources.source import Source
from driftcheck.targets.target import Target


def history(runtime: Runtime, options: Options, constraint: str | None) -> Report:
    policy = options.policy()
    target, *others = options.targets(policy.config)
    if others:
        raise CheckError("history is for one chart. Name its target.")
    charts = _charts(runtime, target, constraint)
    for release in target.release:
        release.expect_many(runtime)
    name = target.name or target.chart.name
    targets = [replace(target, name=name, chart=chart, release=_releases(target, chart)) for chart in charts]
    return run(runtime, [options.request(each, Question.DRIFT, Command.HISTORY) for each in targets], policy)


def _charts(runtime: Runtime, target: Target, constraint: str | None) -> list[Source]:
    """Oldest first."""
    published = _published(target)
    tags = published.tags(runtime, published.chart_name(runtime))
    written = published.fixed_version
    wanted = constraint or next((version for version, tag in tags.items() if tag == written), written) or "*"
    charts = [published.at(tags[version]) for version in reversed(versions.in_range(tags, wanted))]
    if isinstance(published, GitRepository):
        found = in_parallel(partial(_exists, runtime), charts, runtime.progress)
        # The tags from before the chart was written are no fault. If all lack it, the first says so.
        charts = [chart for chart, exists in zip(charts, found, strict=True) if exists] or charts[-1:]
    if not charts:
        raise CheckError(
            f"{published} has no stable version in that range. Its newest are: {listing(versions.newest_first(tags))}."
        )
    return charts


def _published(target: Target) -> Source:
    """Where the chart's versions are. For a local chart, that is its `previous`, or else its repository's tags."""
    if target.chart.path is None:
        return target.chart
    if target.previous and target.previous.has_versions:
        return target.previous.at(None) if target.previous.fixed_version else target.previous
    return in_git(target.chart)


def _exists(runtime: Runtime, chart: Source) -> bool:
    try:
        chart.fetch(runtime)
    except CheckError as error:
        return not isinstance(error, NotFoundError)
    return True


def _releases(target: Target, chart: Source) -> tuple[Source, ...]:
    """Files beside a local chart are read as they were at the chart's tag, or else at that of its appVersion."""
    if target.chart.path is None:
        return target.release
    tag = chart.version if isinstance(chart, GitRepository) and not chart.is_remote else None
    return tuple(in_git(release).at(tag) if release.path else release for release in target.release)
