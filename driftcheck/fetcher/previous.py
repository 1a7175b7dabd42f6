"""Choosing, among a chart's published versions, the one that users upgrade from."""

import posixpath
from collections.abc import Callable, Iterable
from typing import Generic, NamedTuple, TypeVar

from driftcheck import versions
from driftcheck.errors import NotFoundError
from driftcheck.fetcher.content import FetchedContent
from driftcheck.fetcher.source import Source
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.files import Files

S = TypeVar("S", bound=Source)

# helm package rewrites or adds these.
_PACKAGING_FILES = ("Chart.yaml", "Chart.lock", "requirements.lock", ".helmignore")


class PublishedChart(NamedTuple, Generic[S]):
    source: S
    version: str


def choose_previous(
    runtime: Runtime,
    current: FetchedContent,
    version: str,
    published: Iterable[PublishedChart[S]],
    has_branched: Callable[[S, S], bool] = lambda earlier, newest: False,
) -> PublishedChart[S] | None:
    """Choose the newest published chart, unless the current one is published itself or is a patch of an older line.

    `published` comes newest first. `has_branched` says whether the current chart's git branch has the first of two
    charts and lacks the second.
    """
    now = versions.parse(version)
    newest = earlier = None
    is_published = False
    for chart in published:
        then = versions.parse(chart.version)
        if now and then and then > now:
            if versions.is_placeholder(version):
                return chart  # A main branch that is numbered only at release time continues no older line.
            newest = newest or chart
            continue
        if then == now:
            try:
                content = chart.source.fetch(runtime)
            except NotFoundError:
                continue  # A release can be made before its chart is uploaded.
            if _is_same_chart(content, current):
                is_published = True
                continue
        earlier = chart
        break
    if newest is None or is_published:
        return earlier
    if earlier is None or not _is_older_line(version, earlier.version, newest.version):
        return newest
    if versions.parse(earlier.version) != now or has_branched(earlier.source, newest.source):
        return earlier
    # The version was not raised, which is also how a main branch looks whose Chart.yaml lags behind its releases.
    apps = (earlier.source.fetch(runtime).app_version, current.app_version, newest.source.fetch(runtime).app_version)
    old, ours, new = (versions.parse(app or "") for app in apps)
    return earlier if old and ours and new and old < ours < new else newest


def _is_older_line(version: str, earlier: str, newest: str) -> bool:
    """Tell whether `version` continues the major or minor line of `earlier`, which `newest` has left."""
    ours, before, latest = (versions.parse(text) for text in (version, earlier, newest))
    if not (ours and before and latest):
        return False
    if latest.major > ours.major:
        return before.major == ours.major
    return latest.minor > ours.minor and (before.major, before.minor) == (ours.major, ours.minor)


def _is_same_chart(published: FetchedContent, current: FetchedContent) -> bool:
    if published.digest == current.digest:
        return True
    if published.chart is None or current.chart is None:
        return False
    return (
        (published.app_version or "") in versions.spellings(current.app_version or "")
        and published.chart.dependencies == current.chart.dependencies
        and _own_files(published) == _own_files(current)
    )


def _own_files(chart: FetchedContent) -> Files:
    files = chart.unpacked_files()
    return {name: data for name, data in files.items() if posixpath.basename(name) not in _PACKAGING_FILES}
