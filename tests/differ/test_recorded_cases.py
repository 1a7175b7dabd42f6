"""The differ and the object model against what a real API server did."""

import json

import pytest

import driftcheck
from driftcheck.apiserver.admit import admit
from driftcheck.rules.effects import EFFECT_RANK
from tests.support.build import cases, parsed, write

CASES = cases("drift.jsonl")
CREATES = [case for case in CASES if case.get("witness_type") == "create" and not case.get("needs_cel")]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_the_worst_effect_is_the_recorded_one(case):
    report = driftcheck.check(write("a.json", json.dumps(case["release"])), write("b.json", json.dumps(case["chart"])))
    drift = [finding for finding in report.results[0].findings if finding.effect not in ("cosmetic", "hazard")]
    assert min((finding.effect for finding in drift), key=EFFECT_RANK.get, default="none") == case["effect"]
    if case["effect"] in ("pruned", "rejected", "none"):
        assert report.exit_code == (case["effect"] != "none")
    assert not drift or any(
        finding.path.startswith(case["path"]) or case["path"].startswith(finding.path) for finding in drift
    )


@pytest.mark.parametrize("case", CREATES, ids=lambda case: case["id"])
def test_a_create_gives_the_recorded_status_and_object(case):
    for side in ("release", "chart"):
        admission = admit(case["witness"], parsed(case[side]).spec, made_for=parsed(case["release"]).spec)
        assert (admission.code, admission.stored) == (
            case["observed"][side]["code"],
            case["observed"][side].get("stored"),
        )


@pytest.mark.parametrize("case", cases("updates.jsonl"), ids=lambda case: case["id"])
def test_an_upgrade_in_place_gets_the_expected_verdict(case):
    (result,) = driftcheck.diff(*(write(f"{side}.json", json.dumps(case[side])) for side in ("old", "new"))).results
    if case["expect"] == "warn":
        assert result.active("error", "warning")
    else:
        assert result.status == case["expect"]
    harm = [finding for finding in result.active("error") if finding.effect in ("pruned", "rejected")]
    assert all(finding.witness or finding.stored_witness for finding in harm)
