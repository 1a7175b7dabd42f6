"""What a command asks the engine to check, and how the findings are judged."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from typing import NamedTuple, Self

from driftcheck.config.loading import Config
from driftcheck.config.target import ChartValues, Target
from driftcheck.fetcher.source import Source
from driftcheck.model import Command, FailOn, Harm
from driftcheck.versions import DEFAULT_KUBE_VERSION


@dataclass(frozen=True)
class CheckRequest:
    """What every kind of check is given: the target whose chart is judged, and the options of that check."""

    target: Target
    command: Command
    """What the report says was run."""
    _: KW_ONLY
    prove: bool = False
    why: bool = False
    suspects: tuple[Source, ...] = ()
    base: str | None = None
    """Only the findings that are new since this git ref count."""
    may_lack_crds: bool = False
    """Sides without CRDs pass, saying so. For a chart that was found, where the user did not name it."""
    shows_witnesses: bool = True
    """The report shows the objects that prove its findings. They are dear to find, and decide no verdict."""

    @property
    def kube_version(self) -> str:
        return self.target.kube_version or DEFAULT_KUBE_VERSION

    @property
    def references(self) -> tuple[Source, ...]:
        """The sources that the chart is compared with."""
        return ()

    def relocated(self, relocate: Callable[[str], str], moves: Callable[[Source], bool]) -> Self:
        """Return the same request, with each path on disk passed through `relocate`. `moves` can hold a source back."""
        return replace(self, target=self.target.relocated(relocate, moves))


class InstallRequest(CheckRequest):
    """Asks whether the target's chart will install."""


class DriftRequest(CheckRequest):
    """Asks whether the target's chart treats objects as its release does, at the matching version."""

    @property
    def references(self) -> tuple[Source, ...]:
        return self.target.release


@dataclass(frozen=True, kw_only=True)
class UpgradeRequest(CheckRequest):
    """Asks what breaks when the target's chart replaces `old`."""

    old: Source
    old_values: ChartValues | None = None
    """The old chart's values, where they differ from the target's."""

    @property
    def references(self) -> tuple[Source, ...]:
        return (self.old,)

    def relocated(self, relocate: Callable[[str], str], moves: Callable[[Source], bool]) -> Self:
        return replace(
            super().relocated(relocate, moves),
            old=self.old.relocated(relocate) if moves(self.old) else self.old,
            old_values=self.old_values and self.old_values.relocated(relocate),
        )


class Policy(NamedTuple):
    """How the findings of a whole run are judged."""

    fail_on: FailOn = "error"
    config: Config = Config()
    reports_unused: bool = False
    """The run has every finding that an ignore could be for."""
    harm: Harm = "error"
