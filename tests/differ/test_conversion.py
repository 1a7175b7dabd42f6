from functools import partial

import pytest

import driftcheck
from driftcheck.apiserver import nodes
from tests.support.build import BARE, FREE, PRESERVE, STRING, crd, obj, parsed, rules, version, webhook, write

ONE, BOTH = obj(a=STRING), obj(a=STRING, b=STRING)
HOOK = {"conversion": webhook(url="https://a.example.test")}


def versions(stored, unserved=(), **schemas):
    return [version(x, name, storage=name == stored, served=name not in unserved) for name, x in schemas.items()]


def diff(old, new, status=None, **spec):
    before = crd(versions=old, **spec) | ({"status": {"storedVersions": status}} if status else {})
    return driftcheck.diff(write("old.yaml", before), write("new.yaml", crd(versions=new, **spec)))


NEEDS_A = ONE | {nodes.RULES: [{"rule": "self.a != ''"}]}
OPEN = ONE | {PRESERVE: True}
RETIRED = versions("v1", ["v0"], v0=BOTH, v1=BOTH)
FIRING = [
    ("preferred-version-prunes", versions("v1", v1=BOTH), versions("v1", v1=BOTH, v2=ONE)),
    ("preferred-version-prunes", versions("v1", v1=FREE), versions("v1", v1=FREE, v2=BOTH)),
    ("preferred-version-refuses", versions("v1", v1=ONE), versions("v1", v1=ONE, v2=NEEDS_A)),
    ("versions-disagree", versions("v1", v1=BOTH), versions("v1", v1=BOTH, v2beta1=ONE)),
    ("versions-disagree", versions("v1", v1=ONE), versions("v1", v1=ONE, v2=BOTH)),
    ("versions-disagree", versions("v1", v1=STRING), versions("v1", v1=STRING, v2={"type": "integer"})),
    ("stored-version-trimmed", versions("v0", ["v0"], v0=BOTH, v1=BOTH), versions("v1", ["v0"], v0=BARE, v1=BOTH)),
    ("unserved-version-trimmed", RETIRED, versions("v1", ["v0"], v0=ONE, v1=BOTH)),
    ("unserved-version-dropped", RETIRED, versions("v1", v1=BOTH)),
    ("storage-version-prunes", versions("v1", v1=ONE, v2=STRING), versions("v2", v1=ONE, v2=STRING)),
    ("field-never-stored", versions("v1", v0=BOTH, v1=ONE), versions("v1", v0=ONE, v1=ONE)),
    ("field-never-stored", versions("v1", v0=OPEN, v1=ONE), versions("v1", v0=ONE, v1=ONE)),
]


@pytest.mark.parametrize(("rule", "old", "new"), FIRING)
def test_a_rule_fires_alone_and_an_unchanged_crd_is_silent(rule, old, new):
    assert rules(diff(old, new)) == [rule]
    assert diff(new, new).results[0].findings == ()


def test_ratcheting_forgives_a_stricter_preferred_version():
    stricter = ONE | {nodes.RULES: [{"rule": "has(self.a)"}]}
    assert rules(diff(versions("v1", v1=ONE), versions("v1", v1=ONE, v2=stricter))) == []


def test_the_server_refuses_a_label_for_a_default_that_breaks_its_own_schema(cluster):
    mixed = {nodes.INT_OR_STRING: True}
    old, new = crd(mixed), crd(versions=versions("v1", v1=mixed, v2=mixed | {"default": []}))
    (error,) = cluster.proved(write("old.yaml", old), write("new.yaml", new)).active("error")
    assert (error.rule, error.proof) == ("preferred-version-refuses", "confirmed")


def test_the_server_refuses_a_label_through_the_preferred_version(cluster):
    old, new = crd(ONE), crd(versions=versions("v1", v1=ONE, v2=NEEDS_A))
    (error,) = cluster.proved(write("old.yaml", old), write("new.yaml", new)).active("error")
    assert (error.rule, error.proof) == ("preferred-version-refuses", "confirmed")


def test_the_server_erases_a_null_through_a_preferred_version_that_is_not_nullable(cluster):
    nullable = obj(a=STRING | {"nullable": True})
    old, new = crd(nullable), crd(versions=versions("v1", v1=nullable, v2=ONE))
    (error,) = cluster.proved(write("old.yaml", old), write("new.yaml", new)).active("error")
    assert (error.rule, error.reference, error.proof) == ("preferred-version-prunes", [".spec.x.a"], "confirmed")


def test_a_null_that_no_object_can_hold_is_not_erased():
    choice = STRING | {"enum": ["a"]}
    refuses_null = choice | {"nullable": True}
    assert rules(diff(versions("v1", v1=refuses_null), versions("v1", v1=refuses_null, v2=choice))) == []


def test_an_undeclared_field_that_storage_declares_is_lost_with_preserve_unknown_fields():
    old, new = versions("v1", v0=OPEN, v1=BOTH), versions("v1", v0=ONE, v1=BOTH)
    assert "preserve-unknown-fields-lost" in rules(diff(old, new))


STRANDED = versions("v0", v0=BOTH, v1=ONE), versions("v1", ["v0"], v0=BOTH, v1=ONE)


def test_keeping_the_stored_version_unserved_does_not_keep_its_fields(cluster):
    old, new = (write(f"{name}.yaml", crd(versions=each)) for name, each in zip("ab", STRANDED, strict=True))
    (finding,) = (each for each in cluster.proved(old, new).findings if each.rule == "stored-fields-stranded")
    assert (finding.reference, finding.proof) == ([".spec.x.b"], "confirmed")
    assert "stored-fields-stranded" not in rules(diff(*STRANDED, **HOOK))


def test_a_webhook_converts_but_does_not_stop_the_stored_schema_from_pruning():
    assert rules(diff(versions("v1", v1=BOTH), versions("v1", v1=BOTH, v2=ONE), **HOOK)) == []
    assert rules(diff(RETIRED, versions("v1", ["v0"], v0=ONE, v1=BOTH), **HOOK)) == ["unserved-version-trimmed"]


def test_a_disagreement_that_the_reference_has_is_not_reported_again():
    old, new = (versions("v1", v1=obj(b=STRING, a=x), v2=obj(a=BARE)) for x in (STRING | {"maxLength": 1}, STRING))
    assert rules(diff(old, new)) == []


def test_an_installed_crd_says_which_versions_were_stored():
    trimmed, gone = versions("v1", ["v0"], v0=ONE, v1=BOTH), versions("v1", v1=BOTH)
    assert rules(diff(RETIRED, trimmed, ["v1"])) == rules(diff(RETIRED, gone, ["v1"])) == []
    assert rules(diff(RETIRED, trimmed, ["v0", "v1"])) == ["unserved-version-trimmed"]
    assert rules(diff(RETIRED, gone, ["v0", "v1"])) == ["stored-version-dropped"]


def test_kubectl_prefers_versions_in_kubernetes_order():
    order = ["v10", "v2", "v1", "v11beta2", "v10beta3", "v3beta1", "v12alpha1", "v11alpha2", "foo1", "foo10"]
    for start in range(len(order)):
        spec = parsed(crd(versions=versions("foo10", **dict.fromkeys(sorted(order[start:]), STRING)))).spec
        assert nodes.preferred_version(spec) == order[start]


EXAMPLES = {rule: partial(diff, old, new) for rule, old, new in FIRING} | {
    "stored-fields-stranded": partial(diff, *STRANDED)
}
