"""Matches a chart with its release: decides which version of each source is fetched.

A chart's `appVersion` names the release that it ships. A source can also spell its version with placeholders, such as
`{version}` or `{values.image.tag}`, which are filled in from the other side.
"""

from collections.abc import Sequence
from typing import NamedTuple

from driftcheck.errors import CheckError
from driftcheck.fetcher.content import FetchedContent
from driftcheck.fetcher.source import Source
from driftcheck.helm.render import RenderInputs


class MatchedSource(NamedTuple):
    """A source with its placeholders filled in."""

    source: Source
    app_version: str | None = None
    """The appVersion to fetch it for, if it names no version of its own."""


def match_chart(chart: Source, releases: Sequence[Source]) -> MatchedSource:
    """Choose the chart for a release. If only the release names a version, that is the newest chart for it."""
    pinned = releases[0].fixed_version if releases else None
    return MatchedSource(chart.fill_placeholders(None, pinned), pinned if chart.follows_release else None)


def match_release(release: Source, chart: FetchedContent, inputs: RenderInputs | None) -> MatchedSource:
    """Choose the release for a chart. A release that names no version is the one for the chart's appVersion."""
    release = release.fill_placeholders(chart, chart.app_version, inputs)
    if release.needs_app_version and chart.chart and not (chart.app_version or release.version):
        raise CheckError(f"{release}: the chart has no appVersion to choose a release by. Name one with @TAG.")
    return MatchedSource(release, chart.app_version)
