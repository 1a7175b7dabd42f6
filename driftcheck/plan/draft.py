"""What is found out about one upgrade while it is tried."""

from dataclasses import dataclass, field

from driftcheck.model import ShellCommand, Unchecked
from driftcheck.plan.model import Step
from driftcheck.plan.state import ClusterState


@dataclass
class HopDraft:
    """One upgrade with its steps, or with the reasons why it cannot or should not be made."""

    version: str
    state: ClusterState
    """The cluster after the steps so far and, once the draft is finished, after the upgrade."""
    steps: list[Step] = field(default_factory=list)
    after: list[Step] = field(default_factory=list)
    """The steps that must wait until the upgrade is done."""
    obstacles: list[str] = field(default_factory=list)
    """Why the upgrade fails, whatever is done first."""
    drawbacks: list[str] = field(default_factory=list)
    """Why the upgrade is made only if there is no other way."""
    is_faulty: bool = False
    """The version itself is at fault. Otherwise what is wrong is the distance, and an earlier version may do."""
    interrupts_service: bool = False
    """No API version is served both before and after it, so manifests cannot move in time. This is a drawback."""
    can_be_rehearsed: bool = True
    """Every step that changes a CRD has its commands."""
    unchecked: list[Unchecked] = field(default_factory=list)
    command: ShellCommand = ()

    @property
    def is_possible(self) -> bool:
        """Whether the upgrade installs once its steps are done."""
        return not self.obstacles

    @property
    def is_good(self) -> bool:
        """Whether it installs, and does no harm that another way would avoid."""
        return not (self.obstacles or self.drawbacks)

    @property
    def is_effortless(self) -> bool:
        """Whether it harms no object, and needs nothing done by hand."""
        return self.is_good and not (self.steps or self.after)
