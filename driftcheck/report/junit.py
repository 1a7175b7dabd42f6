"""JUnit XML: a suite for each target, and a case for each CRD and each line of a checklist."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from driftcheck.model import Command, Finding, Report, Result
from driftcheck.report import folding, wording
from driftcheck.report.style import Style
from driftcheck.report.wording import printable

_COUNTED = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def render(report: Report, style: Style) -> str:
    """Format a report as JUnit XML."""
    suites = Element("testsuites", name="driftcheck")
    suites.extend([_build_suite(result, style) for result in report.results])
    for element in (suites, *suites):
        for attribute, tag in _COUNTED.items():
            element.set(attribute, str(len(list(element.iter(tag)))))
    indent(suites)
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + tostring(suites, encoding="unicode") + "\n"


def _build_suite(result: Result, style: Style) -> Element:
    version = f" {wording.label(result.candidate)}" if result.command == Command.HISTORY else ""
    name = printable(result.target + version)
    suite = Element("testsuite", name=name)

    def add_case(title: str) -> Element:
        return SubElement(suite, "testcase", name=printable(title), classname=name)

    if result.status == "error":
        _add_outcome(add_case("fetch and compare"), "error", result.error or "")
    for item in result.checklist:
        element = add_case(item.title)
        if item.outcome != "passed":
            _add_outcome(element, "failure" if item.outcome == "failed" else "skipped", item.detail)
    by_crd: dict[str, list[Finding]] = {crd: [] for crd in result.crds}
    for finding in folding.visible_findings(result, style.verbose):
        by_crd.setdefault(finding.crd, []).append(finding)
    failing = set(map(id, (*result.failing(), *result.over_threshold())))
    for crd, findings in by_crd.items():
        element = add_case(crd or "the whole chart")
        if faults := [finding for finding in findings if id(finding) in failing]:
            SubElement(
                element, "failure", message=printable(wording.full_text(faults[0])), type=printable(faults[0].rule)
            ).text = _format_findings(faults)
        elif crd in wording.without_upstream(result):
            _add_outcome(element, "skipped", "No upstream to compare with.")
        if rest := [finding for finding in findings if id(finding) not in failing]:
            SubElement(element, "system-out").text = _format_findings(rest)
    for entry in result.unchecked:
        if entry.crd not in result.uncompared or entry.what != wording.NO_REFERENCE:
            _add_outcome(add_case(f"not checked: {entry.what} {entry.crd}".strip()), "skipped", entry.detail)
    return suite


def _add_outcome(case: Element, tag: str, words: str) -> None:
    """Mark a case as failed, skipped or in error. GitLab shows the element's text, and other readers its message."""
    SubElement(case, tag, message=printable(words)).text = printable(words)


def _format_findings(findings: list[Finding]) -> str:
    return "\n".join(
        printable(
            f"{finding.severity if finding.ignored is None else 'ignored'} {finding.effect} "
            f"{wording.full_text(finding)} {wording.place(finding.location)} [{finding.rule}]"
        )
        for finding in findings
    )
