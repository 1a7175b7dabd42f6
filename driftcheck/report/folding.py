"""Choose which findings a report shows, fold those with one cause into an entry, and put the worst first."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from driftcheck.errors import join_names
from driftcheck.model import Effect, Finding, Result
from driftcheck.report.scripts import Script, merge_scripts
from driftcheck.values import group_by, pluralize

# Warnings that say what must be done, or must not be yet. A short report has room for them, as for any with a command.
_STEPS = (
    *("crds-not-upgraded", "rollback-refused", "rollback-deletes-crd", "image-newer-than-crds"),
    *("removed-version-may-be-stored", "injected-ca-bundle-remains", "crd-apply-conflicts"),
)
# Warnings that an installer can act on, though they name none of their objects.
_FOR_INSTALLERS = (
    *_STEPS,
    *("crd-in-two-charts", "unserved-version-dropped", "unserved-version-trimmed"),
    *("keep-policy-lost", "manifests-unmatched", "ignore-expired", "release-before-crd"),
)
_MOST_STEPS = 5
_MOST_FULL_NAMES = 3
MOST_CRD_NAMES = 12
# Data is lost, then an install or upgrade fails, then objects are refused.
_WORST_FIRST: tuple[Effect, ...] = (
    *("deleted", "pruned", "invalid", "rejected", "unknown"),
    *("hazard", "altered", "loosened", "cosmetic"),
)


class ReportEntry(NamedTuple):
    """Findings with one rule and one cause, in any number of CRDs, versions, paths or objects."""

    findings: list[Finding]

    @property
    def first(self) -> Finding:
        """The finding that stands for the entry."""
        return self.findings[0]

    @property
    def crds(self) -> list[str]:
        """The names of the CRDs that have the finding."""
        return list(dict.fromkeys(finding.crd for finding in self.findings if finding.crd))

    @property
    def heading(self) -> str:
        """What the entry is about: a CRD and its versions, or several CRDs. Many are named without their groups."""
        if len(crds := self.crds) > 1:
            names = crds if len(crds) <= _MOST_FULL_NAMES else [crd.partition(".")[0] for crd in crds]
            return f"{len(crds)} CRDs: {join_names(names, MOST_CRD_NAMES)}"
        versions = dict.fromkeys(finding.version for finding in self.findings if finding.version)
        return f"{self.first.crd} {', '.join(versions)}" if len(versions) > 1 else heading_of(self.first)

    @property
    def places(self) -> list[list[Finding]]:
        """The findings at each path, or of each object. CRDs and versions that share a path share its place."""
        if self.first.object:
            return [[finding] for finding in self.findings]
        return list(group_by(self.findings, lambda finding: finding.path).values())

    @property
    def extent(self) -> str:
        """How many objects or paths the entry covers, such as "3 places"."""
        return pluralize(len(self.places), "object" if self.first.object else "place")

    @property
    def commands(self) -> Script:
        """One script that does what all of the findings ask for."""
        return merge_scripts(finding.commands for finding in self.findings)

    @property
    def harmed_examples(self) -> list[str]:
        """Where the project's own examples are that the findings harm."""
        return list(dict.fromkeys(place for finding in self.findings for place in finding.harmed_examples))

    def sample_places(self, most: int) -> list[list[Finding]]:
        """Choose about `most` places to list."""
        places = self.places
        chosen = set(map(id, sample_findings([place[0] for place in places], most)))
        return [place for place in places if id(place[0]) in chosen]


def sample_findings(findings: list[Finding], most: int) -> list[Finding]:
    """Choose `most` findings to list, or all if only one would be left out.

    Each field name gets a place before any gets a second, as repeats say little.
    """
    if len(findings) <= most + 1:
        return findings
    turns = _count_turns(map(field_name, findings))
    return [findings[index] for index in sorted(sorted(range(len(findings)), key=turns.__getitem__)[:most])]


def field_name(finding: Finding) -> str:
    """Return the last part of a finding's path."""
    return finding.path.rpartition(".")[2]


def _count_turns(keys: Iterable[object]) -> list[int]:
    """Return for each key how often it has come up so far."""
    seen: Counter[object] = Counter()
    turns = []
    for key in keys:
        seen[key] += 1
        turns.append(seen[key])
    return turns


def visible_findings(result: Result, verbose: bool) -> list[Finding]:
    """Return the findings that get an entry. What is left out has a line among the remarks or in the tally."""
    if verbose:
        return list(result.findings)
    findings = [finding for finding in result.findings if finding.severity != "info"]
    if any(gap.what == "objects" for gap in result.blocking_gaps()):
        # That gap says the same, and what to do about it.
        findings = [finding for finding in findings if finding.rule != "manifests-unmatched"]
    if result.harm == "affected":
        # What makes the exit status 1 is never folded away.
        decisive = set(map(id, result.over_threshold()))
        return [finding for finding in findings if concerns_installer(finding) or id(finding) in decisive]
    return findings


def concerns_installer(finding: Finding) -> bool:
    """Return whether a finding is about the install or one of the user's objects, or asks them to run something."""
    return finding.affects or bool(finding.object or finding.commands) or finding.rule in _FOR_INSTALLERS


def fold_findings(findings: Iterable[Finding]) -> list[ReportEntry]:
    """Make one entry for each cause, worst first. Among equals, each rule has a turn before any has a second."""
    folded = map(ReportEntry, group_by(findings, _identify_cause).values())
    entries = sorted(folded, key=lambda entry: (rank_finding(entry.first), -len(entry.harmed_examples)))
    firsts = (entry.first for entry in entries)
    turns = _count_turns((rank_finding(first), first.harmed_examples, first.rule) for first in firsts)
    order = sorted(range(len(entries)), key=lambda index: (rank_finding(entries[index].first), turns[index]))
    return [entries[index] for index in order]


def list_findings(findings: Iterable[Finding]) -> list[ReportEntry]:
    """Make an entry of each finding, with those of a CRD and version together. The CRDs with errors come first."""
    groups = group_by(sorted(findings, key=rank_finding), heading_of)
    return [ReportEntry([finding]) for group in groups.values() for finding in group]


def _identify_cause(finding: Finding) -> object:
    # A field that the project's examples use stands apart from the others that its rule reports.
    used_field = field_name(finding) if finding.harmed_examples else None
    object_path = finding.path if finding.object else None
    verdict = (finding.severity, finding.ignored, finding.proof)
    return finding.rule, finding.explanation, verdict, used_field, object_path


def rank_finding(finding: Finding) -> tuple[int, bool, int, bool]:
    """Rank a finding for sorting: by severity, then what harms the project's examples, then by effect."""
    effect = _WORST_FIRST.index(finding.effect)
    return severity_rank(finding), not finding.harmed_examples, effect, finding.object is None


def severity_rank(finding: Finding) -> int:
    """Rank a finding for sorting: errors, warnings, info, and then the ignored."""
    return 3 if finding.ignored is not None else ("error", "warning", "info").index(finding.severity)


def choose_entries(
    entries: Sequence[ReportEntry], size: Callable[[ReportEntry], int], room: int, room_for_errors: int
) -> tuple[list[ReportEntry], list[ReportEntry]]:
    """Split ranked entries into those that a short report shows, and the rest.

    The worst entry and the manual steps are shown whatever their size. Then come the others, until one does not fit.
    """
    active = ((index, entry.first) for index, entry in enumerate(entries) if entry.first.ignored is None)
    steps = [index for index, first in active if first.commands or first.rule in _STEPS]
    # Each rule has a turn, so that many steps of one kind do not hide the only one of another.
    turns = dict(zip(steps, _count_turns(entries[index].first.rule for index in steps), strict=True))
    shown = {0, *sorted(steps, key=turns.__getitem__)[:_MOST_STEPS]} if entries else set()
    used = sum(size(entries[index]) for index in shown)
    for index, entry in enumerate(entries):
        if index not in shown:
            used += size(entry)
            if used > (room_for_errors if severity_rank(entry.first) == 0 else room):
                break
            shown.add(index)
    left_out = [entry for index, entry in enumerate(entries) if index not in shown]
    return [entries[index] for index in sorted(shown)], left_out


def heading_of(finding: Finding) -> str:
    """Return the heading that a finding goes under: its CRD and version, or else what its rule names."""
    if finding.crd:
        return f"{finding.crd} {finding.version or ''}".strip()
    # A cached result is mostly shown without the rules, which take a fifth of a render to import.
    from driftcheck.catalog import rule_of  # noqa: PLC0415

    return rule_of(finding).folds_under or "the whole chart"
