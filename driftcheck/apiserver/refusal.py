"""The server's complaints about an object, and the rules that could not be asked."""

import enum
from typing import Any, NamedTuple

from driftcheck.model import Steps
from driftcheck.values import show


class Fault(enum.Enum):
    """The kinds of complaint that the server treats differently."""

    INVALID = enum.auto()
    MISSHAPEN = enum.auto()
    """The wrong type, format or enum value, or too large."""
    MISSING = enum.auto()
    """A required field. It is the parent that is at fault."""
    REPEATED = enum.auto()
    UNFORGIVEN = enum.auto()
    """An update is refused for it even if the value did not change."""
    FORGIVEN = enum.auto()
    """It would be a complaint, had the value changed."""


class Refusal(NamedTuple):
    keys: Steps
    """Field names and list indexes within the object."""
    reason: str
    rule: str | None = None
    """The CEL rule that refused, if one did."""
    fault: Fault = Fault.INVALID
    discreet: str = ""
    """The reason without the object's values, where it has any."""

    @property
    def stops_rules(self) -> bool:
        """Whether the server then runs no CEL rule at all."""
        return self.fault in (Fault.MISSHAPEN, Fault.MISSING)


class NotRun(NamedTuple):
    keys: Steps
    rule: str
    why: str


def of_value(value: Any, keys: Steps, what: str, fault: Fault = Fault.INVALID) -> Refusal:
    return Refusal(keys, f"{show(value)} {what}", None, fault, what)


def shown_rule(rule: str) -> str:
    line = " ".join(rule.split())
    return line if len(line) <= 200 else line[:197] + "..."
