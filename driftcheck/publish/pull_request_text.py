"""What sync --pr writes: a pull request's title and body, and the step summary of a repair that got none."""

import os
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from driftcheck.errors import listing
from driftcheck.model import Finding, Result
from driftcheck.publish import posts
from driftcheck.report import folding, markdown, wording
from driftcheck.report.markdown import code, escape
from driftcheck.values import count

_MOST_ENTRIES = 40
_MOST_SUMMARY_BYTES = 1_000_000
_FOOTER = (
    "---\n\n`driftcheck sync --pr` keeps this request up to date until someone else pushes to its branch. If a "
    "workflow's own token opened it, no checks have started: close and reopen it to start them."
)


class Story(NamedTuple):
    result: Result
    """The chart against the release before the repair, with the notes for the upgrade to the repaired chart."""
    release: str
    mended: list[Finding]
    notes: list[str]
    app_versions: tuple[str | None, str | None]
    """Before and after."""


def title(story: Story) -> str:
    (old, new), result = story.app_versions, story.result
    release = result.reference.version if result.reference else None
    if old != new:
        text = f"Update {result.target} to {new}"
    else:
        text = f"Sync the CRDs of {result.target}" + (f" with {release}" if release and " " not in release else "")
    return _as_title(text)


def _as_title(text: str) -> str:
    return re.sub(r"[@#]", "\\g<0>\u200b", wording.plain(text)[:120])


def body(story: Story) -> str:
    """The upgrade notes come before the findings, as they are what must not be cut."""
    blocks = [*_lead(story), *markdown.upgrade_notes(story.result), *_mended(story.mended)]
    return "\n\n".join([*_within(blocks, posts.MOST_BYTES), _FOOTER]) + "\n"


def private_title(target: str) -> str:
    return _as_title(f"Sync the CRDs of {target}")


def private_body(target: str) -> str:
    """Write a body without findings or notes, which could quote a file that a git filter keeps private."""
    return (
        f"This brings the CRDs of {code(target)} in line with its release. The edited chart was rendered, and passes "
        "`driftcheck check`.\n\nThe findings and upgrade notes are left out, because they could quote a file that is "
        "under a git filter. The release may bring breaking changes: to see them, check out this branch and run "
        f"`driftcheck checklist --base HEAD~1`.\n\n{_FOOTER}\n"
    )


def _lead(story: Story) -> Iterator[str]:
    old, new = story.app_versions
    yield (
        f"This brings the CRDs of {code(story.result.target)} in line with {escape(story.release)}. The edited chart "
        "was rendered, and passes `driftcheck check`."
    )
    if old != new:
        yield (
            f"`appVersion` {f'goes from {code(old)} to' if old else 'is set to'} {code(new or '')}. The chart's own "
            "version, its values and its roles stay as they are, and the new release may need changes there."
        )
    yield from map(escape, story.notes)


def _mended(findings: list[Finding]) -> Iterator[str]:
    entries = [(subject, entry) for subject, group in folding.fold(findings).items() for entry in group]
    if entries:
        yield f"#### This mends {count(len(findings), 'finding')}"
    for subject, entry in entries[:_MOST_ENTRIES]:
        first = entry.first
        places = [code(place) for each in entry.findings if (place := each.path or each.crd) not in subject]
        where = f" at {listing(places, 5)}" if places else ""
        yield f"- **{first.severity}, {first.effect}** {code(subject)}{where}: {escape(first.message)}"
    if len(entries) > _MOST_ENTRIES:
        yield f"- and {len(entries) - _MOST_ENTRIES} more"


def _within(blocks: Iterable[str], room: int) -> Iterator[str]:
    for block in blocks:
        room -= len(block.encode()) + 2
        if room < 0:
            yield "_The rest does not fit here._"
            return
        yield block


def summarise(target: str, why: str, patch: str) -> bool:
    """False outside a workflow. A summary over 1 MiB is discarded whole, so a long patch is left to the log."""
    path = os.environ.get("GITHUB_STEP_SUMMARY")
    if path:
        fence = "`" * max(3, *(len(run) + 1 for run in re.findall("`*", patch)))
        shown = f"Give this to `git apply`:\n\n{fence}diff\n{patch}{fence}\n".encode()
        with open(path, "ab") as file:
            file.write(f"\n### driftcheck has a repair for {escape(target)}\n\n{escape(why)}\n\n".encode())
            fits = file.tell() + len(shown) < _MOST_SUMMARY_BYTES
            file.write(shown if fits else b"The patch is too long for a summary. It is in the step's log.\n")
    return bool(path)
