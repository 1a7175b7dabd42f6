"""A chart with a CRD in crds/, and a Job that applies a changed copy."""

import pytest

import driftcheck
from tests.support.build import STRING, as_yaml, chart, crd, obj, rules, write

PLAIN, PATCHED = crd(obj(a=STRING)), crd(obj(a=STRING, b=STRING))


def build(directory, applied=PATCHED, events="pre-install,pre-upgrade", shipped=PLAIN):
    def hook(weight):
        return {"name": "crds", "annotations": {"helm.sh/hook": events, "helm.sh/hook-weight": str(weight)}}

    pod = {
        "containers": [{"name": "apply", "image": "kubectl", "args": ["apply", "-f", "/crds"]}],
        "volumes": [{"name": "crds", "configMap": {"name": "crds"}}],
    }
    holder = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": hook(0), "data": {"a": as_yaml(applied).decode()}}
    job = {"apiVersion": "batch/v1", "kind": "Job", "metadata": hook(1), "spec": {"template": {"spec": pod}}}
    return chart(directory, {"crds/crd.yaml": shipped, "templates/job.yaml": as_yaml(holder, job)})


def test_the_copy_that_a_job_always_applies_is_the_one_that_counts():
    same = build("same")
    reports = driftcheck.lint(same), driftcheck.diff(same, same), driftcheck.check(write("crd.yaml", PATCHED), same)
    assert [report.exit_code for report in reports] == [0, 0, 0]
    assert driftcheck.check(same, same).exit_code == 0
    assert "field-missing" in rules(driftcheck.diff(same, build("next", applied=crd(obj(b=STRING)))))


def test_the_copy_in_crds_must_still_install():
    assert "default-invalid" in rules(driftcheck.lint(build("chart", shipped=crd(obj() | {"default": "text"}))))


@pytest.mark.parametrize(
    ("events", "deployer"), [("pre-upgrade", "helm"), ("pre-install", "helm"), ("pre-install,pre-upgrade", "argocd")]
)
def test_copies_conflict_where_the_job_does_not_always_come_last(events, deployer):
    same = build("chart", events=events)
    assert "crd-conflict" in rules(driftcheck.lint(same, deployer=deployer))
    assert "field-missing" not in rules(driftcheck.diff(same, same, deployer=deployer))
