"""Objects that the cluster already holds: read back, or updated by a manifest."""

import json

import pytest

import driftcheck
from driftcheck.apiserver.admit import admit
from driftcheck.apiserver.nodes import RULES
from tests.support.build import BARE, FREE, STRING, commit, crd, obj, parsed, run, version, webhook, widget, write

WIDGETS = "/apis/example.test/v1/namespaces/default/widgets"
PAIR = obj(a=STRING, b=STRING)
SHORT = obj(a=STRING | {"maxLength": 1}, b=STRING)
NUMBER = {"type": "integer"}
IMMUTABLE = obj(a=STRING | {RULES: [{"rule": "self == oldSelf"}]}, b=STRING)
CHECKED = obj(a=STRING | {RULES: [{"rule": "self.size() < 2"}]}, b=STRING)


def about_objects(report):
    assert report.exit_code != 2, report.results[0].error
    return [(finding.rule, finding.path) for finding in report.results[0].findings if finding.object]


def upgrade(old, new, stored, sent=None, **options):
    manifests = [write("sent.yaml", sent)] if sent else []
    sides = write("old.yaml", old), write("new.yaml", new)
    return driftcheck.diff(*sides, stored=[write("stored.yaml", stored)], manifests=manifests, **options)


@pytest.mark.parametrize(
    ("new", "sent", "expected"),
    [
        (IMMUTABLE, {"a": "long", "b": "new"}, None),
        (IMMUTABLE, {"a": "other"}, "object-rejected"),
        (IMMUTABLE, {}, None),
        (SHORT, {"a": "long", "b": "new"}, "object-ratcheted"),
        (SHORT, {"a": "longer"}, "object-rejected"),
        (SHORT, {"a": "s"}, None),
        (CHECKED, {"a": "long", "b": "new"}, "object-ratcheted"),
        (CHECKED, {"a": "longer"}, "object-rejected"),
        (obj(a=NUMBER), {"a": "long"}, "object-ratcheted"),
        (obj(a=NUMBER | {RULES: [{"rule": "type(self) != bool"}]}), {"a": "long"}, "object-rejected"),
        (PAIR | {"required": ["b"]}, {"a": "long"}, "object-ratcheted"),
        (PAIR | {"required": ["b"]}, {"a": "other"}, "object-rejected"),
    ],
)
def test_an_update_is_judged_as_on_the_server(cluster, new, sent, expected):
    found = about_objects(upgrade(crd(PAIR), crd(new), widget({"a": "long"}), widget(sent)))
    assert [rule for rule, _ in found] == ([expected] if expected else [])
    cluster.apply(crd(PAIR))
    stored = cluster.call("POST", WIDGETS, widget({"a": "long"})).body
    cluster.apply(crd(new))
    answer = cluster.call("PUT", f"{WIDGETS}/w", stored | {"spec": {"x": sent}})
    assert answer.code == (422 if expected == "object-rejected" else 200)


def test_a_rule_above_a_value_of_the_old_type_is_unchecked():
    new = obj(a=NUMBER) | {RULES: [{"rule": "!has(oldSelf.a) || has(self.a)"}]}
    (result,) = upgrade(crd(PAIR), crd(new), widget({"a": "long"})).results
    assert any("not of the schema's type" in gap.detail for gap in result.unchecked)


def test_before_ratcheting_an_unchanged_value_is_refused():
    report = upgrade(crd(PAIR), crd(SHORT), widget({"a": "long"}), kube_version="1.29.0")
    assert about_objects(report) == [("object-rejected", ".spec.x.a")]


def test_a_stored_field_is_lost_on_the_next_read():
    report = upgrade(crd(FREE), crd(BARE), widget({"a": "b"}))
    assert about_objects(report) == [("object-pruned", ".spec.x.a")]
    assert about_objects(upgrade(crd(FREE), crd(BARE), widget({"a": "b"}), widget({}))) == []


def with_status(schema):
    return crd(
        versions=[version(subresources={"status": {}}, schema={"openAPIV3Schema": obj(spec=FREE, status=schema)})]
    )


def test_the_status_is_lost_too_though_no_manifest_has_it():
    stored = widget("a") | {"status": {"a": "1", "b": "2"}}
    report = upgrade(with_status(PAIR), with_status(obj(a=STRING)), stored, widget("b"))
    assert about_objects(report) == [("object-pruned", ".status.b")]


def test_a_status_that_a_create_leaves_out_gets_its_default(cluster):
    body = with_status(PAIR | {"default": {"a": "1"}})
    cluster.apply(body)
    sent = widget("a") | {"status": {"b": "2"}}
    assert admit(sent, parsed(body).spec).stored["status"] == cluster.call("POST", WIDGETS, sent).body["status"]


def test_a_fault_that_both_sides_find_is_not_the_candidates():
    report = upgrade(crd(SHORT), crd(obj(a=STRING | {"maxLength": 2})), widget({"a": "s"}), widget({"a": "long"}))
    assert about_objects(report) == [] and "Refused by the old version too" in " ".join(report.results[0].notes)


@pytest.mark.parametrize("metadata", [{"name": "Upper"}, {}, {"name": "w", "labels": {"a": "b c"}}])
def test_names_and_labels(cluster, metadata):
    body = widget("a") | {"metadata": metadata}
    ((rule, _),) = about_objects(driftcheck.lint(write("c.yaml", crd()), manifests=[write("m.yaml", body)]))
    cluster.apply(crd())
    assert (rule, cluster.call("POST", WIDGETS, body).code) == ("object-rejected", 422)


def test_a_rule_about_the_name_and_its_own_message():
    root = obj(spec=FREE) | {
        RULES: [{"rule": "self.metadata.name == 'one'", "messageExpression": "'not ' + self.metadata.name"}]
    }
    source = write("c.yaml", crd(versions=[version(schema={"openAPIV3Schema": root})]))
    (finding,) = driftcheck.lint(source, manifests=[write("m.yaml", widget("a"))]).results[0].findings
    assert finding.message == "Widget w is refused: it fails a rule: not w."


def test_kubectl_apply_keeps_the_fields_that_others_added():
    applied = {"kubectl.kubernetes.io/last-applied-configuration": json.dumps(widget({"b": "1"}))}
    stored = widget({"a": "set by a controller", "b": "1"}) | {"metadata": {"name": "w", "annotations": applied}}
    kept = crd(PAIR | {RULES: [{"rule": "has(self.a) || !has(oldSelf.a)"}]})
    assert about_objects(upgrade(crd(PAIR), kept, stored, widget({"b": "2"}))) == []
    assert about_objects(upgrade(crd(PAIR), kept, widget(stored["spec"]["x"]), widget({"b": "2"})))


def test_what_only_a_webhook_knows_is_unchecked():
    versions = [version(), version(name="v2", storage=False)]
    body = crd(versions=versions, conversion=webhook(url="https://hook.example.test/"))
    (result,) = upgrade(body, body, widget("a"), widget("a") | {"apiVersion": "example.test/v2"}).results
    assert [entry.what for entry in result.unchecked] == ["conversion"]


def test_the_manifests_at_the_base_are_the_stored_ones():
    source, manifest = write("c.yaml", crd(IMMUTABLE)), write("m.yaml", widget({"a": "1"}))
    write("r.yaml", crd(PAIR))
    commit()
    arguments = ("check", "--release", "r.yaml", "--chart", source, "--manifests", manifest, "--base", "main")
    write(manifest, widget({"a": "1", "b": "2"}))
    run(*arguments, code=0)
    write(manifest, widget({"a": "2"}))
    assert "cannot be updated" in run(*arguments, code=1).stdout


EXAMPLES = {"object-ratcheted": lambda: upgrade(crd(PAIR), crd(SHORT), widget({"a": "long"}))}
