"""Writes one chart's `[[target]]` entries for the config."""

import json
import os
import re
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from driftcheck.config.target import Target
from driftcheck.errors import CheckError, join_names
from driftcheck.fetcher.git import as_git_source
from driftcheck.fetcher.source import Source
from driftcheck.runtime.context import Runtime
from driftcheck.scaffold.guess_conventions import propose_sync_keys
from driftcheck.scaffold.guess_setup import guess_setup_sources
from driftcheck.scaffold.guess_values import fill_required_values, switch_copies_on, switch_crds_on
from driftcheck.scaffold.upstream import UpstreamGuess, UpstreamSearch, collect_crds
from driftcheck.values import decode, pluralize


class NoCrdsError(CheckError):
    """A chart has no CRDs, and so needs no target."""


class TargetDraft(NamedTuple):
    """The lines of one chart's `[[target]]` entries, and what to tell the user about them."""

    names: list[str]
    lines: list[str]
    messages: list[str]
    """What to show on the terminal."""
    problem: str | None = None
    """Why no release was confirmed, and what to do about it. The entries are then commented out."""


def draft_target(runtime: Runtime, given: Target, start: Path, taken: list[str]) -> TargetDraft:
    """Find a chart's upstream, and write an entry for each copy of its CRDs, with paths relative to `start`.

    `given` has the chart, and the releases and values that the user named.
    """
    chart = given.chart
    content = chart.fetch(runtime)
    if content.chart is None:
        raise CheckError(
            f"{chart} is not a chart. Give a directory with a Chart.yaml, an archive, or a helm: or oci: source."
        )
    files = content.unpacked_files()
    if not any("CustomResourceDefinition" in decode(data) or "crd" in file.lower() for file, data in files.items()):
        raise NoCrdsError(f"{chart} has no CRDs.")
    name = content.chart.name if content.chart.name not in taken else f"{content.chart.name}-{len(taken) + 1}"
    target = fill_required_values(runtime, replace(given, release=()), files)
    target = fill_required_values(runtime, switch_crds_on(runtime, target, files), files)
    search = UpstreamSearch(runtime, target)
    shared, messages, problem = _draft_sources(search, given.release, name, start)
    others, unswitched = switch_copies_on(runtime, target, files)
    named = {name: target}
    for other in others:
        key = re.sub(r"\W+", "-", other.values.set[-1].removesuffix("=true"))
        named[f"{name}-{key}"] = other
        messages.append(f"{name}-{key}: the chart renders another copy of its CRDs with {other.values.set[-1]}.")
    if unswitched:
        messages.append(
            f"{name}: no value was found that renders the copy in {join_names(unswitched, 3)}. Add a target that does."
        )
    lines: list[str] = []
    for title, each in named.items():
        lines += ["", "[[target]]", f"name = {_quote(title)}", *shared, *_format_values(each, given, start)]
    return TargetDraft(list(named), lines[1:], messages, problem)


def _draft_sources(
    search: UpstreamSearch, given: tuple[Source, ...], name: str, start: Path
) -> tuple[list[str], list[str], str | None]:
    """Return the lines that name the chart and what it is compared with, the messages about them, and any problem."""
    chart = search.request.target.chart
    found = [search.confirm_upstream(source) for source in given] or [search.guess_upstreams()]
    releases = [release for each in found for release in each]
    result = search.check_against(release.source for release in releases) if all(found) else None
    lines, messages, problem = [f"chart = {_format_source(chart, start)}"], [], None
    if result and not result.error:
        remarked = [(_format_source(each.source, start), _describe_guess(each, search)) for each in releases]
        for source, held in guess_setup_sources(search, [each.source for each in releases]):
            remarked.append((_format_source(source, start), f"guessed; it has the operator's {held}"))
        lines += _format_key("release", remarked)
        messages = [f"{name}: {each.source} has {_describe_share(each, search)}." for each in releases]
        if rest := sorted(search.crds - collect_crds(releases)):
            messages.append(
                f"{name}: no upstream was found for {join_names(rest, 4)}. Add it to release, to have it compared."
            )
        if errors := result.active("error"):
            messages.append(f"{name}: check finds {pluralize(len(errors), 'error')} today.")
    elif not given and not releases and search.is_chart_the_original:
        lines.append("release = []  # guessed: the chart holds the original CRDs, so they cannot drift")
        messages.append(f"{name}: the chart holds the original CRDs, so only its install and upgrade are checked.")
    else:
        why = (result.error if result else None) or next(iter(search.failures), "The chart names no GitHub repository.")
        likeliest = [f"github:{lead.repository}" for lead in search.leads[:1]] or ["github:OWNER/REPO"]
        sources = [_format_source(source, start) for source in given] or list(map(_quote, likeliest))
        lines += _format_key("release", [(source, "not confirmed") for source in sources])
        repositories = dict.fromkeys(lead.repository for lead in search.leads)
        tried = "" if given or not repositories else f" Tried: {join_names(repositories)}."
        problem = (
            f"{name}: its release is not confirmed, so its target is commented out. {why}{tried} Fill in its release, "
            "and uncomment it."
        )
    if previous := _guess_previous(chart, search):
        lines.append(f"previous = {_format_source(previous, start)}")
        if chart.path and not previous.list_versions(search.runtime):
            messages.append(
                f"{name}: this repository has no tags, so no upgrade is checked yet. If the chart is published, set "
                "previous to its repository."
            )
    if releases and all(each.is_elsewhere for each in releases):
        lines.append('upstream_changes = "note"')
    if releases and chart.path and os.path.isfile(os.path.join(chart.path, "Chart.yaml")):
        follows_release = all(each.is_elsewhere for each in releases)
        lines += propose_sync_keys(search.runtime.programs, Path(chart.path), start, follows_release=follows_release)
    return lines, messages, problem


def _format_values(target: Target, given: Target, start: Path) -> list[str]:
    """Write a target's values files and settings."""
    lines = []
    if files := [_quote(_relocate(file, start)) for file in target.values.files if isinstance(file, str)]:
        lines.append(f"values = [{', '.join(files)}]")
    if settings := ", ".join(map(_quote, target.values.set)):
        remark = "" if target.values == given.values else "  # guessed: the chart needs this to render these CRDs"
        lines.append(f"set = [{settings}]{remark}")
    return lines


def _relocate(path: str, start: Path) -> str:
    return path if os.path.isabs(path) else Path(os.path.relpath(path, start)).as_posix()


def _format_source(source: Source, start: Path) -> str:
    return _quote(str(source.relocated(lambda path: _relocate(path, start))))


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
