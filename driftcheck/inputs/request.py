"""What a command asks the engine to check, and how the findings are judged."""

import enum
from dataclasses import dataclass
from typing import NamedTuple

from driftcheck.config.loading import Config
from driftcheck.config.target import Target
from driftcheck.fetcher.source import Source
from driftcheck.model import Command, FailOn, Harm
from driftcheck.versions import DEFAULT_KUBE_VERSION


class CheckKind(enum.Enum):
    """The three kinds of check."""

    DRIFT = enum.auto()
    """Does the chart treat objects as its release does? The sides' versions are matched."""
    UPGRADE = enum.auto()
    """What breaks when the candidate replaces the reference?"""
    INSTALL = enum.auto()
    """Will the candidate install? There is no reference."""


@dataclass(frozen=True)
class CheckRequest:
    """One target, the kind of check to make of it, and the options of that check."""

    target: Target
    kind: CheckKind
    command: Command
    """What the report says was run."""
    prove: bool = False
    why: bool = False
    suspects: tuple[Source, ...] = ()
    base: str | None = None
    """Only the findings that are new since this git ref count."""
    may_lack_crds: bool = False
    """Sides without CRDs pass, saying so. For a chart that was found, where the user did not name it."""

    @property
    def kube_version(self) -> str:
        return self.target.kube_version or DEFAULT_KUBE_VERSION


class Policy(NamedTuple):
    """How the findings of a whole run are judged."""

    fail_on: FailOn = "error"
    config: Config = Config()
    reports_unused: bool = False
    """The run has every finding that an ignore could be for."""
    harm: Harm = "error"
