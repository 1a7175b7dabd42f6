"""The server's complaints about an object, and the rules that could not be asked."""

import enum
from typing import NamedTuple

from driftcheck.model import Steps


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


class Refusal(NamedTuple):
    keys: Steps
    """Field names and list indexes within the object."""
    reason: str
    rule: str | None = None
    """The CEL rule that refused, if one did."""
    fault: Fault = Fault.INVALID

    @property
    def stops_rules(self) -> bool:
        """Whether the server then runs no CEL rule at all."""
        return self.fault in (Fault.MISSHAPEN, Fault.MISSING)


class NotRun(NamedTuple):
    keys: Steps
    rule: str
    why: str
