"""--prove on what a create cannot show: updates, read-backs, and replacing a CRD."""

import os

from driftcheck.apiserver.nodes import RULES
from driftcheck.prove.trials import Trial, run_trials
from driftcheck.prove.verdicts import judge_trial
from tests.prove.test_prove import UNCOMPILED
from tests.rollout.parts import CRDS
from tests.support.build import STRING, as_yaml, cases, chart, crd, obj, parsed, result, version, widget, write

IMMUTABLE = STRING | {RULES: [{"rule": "self == oldSelf"}]}


def saved(name, *bodies):
    return os.path.abspath(write(f"{name}.yaml", as_yaml(*bodies)))


def proofs(found):
    return sorted((each.object or "", each.rule, each.proof) for each in found.active("error"))


def test_each_recorded_upgrade_that_fails_is_confirmed(cluster):
    def renamed(body, number):
        names = {"kind": f"Case{number}", "plural": f"case{number}s"}
        metadata = {"name": f"{names['plural']}.{body['spec']['group']}"}
        return body | {"metadata": metadata, "spec": body["spec"] | {"names": names}}

    recorded = dict(enumerate(case for case in cases("updates.jsonl") if case["expect"] == "fail"))
    sides = (
        saved(side, *(renamed(case[side], number) for number, case in recorded.items())) for side in ("old", "new")
    )
    errors = cluster.proved(*sides).active("error")
    confirmed = {each.crd.partition("s.")[0] for each in errors if each.proof == "confirmed"}
    assert [case["id"] for number, case in recorded.items() if f"case{number}" not in confirmed] == []
    assert [each for each in errors if each.proof == "refuted" or each.rule == "server-refused"] == []


def test_stored_objects_are_read_back_and_manifests_are_updates_of_them(cluster):
    old = saved("old", crd(obj(a=STRING, b=STRING, c=STRING)))
    new = saved("new", crd(obj(a=IMMUTABLE, c=STRING | {"maxLength": 1})))
    stored = [widget({"a": "1"}, "edited"), widget({"b": "1"}, "read"), widget({"c": "long"}, "forgiven")]
    manifests = [widget({"a": "2"}, "edited"), widget({"a": "2"}, "created")]
    found = cluster.proved(old, new, stored=[saved("stored", *stored)], manifests=[saved("manifests", *manifests)])
    assert proofs(found) == [
        ("", "bound-narrowed", "confirmed"),
        ("", "cel-narrowed", "confirmed"),
        ("", "field-missing", "confirmed"),
        ("Widget edited", "object-rejected", "confirmed"),
        ("Widget read", "object-pruned", "confirmed"),
    ]
    assert "Read back without .spec.x.b." in [each.proof_detail for each in found.findings]


def test_a_stored_object_that_the_reference_would_now_refuse_is_still_tried(cluster):
    short = STRING | {"maxLength": 1}
    old, new = saved("old", crd(obj(a=short, b=STRING))), saved("new", crd(obj(a=short)))
    found = cluster.proved(old, new, stored=[saved("stored", widget({"a": "long", "b": "b"}))])
    assert ("Widget w", "object-pruned", "confirmed") in proofs(found)


def test_a_live_objects_values_are_not_quoted(cluster):
    cluster.apply(old := crd(STRING))
    assert cluster.call("POST", "/apis/example.test/v1/namespaces/a/widgets", widget("hunter2")).code == 201
    live = cluster.call("GET", "/apis/example.test/v1/namespaces/a/widgets/w").body
    new = crd(STRING | {RULES: [{"rule": "self != oldSelf", "messageExpression": "'it is ' + self"}], "maxLength": 9})
    found = result("diff", saved("old", old), saved("new", new), "--stored", "kube:", "--prove", code=1)
    assert [each["proof"] for each in found["findings"] if each["object"]] == ["confirmed"]
    assert "hunter2" not in str(found)
    assert cluster.call("GET", "/apis/example.test/v1/namespaces/a/widgets/w").body == live


def test_a_manifest_meets_the_crd_that_helm_leaves_in_place(cluster):
    grown = crd(obj(a=STRING, b=STRING))
    old, new = (chart(os.path.abspath(name), {CRDS: body}) for name, body in (("o", crd(obj(a=STRING))), ("n", grown)))
    found = cluster.proved(old, new, manifests=[saved("manifests", widget({"b": "b"}))], deployer="flux")
    assert proofs(found) == [("Widget w", "object-rejected", "confirmed")]


def test_an_upgrade_that_the_server_refuses_is_confirmed(cluster):
    old, new = saved("old", crd(), crd(plural="gadgets")), [crd(versions=[version(name="v2")])]
    found = cluster.proved(old, saved("new", *new, crd(plural="gadgets", scope="Cluster")))
    refusals = {each.rule: each.proof for each in found.findings if each.effect == "invalid"}
    assert refusals == {"stored-version-dropped": "confirmed", "immutable-field-changed": "confirmed"}


def test_what_the_server_refuses_in_the_old_version_too_fails_no_upgrade(cluster):
    found = cluster.proved(saved("old", UNCOMPILED), saved("new", UNCOMPILED))
    assert [(each.rule, each.severity) for each in found.findings] == [("server-refused", "warning")]


def test_what_only_a_deployer_cannot_apply_is_not_refuted(cluster):
    found = cluster.proved(saved("big", crd(STRING | {"description": "x" * 300_000})), deployer="argocd")
    assert [each.proof for each in found.active("error")] == ["unproven"]


def test_a_value_that_comes_back_as_its_default_is_lost(cluster):
    fields = obj(a=STRING | {"default": "usual"})
    through_v2 = crd(versions=[version(fields), version(obj(b=STRING), "v2", storage=False)])
    trial = Trial(
        parsed(crd(fields)), parsed(through_v2), widget({}) | {"apiVersion": "example.test/v2"}, widget({"a": "own"})
    )
    (outcome,) = run_trials(cluster.client, [trial])
    assert judge_trial("pruned", trial, outcome) == ("confirmed", "Read back without .spec.x.a.")
