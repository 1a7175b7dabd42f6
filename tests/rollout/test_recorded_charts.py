import pytest

import driftcheck
from tests.rollout.parts import predicted, said
from tests.support.build import cases, chart
from tests.support.toolbox import ROOT

CHARTS = ROOT / "tests" / "cases" / "charts"


@pytest.mark.parametrize("case", cases("helm.jsonl"), ids=lambda case: case["id"])
def test_what_each_helm_did(case):
    report = recorded(case["id"])
    outcomes = [case[helm]["outcome"] for helm in ("helm3", "helm4")]
    assert [predicted(report, major) for major in (3, 4)] == outcomes
    assert report.exit_code == (0 if set(outcomes) <= {"fine", "stale"} else 1)


@pytest.mark.parametrize("name", ["only-configmap", "stale-second-copy"])
def test_the_copy_that_a_job_applies_is_compared(name, monkeypatch):
    monkeypatch.chdir(CHARTS / "crds-in-configmap")
    (finding,) = (each for each in driftcheck.check("release.yaml", name).results[0].findings if each.path)
    assert (finding.rule, finding.path, finding.location.file) == ("field-missing", ".spec.colour", "files/crd.yaml")


@pytest.mark.parametrize(
    ("case", "sides", "expected"),
    [
        ("hook-job-applies-crds", ["old", "new"], []),
        ("template-text-in-crds", ["chart"], ["template-text-in-crds?"]),
        ("template-text-in-crds", ["unquoted"], ["crds-file-unusable"]),
        ("kubeversion-floor-ignored", ["chart"], ["feature-too-new?"]),
        ("rbac-misses-new-crd", ["old", "new"], ["rbac-misses-crd?"]),
    ],
)
def test_faults_that_users_reported(case, sides, expected, monkeypatch):
    monkeypatch.chdir(CHARTS / case)
    assert said((driftcheck.diff if len(sides) == 2 else driftcheck.lint)(*sides)) == expected


def recorded(name):
    case = next(case for case in cases("helm.jsonl") if case["id"] == name)
    new = chart("new", case["new"])
    return driftcheck.diff(chart("old", case["old"]), new) if case["old"] else driftcheck.lint(new)


EXAMPLES = {
    "chart-object-refused": lambda: recorded("object-refused"),
    "chart-object-unserved": lambda: recorded("object-beside-template"),
    "crd-never-installed": lambda: recorded("hook-never-runs"),
    "crd-never-served": lambda: recorded("short-name-clash"),
    "crd-shipped-twice": lambda: recorded("in-both-places"),
    "crds-file-unusable": lambda: recorded("kustomization-in-crds"),
    "hook-crd-exists": lambda: recorded("hook-pre-upgrade"),
    "rbac-misses-crd": lambda: driftcheck.diff(*(CHARTS / "rbac-misses-new-crd" / side for side in ("old", "new"))),
    "template-text-in-crds": lambda: driftcheck.lint(CHARTS / "template-text-in-crds" / "chart"),
}
