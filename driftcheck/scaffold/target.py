"""Writes one chart's `[[target]]` entries for the config."""

import fnmatch
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from driftcheck.config.ignore import format_ignore
from driftcheck.config.target import ChartValues, Target
from driftcheck.engine.check_run import CheckRun
from driftcheck.errors import CheckError, join_names
from driftcheck.fetcher.source import Source
from driftcheck.model import Finding
from driftcheck.runtime.context import Runtime
from driftcheck.scaffold.guess_conventions import propose_bump
from driftcheck.scaffold.guess_previous import guess_previous
from driftcheck.scaffold.guess_readme import guess_readme_recipe
from driftcheck.scaffold.guess_setup import guess_setup_sources
from driftcheck.scaffold.guess_values import fill_required_values, switch_copies_on, switch_crds_on
from driftcheck.scaffold.upstream import UpstreamGuess, UpstreamSearch, collect_crds
from driftcheck.values import decode, pluralize

_NO_TAGS = (
    "this repository has no tags, so no upgrade is checked yet. If the chart is published, set previous to its "
    "repository."
)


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


class _ReleaseDraft(NamedTuple):
    """The lines of a target's key `release`, and what to tell the user about them."""

    lines: list[str]
    messages: list[str]
    problem: str | None = None
    sources: tuple[Source, ...] = ()
    """Those that were confirmed, with the files of roles and webhooks."""


def start_search(runtime: Runtime, given: Target) -> UpstreamSearch:
    """Find the values with which a chart renders its CRDs, and return a search for their upstream."""
    chart = given.chart
    content = chart.fetch(runtime)
    if content.chart is None:
        raise CheckError(
            f"{chart} is not a chart. Give a directory with a Chart.yaml, an archive, or a helm: or oci: source."
        )
    files = content.unpacked_files()
    if not any("CustomResourceDefinition" in decode(data) or "crd" in file.lower() for file, data in files.items()):
        raise NoCrdsError(f"{chart} has no CRDs.")
    target = switch_crds_on(runtime, fill_required_values(runtime, given, files), files)
    return UpstreamSearch(runtime, fill_required_values(runtime, target, files))


def draft_target(
    search: UpstreamSearch, given: tuple[Source, ...], values: ChartValues, start: Path, taken: list[str]
) -> TargetDraft:
    """Find a chart's upstream, and write an entry for each copy of its CRDs, with paths relative to `start`.

    `given` and `values` are the releases and values that the user named.
    """
    target = search.request.target
    name = search.name if search.name not in taken else f"{search.name}-{len(taken) + 1}"
    found = [search.confirm_upstream(source) for source in given] or [search.guess_upstreams()]
    releases = [release for each in found for release in each]
    result = search.check_against(each.source for each in releases) if all(found) else None
    if result and not result.error:
        shared, messages, problem, sources = _draft_confirmed(search, releases, result, name, start)
    else:
        error = result.error if result else None
        shared, messages, problem, sources = _draft_unconfirmed(search, given, error, name, start)
    for key, message in _draft_upkeep(search, releases, start):
        shared.append(key)
        messages += [f"{name}: {message}"] if message else []
    others, unswitched = switch_copies_on(search.runtime, target, search.content.unpacked_files())
    named = {name: target}
    for other in others:
        key = re.sub(r"\W+", "-", other.values.set[-1].removesuffix("=true"))
        named[f"{name}-{key}"] = other
        messages.append(f"{name}-{key}: the chart renders another copy of its CRDs with {other.values.set[-1]}.")
    if unswitched:
        messages.append(
            f"{name}: no value was found that renders the copy in {join_names(unswitched, 3)}. Add a target that does."
        )
    foreign = search.list_foreign_findings(sources) if sources else []
    if foreign:
        crds = join_names(sorted({each.crd for each in foreign}), 3)
        messages.append(f"{name}: other charts here ship {crds}, so its target ignores those.")
    lines: list[str] = []
    for title, each in named.items():
        lines += ["", "[[target]]", f"name = {_quote(title)}", f"chart = {_format_source(target.chart, start)}"]
        lines += [*shared, *_format_values(each, values, start), *_format_ignores(search, title, foreign)]
    return TargetDraft(list(named), lines[1:], messages, problem)


def _draft_confirmed(
    search: UpstreamSearch, releases: list[UpstreamGuess], result: CheckRun, name: str, start: Path
) -> _ReleaseDraft:
    """Write the releases that have the chart's CRDs, with their roles and webhooks. `result` is their check."""
    remarks = {each.source: _describe_guess(each, search) for each in releases}
    for source, held in guess_setup_sources(search, list(remarks)):
        remarks[source] = f"guessed; it has the operator's {held}"
    messages = [f"{name}: {each.source} has {_describe_share(each, search)}." for each in releases]
    if rest := sorted(search.crds - collect_crds(releases)):
        messages.append(
            f"{name}: no upstream was found for {join_names(rest, 4)}. Add it to release, to have it compared."
        )
    if errors := result.active("error"):
        messages.append(f"{name}: check finds {pluralize(len(errors), 'error')} today.")
    lines = _format_key("release", [(_format_source(source, start), text) for source, text in remarks.items()])
    return _ReleaseDraft(lines, messages, sources=tuple(remarks))


def _draft_unconfirmed(
    search: UpstreamSearch, given: tuple[Source, ...], error: str | None, name: str, start: Path
) -> _ReleaseDraft:
    """Write the likeliest release where none worked, or no release if the chart seems to hold the original CRDs."""
    if not given and not error and search.has_only_copies_of_chart:
        message = (
            f"{name}: the chart seems to hold the original CRDs, so only its install and upgrade are checked. If they "
            "are copied from another repository, set release to that."
        )
        return _ReleaseDraft(["release = []  # guessed: every other copy here is made from the chart"], [message])
    # A repository's release is tried before its files, and either may say what is wrong.
    why = error or " ".join(list(dict.fromkeys(search.failures))[:2]) or "The chart names no GitHub repository."
    likeliest = [f"github:{lead.repository}" for lead in search.leads[:1]] or ["github:OWNER/REPO"]
    sources = [_format_source(source, start) for source in given] or list(map(_quote, likeliest))
    repositories = dict.fromkeys(lead.repository for lead in search.leads)
    tried = "" if given or not repositories else f" Tried: {join_names(repositories)}."
    problem = (
        f"{name}: its release is not confirmed, so its target is commented out. {why}{tried} Fill in its release, "
        "and uncomment it."
    )
    return _ReleaseDraft(_format_key("release", [(source, "not confirmed") for source in sources]), [], problem)


def _draft_upkeep(
    search: UpstreamSearch, releases: list[UpstreamGuess], start: Path
) -> Iterator[tuple[str, str | None]]:
    """Yield the lines that `checklist` and `sync` need, each with anything that the user should know about it."""
    runtime, path = search.runtime, search.request.target.chart.path
    if previous := guess_previous(search):
        is_untagged = path and not previous.list_versions(runtime)
        yield f"previous = {_format_source(previous, start)}", _NO_TAGS if is_untagged else None
    follows_release = bool(releases) and all(each.is_elsewhere for each in releases)
    if follows_release:
        yield 'upstream_changes = "note"', None
    if not (releases and path and Path(path, "Chart.yaml").is_file()):
        return
    if bump := propose_bump(runtime.programs, Path(path), follows_release=follows_release):
        yield f'bump = "{bump}"  # guessed: sync raises the chart\'s version when it changes the chart', None
    if recipe := guess_readme_recipe(runtime.programs, Path(path), start):
        commands = json.dumps(recipe.commands, ensure_ascii=False)
        yield f"after_sync = {commands}  # guessed: the README is made by helm-docs", recipe.doubt


def _format_ignores(search: UpstreamSearch, target: str, foreign: list[Finding]) -> Iterator[str]:
    """Write the ignores for other charts' CRDs. A whole API group shares them, so that they cover its later CRDs.

    Each names its rule. If the previous chart still had such a CRD, its deletion by the upgrade must not be hidden.
    """
    owners: dict[tuple[str, str], str] = {}
    for finding in foreign:
        group = f"*.{finding.crd.partition('.')[2]}"
        pattern = finding.crd if fnmatch.filter(search.crds, group) else group
        owners.setdefault((pattern, finding.rule), search.foreign_crds[finding.crd])
    for (pattern, rule), owner in sorted(owners.items()):
        entry = format_ignore(f"The chart {owner} ships it.", target=target, rule=rule, crd=pattern)
        yield from ("", *entry.split("\n"))


def _format_values(target: Target, given: ChartValues, start: Path) -> list[str]:
    """Write a target's values files and settings."""
    lines = []
    if files := [_quote(_relocate(file, start)) for file in target.values.files if isinstance(file, str)]:
        lines.append(f"values = [{', '.join(files)}]")
    if settings := ", ".join(map(_quote, target.values.set)):
        remark = "" if target.values == given else "  # guessed: the chart needs this to render these CRDs"
        lines.append(f"set = [{settings}]{remark}")
    return lines


def _relocate(path: str, start: Path) -> str:
    return path if os.path.isabs(path) else Path(os.path.relpath(path, start)).as_posix()


def _format_source(source: Source, start: Path) -> str:
    return _quote(str(source.relocated(lambda path: _relocate(path, start))))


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
