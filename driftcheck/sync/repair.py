"""What `sync` has planned for one target."""

from dataclasses import dataclass, field

from driftcheck.config.target import Target
from driftcheck.engine.check_run import CheckRun
from driftcheck.model import Finding
from driftcheck.report.wording import full_text
from driftcheck.sync.checks import FreeFormPlace, select_drift
from driftcheck.sync.draft import ChartDraft
from driftcheck.sync.missing_rules import MissingRules


@dataclass
class Repair:
    """The edits planned for one target's chart, with the checks made before and after them."""

    draft: ChartDraft
    drift: CheckRun
    """The chart against the release, before its CRDs were edited."""
    notes: list[str] = field(default_factory=list)
    free_form: list[FreeFormPlace] = field(default_factory=list)
    edited: set[str] = field(default_factory=set)
    """The CRDs that were edited for this target."""
    rendered: set[tuple[str, str]] = field(default_factory=set)
    """The name and file of each copy of a CRD that this target renders."""
    added: set[str] = field(default_factory=set)
    missing_rules: list[MissingRules] = field(default_factory=list)
    upgrade: CheckRun | None = None
    """The upgrade from the chart as it was, or None where nothing changes."""

    @property
    def target(self) -> Target:
        return self.drift.request.target

    @property
    def mended(self) -> list[Finding]:
        """The findings that the edits mend."""
        return select_drift(self.drift, self.free_form)

    def describe_breaks(self) -> list[str]:
        """Warn of the release's own breaking changes, which no repair can spare those who upgrade."""
        errors = self.upgrade.active("error") if self.upgrade else []
        if not errors:
            return []
        number = f"{len(errors)} breaking changes, such as" if errors[1:] else "a breaking change, in"
        return [
            f"For those who upgrade, the release's CRDs bring {number} "
            f"{full_text(errors[0])} For the upgrade notes, run driftcheck checklist --base HEAD on the edited chart."
        ]
