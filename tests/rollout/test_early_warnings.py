"""Early warnings fail nothing, and are given only for what the change brings."""

import pytest

import driftcheck
from tests.rollout.parts import CRDS, GADGETS, KEPT, SECOND, TEMPLATE, TWO_VERSIONS, said
from tests.rollout.test_advice import upgrade
from tests.support.build import NAME, chart, crd, result, rules, version, write

STORES_V2 = crd(versions=[version(storage=False), version(name="v2")])


def diff(old, new, **options):
    return driftcheck.diff(chart("old", old), chart("new", new), **options)


def operator(*images, tag='""'):
    containers = [{"name": "c", "image": image} for image in images]
    spec = {"template": {"spec": {"containers": containers}}}
    deployment = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "d"}, "spec": spec}
    return {CRDS: crd(), "templates/d.yaml": deployment, "values.yaml": f"tag: {tag}\n"}


def diff_tags(files, old_tag, new_tag):
    old, new = (write(f"{name}.yaml", {"tag": tag}) for name, tag in (("old", old_tag), ("new", new_tag)))
    return result("diff", chart("c", files), "c", "--old-values", old, "--values", new)


CHOSEN = "example.test/widget:{{ .Values.tag | default .Chart.AppVersion }}"
EXAMPLES = {
    "rollback-refused": lambda: diff({TEMPLATE: crd()}, {TEMPLATE: STORES_V2}),
    "rollback-deletes-crd": lambda: diff({CRDS: crd()}, {TEMPLATE: crd()}, deployer="flux"),
    "removed-version-may-be-stored": lambda: driftcheck.diff(write("o.yaml", TWO_VERSIONS), write("n.yaml", crd())),
    "image-newer-than-crds": lambda: diff_tags(operator(CHOSEN), "", "2.0.0"),
}


@pytest.mark.parametrize(
    ("files", "old_tag", "new_tag", "warns"),
    [
        (operator(CHOSEN), "", "v1.1.0", True),
        (operator(CHOSEN, "example.test/widget-webhook:1.0.0"), "", "2.0.0", True),
        (operator(CHOSEN), "2.0.0", "3.0.0", True),
        (operator(CHOSEN), "2.0.0", "2.0.1", False),
        (operator(CHOSEN), "", "1.0.7", False),
        (operator(CHOSEN), "", "latest", False),
        (operator(CHOSEN, tag="2.0.0"), "1.0.0", "2.0.0", False),
        (operator("example.test/widget:1.0.0", "example.test/proxy:{{ .Values.tag }}"), "4.0.0", "5.0.0", False),
    ],
    ids=["minor", "one of two", "further", "as before", "patch", "no version", "the chart's own", "a sidecar"],
)
def test_an_image_that_is_newer_than_the_crds(files, old_tag, new_tag, warns):
    found = diff_tags(files, old_tag, new_tag)
    assert (rules(found), found["status"]) == (["image-newer-than-crds"] * warns, "pass")


@pytest.mark.parametrize(
    ("old", "new", "deployer", "warns"),
    [
        ({TEMPLATE: crd()}, {TEMPLATE: STORES_V2}, "helm", True),
        ({CRDS: crd()}, {CRDS: STORES_V2}, "argocd", True),
        ({CRDS: crd()}, {CRDS: STORES_V2}, "helm", False),
        ({TEMPLATE: TWO_VERSIONS}, {TEMPLATE: STORES_V2}, "helm", False),
    ],
)
def test_an_upgrade_that_cannot_be_rolled_back(old, new, deployer, warns):
    assert ("rollback-refused?" in said(diff(old, new, deployer=deployer))) == warns


@pytest.mark.parametrize(("added", "deployer", "notes"), [(crd(), "helm", 1), (KEPT, "helm", 0), (crd(), "argocd", 0)])
def test_a_new_templated_crd_is_only_a_note(added, deployer, notes):
    report = diff({SECOND: GADGETS}, {SECOND: GADGETS, TEMPLATE: added}, deployer=deployer)
    assert said(report) == []
    assert sum(f"A rollback deletes {NAME}" in note for note in report.results[0].notes) == notes


@pytest.mark.parametrize("major", [3, 4])
def test_what_helm_rollback_does(cluster, major):
    assert cluster.helm("install", "r", chart("old", {TEMPLATE: crd()}), major=major).returncode == 0
    assert upgrade(cluster, chart("more", {TEMPLATE: crd(), SECOND: GADGETS}), major) is None
    assert cluster.helm("rollback", "r", major=major).returncode == 0
    assert cluster.kubectl("wait", "--for=delete", "crd/gadgets.example.test", "--timeout=20s").returncode == 0
    assert upgrade(cluster, chart("new", {TEMPLATE: STORES_V2}), major) is None
    assert "storedVersions" in cluster.helm("rollback", "r", major=major).stderr


def test_the_command_tells_whether_a_removed_version_was_stored(cluster):
    cluster.apply(STORES_V2)
    cluster.apply(TWO_VERSIONS)
    findings = EXAMPLES["removed-version-may-be-stored"]().results[0].findings
    ((command,),) = (each.commands for each in findings if each.rule == "removed-version-may-be-stored")
    assert "v2" in cluster.run(*command).stdout
    assert "storedVersions" in cluster.apply(crd())[0].message
    assert said(driftcheck.diff("kube:", "n.yaml")) == ["stored-version-dropped", "version-missing"]
