"""The rule about a CRD that two charts both ship."""

from driftcheck.rollout.upgrade import KEEP_FIRST
from driftcheck.rules.rule import Rule, Violation

CRD_IN_TWO_CHARTS = Rule(
    "crd-in-two-charts",
    "hazard",
    "Two charts that are published together both ship a CRD. Where both are installed, Helm refuses the second or "
    "skips its copy, and removing one can delete the CRD from under the other.",
    "Ship it in one of them, or tell users to switch one copy off and ignore this. " + KEEP_FIRST,
)


def report_shipped_twice(crd: str, first: str, second: str) -> Violation:
    """Build the violation for a CRD that two charts both ship."""
    message = (
        f"Both {first} and {second} ship this CRD. Where both are installed, one of them fails or leaves the other's "
        f"copy in place. Ship it in only one. {KEEP_FIRST}"
    )
    return Violation(CRD_IN_TWO_CHARTS, message, None, first, second, crd=crd)
