"""The solver alone: it proves what always holds, shows an object for what does not, and never guesses a proof."""

from itertools import product
from random import Random

import pytest

from driftcheck.apiserver import nodes
from driftcheck.apiserver.validate import accepts
from driftcheck.witness.effort import Effort, SearchBudget, share_budget
from driftcheck.witness.replay import Witness, simulate_create
from driftcheck.witness.solver import formulas
from driftcheck.witness.solver.schema_solver import SchemaSolver, require_keywords
from tests.support.build import STRING, crd, obj, parsed

INTEGER = {"type": "integer"}


def ruled(schema, *rules):
    return schema | {nodes.RULES: [{"rule": rule} for rule in rules]}


NINE = "abcdefghi"
ONE_OF_NINE = ruled(
    obj(**dict.fromkeys(NINE, STRING)),
    f"[{','.join(f'has(self.{name})' for name in NINE)}].filter(x, x == true).size() == 1",
)


def solve(schema, check, steps=(), *, accepts_witness=True):
    """Ask whether every object that the schema accepts meets the keywords of `check`, at `steps` below .spec.x."""
    spec = parsed(crd(schema)).spec

    def judge(stored, sent):
        value = simulate_create(sent, spec).stored
        if value is None or not accepts_witness:
            return None
        for step in ("spec", "x", *steps):
            value = value[step]
        return None if accepts(value, check) else Witness(stored, sent)

    solver = SchemaSolver(spec, "v1", nodes.root_schema(spec, "v1"), SearchBudget())
    return solver.find_counterexample(("spec", "x", *steps), require_keywords(check), judge)


@pytest.mark.parametrize(
    ("schema", "check"),
    [
        (INTEGER | {"minimum": 5}, {"minimum": 3}),
        (ruled(INTEGER, "self > 4"), {"minimum": 5}),
        (STRING | {"enum": ["ab", "cd"]}, {"maxLength": 2}),
        (ruled(STRING, "self in ['a', 'b']"), {"enum": ["a", "b", "c"]}),
        (ruled(obj(a=STRING), "has(self.a)"), {"required": ["a"]}),
        (ruled(obj(["a"], a=STRING, b=STRING), "!has(self.a) || has(self.b)"), {"required": ["b"]}),
        (ruled({"type": "array", "items": STRING}, "size(self) <= 2"), {"maxItems": 2}),
        (ruled(STRING, "matches(self, '^a{1,3}$')"), {"maxLength": 3}),
        (ONE_OF_NINE, {"maxProperties": 1}),
    ],
)
def test_what_always_holds_is_proved(schema, check):
    assert solve(schema, check) == (True, None)


@pytest.mark.parametrize(
    ("schema", "check", "only_value"),
    [
        (ruled(INTEGER, "self >= 4"), {"minimum": 5}, 4),
        (INTEGER | {"minimum": 1, "maximum": 12, "multipleOf": 4}, {"maximum": 11}, 12),
        (ruled(STRING, "self in ['a', 'b']"), {"enum": ["a"]}, "b"),
        (ruled(obj(a={"type": "boolean"}, b=STRING), "has(self.b) || self.a"), {"required": ["b"]}, {"a": True}),
    ],
)
def test_the_one_value_that_breaks_a_check_is_found(schema, check, only_value):
    answer = solve(schema, check)
    assert not answer.is_proof and answer.witness.sent["spec"]["x"] == only_value


def test_a_rule_on_the_parent_bounds_a_field():
    schema = ruled(obj(["a", "b"], a=INTEGER, b=INTEGER), "self.a < 10 && self.b > 0")
    assert solve(schema, {"maximum": 9}, ("a",)).is_proof
    assert solve(schema, {"maximum": 8}, ("a",)).witness.sent["spec"]["x"]["a"] == 9


def test_an_object_that_the_judge_turns_down_is_no_proof():
    assert solve(INTEGER, {"minimum": 5}, accepts_witness=False) == (False, None)


@pytest.mark.parametrize("seed", range(40))
def test_on_small_integers_it_agrees_with_trying_every_value(seed):
    pick = Random(seed)
    first, second = (f"self {pick.choice(['<', '<=', '==', '!=', '>', '>='])} {pick.randrange(8)}" for _ in range(2))
    join = pick.choice(["and", "or"])
    allowed = [value for value in range(8) if eval(f"{first} {join} {second}", {"self": value})]
    check = {pick.choice(["minimum", "maximum"]): pick.randrange(8)}
    breaking = [value for value in allowed if not accepts(value, check)]

    rule = f"{first} {'&&' if join == 'and' else '||'} {second}"
    answer = solve(ruled(INTEGER | {"minimum": 0, "maximum": 7}, rule), check)
    assert answer.is_proof == (not breaking)
    assert answer.is_proof or answer.witness.sent["spec"]["x"] in breaking


def holds(formula, true_names):
    if isinstance(formula, formulas.Fact):
        return (formula.atom.subject in true_names) == formula.holds
    return sum(holds(part, true_names) for part in formula.parts) >= formula.number


def test_simplifying_and_negating_keep_a_formulas_meaning():
    a, b, c = (formulas.fact(formulas.WRITTEN, name) for name in "abc")
    pieces = [formulas.TRUE, formulas.FALSE, a, formulas.negate(b), formulas.either(b, c), formulas.both(a, c)]
    for parts, number, names in product(product(pieces, repeat=3), range(5), ["", "a", "b", "c", "ac", "abc"]):
        built, expected = formulas.at_least(number, parts), sum(holds(part, names) for part in parts) >= number
        assert (holds(built, names), holds(formulas.negate(built), names)) == (expected, not expected)


def test_hard_questions_share_a_reserve_and_easy_ones_need_none():
    budget = SearchBudget(reserve=100)
    assert Effort(budget, most=1000, free=10).affords(100)
    assert not Effort(budget, most=1000, free=10).affords(11)
    assert Effort(budget, most=1000, free=10).affords(10)


def test_a_long_exactly_one_of_rule_gives_a_witness():
    assert list(solve(ONE_OF_NINE, {"not": {"required": ["i"]}}).witness.sent["spec"]["x"]) == ["i"]


def test_a_condition_that_fails_makes_its_whole_list_fail():
    schema = ruled(obj(a=INTEGER, b=STRING), "[self.a > 0, has(self.b)].exists(x, x)")
    assert solve(schema, {"required": ["a"]}).is_proof
    assert solve(schema, {"required": ["b"]}).witness


def test_crds_share_the_runs_reserve():
    assert share_budget(1).reserve > share_budget(2).reserve > share_budget(2000).reserve > 0
