"""Writes one chart's `[[target]]` entry for the config."""

import json
import os
from pathlib import Path
from typing import NamedTuple

from driftcheck.config.target import Target
from driftcheck.errors import CheckError, join_names
from driftcheck.fetcher.git import as_git_source
from driftcheck.fetcher.source import Source
from driftcheck.runtime.context import Runtime
from driftcheck.scaffold.upstream import UpstreamGuess, UpstreamSearch, collect_crds, switch_crds_on
from driftcheck.values import pluralize


class TargetDraft(NamedTuple):
    """The lines of one `[[target]]` entry, and what to tell the user about it."""

    name: str
    lines: list[str]
    is_confirmed: bool
    """Its release was tried, and has CRDs of the chart."""
    messages: list[str]
    """What to show on the terminal."""


def draft_target(runtime: Runtime, chart: Source, given: list[Source], start: Path, taken: list[str]) -> TargetDraft:
    """Find a chart's upstream and write its entry, with paths relative to `start`."""
    content = chart.fetch(runtime)
    if content.chart is None:
        raise CheckError(
            f"{chart} is not a chart. Give a directory with a Chart.yaml, an archive, or a helm: or oci: source."
        )
    name = content.chart.name if content.chart.name not in taken else f"{content.chart.name}-{len(taken) + 1}"
    target = switch_crds_on(runtime, Target(chart), content)
    search = UpstreamSearch(runtime, target)
    found = [search.confirm_upstream(source) for source in given] or [search.guess_upstreams()]
    releases = [release for each in found for release in each]
    result = search.check_against(release.source for release in releases) if all(found) else None

    def format_source(source: Source) -> str:
        moved = source.relocated(
            lambda path: path if os.path.isabs(path) else Path(os.path.relpath(path, start)).as_posix()
        )
        return _quote(str(moved))

    lines = ["[[target]]", f"name = {_quote(name)}", f"chart = {format_source(chart)}"]
    if result and not result.error:
        lines += _format_key(
            "release", [(format_source(each.source), _describe_guess(each, search)) for each in releases]
        )
        words = [f"{name}: {each.source} has {_describe_share(each, search)}." for each in releases]
        if rest := sorted(search.crds - collect_crds(releases)):
            words.append(
                f"{name}: no upstream was found for {join_names(rest, 4)}. Add it to release, to have it compared."
            )
        if errors := result.active("error"):
            words.append(f"{name}: check finds {pluralize(len(errors), 'error')} today.")
    else:
        why = (result.error if result else None) or next(iter(search.failures), "The chart names no GitHub repository.")
        likeliest = [f"github:{lead.repository}" for lead in search.leads[:1]] or ["github:OWNER/REPO"]
        sources = list(map(format_source, given)) or list(map(_quote, likeliest))
        lines += _format_key("release", [(source, "not confirmed") for source in sources])
        tried = "" if given or not search.leads else f" Tried: {join_names(lead.repository for lead in search.leads)}."
        words = [f"{name}: its release is not confirmed, so its target is commented out. {why}{tried}"]
    if previous := _guess_previous(chart, search):
        lines.append(f"previous = {format_source(previous)}")
    if releases and all(each.is_elsewhere for each in releases):
        lines.append('upstream_changes = "note"')
    if switches := ", ".join(map(_quote, target.values.set)):
        lines.append(f"set = [{switches}]  # guessed: the chart renders more CRDs with this")
    return TargetDraft(name, lines, bool(result and not result.error), words)


def _guess_previous(chart: Source, search: UpstreamSearch) -> Source | None:
    """Return where the chart's earlier versions are, if that is known."""
    if chart.has_versions:
        return chart.at(None)
    return as_git_source(chart) if search.checkout and os.path.isdir(chart.location) else None


def _describe_share(release: UpstreamGuess, search: UpstreamSearch) -> str:
    """Say how many of the chart's CRDs a release has."""
    number, total = len(release.crds), len(search.crds)
    return "the chart's CRD" if total == 1 else f"{'all' if number == total else number} of the chart's {total} CRDs"


def _describe_guess(release: UpstreamGuess, search: UpstreamSearch) -> str:
    origin = "given" if release.origin == "--release" else f"guessed from {release.origin}"
    return f"{origin}; it has {_describe_share(release, search)}"


def _format_key(key: str, remarked: list[tuple[str, str]]) -> list[str]:
    """Write a TOML key with one value or several, each with its comment."""
    comments = ["".join(filter(str.isprintable, remark)) for _, remark in remarked]
    if len(remarked) == 1:
        return [f"{key} = {remarked[0][0]}  # {comments[0]}"]
    return [f"{key} = [", *(f"  {value},  # {text}" for (value, _), text in zip(remarked, comments, strict=True)), "]"]


def _quote(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")
