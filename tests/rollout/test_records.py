"""A version cannot go while Helm's record, or another deployer, still has an object in it."""

import json

import pytest

import driftcheck
from tests.rollout.parts import CRDS, IN_V2, OBJECT, TEMPLATE, TWO_VERSIONS, with_metadata
from tests.rollout.test_advice import upgrade
from tests.support.build import chart, crd, version, webhook, widget, write

V2_UNSERVED = crd(versions=[version(), version(name="v2", storage=False, served=False)])
HELD, WRITTEN = "release-holds-unserved-version", "object-written-in-unserved-version"
APPLIED_AS_V2 = {"kubectl.kubernetes.io/last-applied-configuration": json.dumps(IN_V2)}


def entry(manager, operation, name, **fields):
    return {"manager": manager, "operation": operation, "apiVersion": f"example.test/{name}"} | fields


def diff_stored(**metadata):
    stored = write("stored.yaml", with_metadata(widget("a"), **metadata))
    return driftcheck.diff(write("old.yaml", TWO_VERSIONS), write("new.yaml", V2_UNSERVED), stored=[stored])


def diff_own(deployer):
    old = chart("old", {CRDS: TWO_VERSIONS, OBJECT: IN_V2})
    return driftcheck.diff(old, chart("new", {CRDS: V2_UNSERVED, OBJECT: widget("a")}), deployer=deployer)


def found(report):
    (result,) = report.results
    return [(each.rule, each.severity, each.object) for each in result.findings if each.rule in (HELD, WRITTEN)]


EXAMPLES = {HELD: lambda: diff_own("flux-replace"), WRITTEN: lambda: diff_stored(annotations=APPLIED_AS_V2)}


@pytest.mark.parametrize(
    ("metadata", "severity"),
    [
        ({"managedFields": [entry("kustomize-controller", "Apply", "v2")]}, "error"),
        ({"annotations": APPLIED_AS_V2}, "error"),
        ({"managedFields": [entry("helm", "Update", "v2")]}, "warning"),
        ({"managedFields": [entry("helm", "Update", "v1", time="2"), entry("helm", "Update", "v2", time="1")]}, None),
        ({"managedFields": [entry("argocd-controller", "Apply", "v1")], "annotations": APPLIED_AS_V2}, None),
        ({"managedFields": [entry("widget-operator", "Apply", "v2")]}, None),
        ({"managedFields": "none", "annotations": dict.fromkeys(APPLIED_AS_V2, "[]")}, None),
    ],
)
def test_the_version_in_which_a_stored_object_is_written(metadata, severity):
    assert found(diff_stored(**metadata)) == ([(WRITTEN, severity, "Widget w")] if severity else [])


@pytest.mark.parametrize(("deployer", "fails"), [("flux-replace", True), ("helm", False), ("argocd", False)])
def test_a_release_is_stranded_by_its_own_crds_only_where_those_go_first(deployer, fails):
    assert bool(found(diff_own(deployer))) == fails


@pytest.mark.parametrize("major", [3, 4])
def test_the_move_must_be_deployed_before_the_version_goes(cluster, major):
    assert cluster.helm("install", "operator", chart("old", {TEMPLATE: TWO_VERSIONS}), major=major).returncode == 0
    cluster.settle()
    assert cluster.helm("install", "r", chart("app", {OBJECT: IN_V2}, name="app"), major=major).returncode == 0
    new, moved = chart("new", {TEMPLATE: V2_UNSERVED}), chart("moved", {OBJECT: widget("a")}, name="app")

    report = driftcheck.diff("kube:", new, stored=["kube:"], fail_on="affected")
    assert (found(report), report.exit_code) == ([(HELD, "error", "Widget default/w")], 1)
    assert found(driftcheck.diff("kube:", new)) == [(HELD, "error", None)]
    cluster.apply(V2_UNSERVED)
    assert "current release manifest" in upgrade(cluster, moved, major)

    cluster.apply(TWO_VERSIONS)
    assert upgrade(cluster, moved, major) is None
    report = driftcheck.diff("kube:", new, stored=["kube:"], fail_on="affected")
    assert found(report) == []
    cluster.apply(V2_UNSERVED)
    assert upgrade(cluster, moved, major) is None


def test_a_corrupt_record_could_hide_an_object(cluster):
    cluster.apply(TWO_VERSIONS)
    labels = {"owner": "helm", "name": "r", "version": "1", "status": "deployed"}
    secret = {"metadata": {"name": "sh.helm.release.v1.r.v1", "labels": labels}, "stringData": {"release": "cut"}}
    assert cluster.call("POST", "/api/v1/namespaces/default/secrets", secret).code == 201
    report = driftcheck.diff("kube:", write("new.yaml", V2_UNSERVED), stored=["kube:"], fail_on="affected")
    assert ([each.what for each in report.results[0].unchecked], report.exit_code) == (["record"], 2)


def test_a_live_object_that_kubectl_applies_in_the_old_version(cluster):
    cluster.apply(TWO_VERSIONS)
    assert cluster.kubectl("apply", "-f", write("w.yaml", IN_V2)).returncode == 0
    new = write("new.yaml", V2_UNSERVED)
    assert found(driftcheck.diff("kube:", new, stored=["kube:"])) == [(WRITTEN, "error", "Widget default/w")]
    assert cluster.kubectl("apply", "-f", write("w.yaml", widget("a"))).returncode == 0
    assert found(driftcheck.diff("kube:", new, stored=["kube:"])) == []


def test_a_live_release_is_stranded_by_its_own_crds_only_where_those_go_first(cluster):
    assert cluster.helm("install", "r", chart("old", {CRDS: TWO_VERSIONS, OBJECT: IN_V2})).returncode == 0
    new = chart("new", {CRDS: V2_UNSERVED, OBJECT: widget("a")})
    assert found(driftcheck.diff("kube:", new, stored=["kube:"])) == []
    assert found(driftcheck.diff("kube:", new, deployer="flux-replace")) == [(HELD, "error", None)]


def test_crds_that_go_first_need_their_webhook_first(cluster):
    hooked = crd(
        versions=TWO_VERSIONS["spec"]["versions"], conversion=webhook(service={"name": "hook", "namespace": "default"})
    )
    service = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "hook"}, "spec": {"ports": [{"port": 443}]}}
    old = chart("old", {CRDS: crd(), OBJECT: widget("a")})
    new = chart("new", {CRDS: hooked, OBJECT: IN_V2, "templates/s.yaml": service})
    findings = driftcheck.diff(old, new, deployer="flux-replace").results[0].findings
    assert any('Service "default/hook" only this upgrade creates' in each.message for each in findings)
    assert cluster.helm("install", "r", old).returncode == 0
    assert cluster.kubectl("apply", "--server-side", "--force-conflicts", "-f", f"new/{CRDS}").returncode == 0
    cluster.settle()
    assert "conversion webhook" in cluster.helm("upgrade", "r", new).stderr


def test_records_in_configmaps_are_read_and_those_elsewhere_are_reported(cluster, monkeypatch):
    new = chart("new", {TEMPLATE: V2_UNSERVED})
    with monkeypatch.context() as patch:
        patch.setenv("HELM_DRIVER", "configmap")
        assert cluster.helm("install", "operator", chart("old", {TEMPLATE: TWO_VERSIONS})).returncode == 0
        cluster.settle()
        assert cluster.helm("install", "r", chart("app", {OBJECT: IN_V2}, name="app")).returncode == 0
    assert found(driftcheck.diff("kube:", new)) == [(HELD, "error", None)]

    # The SQL driver leaves the cluster like this.
    assert cluster.call("DELETE", "/api/v1/namespaces/default/configmaps?labelSelector=owner%3Dhelm").code == 200
    assert [each.what for each in driftcheck.diff("kube:", new).results[0].unchecked] == ["record"]
