"""Rules, and the violations that they report. `explain`, SARIF and docs/rules.md are made from the rules."""

import enum
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from driftcheck.model import Effect, Schema, Severity, ShellCommand, Steps
from driftcheck.values import canonical_json
from driftcheck.versions import KubeVersion
from driftcheck.witness.build import WitnessGoal, WitnessRequest
from driftcheck.witness.effort import SearchBudget
from driftcheck.witness.replay import Witness

NOTHING_TO_DO = "Nothing needs doing."
READ_BOTH_SIDES = "Read both sides. If the candidate is right, add an ignore with the reason."

_SEVERITIES: dict[Effect, Severity] = {
    "altered": "warning",
    "loosened": "warning",
    "hazard": "warning",
    "cosmetic": "info",
}


class ChecklistSection(enum.Enum):
    """The section of the release checklist that a rule's findings count for."""

    COMPARISON = enum.auto()
    """That of the comparison that found it: with the release, or with the previous chart."""
    INSTALL = enum.auto()
    SIZE = enum.auto()
    UPGRADE = enum.auto()
    """The upgrade's, where it is also listed among the manual steps."""
    IGNORES = enum.auto()


@dataclass(frozen=True, eq=False)
class Rule:
    """One kind of problem that driftcheck reports: its id, its effect on objects, a summary and advice."""

    id: str
    effect: Effect
    summary: str
    advice: str = "Copy the CRD again, as `driftcheck sync` does."
    always_fails: bool = False
    """For the few `altered` rules that break a controller."""
    line: ChecklistSection = ChecklistSection.COMPARISON
    is_measurement: bool = False
    """Its values change with every edit, so two runs have the same finding whatever those are."""
    folds_under: str | None = None
    """The heading for a finding that is about no CRD."""
    shown_by: WitnessRequest = "create"

    @classmethod
    def stopping_install(cls, id: str, summary: str, advice: str) -> Self:
        """Declare a rule about something that makes an install fail."""
        return cls(id, "invalid", summary, advice, line=ChecklistSection.INSTALL)

    @classmethod
    def stopping_upgrade(cls, id: str, summary: str, advice: str) -> Self:
        """Declare a rule about something that makes an upgrade fail until the user takes a step by hand."""
        return cls(id, "invalid", summary, advice, line=ChecklistSection.UPGRADE)

    @property
    def severity(self) -> Severity:
        """The usual severity of this rule's findings. A violation can have another."""
        return "error" if self.always_fails else _SEVERITIES.get(self.effect, "error")

    def __repr__(self) -> str:
        return f"Rule({self.id})"


class Violation(NamedTuple):
    """What a rule reports about a CRD, before it is given a line, a witness and a verdict."""

    rule: Rule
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
    commands: tuple[ShellCommand, ...] = ()
    """What to run about it. The message leads up to them."""
    check: Schema | None = None
    """What the stricter side asks of the value at that place, and the other does not."""
    contrast: str = ""
    """How the two sides differ, for a violation whose consequence the solver may still change."""
    witness: Witness | None = None
    """Where the rule had to find one to know that it fires."""
    harmed_examples: tuple[str, ...] = ()
    """The places of the project's own example objects that it harms."""
    own_effect: Effect | None = None
    """Set where the effect is not the rule's usual one. Read it as `effect`."""
    own_severity: Severity | None = None
    """Set where the severity is not the rule's usual one. Read it as `severity`."""

    @property
    def effect(self) -> Effect:
        """What happens to users' objects."""
        return self.own_effect or self.rule.effect

    @property
    def severity(self) -> Severity:
        """Whether this is an error, a warning or information."""
        return self.own_severity or self.rule.severity

    def with_severity(self, severity: Severity) -> Self:
        """Return the violation with another severity and the same effect."""
        return self._replace(own_severity=severity)

    def as_hazard(self) -> Self:
        """Return the violation as a warning about a trap, for when this very run does not meet the harm."""
        return self._replace(own_effect="hazard").with_severity("warning")

    def as_invalid(self) -> Self:
        """Return the violation as an error, for when it stops this deployer."""
        return self._replace(own_effect="invalid").with_severity("error")

    @property
    def witness_goal(self) -> WitnessGoal:
        """What a witness for this violation must show, and where."""
        steps = self.probe if self.probe is not None else self.steps or ()
        return WitnessGoal(
            self.effect, self.version, steps, self.examples, self.check, self.rule.shown_by, self.witness
        )


def without_known(violations: list[Violation], known: list[Violation]) -> list[Violation]:
    """Return the violations that the other side does not have too."""

    def identify(violation: Violation) -> tuple[object, ...]:
        value = violation.rule.is_measurement or canonical_json(violation.candidate)
        return (violation.rule, violation.version, violation.steps, value)

    shared = set(map(identify, known))
    return [violation for violation in violations if identify(violation) not in shared]


@dataclass(frozen=True)
class DiffContext:
    """What holds for a whole comparison: the names of its sides, the Kubernetes that they are for, and the budget."""

    old: str = "the release"
    new: str = "the chart"
    kube: KubeVersion = (1, 34)
    is_upgrade: bool = False
    budget: SearchBudget = field(default_factory=SearchBudget)

    def contrast(self, old: str, new: str) -> str:
        """Say what each side has, as in "the chart has A where the release has B"."""
        return f"{self.new} has {new} where {self.old} has {old}"
