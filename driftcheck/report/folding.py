"""Choose which findings a report shows, and group those that share an entry."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from driftcheck.model import Command, Finding, Result
from driftcheck.values import pluralize

if TYPE_CHECKING:
    from driftcheck.rules.rule import Rule

# Warnings that an installer can act on, though they name none of their objects.
_FOR_INSTALLERS = (
    *("crd-in-two-charts", "crds-not-upgraded", "unserved-version-dropped", "unserved-version-trimmed"),
    *("keep-policy-lost", "manifests-unmatched", "ignore-expired"),
)


class ReportEntry(NamedTuple):
    """Findings with one rule and one cause: at one or more paths, or of one or more objects."""

    findings: list[Finding]

    @property
    def first(self) -> Finding:
        """The finding that stands for the entry."""
        return self.findings[0]

    @property
    def extent(self) -> str:
        """How many objects, places or CRDs the entry covers, such as "3 places"."""
        if self.first.object:
            return pluralize(len(self.findings), "object")
        return pluralize(len(self.findings), "place" if self.first.crd == self.findings[-1].crd else "CRD")

    def sample(self, most: int) -> list[Finding]:
        """Choose `most` findings to list.

        Each field name gets a place before any gets a second, as repeats say little.
        """
        seen: Counter[str] = Counter()
        turns = []
        for index, finding in enumerate(self.findings):
            seen[leaf := finding.path.rpartition(".")[2]] += 1
            turns.append((seen[leaf], index))
        return [self.findings[index] for index in sorted(index for _, index in sorted(turns)[:most])]


def visible_findings(result: Result, verbose: bool) -> list[Finding]:
    """Return the findings that get an entry. What is left out has a line among the remarks or in the tally."""
    if verbose:
        return list(result.findings)
    findings = [finding for finding in result.findings if finding.severity != "info"]
    if result.harm == "affected":
        # What makes the exit status 1 is never folded away.
        decisive = set(map(id, result.over_threshold()))
        return [finding for finding in findings if concerns_installer(finding) or id(finding) in decisive]
    left_out = set(map(id, new_fields(result)))
    return [finding for finding in findings if id(finding) not in left_out]


def concerns_installer(finding: Finding) -> bool:
    """Return whether a finding is about the install or one of the user's objects, or asks them to run something."""
    return finding.affects or bool(finding.object or finding.commands) or finding.rule in _FOR_INSTALLERS


def new_fields(result: Result) -> list[Finding]:
    """Return the findings for the fields that an upgrade adds. Those are expected, so they get no entries."""
    loosened = [finding for finding in result.active("warning") if finding.effect == "loosened"]
    if not loosened or result.command != Command.DIFF or result.fail_on in ("warning", "affected"):
        return []
    from driftcheck.catalog import rule_of
    from driftcheck.differ.fields import FIELD_EXTRA

    return [finding for finding in loosened if rule_of(finding) is FIELD_EXTRA]


def group_findings(findings: Sequence[Finding], *, unfolded: bool = False) -> dict[str, list[ReportEntry]]:
    """Group findings into entries, under a heading for each CRD and version. The CRDs with errors come first."""
    groups: dict[str, dict[object, ReportEntry]] = {}
    headings = {} if unfolded else _shared_headings(findings)
    for index, finding in enumerate(findings):
        heading = headings.get(finding.rule) or heading_of(finding)
        key = (
            index if unfolded else (finding.rule, finding.explanation, finding.commands, finding.ignored, finding.proof)
        )
        groups.setdefault(heading, {}).setdefault(key, ReportEntry([])).findings.append(finding)
    ranked = {
        heading: sorted(entries.values(), key=lambda entry: severity_rank(entry.first))
        for heading, entries in groups.items()
    }
    return dict(sorted(ranked.items(), key=lambda item: severity_rank(item[1][0].first)))


def severity_rank(finding: Finding) -> int:
    """Rank a finding for sorting: errors, warnings, info, and then the ignored."""
    return 3 if finding.ignored is not None else ("error", "warning", "info").index(finding.severity)


def heading_of(finding: Finding) -> str:
    """Return the heading that a finding goes under: its CRD and version, or else what its rule names."""
    return f"{finding.crd} {finding.version or ''}".strip() or _look_up_rule(finding).folds_under or "the whole chart"


def _shared_headings(findings: Sequence[Finding]) -> dict[str, str | None]:
    """Return a common heading, by rule, where more than two CRDs have the same finding about each as a whole."""
    whole = [finding for finding in findings if not finding.path and finding.version is None]
    numbers = Counter(finding.rule for finding in whole)
    return {finding.rule: _look_up_rule(finding).folds_under for finding in whole if numbers[finding.rule] > 2}


def _look_up_rule(finding: Finding) -> "Rule":
    # A cached result is mostly shown without the rules, which take a fifth of a render to import.
    from driftcheck.catalog import rule_of

    return rule_of(finding)
