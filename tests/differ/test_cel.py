"""New, changed and unchanged CEL rules: each is proved harmless, or comes with a witness."""

import json
from functools import partial

import pytest

import driftcheck
from driftcheck.apiserver.nodes import INT_OR_STRING, LIST_KEYS, LIST_TYPE, MAP_TYPE
from driftcheck.apiserver.nodes import RULES as CEL
from driftcheck.differ.crds import compare
from driftcheck.rules.rule import DiffContext
from tests.support.build import BARE, FREE, crd, obj, parsed, run, version, write

TEXT = {"type": "string", "maxLength": 20}
INTEGER, BOOLEAN = {"type": "integer"}, {"type": "boolean"}
DURATION = TEXT | {"format": "duration"}


def listed(item, **keywords):
    return {"type": "array", "maxItems": 9, "items": item} | keywords


PORT = obj(["name"], name=TEXT, port=INTEGER)
KEYED = listed(PORT) | {LIST_TYPE: "map", LIST_KEYS: ["name"]}
FIELDS = {
    "a": TEXT,
    "b": TEXT,
    "c": TEXT,
    "m": INTEGER,
    "n": INTEGER,
    "on": BOOLEAN,
    "off": BOOLEAN,
    "d": DURATION,
    "mode": TEXT | {"enum": ["x", "y"]},
    "either": {INT_OR_STRING: True},
    "inner": obj(a=TEXT, b=TEXT),
    "texts": listed(TEXT),
    "ports": listed(PORT),
    "keyed": KEYED,
    "for-each": TEXT,
    "labels": BARE | {"additionalProperties": TEXT, "maxProperties": 9},
}


def ruled(node, *rules):
    return node | {CEL: [rule if isinstance(rule, dict) else {"rule": rule} for rule in rules]}


def record(*rules, required=(), without=(), **changed):
    fields = {name: field for name, field in (FIELDS | changed).items() if name not in without}
    return ruled(obj(required, **fields), *rules)


def violations(old, new):
    return compare(parsed(crd(old)), parsed(crd(new)), DiffContext(is_upgrade=True))


def verdict(old, new):
    (violation,) = violations(record(old), record(new))
    return violation.rule.id


def errors(old, new):
    return [violation.rule.id for violation in violations(old, new) if violation.severity == "error"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("has(self.a) || has(self.b)", "((has(self.b)) || has(self.a))"),
        ("!(has(self.a) && has(self.b))", "!has(self.a) || !has(self.b)"),
        ("!(self.a == 'x')", "'x' != self.a"),
        ("self.m <= self.n", "self.n >= self.m"),
        ("self.m <= self.n", "self.m < self.n || self.m == self.n"),
        ("self.m < 5", "self.m <= 4"),
        ("self.a in ['x', 'y']", 'self.a == "y" || self.a == "x"'),
        ("self.a.size() > 0", "self.a != ''"),
        ("self.on ? has(self.b) : has(self.c)", "!self.on ? has(self.c) : has(self.b)"),
        ("self.mode != 'x'", "self.mode == 'y'"),
        ("self.mode.upperAscii() == 'X'", "self.mode == 'x'"),
        ("self.a.startsWith('x.')", "self.a.matches('^x[.]')"),
        ("has(self.a) != has(self.b)", "[has(self.a), has(self.b)].filter(x, x == true).size() == 1"),
        ("[has(self.a), has(self.b)].exists_one(x, x)", "(has(self.a) ? 1 : 0) + (has(self.b) ? 1 : 0) == 1"),
        ("!has(self.inner) || !has(self.inner.a) || self.inner.a != 'x'", "self.?inner.?a.orValue('') != 'x'"),
        ("self.ports.all(p, p.port > 0)", "!self.ports.exists(q, q.port <= 0)"),
        ("self.texts.filter(t, t == 'x').size() == 1", "self.texts.exists_one(t, t == 'x')"),
        ("'x' in self.texts", "self.texts.exists(t, t == 'x')"),
        ("'k' in self.labels", "has(self.labels.k)"),
        ("self.labels.all(k, self.labels[k] != '')", "self.labels.all(k, v, size(v) > 0)"),
        ("self.texts.map(t, t + 'x').size() > 1", "self.texts.map(other, other + 'x').size() >= 2"),
        ("self.d >= duration('60s')", "self.d >= duration('1m')"),
        ("self.inner == oldSelf.inner", "oldSelf.inner == self.inner"),
    ],
)
def test_a_rewritten_rule_is_equivalent(old, new):
    assert verdict(old, new) == verdict(new, old) == "schema-equivalent"


DIRECTED = [
    ("self == oldSelf", "self == oldSelf || oldSelf.a == ''"),
    ("self == oldSelf", "has(self.a) == has(oldSelf.a) && (!has(self.a) || self.a == oldSelf.a)"),
    ("self.m == oldSelf.m", "self.m >= oldSelf.m"),
    ("self.m < 5", "self.m <= 5"),
    ("self.m > -1", "-2.5 < self.m"),
    ("!has(self.a) || size(self.a) <= 8", "!has(self.a) || size(self.a) <= 16"),
    ("self.a in ['x']", "self.a in ['x', 'y']"),
    ("self.a.matches('^[a-c]+$')", "self.a.matches('^[a-z]*$')"),
    ("self.?a.hasValue() ? self.m > 2 : true", "self.?a.hasValue() ? self.m > 1 : true"),
    # Where .on is missing the first fails, and the second does not.
    ("self.on ? self.off : true", "!self.on || self.off"),
    ("self.ports.all(p, p.port < 5)", "self.ports.all(q, q.port < 5 || q.port > 7)"),
    (
        "self.ports.all(p, self.ports.exists_one(q, p.name == q.name))",
        "self.ports.all(p, self.ports.exists_one(q, p == q))",
    ),
    ("self.texts.size() < 3", "self.texts.size() < 7"),
    ("self.labels.all(k, k.size() < 3)", "self.labels.all(k, k.size() < 9)"),
    ("self.d <= duration('1m')", "self.d <= duration('2h')"),
    ("int(self.a) > 5", "int(self.a) > 1"),
    ("isIP(self.a)", "isIP(self.a) || isURL(self.a)"),
    ("type(self.either) == int", "type(self.either) == int || self.either.endsWith('%')"),
    ("self.for__dash__each == 'x'", "has(self.for__dash__each)"),
    ("self.a == 'x' && self == oldSelf && self.b == 'y'", "self.a == 'x' && self == oldSelf"),
]


@pytest.mark.parametrize(("tight", "loose"), DIRECTED)
def test_the_direction_is_decided(tight, loose):
    assert (verdict(tight, loose), verdict(loose, tight)) == ("cel-widened", "cel-narrowed")


UNIQUE = "self.all(x, self.exists_one(y, x == y))"
NEW_MODE = {"mode": TEXT | {"enum": ["x", "y", "z"]}}
TOTAL = " + ".join(f"(size(self) > {at} ? size(self[{at}]) : 0)" for at in range(9))
RANGES = obj(["m", "n"], m=INTEGER | {"maximum": 4}, n=INTEGER | {"minimum": 5})
HARMLESS = [
    (record(without=["b"]), record("!has(self.b) || has(self.a)")),
    (record(without=["b"]), record("[has(self.a), has(self.b)].filter(x, x).size() <= 1")),
    (record(without=["b"]), record("has(self.b) == has(oldSelf.b)")),
    (record(without=["on"]), record("!self.on || has(self.a)", on=BOOLEAN | {"default": False})),
    (record(required=["a"], without=["b"]), record("has(self.a) != has(self.b)")),
    (record(required=["mode"]), record("self.mode != 'z' || has(self.a)", required=["mode"], **NEW_MODE)),
    (listed(obj(a=TEXT)), ruled(listed(obj(a=TEXT, b=TEXT)), "self.all(x, !has(x.b) || has(x.a))")),
    (listed(TEXT) | {LIST_TYPE: "set"}, ruled(listed(TEXT) | {LIST_TYPE: "set"}, UNIQUE)),
    (KEYED, ruled(KEYED, "size(self.filter(i, size(self.filter(j, j.name == i.name)) > 1)) == 0")),
    (ruled(listed(TEXT), UNIQUE), listed(TEXT) | {LIST_TYPE: "set"}),
    (ruled(listed(PORT), "self.all(x, self.exists_one(y, x.name == y.name))"), KEYED),
    (record("has(self.a)"), record(required=["a"])),
    (record("has(self.a) != has(self.b)"), record() | {"oneOf": [{"required": ["a"]}, {"required": ["b"]}]}),
    (record() | {"anyOf": [{"required": ["a"]}, {"required": ["b"]}]}, record("has(self.a) || has(self.b)")),
    (ruled(TEXT, "self.matches('^[a-z]+$')"), TEXT | {"pattern": "^[a-z]+$"}),
    (TEXT | {"pattern": "^[a-z]+$"}, ruled(TEXT, "!self.contains('/')")),
    (record("!has(self.m) || self.m > 0"), record(m=INTEGER | {"minimum": 1})),
    (record(a=ruled(TEXT, "self != 'x'")), record("!has(self.a) || self.a != 'x'")),
    (record("!has(self.a) || !has(oldSelf.a) || self.a == oldSelf.a"), record(a=ruled(TEXT, "self == oldSelf"))),
    (ruled(listed(PORT), "self.all(p, has(p.port))"), listed(PORT | {"required": ["name", "port"]})),
    (record("!has(self.a)"), record(without=["a"])),
    (TEXT | {"pattern": "^x"}, ruled(TEXT, "self.lowerAscii() != 'host'")),
    (listed(TEXT | {"minLength": 1}), ruled(listed(TEXT), "size(self) == 0 || self[0] != ''")),
    (listed(listed(TEXT)), ruled(listed(listed(TEXT)), f"{TOTAL} <= 81")),
    (RANGES, ruled(RANGES, "self.m < self.n")),
    (record("self.m >= 0", m=INTEGER | {"default": 1}), record("self.m >= 0", m=INTEGER | {"default": 2})),
    (
        ruled(TEXT, "self == oldSelf"),
        ruled(TEXT, {"rule": "oldSelf.orValue(self) == self", "optionalOldSelf": True}),
    ),
]


@pytest.mark.parametrize(("old", "new"), HARMLESS)
def test_what_holds_of_all_that_the_reference_stores_is_no_error(old, new):
    assert errors(old, new) == []


def with_rule(rule, old, new):
    return ruled(old, rule), ruled(new, rule)


ATOMIC = obj(a=TEXT, b=TEXT) | {MAP_TYPE: "atomic"}
FROZEN = ruled(TEXT, "self == oldSelf")
HARMFUL = [
    *(("cel-narrowed", record(loose), record(tight)) for tight, loose in DIRECTED),
    ("cel-narrowed", record("self.a == 'x' && self == oldSelf"), record("self.a == 'x'")),
    ("cel-narrowed", record(without=["b"]), record("self.b != 'x'")),
    ("cel-narrowed", record(without=["on"]), record("!self.on || has(self.a)", on=BOOLEAN | {"default": True})),
    ("cel-narrowed", *(obj(["a"], a=TEXT | {"nullable": True}) | more for more in ({}, ruled({}, "has(self.a)")))),
    ("cel-narrowed", KEYED, KEYED | {"items": obj(["name"], name=TEXT, port=ruled(INTEGER, "self >= oldSelf"))}),
    ("cel-narrowed", *(BARE | {"additionalProperties": values, "maxProperties": 9} for values in (TEXT, FROZEN))),
    ("cel-narrowed", listed(TEXT), ruled(listed(TEXT), "self == oldSelf")),
    ("cel-narrowed", *(ruled(TEXT, "self.contains('b')", *more) for more in ([], ["self.lowerAscii() == self"]))),
    ("cel-narrowed", *(listed(DURATION) | {LIST_TYPE: "set"} | more for more in ({}, ruled({}, UNIQUE)))),
    ("cel-narrowed", listed(PORT), ruled(listed(PORT), "size(self) < 2 || !has(self[1].port) || self[1].port != 3")),
    ("cel-narrowed", listed(TEXT), ruled(listed(TEXT), "oldSelf.all(x, x in self)")),
    ("cel-narrowed", record(), record("!has(self.texts) || !has(self.n) || size(self.texts) <= self.n")),
    ("cel-broken-by-schema", *with_rule("has(self.a) != has(self.b)", record(), record(a=TEXT | {"default": "x"}))),
    ("cel-broken-by-schema", *with_rule("self.m < self.n", record(m=INTEGER | {"default": 1}), record())),
    ("cel-broken-by-schema", *with_rule("self.a < self.b", obj(a=DURATION, b=DURATION), obj(a=TEXT, b=TEXT))),
    ("cel-broken-by-schema", *with_rule("self == oldSelf", listed(TEXT) | {LIST_TYPE: "set"}, listed(TEXT))),
    ("cel-broken-by-schema", *with_rule(UNIQUE, listed(ATOMIC), listed(obj(a=TEXT, b=TEXT | {"default": "x"})))),
    ("cel-broken-by-schema", *(obj(a=FROZEN | {"default": default}) for default in "xy")),
    ("cel-broken-by-schema", *(obj(o=obj(a=FROZEN) | more) for more in ({}, {"default": {"a": "x"}}))),
    (
        "cel-broken-by-schema",
        *with_rule("self == oldSelf", *(listed(obj(o=obj(a=TEXT | {"default": a}))) for a in "xy")),
    ),
    ("cel-broken-by-schema", *with_rule("self == oldSelf", *(FREE | obj(a=TEXT | {"default": a}) for a in "xy"))),
    ("required-added", record("has(self.a) || has(self.b)"), record(required=["a"])),
    ("bound-narrowed", ruled(listed(TEXT), UNIQUE), ruled(listed(TEXT, maxItems=8), UNIQUE)),
    ("pattern-narrowed", DURATION, DURATION | {"pattern": "^([0-9]+(h|m|s|ms))+$"}),
    ("field-missing", *with_rule("has(self.a) && self.mode == 'y'", record(), record(without=["b"]))),
]


def test_the_server_confirms_each_witness(cluster):
    sides = ([crd(row[side], plural=f"case{number}s") for number, row in enumerate(HARMFUL)] for side in (1, 2))
    paths = (
        write(name, json.dumps({"apiVersion": "v1", "kind": "List", "items": crds}))
        for name, crds in zip(("old.json", "new.json"), sides, strict=True)
    )
    found = [(one.crd, one.rule, one.proof) for one in cluster.proved(*paths).active("error")]
    assert sorted(found) == sorted((f"case{at}s.example.test", row[0], "confirmed") for at, row in enumerate(HARMFUL))


@pytest.mark.parametrize(("rule", "old", "new"), HARMFUL)
def test_harm_is_found_without_a_server(rule, old, new):
    assert errors(old, new) == [rule]


def test_a_new_default_in_an_immutable_list_changes_both_sides_of_an_update():
    old, new = with_rule("self == oldSelf", listed(obj(a=TEXT)), listed(obj(a=TEXT, b=TEXT | {"default": "x"})))
    assert [violation.rule.id for violation in violations(old, new)] == ["default-changed"]


def test_a_lost_default_breaks_an_immutable_root():
    def side(x):
        return parsed(crd(versions=[version(schema={"openAPIV3Schema": ruled(obj(spec=obj(x=x)), "self == oldSelf")})]))

    (broken,) = (
        violation
        for violation in compare(side(TEXT | {"default": "x"}), side(TEXT), DiffContext())
        if violation.witness
    )
    assert broken.witness.stored["spec"] == broken.witness.sent["spec"] == {}


def test_a_rule_about_what_the_storage_version_drops_harms_nobody():
    def sides(x):
        return parsed(crd(versions=[version(obj(a=TEXT)), version(x, "v0", storage=False)]))

    both = obj(a=TEXT, b=TEXT)
    assert [
        violation.rule.id for violation in compare(sides(both), sides(ruled(both, "!has(self.b)")), DiffContext())
    ] == ["schema-equivalent"]


@pytest.mark.parametrize(
    "rule",
    [
        "self.m * self.m != 152415765279684",
        pytest.param("(" * 5000 + "self.on" + ")" * 5000, id="deep"),
        pytest.param(" && ".join(f"self.m * self.m != {2 + 4 * number}" for number in range(900)), id="long"),
    ],
)
def test_what_is_neither_proved_nor_shown_is_unknown(rule):
    old = obj(["m", "on"], m=INTEGER | {"minimum": 0, "maximum": 2**30}, on=BOOLEAN)
    assert errors(old, ruled(old, rule)) == ["cel-changed"]


def test_a_long_rule_shows_the_part_that_differs():
    start, end = (" || ".join(f"self.{name} == 'word{number}'" for number in range(12)) for name in "ab")
    (violation,) = violations(*(record(f"{start} || self.m < {limit} || {end}") for limit in (70, 60)))
    assert "self.m < 60" in violation.message and "self.m < 70" in violation.message and len(violation.message) < 400


def test_the_solver_is_imported_only_when_a_rule_must_be_looked_at():
    def imports(old, new):
        paths = write("old.json", json.dumps(crd(old))), write("new.json", json.dumps(crd(new)))
        return run("check", "--release", paths[0], "--chart", paths[1], PYTHONPROFILEIMPORTTIME="1").stderr

    assert "witness.solver" not in imports(record("has(self.a)"), record("has(self.a)", b=TEXT | {"description": "b"}))
    assert "witness.solver" in imports(record("has(self.a)"), record("has(self.b)"))


def diff(old, new):
    return driftcheck.diff(write("old.json", json.dumps(crd(old))), write("new.json", json.dumps(crd(new))))


CHECK, FROZEN_B = "self.a != 'x'", "self.b == oldSelf.b"
SQUARE = "self.m * self.n != 152415765279684"
EXAMPLES = {
    "check-may-break": partial(diff, *with_rule(SQUARE, *(record(m=INTEGER | {"default": m}) for m in (1, 2)))),
    "cel-broken-by-schema": partial(diff, *with_rule("!has(self.a)", record(), record(a=TEXT | {"default": "x"}))),
    "cel-ratcheting-lost": partial(diff, record(CHECK, FROZEN_B), record(CHECK, f"{CHECK} && {FROZEN_B}")),
}
