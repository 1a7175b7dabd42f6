"""Objects and CRDs that their deployer applies server-side. With --prove, the real server must confirm each finding."""

import os

import pytest

import driftcheck
from driftcheck.apiserver.nodes import LIST_KEYS, LIST_TYPE, RULES
from driftcheck.model import Deployer
from driftcheck.prove.client import APPLY
from tests.support import gitops
from tests.support.build import BARE, STRING, chart, crd, obj, publish, rules, version, widget, write

WIDGET = "/apis/example.test/v1/namespaces/default/widgets/w"
NUMBER = {"type": "integer"}
PEERS = {"type": "array", "items": obj(["name"], name=STRING, port=NUMBER)}
KEYED_PEERS = PEERS | {LIST_TYPE: "map", LIST_KEYS: ["name"]}
LIMITS = obj(resources=obj(cpu=STRING), size=NUMBER)
TWICE = STRING | {RULES: [{"rule": "self != 'a'"}, {"rule": "self != 'a'", "message": "Not a."}]}

EXAMPLES = {"crd-repeats-rule": lambda: driftcheck.lint(chart("c", {"crds/c.yaml": crd(TWICE)}))}


def saved(name, body):
    """Write a file, and return a path that no other test uses: the shared server's runtime remembers files."""
    return os.path.abspath(write(name, body))


def owner(name, fields, api_version="v1", operation="Apply"):
    entry = {"manager": name, "operation": operation, "apiVersion": f"example.test/{api_version}"}
    return entry | {"fieldsType": "FieldsV1", "fieldsV1": {"f:spec": {"f:x": fields}}}


def owned(x, *owners):
    return widget(x) | {"metadata": {"name": "w", "managedFields": list(owners)}}


def peer(name):
    return {f'k:{{"name":"{name}"}}': {".": {}, "f:name": {}}}


def about_objects(result):
    return [(each.rule, each.path, each.proof) for each in result.findings if each.object]


def proved_upgrade(cluster, old, new, stored, sent=None, deployer=Deployer.FLUX):
    objects = {"stored": (saved("stored.yaml", stored),), "manifests": (saved("sent.yaml", sent),) if sent else ()}
    return cluster.proved(saved("old.yaml", old), saved("new.yaml", new), deployer=deployer, **objects)


def linted(definition, manifest, deployer="flux", **options):
    report = driftcheck.lint(
        write("crd.yaml", definition), manifests=[write("m.yaml", manifest)], deployer=deployer, **options
    )
    return rules(report)


@pytest.mark.parametrize(
    ("deployer", "annotation", "is_refused"),
    [
        ("flux", None, True),
        ("argocd-ssa", None, True),
        ("argocd-ssa", "ServerSideApply=false", False),
        ("argocd", "Prune=false, ServerSideApply=true", True),
        ("argocd", None, False),
        ("helm", None, False),
    ],
)
def test_a_null_is_refused_only_where_the_object_is_applied_server_side(deployer, annotation, is_refused):
    manifest = widget({"resources": None})
    manifest["metadata"]["annotations"] = annotation and {"argocd.argoproj.io/sync-options": annotation}
    assert linted(crd(LIMITS), manifest, deployer) == ["object-rejected"] * is_refused


def test_the_server_confirms_what_a_new_object_is_refused_for(cluster):
    schema = obj(resources=obj(cpu=STRING), free=BARE, size=NUMBER | {"default": 1})
    bodies = {"null": {"resources": None}, "unknown": {"z": None}, "free": {"free": {"z": 1}}, "fine": {"size": None}}
    manifests = tuple(saved(f"{name}.yaml", widget(x, name)) for name, x in bodies.items())
    result = cluster.proved(saved("crd.yaml", crd(schema)), manifests=manifests, deployer=Deployer.FLUX)
    assert sorted(about_objects(result)) == [
        ("object-pruned", ".spec.x.free.z", "confirmed"),
        ("object-rejected", ".spec.x.resources", "confirmed"),
        ("object-rejected", ".spec.x.z", "confirmed"),
    ]


def test_a_list_that_becomes_atomic_loses_the_other_writers_item(cluster):
    stored = owned([{"name": "a"}, {"name": "b"}], owner("kustomize-controller", peer("a")), owner("finder", peer("b")))
    result = proved_upgrade(cluster, crd(KEYED_PEERS), crd(PEERS), stored, widget([{"name": "a"}]))
    assert about_objects(result) == [("object-pruned", ".spec.x[]", "confirmed")]
    assert "finder wrote it" in next(each.message for each in result.findings if each.object)


def test_managed_fields_alone_show_that_helm_will_meet_a_conflict(cluster):
    stored = owned([{"name": "a"}, {"name": "b"}], owner("helm", peer("a")), owner("finder", peer("b")))
    result = proved_upgrade(cluster, crd(KEYED_PEERS), crd(PEERS), stored, deployer=Deployer.HELM)
    assert about_objects(result) == [("object-rejected", ".spec.x", "confirmed")]


def test_a_stored_value_of_the_old_type_stops_a_mended_manifest(cluster):
    stored = owned("1", owner("kustomize-controller", {}))
    result = proved_upgrade(cluster, crd(STRING), crd(NUMBER), stored, widget(1))
    assert about_objects(result) == [("object-rejected", ".spec.x", "confirmed")]


@pytest.mark.parametrize("is_listed", [False, True])
def test_a_version_in_managed_fields_may_be_unserved_but_not_dropped(cluster, is_listed):
    beta = version(name="v1beta1", storage=False)
    new = crd(versions=[version(), *[beta | {"served": False}] * is_listed])
    stored = owned("a", owner("kustomize-controller", {}), owner("operator", {}, "v1beta1", "Update"))
    result = proved_upgrade(cluster, crd(versions=[version(), beta]), new, stored, widget("a"))
    errors = [(each.rule, each.proof) for each in result.findings if each.object and each.severity == "error"]
    assert errors == [("object-rejected", "confirmed")] * (not is_listed)


def test_a_live_object_keeps_the_field_that_another_writer_owns(cluster):
    definition = crd(obj(a=STRING, b=STRING) | {RULES: [{"rule": "!has(oldSelf.b) || has(self.b)"}]})
    cluster.apply(definition)
    cluster.call(APPLY, f"{WIDGET}?fieldManager=argocd-controller", widget({"a": "1"}))
    cluster.call("PATCH", f"{WIDGET}?fieldManager=operator", widget({"b": "2"}))
    assert linted(definition, widget({"a": "3"}), "helm", stored=["kube:"]) == []
    cluster.call(APPLY, f"{WIDGET}?fieldManager=argocd-controller&force=true", widget({"a": "1", "b": "4"}))
    assert linted(definition, widget({"a": "3"}), "helm", stored=["kube:"]) == ["object-rejected"]


def test_an_export_without_managed_fields_is_listed_as_not_checked():
    objects = {"manifests": [write("m.yaml", widget("a"))], "stored": [write("s.yaml", widget("b"))]}
    (result,) = driftcheck.lint(write("crd.yaml", crd()), deployer="flux", **objects).results
    assert [gap.what for gap in result.unchecked] == ["ownership"]


@pytest.mark.parametrize("edited", [{"resources": None}, {"resources": {}}])
def test_an_emptied_key_fails_a_flux_repository(web, edited):
    publish(web, [("1.0.0", "1.0.0", crd(LIMITS))])
    pinned = gitops.flux(f"{web.url}/charts", "widget", "1.0.0")
    gitops.at_base(pinned, {"apps/w.yaml": widget({"resources": {"cpu": "1"}, "size": 1})})
    gitops.put({"apps/w.yaml": widget(edited | {"size": 1})})
    found = [error for result in gitops.review(code=1) for error in gitops.errors(result)]
    assert found == [("object-rejected", "Widget w", "apps/w.yaml:7")]


@pytest.mark.parametrize(("deployer", "errors"), [("argocd-ssa", 1), ("helm", 1), ("flux", 0), ("argocd", 0)])
def test_a_stray_key_fails_a_chart_where_it_is_sure_to_be_applied_server_side(deployer, errors):
    (result,) = driftcheck.lint(
        chart(os.path.abspath("c"), {"crds/c.yaml": crd(STRING | {"stray": 1})}), deployer=deployer
    ).results
    assert len(result.active("error")) == errors


def test_helm_4_installs_a_stray_key_below_items(cluster):
    result = cluster.proved(
        chart(os.path.abspath("c"), {"crds/c.yaml": crd({"type": "array", "items": STRING | {"stray": 1}})})
    )
    assert [(each.rule, each.severity) for each in result.findings] == [("key-dropped", "warning")]


def test_the_server_confirms_what_a_crd_is_refused_for(cluster):
    schema = obj(a=STRING | {"stray": 1}, b=TWICE, c={"type": "array", "items": STRING | {"stray": 1}})
    result = cluster.proved(saved("crd.yaml", crd(schema)), deployer=Deployer.FLUX)
    assert [(each.rule, each.path, each.proof) for each in result.active("error")] == [
        ("key-dropped", ".spec.x.a", "confirmed"),
        ("crd-repeats-rule", ".spec.x.b", "confirmed"),
    ]


def test_the_server_confirms_what_argo_cd_fails_at_in_a_chart(cluster):
    source = chart(os.path.abspath("c"), {"crds/c.yaml": crd(LIMITS), "templates/w.yaml": widget({"resources": None})})
    result = cluster.proved(source, deployer=Deployer.ARGOCD_SSA)
    assert [(each.rule, each.proof) for each in result.active("error")] == [("chart-object-refused", "confirmed")]


def test_a_stored_field_that_the_crd_drops_is_one_finding_and_a_loss(cluster):
    old, new = crd(obj(a=STRING, b=STRING)), crd(obj(a=STRING))
    stored = owned({"b": "1"}, owner("kustomize-controller", {"f:b": {}}))
    result = proved_upgrade(cluster, old, new, stored, widget({"b": "1"}))
    assert about_objects(result) == [("object-pruned", ".spec.x.b", "confirmed")]


def test_patching_a_value_of_the_old_type_lets_the_apply_through(cluster):
    cluster.apply(crd(STRING))
    cluster.call(APPLY, f"{WIDGET}?fieldManager=kustomize-controller", widget("1"))
    cluster.apply(crd(NUMBER))
    assert linted(crd(NUMBER), widget(1), stored=["kube:"]) == ["object-rejected"]
    assert cluster.kubectl("patch", "widget", "w", "--type=merge", '--patch={"spec":{"x":1}}').returncode == 0
    assert linted(crd(NUMBER), widget(1), stored=["kube:"]) == []
    assert cluster.call(APPLY, f"{WIDGET}?fieldManager=kustomize-controller&force=true", widget(1)).code == 200


@pytest.mark.parametrize(
    ("options", "is_refused"), [(["ServerSideApply=true"], True), (["Replace=true"], False), ([], False)]
)
def test_each_application_applies_its_own_objects_in_its_own_way(web, options, is_refused):
    publish(web, [("1.0.0", "1.0.0", crd(LIMITS))])
    source = {"repoURL": "https://example.test/own.git", "path": "objects"}
    own = gitops.application("own", source=source, syncPolicy={"syncOptions": options})
    gitops.put(gitops.argocd(f"{web.url}/charts", "widget", "1.0.0") | {"apps/own.yaml": own})
    gitops.put({"objects/w.yaml": widget({"resources": None})})
    (result,) = (each for each in gitops.results("gitops") if each["objects_tried"])
    assert [rule for rule, _, _ in gitops.errors(result)] == ["object-rejected"] * is_refused


def test_an_object_without_a_name_passes_under_argo_cd_and_not_under_flux():
    manifest = widget("a") | {"metadata": {"generateName": "w-"}}
    assert (linted(crd(), manifest, "argocd-ssa"), linted(crd(), manifest, "flux")) == ([], ["object-rejected"])


@pytest.mark.parametrize(
    "entries",
    ["text", [None, 1], [{}], [{"manager": 1, "operation": "Apply", "fieldsV1": {"f:spec": {"k:{": {}, "f:x": 1}}}]],
)
def test_malformed_managed_fields_do_not_crash_the_check(entries):
    stored = write("s.yaml", widget("a") | {"metadata": {"name": "w", "managedFields": entries}})
    for manifests in ([], [write("m.yaml", widget("b"))]):
        report = driftcheck.lint(write("crd.yaml", crd()), manifests=manifests, stored=[stored], deployer="flux")
        assert report.results[0].objects_tried == 1
