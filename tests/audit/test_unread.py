"""`audit` reads Helm's records wherever the cluster holds them, and what it cannot read holds a cure back."""

from tests.audit.parts import CRDS, NEW, OLD, audit, create, found, install, install_stale, message, run_commands
from tests.rollout.parts import with_metadata
from tests.support.build import NAME, STRING, crd, obj, write

RECORD = "/api/v1/namespaces/default/secrets/sh.helm.release.v1.{}.v1"


def list_blocking(result):
    return [(gap["what"], gap["crd"]) for gap in result["unchecked"] if gap["blocking"]]


def test_records_in_configmaps_are_read(cluster, monkeypatch):
    stranger = {"metadata": {"name": "stranger", "labels": {"owner": "helm"}}}
    assert cluster.call("POST", "/api/v1/namespaces/default/configmaps", stranger).code == 201
    with monkeypatch.context() as patch:
        patch.setenv("HELM_DRIVER", "configmap")
        install(cluster, "r", {CRDS: crd(OLD)}, major=3)
        install(cluster, "r", {CRDS: crd(NEW)}, verb="upgrade")
    results = audit(code=1)
    assert (list(results), found(results["default/r"])) == (["default/r", "other CRDs"], ["field-missing"])


def test_records_that_are_not_in_the_cluster_are_no_pass(cluster):
    kept = with_metadata(crd(plural="gadgets"), annotations={"helm.sh/resource-policy": "keep"})
    install(cluster, "r", {"templates/w.yaml": crd(), "templates/g.yaml": kept})
    # The SQL driver leaves the cluster like this.
    assert cluster.call("DELETE", RECORD.format("r")).code == 200
    assert list_blocking(audit(code=2)["other CRDs"]) == [("record", NAME)]
    assert list_blocking(audit(code=2, HELM_DRIVER="sql")["other CRDs"]) == [("record", "")]


def test_a_cure_that_narrows_a_crd_waits_for_a_chart_that_was_not_read(cluster):
    cluster.apply(crd(obj(c=STRING)), crd(OLD, plural="gadgets"))
    install(cluster, "r", {CRDS: crd(NEW), "crds/g.yaml": crd(NEW, plural="gadgets")}, major=3)
    vendored = {"charts/sub/Chart.yaml": "{apiVersion: v2, name: sub, version: 1.0.0}"}
    vendored["charts/sub/crds/w.yaml"] = crd(obj(c=STRING))
    install(cluster, "other", vendored, major=3, extra="dependencies: [{name: sub, version: 1.0.0}]\n")

    result = audit(code=1)["default/r"]
    assert [each["crd"] for each in result["findings"] if each["rule"] == "cure-withheld"] == [NAME]
    assert "default/other's subchart sub was not read" in message(result, "cure-withheld")
    run_commands(cluster, result["remedies"][0]["command"])
    assert cluster.crds()[NAME]["spec"]["versions"] == crd(obj(c=STRING))["spec"]["versions"]

    write("driftcheck.toml", '[[ignore]]\nunchecked = "subchart"\nreason = "It is unused"\n')
    assert "cure-withheld" not in found(audit(code=1)["default/r"])


def test_a_cure_waits_for_a_corrupt_record_and_for_an_application_from_git(cluster):
    install_stale(cluster, "r", crd(obj(c=STRING)), crd(NEW), major=3)
    install(cluster, "broken", {CRDS: crd(obj(c=STRING))}, major=3)
    assert cluster.call("PATCH", RECORD.format("broken"), {"data": {"release": "AAAA"}}).code == 200
    assert "release default/broken was not read" in message(audit(code=1)["default/r"], "cure-withheld")

    assert cluster.call("DELETE", RECORD.format("broken")).code == 200
    spec = {"source": {"repoURL": "git@git.example.test:ops", "path": "c"}, "destination": {"name": "in-cluster"}}
    status = {"resources": [{"kind": "CustomResourceDefinition", "name": NAME}]}
    create(cluster, "argoproj.io", "Application", spec, status=status)
    assert "(Application) deploys it too" in message(audit(code=1)["default/r"], "cure-withheld")
