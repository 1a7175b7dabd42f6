"""Runs the rules about the operator's roles and admission webhooks, and says what they could not compare."""

from driftcheck.inputs.load import CheckInputs
from driftcheck.model import Location, Unchecked
from driftcheck.rollout.admission import check_webhooks
from driftcheck.rollout.operator_setup import ROLES, WEBHOOKS
from driftcheck.rollout.roles import check_roles, list_grants
from driftcheck.rules.rule import Violation

_SWITCH_ON = "Switch them on with --set or --values to have them compared with the release's."


def compare_operator_setup(inputs: CheckInputs) -> tuple[list[tuple[Violation, Location | None]], list[Unchecked]]:
    """Compare the chart's roles and webhooks with the release's, for the release's CRDs."""
    setup, crds = inputs.setup, list(inputs.old.values())
    violations, unchecked = [], []
    grants = list_grants(setup.chart)
    lacking = list(check_roles(crds, list_grants(setup.release), grants))
    if lacking and not grants and setup.switched_off.intersection(ROLES):
        unchecked.append(Unchecked("roles", "", f"These values render no roles for the operator. {_SWITCH_ON}"))
    else:
        violations += lacking
    for kind in WEBHOOKS:
        lacking = list(check_webhooks(crds, kind, setup.release, setup.chart))
        if lacking and kind in setup.switched_off:
            unchecked.append(Unchecked("webhooks", "", f"These values render no {kind} objects. {_SWITCH_ON}"))
        else:
            violations += lacking
    return violations, unchecked
