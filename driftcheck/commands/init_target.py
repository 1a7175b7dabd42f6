"""One chart as a target of the config, and what init says about it."""

import json
import os
from pathlib import Path
from typing import NamedTuple

from driftcheck.commands.guesses import Release, Search, covered, switched_on
from driftcheck.errors import CheckError, listing
from driftcheck.runtime.context import Runtime
from driftcheck.sources.git import in_git
from driftcheck.sources.source import Source
from driftcheck.targets.target import Target
from driftcheck.values import count


class Draft(NamedTuple):
    name: str
    lines: list[str]
    is_confirmed: bool
    """Its release was tried, and has CRDs of the chart."""
    words: list[str]
    """For the terminal."""


def draft(runtime: Runtime, chart: Source, given: list[Source], start: Path, taken: list[str]) -> Draft:
    """Paths are written relative to `start`."""
    content = chart.fetch(runtime)
    if content.chart is None:
        raise CheckError(
            f"{chart} is not a chart. Give a directory with a Chart.yaml, an archive, or a helm: or oci: source."
        )
    name = content.chart.name if content.chart.name not in taken else f"{content.chart.name}-{len(taken) + 1}"
    target = switched_on(runtime, Target(chart), content)
    search = Search(runtime, target)
    found = [search.given(source) for source in given] or [search.guessed()]
    releases = [release for each in found for release in each]
    result = search.checked(release.source for release in releases) if all(found) else None

    def written(source: Source) -> str:
        moved = source.moved(
            lambda path: path if os.path.isabs(path) else Path(os.path.relpath(path, start)).as_posix()
        )
        return _quoted(str(moved))

    lines = ["[[target]]", f"name = {_quoted(name)}", f"chart = {written(chart)}"]
    if result and not result.error:
        lines += _assignment("release", [(written(each.source), _remark(each, search)) for each in releases])
        words = [f"{name}: {each.source} has {_share(each, search)}." for each in releases]
        if rest := sorted(search.crds - covered(releases)):
            words.append(
                f"{name}: no upstream was found for {listing(rest, 4)}. Add it to release, to have it compared."
            )
        if errors := result.active("error"):
            words.append(f"{name}: check finds {count(len(errors), 'error')} today.")
    else:
        why = (result.error if result else None) or next(iter(search.failures), "The chart names no GitHub repository.")
        likeliest = [f"github:{lead.repository}" for lead in search.leads[:1]] or ["github:OWNER/REPO"]
        sources = list(map(written, given)) or list(map(_quoted, likeliest))
        lines += _assignment("release", [(source, "not confirmed") for source in sources])
        tried = "" if given or not search.leads else f" Tried: {listing(lead.repository for lead in search.leads)}."
        words = [f"{name}: its release is not confirmed, so its target is commented out. {why}{tried}"]
    if previous := _previous(chart, search):
        lines.append(f"previous = {written(previous)}")
    if releases and all(each.is_elsewhere for each in releases):
        lines.append('upstream_changes = "note"')
    if switches := ", ".join(map(_quoted, target.values.set)):
        lines.append(f"set = [{switches}]  # guessed: the chart renders more CRDs with this")
    return Draft(name, lines, bool(result and not result.error), words)


def _previous(chart: Source, search: Search) -> Source | None:
    if chart.has_versions:
        return chart.at(None)
    return in_git(chart) if search.checkout and os.path.isdir(chart.location) else None


def _share(release: Release, search: Search) -> str:
    number, total = len(release.crds), len(search.crds)
    return "the chart's CRD" if total == 1 else f"{'all' if number == total else number} of the chart's {total} CRDs"


def _remark(release: Release, search: Search) -> str:
    origin = "given" if release.origin == "--release" else f"guessed from {release.origin}"
    return f"{origin}; it has {_share(release, search)}"


def _assignment(key: str, remarked: list[tuple[str, str]]) -> list[str]:
    comments = ["".join(filter(str.isprintable, remark)) for _, remark in remarked]
    if len(remarked) == 1:
        return [f"{key} = {remarked[0][0]}  # {comments[0]}"]
    return [f"{key} = [", *(f"  {value},  # {text}" for (value, _), text in zip(remarked, comments, strict=True)), "]"]


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")
