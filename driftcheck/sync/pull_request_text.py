"""Write the text for `sync --pr`: a pull request's title and body, or the step summary of a repair that got none."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from driftcheck.errors import join_names
from driftcheck.model import Finding, Result
from driftcheck.publish import posts, workflow
from driftcheck.report import folding, markdown, wording
from driftcheck.report.markdown import code_span, escape
from driftcheck.sync.missing_rules import MissingRules
from driftcheck.values import pluralize

_MOST_ENTRIES = 40
_FOOTER = (
    "---\n\n`driftcheck sync --pr` keeps this request up to date until someone else pushes to its branch. If a "
    "workflow's own token opened it, its checks wait until a maintainer approves them."
)


class RepairSummary(NamedTuple):
    """What a pull request has to tell about a repair."""

    result: Result
    """The chart against the release before the repair, with the notes for the upgrade to the repaired chart."""
    release: str
    release_version: str | None
    mended: list[Finding]
    notes: list[str]
    missing_rules: list[MissingRules]
    app_versions: tuple[str | None, str | None]
    """Before and after."""
    chart_versions: tuple[str | None, str | None]


def format_title(story: RepairSummary, template: str | None, *, is_private: bool) -> str:
    """Write the pull request's title. No mention or issue reference is live in it, except in the config's template."""
    (old, new), target, release = story.app_versions, story.result.target, story.release_version
    if template:
        words = {"target": target, "version": new or release, "chart_version": story.chart_versions[1]}
        return re.sub(r"\{(\w+)\}", lambda found: _as_title(words[found[1]] or ""), template).strip()
    if old != new and not is_private:
        return _as_title(f"Update {target} to {new}")
    return _as_title(f"Sync the CRDs of {target}" + (f" with {release}" if release and not is_private else ""))


def _as_title(text: str) -> str:
    return re.sub(r"[@#]", "\\g<0>\u200b", wording.printable(text)[:120])


def format_body(story: RepairSummary) -> str:
    """Write the pull request's body. The upgrade notes come before the findings, as they must not be cut."""
    blocks = [
        *_introduction(story),
        *_list_missing_rules(story.missing_rules),
        *markdown.upgrade_notes(story.result),
        *_list_mended(story.mended),
    ]
    return "\n\n".join([*_truncate(blocks, posts.MOST_BYTES), _FOOTER]) + "\n"


def private_body(target: str) -> str:
    """Write a body without findings or notes, which could quote a file that a git filter keeps private."""
    return (
        f"This brings the CRDs of {code_span(target)} in line with its release. The edited chart was rendered, and "
        "passes `driftcheck check`.\n\nThe findings and upgrade notes are left out, because they could quote a file "
        "that is under a git filter. The release may bring breaking changes: to see them, check out this branch and "
        f"run `driftcheck checklist --base HEAD~1`.\n\n{_FOOTER}\n"
    )


def _introduction(story: RepairSummary) -> Iterator[str]:
    """Yield the opening paragraphs: what was synced, any change of version, and the notes."""
    old, new = story.app_versions
    yield (
        f"This brings the CRDs of {code_span(story.result.target)} in line with {escape(story.release)}. The edited "
        "chart was rendered, and passes `driftcheck check`."
    )
    if old != new:
        yield (
            f"`appVersion` {f'goes from {code_span(old)} to' if old else 'is set to'} {code_span(new or '')}. The "
            "chart's values and roles stay as they are, and the new release may need changes there."
        )
    before, after = story.chart_versions
    if before and after and before != after:
        yield f"The chart's version goes from {code_span(before)} to {code_span(after)}."
    yield from map(escape, story.notes)


def _list_missing_rules(missing: list[MissingRules]) -> Iterator[str]:
    """Yield the rules that are still to be added by hand."""
    if missing:
        yield "#### Add before merging"
    yield from (f"{escape(each.lead)}\n\n{_fence('yaml', each.text)}" for each in missing)


def _fence(language: str, text: str) -> str:
    """Put lines in a code block that they cannot end."""
    fence = "`" * max(3, *(len(run) + 1 for run in re.findall("`*", text)))
    return f"{fence}{language}\n{text}{fence}"


def _list_mended(findings: list[Finding]) -> Iterator[str]:
    """Yield the list of the findings that the repair mends."""
    entries = folding.fold_findings(findings)
    if entries:
        yield f"#### This mends {pluralize(len(findings), 'finding')}"
    for entry in entries[:_MOST_ENTRIES]:
        first, subject = entry.first, entry.heading
        places = [code_span(place[0].path) for place in entry.places if place[0].path]
        where = f" at {join_names(places, 5)}" if places else ""
        yield f"- **{first.severity}, {first.effect}** {code_span(subject)}{where}: {escape(first.message)}"
    if len(entries) > _MOST_ENTRIES:
        yield f"- and {len(entries) - _MOST_ENTRIES} more"


def _truncate(blocks: Iterable[str], room: int) -> Iterator[str]:
    """Yield blocks while they fit in `room` bytes, and then a line that says so."""
    for block in blocks:
        room -= len(block.encode()) + 2
        if room < 0:
            yield "_The rest does not fit here._"
            return
        yield block


def write_patch_summary(target: str, why: str, patch: str) -> bool:
    """Add a repair's patch to the step summary, if it fits. Return False outside a workflow."""
    head = f"### driftcheck has a repair for {escape(target)}\n\n{escape(why)}\n\n"
    whole = f"{head}Give this to `git apply`:\n\n{_fence('diff', patch)}\n"
    short = f"{head}The patch is too long for a summary. It is in the step's log.\n"
    return workflow.append_to_summary(lambda room: whole if len(whole.encode()) < room else short)
