"""Finds where a chart's earlier versions are."""

import contextlib
import os
import posixpath

from driftcheck import versions
from driftcheck.errors import CheckError
from driftcheck.fetcher.git import GitRepository, as_git_source
from driftcheck.fetcher.source import Source
from driftcheck.fetcher.tags import find_tag_series, names_chart
from driftcheck.helm.chart_yaml import read_chart_yaml
from driftcheck.runtime.git import Repository
from driftcheck.scaffold.upstream import UpstreamSearch


def guess_previous(search: UpstreamSearch) -> Source | None:
    """Return the chart's own Helm repository or its git tags, or None if it has neither."""
    chart = search.request.target.chart
    if chart.has_versions:
        return chart.at(None)
    if not (search.checkout and search.content.chart and os.path.isdir(chart.location)):
        return None
    tagged = as_git_source(chart)
    checkout = Repository(search.runtime.programs, search.checkout, offline=True)
    prefix = _find_borrowed_prefix(checkout, tagged, search.content.chart.name)
    return tagged.at(f"{prefix}{{chart_version}}") if prefix else tagged


def _find_borrowed_prefix(checkout: Repository, chart: GitRepository, name: str) -> str | None:
    """Return the prefix of the tags that release this chart under another name, as when two charts share a release.

    The newest of those tags has the chart at the tag's own number, and at a later one than the usual tags have.
    """

    def read_version(tag: str) -> str:
        with contextlib.suppress(CheckError):
            data = checkout.read_file_at(f"refs/tags/{tag}", posixpath.join(chart.selector or "", "Chart.yaml"))
            return read_chart_yaml({"Chart.yaml": data}).version or ""
        return ""

    tags = checkout.tags()
    prefixes = sorted({versions.split_tag(tag)[0] for tag in tags} - {""})
    if any(names_chart(prefix, name) for prefix in prefixes):
        return None
    found: dict[str, str | None] = {}
    for prefix in (*prefixes, None):
        for series in find_tag_series(tags, prefix and f"{prefix}{{chart_version}}", name):
            for number in versions.newest_first(series)[:1]:
                version = read_version(series[number])
                if prefix is None or version == number:
                    found[version] = prefix
    return next((found[version] for version in versions.newest_first(found)), None)
