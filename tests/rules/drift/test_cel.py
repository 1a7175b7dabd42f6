import pytest

from driftcheck.apiserver.nodes import RULES as CEL
from driftcheck.rules.drift.crds import compare
from driftcheck.rules.drift.site import Terms
from tests.support.build import FREE, crd, parsed


def verdict(old, new):
    (claim,) = compare(*(parsed(crd(FREE | {CEL: [{"rule": text}]})) for text in (old, new)), Terms())
    return claim.rule.id


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("has(self.a) || has(self.b)", "((has(self.b)) || has(self.a))"),
        ("!(has(self.a) && has(self.b))", "!has(self.a) || !has(self.b)"),
        ("!(self.a == 'x')", "'x' != self.a"),
        ("self.a <= self.b", "self.b >= self.a"),
        ("self.a in ['x', 'y']", 'self.a == "y" || self.a == "x"'),
        ("self.a.size() > 1", "size(self.a) > 1"),
        ("self.a ? self.b : self.c", "!self.a ? self.c : self.b"),
    ],
)
def test_a_rewritten_rule_is_equivalent(old, new):
    assert verdict(old, new) == verdict(new, old) == "schema-equivalent"


@pytest.mark.parametrize(
    ("tight", "loose"),
    [
        ("self == oldSelf", "self == oldSelf || oldSelf.a == ''"),
        ("self.a < 5", "self.a <= 5"),
        ("self.a > -1", "-2.5 < self.a"),
        ("!has(self.a) || size(self.a) <= 8", "!has(self.a) || size(self.a) <= 16"),
        ("self.a in ['x']", "self.a in ['x', 'y']"),
        ("self.t == 'a' ? self.v.matches('a') : true", "self.t == 'a' ? (!has(self.v) || self.v.matches('a')) : true"),
        ("self.?a.hasValue() ? self.b > 2 : true", "self.?a.hasValue() ? self.b > 1 : true"),
        # Where .a is missing the first fails, and the second does not.
        ("self.a ? self.b : true", "!self.a || self.b"),
    ],
)
def test_the_direction_is_decided(tight, loose):
    assert (verdict(tight, loose), verdict(loose, tight)) == ("cel-widened", "cel-narrowed")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("self.a < 5", "self.b < 9"),
        ("self.a < 5", "self.a > 1"),
        ("self.a == 'x || y'", "self.a == 'y || x'"),
        ("self.all(x, x < 5 || x > 7)", "self.all(x, x < 5)"),
        ("!self.a == self.b", "self.a == self.b"),
        ("self.a in ['x'] + self.b", "self.a in ['x']"),
        pytest.param("(" * 5000 + "self.a" + ")" * 5000, "!" * 900 + "self.b", id="deep"),
    ],
)
def test_what_is_not_proved_is_unknown(old, new):
    assert verdict(old, new) == "cel-changed"


def test_a_rule_that_runs_only_on_update_does_not_cover_a_create():
    assert verdict("self.a == 1 && self == oldSelf", "self.a == 1") == "cel-changed"
