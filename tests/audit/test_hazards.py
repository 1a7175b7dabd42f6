"""`audit` warns of what will block the next upgrade, and of what an uninstall would delete."""

from driftcheck.audit.cures import find_obstacle
from driftcheck.audit.inventory import ClusterInventory
from driftcheck.audit.releases import InstalledChart
from driftcheck.rollout import live_hazards
from driftcheck.rollout.migration import StorageMigration
from tests.audit.parts import CRDS, OLD, audit, found, install, message, run_commands, two_versions
from tests.support.build import crd, parsed, run, webhook, widget

WIDGETS = "/apis/example.test/v1/namespaces/default/widgets"
BETA = {"apiVersion": "example.test/v1beta1"}
CONVERSION = webhook(service={"namespace": "default", "name": "converter"})


class EmptyCluster:
    outlines, kube = (), (1, 34)


NO_RELEASES = ClusterInventory(EmptyCluster(), [], [], [], [])


def as_result(*violations):
    return {"findings": [{"rule": each.rule.id} for each in violations]}


EXAMPLES = {
    "old-version-stored": lambda: as_result(
        live_hazards.report_old_stored_versions(
            parsed(two_versions("v1") | {"status": {"storedVersions": ["v1beta1", "v1"]}}), StorageMigration("")
        )
    ),
    "release-holds-deprecated-version": lambda: as_result(
        *live_hazards.check_recorded_version(parsed(two_versions("v1", deprecated=True)), "v1beta1", 1)
    ),
    "live-webhook-service-missing": lambda: as_result(live_hazards.report_missing_service(parsed(two_versions("v1")))),
    "uninstall-deletes-crd": lambda: as_result(*live_hazards.report_uninstall({"widgets.example.test": 1})),
    "cure-withheld": lambda: as_result(find_obstacle(InstalledChart("r"), parsed(crd({})), NO_RELEASES)),
}


def test_old_versions_in_storage_objects_and_records(cluster):
    install(cluster, "r", {"templates/crd.yaml": two_versions("v1beta1")})
    install(cluster, "app", {"templates/w.yaml": widget({"a": "kept"}) | BETA})
    install(cluster, "r", {"templates/crd.yaml": two_versions("v1", deprecated=True)}, verb="upgrade")
    results = audit(code=0)
    assert found(results["default/app"]) == ["release-holds-deprecated-version"]
    assert found(results["default/r"]) == ["object-version-deprecated", "old-version-stored", "uninstall-deletes-crd"]
    assert message(results["default/r"], "uninstall-deletes-crd") == "helm uninstall would delete 1 CRD with 1 object."

    findings = results["default/r"]["findings"]
    run_commands(cluster, *next(each["commands"] for each in findings if each["rule"] == "old-version-stored"))
    install(cluster, "r", {"templates/crd.yaml": two_versions("v1", served=False)}, verb="upgrade")
    results = audit("--fail-on=warning", code=1)
    assert found(results["default/app"]) == ["release-holds-unserved-version"]
    assert found(results["default/r"]) == ["object-written-in-unserved-version", "uninstall-deletes-crd"]


def test_a_kept_crd_is_not_said_to_be_deleted(cluster):
    install(cluster, "r", {"templates/crd.yaml": crd(annotations={"helm.sh/resource-policy": "keep"})})
    assert cluster.call("POST", WIDGETS, widget("a")).code == 201
    assert found(audit(code=0)["default/r"]) == []


def test_a_kind_that_cannot_be_read_stops_nothing_else(cluster):
    install(cluster, "r", {"templates/crd.yaml": crd(OLD, plural="gadgets")})
    cluster.apply(two_versions("v1beta1"))
    assert cluster.call("POST", WIDGETS, widget({})).code == 201
    broken = two_versions("v1")
    broken["spec"]["conversion"] = CONVERSION
    assert (
        cluster.call(
            "PATCH", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/widgets.example.test", broken
        ).code
        == 200
    )
    try:
        results = audit(code=0)
    finally:
        cluster.apply(two_versions("v1"))
    assert results["default/r"]["unchecked"] == []
    assert found(results["other CRDs"]) == ["live-webhook-service-missing", "old-version-stored"]
    assert [gap["crd"] for gap in results["other CRDs"]["unchecked"] if gap["what"] == "stored"] == [
        "widgets.example.test"
    ]


def test_a_corrupt_record_blocks_a_pass_and_stops_nothing_else(cluster):
    install(cluster, "r", {CRDS: crd()})
    install(cluster, "broken", {CRDS: crd(plural="gadgets")})
    path = "/api/v1/namespaces/default/secrets/sh.helm.release.v1.broken.v1"
    assert cluster.call("PATCH", path, {"data": {"release": "AAAA"}}).code == 200
    results = audit(code=2)
    assert {name: each["status"] for name, each in results.items()} == {
        "default/broken": "error",
        "default/r": "pass",
        "other CRDs": "pass",
    }


def test_a_namespace_without_releases_and_a_wrong_context(cluster):
    assert "is recorded in the namespace none" in run("audit", "--namespace=none", code=0).stdout
    assert "get-contexts" in run("audit", "--context=none", code=2).stdout
