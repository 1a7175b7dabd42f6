"""Types for the server's reasons to refuse an object, and for the CEL rules that could not be run."""

import enum
from typing import Any, NamedTuple

from driftcheck.model import Steps
from driftcheck.values import quote_value


class RefusalKind(enum.Enum):
    """The kinds of refusal that the server treats differently."""

    INVALID = enum.auto()
    MISSHAPEN = enum.auto()
    """The wrong type, format or enum value, or too large."""
    MISSING = enum.auto()
    """A required field. It is the parent that is at fault."""
    REPEATED = enum.auto()
    UNDECLARED = enum.auto()
    """A field that the schema lacks. Only a server-side apply is refused for it."""
    STORED = enum.auto()
    """The stored object is at fault, so no change to the manifest helps a server-side apply."""
    CONFLICT = enum.auto()
    """A server-side apply without force changes a field that another writer owns."""
    UNFORGIVEN = enum.auto()
    """An update is refused for it even if the value did not change."""
    FORGIVEN = enum.auto()
    """It would be a complaint, had the value changed."""


class Refusal(NamedTuple):
    """One reason for which the server refuses an object."""

    keys: Steps
    """Field names and list indexes within the object."""
    reason: str
    rule: str | None = None
    """The CEL rule that refused, if one did."""
    fault: RefusalKind = RefusalKind.INVALID
    discreet: str = ""
    """The reason without the object's values, where it has any."""

    @property
    def stops_rules(self) -> bool:
        """Whether the server then runs no CEL rule at all."""
        return self.fault in (RefusalKind.MISSHAPEN, RefusalKind.MISSING)


class RuleNotRun(NamedTuple):
    """A CEL rule that driftcheck could not run on a value, and why."""

    keys: Steps
    rule: str
    why: str


def refuse_value(value: Any, keys: Steps, what: str, fault: RefusalKind = RefusalKind.INVALID) -> Refusal:
    """Build a refusal that quotes the value, and keeps a wording without it for objects that may hold secrets."""
    return Refusal(keys, f"{quote_value(value)} {what}", None, fault, what)


def refuse_repeat(keys: Steps, item: str) -> Refusal:
    """Build the refusal of a list's item that repeats an earlier one. `item` is how the message shows it."""
    return Refusal(keys, f"repeats {item}", None, RefusalKind.REPEATED, "repeats an earlier item")


def shorten_rule(rule: str) -> str:
    """Put a CEL rule on one line of at most 200 characters, for a message."""
    line = " ".join(rule.split())
    return line if len(line) <= 200 else line[:197] + "..."
