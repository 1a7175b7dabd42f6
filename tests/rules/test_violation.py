"""A violation owns its severity and effect, and keeps its rule."""

import pytest

from driftcheck.catalog import rule_of
from driftcheck.differ.fields import FIELD_MISSING
from driftcheck.inputs.findings import make_finding
from driftcheck.rules.rule import Violation

MISSING = Violation(FIELD_MISSING, "The field is dropped.")


@pytest.mark.parametrize(
    ("violation", "severity", "effect"),
    [
        (MISSING, "error", "pruned"),
        (MISSING.with_severity("warning"), "warning", "pruned"),
        (MISSING.with_severity("info"), "info", "pruned"),
        (MISSING.as_hazard(), "warning", "hazard"),
        (MISSING.as_hazard().as_invalid(), "error", "invalid"),
    ],
)
def test_the_finding_has_the_violations_severity_and_effect(violation, severity, effect):
    finding = make_finding(violation)
    assert (finding.severity, finding.effect) == (severity, effect)
    assert violation.rule is rule_of(finding) is FIELD_MISSING
