"""What all formats say the same way."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from driftcheck.model import Cause, Finding, Location, Report, Result, Side
from driftcheck.values import count

VERDICTS = {"pass": "PASS", "fail": "FAIL", "error": "ERROR"}
_ROLES = {"diff": ("old", "new")}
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
        return count(len(self.findings), "CRD" if self.first.rule == "crd-missing" else "place")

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
    are_many_missing = not unfolded and sum(finding.rule == "crd-missing" for finding in findings) > 2
    for index, finding in enumerate(findings):
        heading = "missing CRDs" if are_many_missing and finding.rule == "crd-missing" else subject(finding)
        key = index if unfolded else (finding.rule, finding.message, finding.ignored, finding.proof)
        groups.setdefault(heading, {}).setdefault(key, Entry([])).findings.append(finding)
    ranked = {
        heading: sorted(entries.values(), key=lambda entry: urgency(entry.first)) for heading, entries in groups.items()
    }
    return dict(sorted(ranked.items(), key=lambda item: urgency(item[1][0].first)))


def urgency(finding: Finding) -> int:
    return 3 if finding.ignored is not None else ("error", "warning", "info").index(finding.severity)


def subject(finding: Finding) -> str:
    return f"{finding.crd} {finding.version or ''}".strip() or (
        "config" if finding.rule.startswith("ignore-") else "the whole chart"
    )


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
    return ", ".join(parts + [f"{numbers['ignored']} ignored"] * bool(numbers["ignored"])) or "no findings"


def summary(report: Report) -> tuple[str, str]:
    """The verdict on the whole report, and its counts."""
    statuses = Counter(result.status for result in report.results)
    verdict = VERDICTS[("pass", "fail", "error")[report.exit_code]]
    if len(report.results) == 1:
        (result,) = report.results
        failed = sum(item.outcome == "failed" for item in result.checklist)
        lines = f"{count(failed, 'line')} failed; " * bool(failed)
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
    lines = [f"{cause.crd}: {cause_text(cause)}." for cause in result.causes]
    if result.uncompared and result.command != "diff":
        more = f" and {len(result.uncompared) - 12} more" * (len(result.uncompared) > 12)
        lines.append(f"No upstream to compare with: {', '.join(result.uncompared[:12])}{more}.")
    return lines + list(result.notes)


def split_command(message: str) -> tuple[str, str]:
    """A message's prose, and the command that it ends with, if any."""
    found = re.search(r"(?<=[Rr]un:) (?=kubectl )", message)
    return (message[: found.start()], message[found.end() :]) if found else (message, "")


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
