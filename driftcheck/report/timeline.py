"""history as text: when each fault came and went."""

import itertools
from collections.abc import Iterator

from driftcheck.model import Finding, Result
from driftcheck.report import folding, wording
from driftcheck.report.style import Style
from driftcheck.report.terminal import paint, wrapped
from driftcheck.report.wording import plain
from driftcheck.values import count

_MOST_LISTED = 5
Faults = dict[tuple[str, ...], Finding]


def timeline(results: tuple[Result, ...], style: Style) -> Iterator[str]:
    for target, group in itertools.groupby(results, lambda result: result.target):
        versions = list(group)
        yield style.paint(plain(f"{target}: {count(len(versions), 'chart version')}, oldest first"), "bold")
        yield ""
        yield from _spans(versions, style)
        gaps = dict.fromkeys(line for result in versions for line in wording.not_checked(result))
        yield from (line for gap in gaps for line in wrapped(gap, ""))


def _faults(result: Result) -> Faults:
    return {
        (finding.effect, finding.crd, finding.version or "", finding.path, finding.rule): finding
        for finding in result.failing()
    }


def _spans(results: list[Result], style: Style) -> Iterator[str]:
    """Neighbouring versions with the same faults share a line."""
    spans = [
        list(span) for _, span in itertools.groupby(results, lambda result: (result.status, sorted(_faults(result))))
    ]
    names = [
        " to ".join(dict.fromkeys(plain(wording.label(result.candidate)) for result in (span[0], span[-1])))
        for span in spans
    ]
    width = max(map(len, names))
    indent = " " * (width + 2)
    before: Faults = {}
    for name, span in zip(names, spans, strict=True):
        first, faults = span[0], _faults(span[0])
        size = (
            f"{len(span)} versions"
            if len(span) > 1
            else f"release {wording.label(first.reference)}"
            if first.reference and first.reference.version
            else ""
        )
        yield f"{name:<{width}}  {paint(style, wording.verdict(first), 5)}  {plain(size)}".rstrip()
        if first.error:
            yield from wrapped(first.error, indent)
            continue  # Nothing is known to have come or gone.
        yield from _changes("came", [finding for key, finding in faults.items() if key not in before], indent)
        gone = [finding for key, finding in before.items() if key not in faults]
        yield from (
            [f"{indent}went   all {len(gone)}"] if len(gone) > 2 and not faults else _changes("went", gone, indent)
        )
        yield from (
            line
            for cause in first.causes
            if faults
            for line in wrapped(f"{cause.crd}: {wording.cause_text(cause)}.", indent)
        )
        before = faults


def _changes(word: str, findings: list[Finding], indent: str) -> Iterator[str]:
    listed = findings if len(findings) <= _MOST_LISTED + 1 else folding.Entry(findings).sample(_MOST_LISTED)
    yield from (
        plain(f"{indent}{word}   {finding.effect}  {finding.crd} {finding.path}").rstrip() for finding in listed
    )
    if len(listed) < len(findings):
        yield f"{indent}{word}   {len(findings) - len(listed)} more"
