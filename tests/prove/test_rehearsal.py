"""--prove with charts: the real helm, on the real server."""

import os

import pytest

from tests.rollout.parts import CRDS, GADGETS, GROWN, KEPT, LOOKUP, OBJECT, SECOND, SETTINGS, TEMPLATE, guarded, hook
from tests.support.build import STRING, as_yaml, chart, crd, obj, result, widget, write
from tests.support.toolbox import HELM3_BIN

# Only a cluster has this API, so no render without one shows what it leads to.
ON_A_CLUSTER = '.Capabilities.APIVersions.Has "apiregistration.k8s.io/v1/APIService"'
VANISHING = {TEMPLATE: guarded(f"not ({ON_A_CLUSTER})"), SECOND: GADGETS}
REFUSED = {CRDS: crd(), OBJECT: guarded(ON_A_CLUSTER, widget(1))}


def proofs(found):
    return {each.rule: each.proof for each in found.active("error", "warning")}


def upgrade(cluster, old, new, **options):
    here = os.getcwd()
    return cluster.proved(chart(f"{here}/old", SETTINGS | old), chart(f"{here}/new", SETTINGS | new), **options)


def install(cluster, files, **options):
    return cluster.proved(chart(f"{os.getcwd()}/new", SETTINGS | files), **options)


def test_a_deletion_is_confirmed_with_what_it_cost(cluster):
    found = upgrade(cluster, {TEMPLATE: crd()}, {CRDS: crd()})
    (finding,) = found.active("error")
    assert (finding.rule, finding.proof) == ("crd-deleted-on-upgrade", "confirmed")
    assert "deleted the CRD, with the 1 object in it" in finding.proof_detail
    assert "Helm 4.2.0 rehearsed the upgrade and the first install." in found.notes


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ({TEMPLATE: KEPT}, {CRDS: crd()}, {}),
        ({CRDS: crd()}, {TEMPLATE: crd()}, {"crd-needs-adoption": "confirmed"}),
        ({CRDS: crd()}, {CRDS: GROWN}, {"crds-not-upgraded": "confirmed"}),
        ({TEMPLATE: crd()}, VANISHING, {"helm-lost-crd": "confirmed"}),
        ({CRDS: crd()}, REFUSED, {"helm-refused": "confirmed"}),
    ],
)
def test_an_upgrade_confirms_findings_and_adds_what_none_foresaw(cluster, old, new, expected):
    found = upgrade(cluster, old, new)
    assert {rule: proof for rule, proof in proofs(found).items() if proof != "unproven"} == expected
    assert [each for each in found.active("error") if each.proof != "confirmed"] == []


def test_a_field_that_only_a_cluster_loses_is_found_with_the_stored_objects_that_have_it(cluster):
    whole, trimmed = crd(obj(a=STRING, b=STRING)), crd(obj(a=STRING))
    template = guarded(ON_A_CLUSTER, trimmed) + guarded(f"not ({ON_A_CLUSTER})", whole)
    stored = write("stored.yaml", as_yaml(widget({"a": "a"}, "safe"), widget({"b": "b"}, "harmed")))
    found = upgrade(cluster, {TEMPLATE: whole}, {TEMPLATE: template}, stored=[os.path.abspath(stored)])
    assert [(each.rule, each.path, each.object, each.proof) for each in found.active("error")] == [
        ("field-missing", ".spec.x.b", None, "confirmed"),
        ("object-pruned", ".spec.x.b", "Widget harmed", "confirmed"),
    ]


@pytest.mark.parametrize(
    ("files", "rule", "severity"),
    [
        ({TEMPLATE: guarded(f"not ({LOOKUP})")}, "crd-deleted-on-upgrade", "warning"),
        ({TEMPLATE: hook("pre-upgrade")}, "crd-never-installed", "error"),
        ({TEMPLATE: crd(), OBJECT: widget("a")}, "chart-object-unserved", "error"),
    ],
)
def test_lint_rehearses_the_install_and_the_next_upgrade(cluster, files, rule, severity):
    (finding,) = install(cluster, files).active("error", "warning")
    assert (finding.rule, finding.severity, finding.proof) == (rule, severity, "confirmed")


def test_what_only_the_other_helm_does_is_left_unproven_and_that_helm_confirms_it(cluster):
    twice = {TEMPLATE: crd(), SECOND: crd()}
    assert proofs(install(cluster, twice)) == {"crd-shipped-twice": "unproven"}
    found = result("lint", "new", "--prove", code=1, PATH=f"{HELM3_BIN}{os.pathsep}{os.environ['PATH']}")
    assert [(each["rule"], each["proof"]) for each in found["findings"]] == [("crd-shipped-twice", "confirmed")]


def test_only_crds_and_their_objects_reach_the_server(cluster):
    def settings(name, **metadata):
        return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": f"left-out-{name}"} | metadata}

    files = {
        CRDS: as_yaml(crd(), settings("in-crds")),
        OBJECT: as_yaml(
            widget("a"), settings("template"), settings("hook", annotations={"helm.sh/hook": "pre-install"})
        ),
        "templates/list.yaml": {"apiVersion": "v1", "kind": "List", "items": [settings("listed"), widget("b", "b")]},
        "charts/sub/Chart.yaml": "apiVersion: v2\nname: sub\nversion: 1.0.0\n",
        "charts/sub/templates/settings.yaml": settings("subchart"),
    }
    found = install(cluster, files)
    assert (proofs(found), found.unchecked) == ({}, ())
    assert "Helm 4.2.0 rehearsed the first install and the upgrade to the same chart." in found.notes
    assert "left-out" not in str(cluster.call("GET", "/api/v1/configmaps").body)


def test_a_template_that_needs_what_was_left_out_is_unchecked(cluster):
    needy = f'{{{{ if {ON_A_CLUSTER} }}}}{{{{ fail "create the Widget licence first" }}}}{{{{ end }}}}'
    found = install(cluster, {TEMPLATE: crd(), SECOND: needy})
    assert (found.status, [each.what for each in found.unchecked]) == ("pass", ["rehearsal"])


def test_other_deployers_are_not_rehearsed(cluster):
    found = upgrade(cluster, {CRDS: crd()}, {TEMPLATE: crd()}, deployer="flux")
    assert (found.status, "Helm was not run: the deployer is flux." in found.notes) == ("pass", True)


def test_the_users_cluster_is_never_asked(web):
    cluster = {"name": "c", "cluster": {"server": web.url}}
    write(
        "kubeconfig",
        {"current-context": "c", "clusters": [cluster], "contexts": [{"name": "c", "context": {"cluster": "c"}}]},
    )
    settings = {"KUBECONFIG": "kubeconfig", "HELM_KUBEAPISERVER": web.url, "HELM_KUBECONTEXT": "c"}
    found = result("lint", chart("new", {TEMPLATE: crd()}), "--prove", code=0, **settings)
    assert ("rehearsed the first install" in found["notes"][-1], web.requests) == (True, [])


EXAMPLES = {
    "helm-refused": lambda: result("lint", chart("new", REFUSED), "--prove"),
    "helm-lost-crd": lambda: result("lint", chart("new", VANISHING), "--prove"),
}
