"""Read versions from tags as projects name them: v1.2.3, op-1.2.3, chart-v1.2.3, or in the tag and not in
Chart.yaml.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from driftcheck import versions
from driftcheck.fetcher import placeholders
from driftcheck.fetcher.content import FetchedContent
from driftcheck.helm.chart_metadata import ChartMetadata

TagSeries = dict[str, str]
"""Tags that share a prefix, by their version."""

_CHART_WORDS = {"chart", "charts", "helm"}
_GENERIC_WORDS = {"release", "releases", "version"}
_FIRST_VERSIONS = ("0.0.1", "0.1.0")


def find_tag_series(tags: Iterable[str], written: str | None = None, chart: str | None = None) -> list[TagSeries]:
    """Group tags by prefix, and return the groups that can be meant, likeliest first.

    That is the one like the `written` tag, or else the chart's own and then the plain ones.
    """
    by_prefix: dict[str, TagSeries] = {}
    for tag in tags:
        prefix, version = versions.split_tag(tag)
        if versions.parse(version):
            by_prefix.setdefault(prefix, {})[version] = tag
    example = placeholders.fill_dummy(written or "", "1.0.0")
    if (prefix := versions.split_tag(example)[0]) and (placeholders.has_any(written) or prefix in by_prefix):
        return [by_prefix.get(prefix, {})]
    if placeholders.has_any(written):
        return [by_prefix.get("", {})]
    own = sorted((prefix for prefix in by_prefix if chart and names_chart(prefix, chart)), key=len, reverse=True)
    plain = sorted(prefix for prefix in by_prefix if _words(prefix) <= _GENERIC_WORDS)
    return [by_prefix[prefix] for prefix in own + plain or (by_prefix if len(by_prefix) == 1 else ())]


def names_chart(prefix: str, chart: str) -> bool:
    """Return whether a tag's prefix stands for this chart, as chart-, NAME- and helm/NAME/ do, but not NAME-crds-."""
    words = _words(prefix) - _GENERIC_WORDS
    return bool(words) and words - _CHART_WORDS in (set(), _words(chart) - _CHART_WORDS)


def _words(text: str) -> set[str]:
    return set(re.findall(r"[a-z0-9]+", text.lower()))


class TagPosition(NamedTuple):
    """Where a chart stands among its repository's tags."""

    every: list[str]
    reached: list[str]
    """The tags that it comes from."""
    exact: list[str]
    """The tags that it is at."""


def with_tag_versions(content: FetchedContent, locate: Callable[[], TagPosition]) -> FetchedContent:
    """Return the content with its chart's versions taken from git tags, if they are only filled in at release time."""
    read = content.read_chart
    return replace(content, read_chart=cache(lambda: _versions_from_tags(read(), locate))) if read else content


def _versions_from_tags(chart: ChartMetadata, locate: Callable[[], TagPosition]) -> ChartMetadata:
    """Replace a chart's placeholder versions with those of the tag that it is at, or comes after."""
    written = chart.app_version or ""
    is_word = bool(written) and not re.search(r"\d", written)
    is_first = written.removeprefix("v") in _FIRST_VERSIONS and chart.version in versions.spellings(written)
    if not (versions.is_placeholder(written) or is_word or is_first):
        return chart
    place = locate()
    if is_first and any(versions.split_tag(tag)[1] in versions.spellings(written) for tag in place.every):
        return chart  # It was really released.
    numbers_chart = is_first or versions.is_placeholder(chart.version or "")
    for tags in (place.exact, [] if is_word else place.reached):
        # Beside a real chart version, a tag with the chart's name says nothing of the app's.
        usable = [tag for tag in tags if numbers_chart or not names_chart(versions.split_tag(tag)[0], chart.name)]
        for series in find_tag_series(usable, chart=chart.name):
            newest = versions.newest_first(series, prereleases=True)[0]
            version = newest if tags is place.exact else versions.next_dev_version(newest)
            return chart._replace(app_version=newest, version=version if numbers_chart else chart.version)
    return chart
