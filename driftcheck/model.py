"""The frozen types that the stages share."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

VERSION = "0.1.0"

Effect = Literal["deleted", "invalid", "pruned", "rejected", "unknown", "altered", "loosened", "hazard", "cosmetic"]
Severity = Literal["error", "warning", "info"]
Status = Literal["pass", "fail", "error"]
FailOn = Literal["error", "warning", "never"]
Proof = Literal["confirmed", "refuted", "unproven"]
Outcome = Literal["passed", "failed", "skipped"]

Schema = dict[str, Any]

# A place in a schema is a tuple of field names and these two markers, so that no name can be mistaken for one.
ITEMS = -1
VALUES = -2
Steps = tuple[str | int, ...]


def path_text(steps: Steps | None) -> str:
    """Steps as reports show them: `.spec.containers[].ports`, `.` for the root and `` for the CRD as a whole."""
    if steps is None:
        return ""
    return "".join("[]" if step == ITEMS else ".*" if step == VALUES else f".{step}" for step in steps) or "."


@dataclass(frozen=True)
class Location:
    file: str
    """Relative to the chart, directory or archive."""
    line: int | None = None
    path: str | None = None
    """The same file relative to the working directory, where it is on disk."""


class Claim(NamedTuple):
    """What a rule says about a CRD, before it is given a line, a witness and a verdict."""

    rule: str
    message: str
    steps: Steps | None = None
    reference: Any = None
    candidate: Any = None
    crd: str = ""
    version: str | None = None
    keys: Steps = ()
    """Where the text is, when not in a schema: keys below the version if there is one, else below the document."""
    probe: Steps | None = None
    """Where a witness must put its value, when that is below `steps`."""
    examples: tuple[Any, ...] = ()
    """Values that may show the effect at that place."""
    location: Location | None = None
    manifest: dict[str, Any] | None = None
    """The user's own object, where the claim is about one."""


@dataclass(frozen=True)
class Finding:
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


def signature(finding: Finding) -> str:
    """Equal for the same fault in two runs."""
    # A size changes with every edit. Two faults in one place may differ only in their words.
    values = [] if "too-big" in finding.rule else [finding.reference, finding.candidate]
    words = finding.message if finding.effect == "invalid" or finding.object else ""
    return json.dumps([finding.rule, finding.crd, finding.version, finding.path, *values, words], sort_keys=True)


@dataclass(frozen=True)
class Side:
    source: str
    version: str | None = None
    digest: str | None = None


@dataclass(frozen=True)
class Cause:
    """The other copy that a drifted CRD equals, or is nearest to."""

    crd: str
    matches: Side
    exact: bool


@dataclass(frozen=True)
class ChecklistItem:
    id: str
    title: str
    outcome: Outcome
    detail: str


@dataclass(frozen=True)
class Result:
    target: str
    status: Status
    error: str | None = None
    crds_compared: int = 0
    reference: Side | None = None
    candidate: Side | None = None
    findings: tuple[Finding, ...] = ()
    causes: tuple[Cause, ...] = ()
    command: str = "check"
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

    def active(self, *severities: Severity) -> list[Finding]:
        """The findings of these severities that are not ignored."""
        return [finding for finding in self.findings if finding.severity in severities and finding.ignored is None]

    def failing(self) -> list[Finding]:
        """The findings that call for action. Under `--fail-on never` they fail nothing, but are still the errors."""
        return self.active("error", "warning") if self.fail_on == "warning" else self.active("error")


@dataclass(frozen=True)
class Report:
    results: tuple[Result, ...]

    @property
    def exit_code(self) -> int:
        """0 for a pass, 1 for findings at or above the threshold, 2 where anything could not be checked."""
        statuses = {result.status for result in self.results}
        return 2 if "error" in statuses or not statuses else 1 if "fail" in statuses else 0
