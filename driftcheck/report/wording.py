"""What all formats say the same way."""

import json
import re
import shlex
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from driftcheck.errors import listing
from driftcheck.model import Cause, Command, Finding, Location, Report, Result, Side
from driftcheck.values import count

if TYPE_CHECKING:
    from driftcheck.rules.rule import Rule

VERDICTS = {"pass": "PASS", "fail": "FAIL", "error": "ERROR"}
NO_REFERENCE = "reference"
_ROLES: dict[str, tuple[str, str]] = {Command.DIFF: ("old", "new"), Command.GITOPS: ("old", "new")}
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_HARM = {
    "deleted": "an upgrade deletes objects of",
    "invalid": "Kubernetes refuses to install",
    "pruned": "users silently lose fields of",
    "rejected": "users' requests are refused for",
    "unknown": "objects may be refused for",
    "altered": "objects are handled differently for",
    "loosened": "more is accepted for",
    "hazard": "there are traps in",
}


class Entry(NamedTuple):
    """Findings with one rule and one cause, at one or more paths."""

    findings: list[Finding]

    @property
    def first(self) -> Finding:
        return self.findings[0]

    @property
    def extent(self) -> str:
        return count(len(self.findings), "place" if self.first.crd == self.findings[-1].crd else "CRD")

    def sample(self, most: int) -> list[Finding]:
        """A repeated field name says little that is new, so each name gets a place before any gets a second."""
        seen: Counter[str] = Counter()
        turns = []
        for index, finding in enumerate(self.findings):
            seen[leaf := finding.path.rpartition(".")[2]] += 1
            turns.append((seen[leaf], index))
        return [self.findings[index] for index in sorted(index for _, index in sorted(turns)[:most])]


def shown(result: Result, verbose: bool) -> list[Finding]:
    return [finding for finding in result.findings if verbose or finding.severity != "info"]


def worth_telling(report: Report, verbose: bool) -> list[Result]:
    """In a fleet, the table says all there is to say about a clean target."""
    is_alone = len(report.results) == 1
    return [
        result
        for result in report.results
        if is_alone or result.error or result.checklist or shown(result, verbose) or remarks(result)
    ]


def fold(findings: Sequence[Finding], *, unfolded: bool = False) -> dict[str, list[Entry]]:
    """Entries under their CRD and version. The CRDs with errors come first."""
    groups: dict[str, dict[object, Entry]] = {}
    headings = {} if unfolded else _shared_headings(findings)
    for index, finding in enumerate(findings):
        heading = headings.get(finding.rule) or subject(finding)
        key = index if unfolded else (finding.rule, finding.message, finding.ignored, finding.proof)
        groups.setdefault(heading, {}).setdefault(key, Entry([])).findings.append(finding)
    ranked = {
        heading: sorted(entries.values(), key=lambda entry: urgency(entry.first)) for heading, entries in groups.items()
    }
    return dict(sorted(ranked.items(), key=lambda item: urgency(item[1][0].first)))


def _shared_headings(findings: Sequence[Finding]) -> dict[str, str | None]:
    """By rule, where many CRDs have the same finding about each as a whole."""
    whole = [finding for finding in findings if not finding.path and finding.version is None]
    numbers = Counter(finding.rule for finding in whole)
    return {finding.rule: _rule(finding).folds_under for finding in whole if numbers[finding.rule] > 2}


def _rule(finding: Finding) -> "Rule":
    # A cached result is mostly shown without the rules, which take a fifth of a render to import.
    from driftcheck.rules.registry import rule_of

    return rule_of(finding)


def urgency(finding: Finding) -> int:
    return 3 if finding.ignored is not None else ("error", "warning", "info").index(finding.severity)


def subject(finding: Finding) -> str:
    return f"{finding.crd} {finding.version or ''}".strip() or _rule(finding).folds_under or "the whole chart"


def plain(text: str) -> str:
    """One line that a terminal shows as it is, and that a workflow's log cannot read as a command."""
    visible = _UNPRINTABLE.sub(lambda found: json.dumps(found[0])[1:-1].replace("\x7f", "\\u007f"), text)
    return re.sub(r"^(\s*):(?=:)", r"\1\\:", visible.replace("##[", "##\\["))


def place(location: Location | None) -> str:
    return f"{location.path or location.file}{f':{location.line}' if location.line else ''}" if location else ""


def label(side: Side | None) -> str:
    return (side.version or side.source) if side else ""


def headline(result: Result) -> str:
    old, new = _ROLES.get(result.command, ("release", "chart"))
    if result.candidate is None:
        return result.target
    against = f"{new} {label(result.candidate)} against {old} {label(result.reference)}"
    compared = against if result.reference else f"{label(result.candidate)} on Kubernetes {result.kube_version}"
    return f"{result.target}: {compared}" + (
        f", {count(result.crds_compared, 'CRD')}" if result.status != "error" else ""
    )


def tally(results: Iterable[Result]) -> str:
    findings = [finding for result in results for finding in result.findings if finding.severity != "info"]
    numbers = Counter(finding.severity if finding.ignored is None else "ignored" for finding in findings)
    parts = [count(numbers[severity], severity) for severity in ("error", "warning") if numbers[severity]]
    if numbers["ignored"]:
        parts.append(f"{numbers['ignored']} ignored")
    return ", ".join(parts) or "no findings"


def summary(report: Report) -> tuple[str, str]:
    """The verdict on the whole report, and its counts."""
    statuses = Counter(result.status for result in report.results)
    verdict = VERDICTS[("pass", "fail", "error")[report.exit_code]]
    if len(report.results) == 1:
        (result,) = report.results
        failed = sum(item.outcome == "failed" for item in result.checklist)
        lines = f"{count(failed, 'line')} failed; " if failed else ""
        return verdict, "could not be checked" if statuses["error"] else lines + tally(report.results)
    parts = {"passed": statuses["pass"], "failed": statuses["fail"], "could not be checked": statuses["error"]}
    return verdict, ", ".join(f"{number} {what}" for what, number in parts.items() if number)


def harms(result: Result) -> dict[str, list[str]]:
    """Who is hurt: each kind of harm, worst first, with the CRDs that suffer it."""
    crds = {
        effect: sorted({finding.crd or "the chart" for finding in result.failing() if finding.effect == effect})
        for effect in _HARM
    }
    return {_HARM[effect]: names for effect, names in crds.items() if names}


def cause_text(cause: Cause) -> str:
    side = cause.matches
    if cause.exact:
        return (
            f"this is {side.version}'s file, from {side.source}"
            if side.version
            else f"this is the file in {side.source}"
        )
    return (
        f"this is nearest to {side.version}'s file, from {side.source}"
        if side.version
        else f"this is nearest to the file in {side.source}"
    )


def remarks(result: Result) -> list[str]:
    causes = [f"{cause.crd}: {cause_text(cause)}." for cause in result.causes]
    return [*causes, *not_checked(result), *result.notes]


def not_checked(result: Result) -> list[str]:
    """A line for each thing that was not examined, with all the CRDs that it holds for."""
    lines = []
    if result.uncompared and result.command not in _ROLES:
        lines.append(f"No upstream to compare with: {listing(result.uncompared, 12)}. Add their project to release.")
    crds: dict[str, list[str]] = {}
    for entry in result.unchecked:
        if entry.what != NO_REFERENCE:
            crds.setdefault(entry.detail, []).extend([entry.crd] if entry.crd else [])
    return lines + [
        f"Not checked{f' for {listing(names, 3)}' if names else ''}: {detail}" for detail, names in crds.items()
    ]


def split_commands(text: str, finding: Finding | None) -> tuple[str, list[str]]:
    """A text that ends with the finding's message, as its prose and the finding's commands."""
    commands = list(map(shlex.join, finding.commands)) if finding else []
    return text.removesuffix(" && ".join(commands)).rstrip(), commands


def witness_text(finding: Finding) -> str:
    """JSON, since YAML's quoting rules differ between readers. Characters that markup acts on are escaped."""
    text = json.dumps(finding.witness)
    return re.sub(r"[<>&@`#]", lambda found: f"\\u{ord(found[0]):04x}", text)


def witness_advice(finding: Finding) -> str:
    is_status = finding.path.startswith(".status") and "status" in (finding.witness or {})
    return (
        "kubectl apply --server-side --subresource=status --dry-run=server"
        if is_status
        else "kubectl apply --dry-run=server"
    )


def full_text(finding: Finding) -> str:
    """A finding that stands alone."""
    return f"{subject(finding)} {finding.path}".strip() + f": {finding.message}"
