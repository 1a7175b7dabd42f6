"""The types that a plan is made of."""

from dataclasses import dataclass
from typing import NamedTuple

from driftcheck.model import Proof, ShellCommand, Unchecked


class Step(NamedTuple):
    """Something to do by hand. Each of its commands runs only if the one before it succeeded."""

    text: str
    commands: tuple[ShellCommand, ...] = ()
    details: tuple[str, ...] = ()
    """The objects or changes that the text speaks of."""


class Hop(NamedTuple):
    """One upgrade of a chain."""

    version: str
    steps: tuple[Step, ...] = ()
    """What must be done before it."""
    command: ShellCommand = ()
    """The `helm upgrade` itself, where the release is known."""


class RejectedVersion(NamedTuple):
    """A version that was tried and cannot be used, with the reasons."""

    version: str
    reasons: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class UpgradePlan:
    """The way from the installed version of a chart to the wanted one, or what is in the way."""

    chart: str
    installed: str | None = None
    wanted: str | None = None
    hops: tuple[Hop, ...] = ()
    after: tuple[Step, ...] = ()
    """What is left to do once the wanted version is installed."""
    furthest: str | None = None
    """The newest version that one upgrade reaches with no object harmed and nothing done by hand."""
    obstacles: tuple[str, ...] = ()
    """Why there is no chain. It is empty if there is one."""
    skipped: tuple[RejectedVersion, ...] = ()
    unchecked: tuple[Unchecked, ...] = ()
    notes: tuple[str, ...] = ()
    proof: Proof | None = None
    error: str | None = None

    @property
    def exit_code(self) -> int:
        """0 if there is a chain, 1 if there is none, and 2 if the search could not be made."""
        return 2 if self.error else 1 if self.obstacles else 0
