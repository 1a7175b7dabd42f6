"""Format the results of `history` as text that shows when each fault came and went."""

import itertools
from collections.abc import Iterator

from driftcheck.model import Finding, Result
from driftcheck.report import folding, wording
from driftcheck.report.style import Style
from driftcheck.report.terminal import paint, wrap_text
from driftcheck.report.wording import printable
from driftcheck.values import pluralize

_MOST_LISTED = 5
Faults = dict[tuple[str, ...], Finding]


def timeline_lines(results: tuple[Result, ...], style: Style) -> Iterator[str]:
    """Yield each target's versions, oldest first, with the faults that came and went."""
    for target, group in itertools.groupby(results, lambda result: result.target):
        versions = list(group)
        yield style.paint(printable(f"{target}: {pluralize(len(versions), 'chart version')}, oldest first"), "bold")
        yield ""
        yield from _version_lines(versions, style)
        gaps = dict.fromkeys(line for result in versions for line in wording.not_checked(result))
        yield from (line for gap in gaps for line in wrap_text(gap, ""))


def _index_faults(result: Result) -> Faults:
    """Return a result's failing findings, by a key that stays the same across versions."""
    failing = result.failing()
    return {(each.effect, each.crd, each.version or "", each.path, each.rule): each for each in failing}


def _version_lines(results: list[Result], style: Style) -> Iterator[str]:
    """Yield the lines for one target's versions. Neighbouring versions with the same faults share a line."""
    alike = itertools.groupby(results, lambda result: (result.status, sorted(_index_faults(result))))
    spans = [list(span) for _, span in alike]
    ends = ((span[0], span[-1]) for span in spans)
    names = [" to ".join(dict.fromkeys(printable(wording.label(each.candidate)) for each in both)) for both in ends]
    width = max(map(len, names))
    indent = " " * (width + 2)
    before: Faults = {}
    for name, span in zip(names, spans, strict=True):
        first, faults = span[0], _index_faults(span[0])
        release = f"release {first.reference.version}" if first.reference and first.reference.version else ""
        size = f"{len(span)} versions" if len(span) > 1 else release
        yield f"{name:<{width}}  {paint(style, wording.verdict(first), 5)}  {printable(size)}".rstrip()
        if first.error:
            yield from wrap_text(first.error, indent)
            continue  # Nothing is known to have come or gone.
        yield from _change_lines("came", [finding for key, finding in faults.items() if key not in before], indent)
        gone = [finding for key, finding in before.items() if key not in faults]
        if len(gone) > 2 and not faults:
            yield f"{indent}went   all {len(gone)}"
        else:
            yield from _change_lines("went", gone, indent)
        for cause in first.causes if faults else ():
            yield from wrap_text(f"{cause.crd}: {wording.cause_text(cause)}.", indent)
        before = faults


def _change_lines(word: str, findings: list[Finding], indent: str) -> Iterator[str]:
    """Yield a line for each fault that came or went, as `word` says, up to a limit."""
    listed = folding.sample_findings(findings, _MOST_LISTED)
    for finding in listed:
        yield printable(f"{indent}{word}   {finding.effect}  {finding.crd} {finding.path}").rstrip()
    if len(listed) < len(findings):
        yield f"{indent}{word}   {len(findings) - len(listed)} more"
