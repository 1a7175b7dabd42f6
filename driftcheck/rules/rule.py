"""What a rule declares. `explain`, SARIF and docs/rules.md are made from it."""

from typing import NamedTuple

from driftcheck.model import Effect, Severity

_SEVERITIES: dict[Effect, Severity] = {
    "altered": "warning",
    "loosened": "warning",
    "hazard": "warning",
    "cosmetic": "info",
}


class Rule(NamedTuple):
    id: str
    effect: Effect
    summary: str
    advice: str = "Copy the CRD again, as `driftcheck sync` does."
    always_fails: bool = False
    """For the few `altered` rules that break a controller."""

    @property
    def severity(self) -> Severity:
        return "error" if self.always_fails else _SEVERITIES.get(self.effect, "error")
