"""The types that a report is made of. They are frozen, and most are part of the public API."""

from __future__ import annotations

import enum
import shlex
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

VERSION = "0.2.0"
BLOCKED_BY_GAPS = "What was not checked could hide harm"
"""How the error starts of a check that ran to its end, but has blocking gaps."""

Effect = Literal["deleted", "invalid", "pruned", "rejected", "unknown", "altered", "loosened", "hazard", "cosmetic"]
Severity = Literal["error", "warning", "info"]
Status = Literal["pass", "fail", "error"]
FailOn = Literal["error", "warning", "affected", "never"]
"""Which findings make the exit status 1."""
Harm = Literal["error", "affected"]
"""Which findings make the verdict a failure: every error, or only those that affect the user's objects or install."""
UpstreamChanges = Literal["fail", "note"]
Proof = Literal["confirmed", "refuted", "unproven"]
Outcome = Literal["passed", "failed", "skipped"]
Subject = Literal["target", "pin", "repository"]

ShellCommand = tuple[str, ...]
"""A program and its arguments."""
Schema = dict[str, Any]

# A place in a schema is a tuple of field names and these two markers, so that no name can be mistaken for one.
ITEMS = -1
VALUES = -2
Steps = tuple[str | int, ...]


class Command(enum.StrEnum):
    """The commands that make a result, as a report names them."""

    CHECK = "check"
    DIFF = "diff"
    LINT = "lint"
    CHECKLIST = "checklist"
    HISTORY = "history"
    GITOPS = "gitops"
    AUDIT = "audit"


class Deployer(enum.StrEnum):
    """Whose rules apply to `crds/`, removal, ownership and size."""

    HELM = "helm"
    FLUX = "flux"
    FLUX_REPLACE = "flux-replace"
    ARGOCD = "argocd"
    ARGOCD_SSA = "argocd-ssa"


class DeployOptions(NamedTuple):
    """The switches by which one release departs from its deployer's defaults. None keeps the default."""

    adopts_on_install: bool | None = None
    adopts_on_upgrade: bool | None = None
    """It takes over an object that lacks the release's ownership marks."""
    validates_on_install: bool | None = None
    validates_on_upgrade: bool | None = None
    """It holds the values against the chart's `values.schema.json`."""
    upgrade_creates_crds: bool | None = None
    """An upgrade creates what is new in `crds/`."""
    leaves_crds: bool = False
    """It never deletes a CRD, not even one of plain files."""
    replaces_crds: bool = False
    """It replaces a CRD whole, and does not apply it."""
    rolls_back: bool = False
    """It rolls back or uninstalls by itself when an upgrade fails."""


def lies_in(path: str, outer: str) -> bool:
    """Tell whether a field's path is `outer`, or that of something below it."""
    return path == outer or path.startswith((outer.rstrip(".") + ".", outer + "[]"))


def format_path(steps: Steps | None) -> str:
    """Write a place in a schema as reports show it: `.spec.ports[]`, `.` for the root, or nothing for the whole CRD."""
    if steps is None:
        return ""
    return "".join("[]" if step == ITEMS else ".*" if step == VALUES else f".{step}" for step in steps) or "."


def join_message(subject: str | None, text: str, commands: Iterable[ShellCommand] = ()) -> str:
    """Join an object's name, what is said of it and the commands to run into one line."""
    return " ".join(filter(None, (subject, text, " && ".join(map(shlex.join, commands)))))


@dataclass(frozen=True)
class Location:
    """A file, and perhaps a line of it."""

    file: str
    """Relative to the chart, directory or archive."""
    line: int | None = None
    path: str | None = None
    """The same file relative to the working directory, where it is on disk."""


@dataclass(frozen=True, kw_only=True)
class Finding:
    """One thing that is wrong, or worth knowing, with its place and its evidence."""

    rule: str
    severity: Severity
    effect: Effect
    crd: str
    version: str | None
    path: str
    message: str
    reference: Any = None
    candidate: Any = None
    location: Location | None = None
    ignored: str | None = None
    witness: dict[str, Any] | None = None
    proof: Proof | None = None
    proof_detail: str | None = None
    object: str | None = None
    """The user's object that the finding is about, as `Kind namespace/name`."""
    commands: tuple[ShellCommand, ...] = ()
    """What to run about it. The message ends with them, as a shell reads them."""
    stored_witness: dict[str, Any] | None = None
    """What the reference stored. `witness` is then an update of it, or None where reading it back shows the harm."""
    explanation: str = ""
    """The message without `object` before it and `commands` after it."""
    key: str = ""
    """The key at fault where `path` does not name it, such as `spec.names.plural`. List positions are left out."""
    harmed_examples: tuple[str, ...] = ()
    """The project's own example objects that this change harms, each as `file:line` in the old version's tree."""

    @property
    def affects(self) -> bool:
        """It stops an install or upgrade, deletes a CRD, or damages one of the user's own objects."""
        return self.effect in ("deleted", "invalid") or (self.object is not None and self.severity == "error")


@dataclass(frozen=True)
class Unchecked:
    """Something that bears on the answer and was not examined."""

    what: str
    crd: str
    detail: str
    """Which part it is, and the way to have it examined."""
    blocking: bool = False
    """It could hide a victim, so the verdict is "could not check" unless a finding fails the run."""
    path: str = ""
    """The field, where the gap is about one rule or value of an object."""
    ignored: str | None = None
    """The reason of the [[ignore]] that accepts it."""
    ignore_entry: str | None = None
    """For a blocking gap, the [[ignore]] that would accept it, as TOML."""


@dataclass(frozen=True)
class ChangedFile:
    """What `gitops` made of one file that the change under review touches."""

    file: str
    outcome: Literal["understood", "irrelevant", "not read"]
    reason: str


@dataclass(frozen=True)
class Remedy:
    """A command for the result as a whole."""

    purpose: str
    command: ShellCommand


@dataclass(frozen=True)
class ManualStep:
    """Something that users must do to upgrade, and the commands that do it."""

    text: str
    commands: tuple[ShellCommand, ...] = ()


@dataclass(frozen=True)
class Side:
    """Where one side of a comparison came from, and which version it was."""

    source: str
    version: str | None = None
    digest: str | None = None
    range: str | None = None
    """The range of versions as it was written, where `version` is what it resolved to."""


@dataclass(frozen=True)
class Cause:
    """The other copy that a drifted CRD equals, or is nearest to."""

    crd: str
    matches: Side
    exact: bool


@dataclass(frozen=True)
class ChecklistItem:
    """One line of the release checklist."""

    id: str
    title: str
    outcome: Outcome
    detail: str


@dataclass(frozen=True, kw_only=True)
class Result:
    """The verdict on one target, with its findings and all that was not checked."""

    target: str
    status: Status
    error: str | None = None
    crds_compared: int = 0
    reference: Side | None = None
    candidate: Side | None = None
    findings: tuple[Finding, ...] = ()
    causes: tuple[Cause, ...] = ()
    command: str = Command.CHECK.value
    fail_on: FailOn = "error"
    kube_version: str | None = None
    crds: tuple[str, ...] = ()
    """The CRDs that were looked at."""
    uncompared: tuple[str, ...] = ()
    """The candidate's CRDs that no reference defines."""
    notes: tuple[str, ...] = ()
    checklist: tuple[ChecklistItem, ...] = ()
    manual_steps: tuple[str, ...] = ()
    anchor: Location | None = None
    """The target's entry in the config."""
    unchecked: tuple[Unchecked, ...] = ()
    remedies: tuple[Remedy, ...] = ()
    objects_tried: int = 0
    upgrade_notes: tuple[str, ...] = ()
    """What users should be told of the upgrade, beside its manual steps."""
    harm: Harm = "error"
    steps: tuple[ManualStep, ...] = ()
    """The same as `manual_steps`, with the commands apart from the text."""
    ignore_entries: tuple[str, ...] = ()
    """For a checklist, the [[ignore]] entries that would accept the upgrade's breaking changes, as TOML."""
    changed_files: tuple[ChangedFile, ...] = ()
    """For `gitops --base`, all of the run's. Only its first result has them."""

    @property
    def subject(self) -> Subject:
        """What the result is about: a target that the user named, a pin that was found, or the pins' repository."""
        if self.command != Command.GITOPS:
            return "target"
        return "pin" if self.candidate or self.reference else "repository"

    def active(self, *severities: Severity) -> list[Finding]:
        """The findings of these severities that are not ignored."""
        return [finding for finding in self.findings if finding.severity in severities and finding.ignored is None]

    def failing(self) -> list[Finding]:
        """Return the findings that make the verdict a failure, whatever the exit status is."""
        return failing(self.findings, self.harm)

    def over_threshold(self) -> list[Finding]:
        """Return the findings that make the exit status 1."""
        return [] if self.fail_on == "never" else failing(self.findings, self.fail_on)

    def blocking_gaps(self) -> list[Unchecked]:
        """Return what was not checked and could hide a victim."""
        return [gap for gap in self.unchecked if gap.blocking]

    @property
    def cause_of_error(self) -> str | None:
        """The error, unless it only sums up the blocking gaps, which a report lists anyway."""
        return None if self.blocking_gaps() and (self.error or "").startswith(BLOCKED_BY_GAPS) else self.error

    @property
    def was_stopped(self) -> bool:
        """An error stopped the check. One that only has blocking gaps ran to its end, and has its findings."""
        return self.status == "error" and not self.blocking_gaps()

    @property
    def exit_code(self) -> int:
        if self.was_stopped:
            return 2
        if self.fail_on != "never" and (self.status == "fail" or self.over_threshold()):
            return 1
        return 2 if self.blocking_gaps() else 0


def failing(findings: Iterable[Finding], level: Harm | Literal["warning"]) -> list[Finding]:
    """Return the findings that reach the level and are not ignored."""
    severities = ("error", "warning") if level == "warning" else ("error",)
    active = [finding for finding in findings if finding.severity in severities and finding.ignored is None]
    if level == "affected":
        return [finding for finding in active if finding.affects]
    return active


@dataclass(frozen=True)
class Report:
    """The results of one run, one for each target."""

    results: tuple[Result, ...]

    @property
    def status(self) -> Status:
        """The worst of the results' verdicts. A failure outranks a gap."""
        if self._was_stopped:
            return "error"
        statuses = {result.status for result in self.results}
        return "fail" if "fail" in statuses else "error" if "error" in statuses else "pass"

    @property
    def exit_code(self) -> int:
        """0 for a pass, 1 for findings at or above the threshold, 2 where anything could not be checked."""
        if self._was_stopped:
            return 2
        codes = {result.exit_code for result in self.results}
        return 1 if 1 in codes else max(codes)

    @property
    def _was_stopped(self) -> bool:
        """A target that the user named could not be checked. A pin or file of a repository that could not is a gap."""
        return not self.results or any(each.was_stopped and each.subject == "target" for each in self.results)
