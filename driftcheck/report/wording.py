"""The phrases that all report formats share."""

import json
import re
from collections import Counter
from collections.abc import Sequence

from driftcheck.errors import join_names
from driftcheck.model import Cause, Command, Finding, Location, Report, Result, Side, Unchecked, join_message
from driftcheck.report import pins
from driftcheck.report.folding import ReportEntry, heading_of, visible_findings
from driftcheck.report.impact import describe_impact
from driftcheck.report.scripts import script_lines
from driftcheck.values import omit_keys, pluralize

_VERDICTS = {"pass": "PASS", "fail": "FAIL", "error": "ERROR"}
NO_REFERENCE = "reference"
SEE_ALL = "--verbose shows every finding."
_ELSEWHERE = ("pin", "repository", "skipped", "checkout", "unread-form", "no-pins", "unused")
_MOST_ELSEWHERE = 5
_ACCEPTING_GAPS = "To go on without checking that, add this to driftcheck.toml:"
_ACCEPTING_BREAKS = "If the break is meant, add this to driftcheck.toml. The change stays in the upgrade notes:"
_ACCEPTING_HARM = "If the break is meant, add this to driftcheck.toml. It accepts the harm, for this upgrade only:"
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


def results_to_detail(report: Report, verbose: bool) -> list[Result]:
    """Return the results that get a section. Among several, the table says all there is to say about a clean one."""
    is_alone = len(report.results) == 1
    return [
        result
        for result in report.results
        if is_alone or result.error or result.checklist or visible_findings(result, verbose) or remarks(result)
    ]


def is_audit(report: Report) -> bool:
    """Tell whether a report's results are the releases of a cluster."""
    return {result.command for result in report.results} == {Command.AUDIT}


def printable(text: str) -> str:
    """Escape text into one line that a terminal shows as it is, and that a workflow's log cannot read as a command."""
    visible = _UNPRINTABLE.sub(lambda found: json.dumps(found[0])[1:-1].replace("\x7f", "\\u007f"), text)
    return re.sub(r"^(\s*):(?=:)", r"\1\\:", visible.replace("##[", "##\\["))


def place(location: Location | None) -> str:
    """Format a location as FILE:LINE."""
    return f"{location.path or location.file}{f':{location.line}' if location.line else ''}" if location else ""


def label(side: Side | None) -> str:
    """Return what to call one side: its version, or else its source."""
    return (side.version or side.source) if side else ""


def headline(result: Result) -> str:
    """Return a result's first line: its target, and what was compared with what."""
    if result.subject != "target":
        return pins.format_row(result)
    if result.command == Command.AUDIT and result.candidate:
        chart = f"{result.reference.source} {result.reference.version}, " if result.reference else ""
        return f"{result.target}: {chart}{pluralize(len(result.crds), 'CRD')}"
    old, new = ("old", "new") if result.command == Command.DIFF else ("release", "chart")
    if result.candidate is None:
        return result.target
    against = f"{new} {label(result.candidate)} against {old} {label(result.reference)}"
    compared = against if result.reference else f"{label(result.candidate)} on Kubernetes {result.kube_version}"
    count = f", {pluralize(result.crds_compared, 'CRD')}" if result.status != "error" else ""
    return f"{result.target}: {compared}{count}"


def tally(results: Sequence[Result]) -> str:
    """Count the findings in a phrase such as "2 errors, 1 warning", or say how many objects are affected."""
    if all(result.subject != "target" and not (result.crds or result.findings) for result in results):
        return "no CRD is affected"
    if all(result.harm == "affected" for result in results):
        return describe_impact(results)
    findings = [finding for result in results for finding in result.findings if finding.severity != "info"]
    numbers = Counter(finding.severity if finding.ignored is None else "ignored" for finding in findings)
    parts = [pluralize(numbers[severity], severity) for severity in ("error", "warning") if numbers[severity]]
    if numbers["ignored"]:
        parts.append(f"{numbers['ignored']} ignored")
    return ", ".join(parts) or "no findings"


def list_cells(result: Result) -> tuple[str | None, str | None, str]:
    """Return the chart's version, the release's version and the findings, for a table of several targets."""
    chart, release = (side.version if side else None for side in (result.candidate, result.reference))
    return chart, release, "could not be checked" if result.error else tally([result])


def verdict(*results: Result) -> str:
    """Return the word for what was found in these results.

    A run that asks only about the user's objects can have errors that affect none of them. It is safe, and no pass.
    """
    status = Report(results).status
    if status == "pass" and any(result.harm == "affected" for result in results):
        return "SAFE"
    return _VERDICTS[status]


def summarize(report: Report) -> tuple[str, str]:
    """Return the verdict on the whole report, and its counts."""
    numbers = Counter(verdict(result) for result in report.results)
    overall = verdict(*report.results)
    if len(report.results) == 1:
        (result,) = report.results
        failed = sum(item.outcome == "failed" for item in result.checklist)
        lines = f"{pluralize(failed, 'line')} failed; " if failed else ""
        return overall, "could not be checked" if numbers["ERROR"] else lines + tally(report.results)
    words = {"PASS": "passed", "SAFE": "safe", "FAIL": "failed", "ERROR": "could not be checked"}
    return overall, ", ".join(f"{numbers[key]} {word}" for key, word in words.items() if numbers[key])


def describe_harms(result: Result) -> dict[str, list[str]]:
    """Return a phrase for each kind of harm, worst first, with the CRDs that suffer it."""
    failing = result.failing()
    crds = {effect: sorted({each.crd or "the chart" for each in failing if each.effect == effect}) for effect in _HARM}
    return {_HARM[effect]: names for effect, names in crds.items() if names}


def cause_text(cause: Cause) -> str:
    """Say which release's file a drifted CRD is, or is nearest to."""
    side = cause.matches
    file = f"{side.version}'s file, from {side.source}" if side.version else f"the file in {side.source}"
    return f"this is {file}" if cause.exact else f"this is nearest to {file}"


def remarks(result: Result, verbose: bool = False) -> list[str]:
    """Return the sentences that follow a result's findings: causes, new fields, what was not checked, and notes."""
    causes = [f"{cause.crd}: {cause_text(cause)}." for cause in result.causes]
    additions = [] if verbose else _describe_new_fields(result)
    return [*causes, *additions, *not_checked(result), *result.notes]


def _describe_new_fields(result: Result) -> list[str]:
    """Return a line about the fields that an upgrade adds, if any. Those are expected, so they get no entries."""
    paths = {finding.path for finding in result.active("info") if finding.rule == "field-extra"}
    if not paths or result.harm == "affected":
        return []
    return [f"{pluralize(len(paths), 'new field')}: {join_names(sorted(sorted(paths), key=len), 2)}."]


def without_upstream(result: Result) -> tuple[str, ...]:
    """Return the CRDs that had no release to be compared with. In an upgrade such a CRD is merely new."""
    return result.uncompared if result.subject == "target" and result.command != Command.DIFF else ()


def not_checked(result: Result) -> list[str]:
    """Return a line for each thing that was not examined, with all the CRDs that it holds for."""
    lines = []
    if alone := without_upstream(result):
        lines.append(f"No upstream to compare with: {join_names(alone, 12)}. Add their project to release.")
    crds: dict[tuple[str, str], list[str]] = {}
    told_apart = _ELSEWHERE if result.subject != "target" else ()
    for entry in sorted(result.unchecked, key=lambda entry: not entry.blocking):
        if entry.what not in told_apart and not (entry.what == NO_REFERENCE and entry.crd):
            crds.setdefault(_describe_gap(entry), []).extend([entry.crd] if entry.crd else [])
    lines += (
        f"{lead}{f' for {join_names(names, 3)}' if names else ''}: {detail}" for (lead, detail), names in crds.items()
    )
    return lines


def not_checked_elsewhere(report: Report, verbose: bool = False) -> list[str]:
    """Return a line for each thing that gitops could not read in the repository. Those belong to none of its rows."""
    entries = (entry for result in report.results if result.subject != "target" for entry in result.unchecked)
    gaps = sorted((entry for entry in entries if entry.what in _ELSEWHERE), key=lambda entry: not entry.blocking)
    lines = list(dict.fromkeys(": ".join(_describe_gap(gap)) for gap in gaps))
    if not verbose and len(lines) > _MOST_ELSEWHERE + 1:
        # Of a long list, only what blocks is worth the space.
        shown = min(_MOST_ELSEWHERE, len({gap.detail for gap in gaps if gap.blocking}))
        count = f"{len(lines) - shown} {'more' if shown else 'other'}"
        lines[shown:] = [f"Not checked: {count} pins or files, which --verbose lists."]
    return lines


def list_changed_files(report: Report) -> list[str]:
    """Return a line for each file that a change to a GitOps repository touches, with what was made of it."""
    files = (each for result in report.results for each in result.changed_files)
    # What was not read has its reason among the gaps.
    return [
        f"{each.file}: {each.outcome}. {'' if each.outcome == 'not read' else each.reason}".rstrip() for each in files
    ]


def _describe_gap(gap: Unchecked) -> tuple[str, str]:
    """Return the words that introduce a gap, and those that describe it."""
    detail = f"{gap.detail} Ignored: {gap.ignored}" if gap.ignored else gap.detail
    return "Could not check" if gap.blocking else "Not checked", detail


def list_ignore_entries(results: Sequence[Result], *, is_for_review: bool = False) -> list[tuple[str, list[str]]]:
    """Return the [[ignore]] entries that would accept the breaks and the blocking gaps.

    Each kind is a sentence that introduces it, and its lines of TOML. Outside a checklist, breaks get entries only if
    the report `is_for_review`, because someone who tries an upgrade in a terminal has no check to get past.
    """
    checklists = [result for result in results if result.checklist]
    upgrades = [result for result in results if is_for_review and not result.checklist]
    kinds = {
        _ACCEPTING_BREAKS: [entry for result in checklists for entry in result.ignore_entries],
        _ACCEPTING_HARM: [entry for result in upgrades for entry in result.ignore_entries],
        _ACCEPTING_GAPS: [gap.ignore_entry for result in results for gap in result.unchecked if gap.ignore_entry],
    }
    texts = ((lead, "\n\n".join(dict.fromkeys(entries))) for lead, entries in kinds.items() if entries)
    # Markdown's fence must not be closed by a saved report's text.
    return [(lead, [printable(line).replace("`", "\\u0060") for line in text.split("\n")]) for lead, text in texts]


def entry_text(entry: ReportEntry) -> tuple[str, list[str]]:
    """Return an entry's prose and commands. If several objects are listed below it, it singles out none."""
    first = entry.first
    subject = "Each" if first.object and len(entry.findings) > 1 else first.object
    return join_message(subject, first.explanation), script_lines(entry.commands)


def describe_examples(entry: ReportEntry) -> str:
    """Say which of the project's own examples an entry's findings harm, or return "" if none."""
    places = entry.harmed_examples
    if not places:
        return ""
    is_pruned = entry.first.effect == "pruned"
    one, several = ("uses this field", "use this field") if is_pruned else ("is refused", "are refused")
    return f"{len(places)} of the project's examples {one if len(places) == 1 else several}: {join_names(places, 2)}."


def describe_left_out(entries: Sequence[ReportEntry]) -> str:
    """Count the entries that a short report has no room for, and name their rules."""
    numbers = Counter(entry.first.severity if entry.first.ignored is None else "ignored" for entry in entries)
    words = {"error": "of errors", "warning": "of warnings", "ignored": "of ignored findings"}
    counts = " and ".join(f"{pluralize(number, 'more cause')} {words[key]}" for key, number in numbers.items())
    return f"Not shown: {counts} ({join_names(dict.fromkeys(entry.first.rule for entry in entries), 3)})."


def name_crds(findings: Sequence[Finding]) -> str:
    """Name the CRDs of one of an entry's places, without their groups."""
    return join_names(dict.fromkeys(finding.crd.partition(".")[0] for finding in findings), 2)


def where(finding: Finding) -> str:
    """Return what tells a finding from the others of its entry: its object, its path or its CRD."""
    return finding.object or finding.path or finding.crd


def witness_steps(finding: Finding) -> list[tuple[str, str]]:
    """List what to do to see the finding, each step with its object.

    A step that stores an object is for a test cluster, as a running controller would act on it.
    """
    steps = []
    is_status = finding.path.startswith(".status") and "status" in (finding.witness or {})
    if finding.stored_witness:
        then = "upgrade" if finding.witness else "upgrade, and read it back"
        text = f"To see it, store this under the old CRD in a test cluster, then {then}"
        steps.append((text, _inert_json(finding.stored_witness)))
    elif finding.witness and is_status:
        # A status can be written only to an object that exists.
        without_status = omit_keys(finding.witness, "status")
        steps.append(("To see it, give this to `kubectl create -f -` in a test cluster", _inert_json(without_status)))
    if finding.witness:
        # By default kubectl has the server refuse an unknown field, where other clients see it dropped.
        verb = "replace --subresource=status" if is_status else "apply"
        command = f"kubectl {verb} --dry-run=server --validate=warn -o yaml -f -"
        steps.append((f"{'Then' if steps else 'To see it,'} give this to `{command}`", _inert_json(finding.witness)))
    return steps


def _inert_json(value: object) -> str:
    """Dump a value as JSON, escaping the characters that markup acts on.

    YAML's quoting would differ between readers.
    """
    return re.sub(r"[<>&@`#]", lambda found: f"\\u{ord(found[0]):04x}", json.dumps(value))


def upgrade_steps(result: Result) -> list[tuple[str, list[str]]]:
    """Return a checklist's notes and manual steps, each as prose and commands."""
    steps = ((step.text, script_lines(step.commands)) for step in result.steps)
    return [*((note, []) for note in result.upgrade_notes), *steps]


def full_text(finding: Finding) -> str:
    """Return a finding as one sentence that stands alone, with its CRD and path."""
    return f"{heading_of(finding)} {finding.path}".strip() + f": {finding.message}"
