import driftcheck
from driftcheck.apiserver.nodes import LIST_KEYS, LIST_TYPE, RULES
from tests.support.build import STRING, crd, obj, write


def witness(old, new):
    (finding,) = driftcheck.check(write("old.yaml", crd(old)), write("new.yaml", crd(new))).results[0].active("error")
    return finding.witness


def test_a_witness_holds_only_what_it_must():
    siblings = {
        "mode": STRING | {"enum": ["fast"]},
        "size": {"type": "integer", "minimum": 10, "multipleOf": 4},
        "id": STRING | {"pattern": "^id-[0-9]{3}$"},
        "when": STRING | {"format": "date"},
        "optional": STRING,
    }

    def items(**fields):
        return {
            "type": "array",
            "minItems": 2,
            LIST_TYPE: "map",
            LIST_KEYS: ["id"],
            "items": obj(["mode", "size", "id", "when"], **siblings, **fields),
        }

    found = witness(items(lost=STRING), items())
    assert (found["apiVersion"], found["kind"], found["metadata"]) == ("example.test/v1", "Widget", {"name": "witness"})
    first, second = found["spec"]["x"]
    assert first == {"lost": "example", "id": "id-000", "mode": "fast", "size": 12, "when": "2001-02-03"}
    assert second.keys() == first.keys() - {"lost"} and second["id"] != first["id"]


def test_none_is_shown_where_none_can_be_built():
    impossible = STRING | {"minLength": 2, "maxLength": 1}
    assert witness(obj(["a"], a=impossible, b=STRING), obj(["a"], a=impossible)) is None


def test_a_witness_meets_the_rules_around_it():
    guarded = {RULES: [{"rule": "self.a.startsWith('id-') && size(self.a) > 4"}]}
    found = witness(obj(a=STRING, b=STRING) | guarded, obj(a=STRING) | guarded)
    assert found["spec"]["x"] == {"a": "id-aa", "b": "a"}
