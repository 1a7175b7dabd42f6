"""Whether a rule compiles and fits, without a server."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import driftcheck
from driftcheck.apiserver.admit import admit
from driftcheck.apiserver.nodes import RULES
from driftcheck.linter.crds import lint_in_full
from tests.support.build import STRING, cases, crd, obj, parsed, rules, run, widget, write
from tests.support.corpus import recorded

NUMBER = {"type": "integer"}
TEXTS = {"type": "array", "items": STRING}


def ruled(node, *texts, **more):
    return crd(node | {RULES: [{"rule": text} | more for text in texts]})


def lint(body, **options):
    return driftcheck.lint(write("crd.json", json.dumps(body)), **options)


def is_invalid(body, kube=(1, 34)):
    return any(violation.effect == "invalid" for violation in lint_in_full(parsed(body), kube).violations)


@pytest.mark.parametrize("case", cases("cel-versions.jsonl"), ids=lambda case: f"{case['kube_version']} {case['id']}")
def test_each_kubernetes_has_its_libraries(case):
    assert (lint(case["crd"], kube_version=case["kube_version"]).exit_code == 0) == case["accepted"]


def test_real_crds_with_one_slip_each(needs_corpus):
    wrong = [
        (case["source"], case["change"])
        for case in recorded("cel-mutants")
        if is_invalid(case["crd"]) == case["accepted"]
    ]
    assert wrong == []


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (ruled(obj(colour=STRING), "self.color != ''"), "Did you mean 'colour'?"),
        (ruled(STRING, "self.size( > 1"), "column 12"),
        (ruled(STRING, "self.size()"), "must be a bool"),
        (ruled(TEXTS, "self.all(a, a in self)"), "Add maxItems to .spec.x"),
        (ruled(TEXTS | {"maxItems": 3}, "self.sort() == self"), "needs 1.35"),
        (ruled(NUMBER | {"default": 0}, "self > 0", message="must be positive"), "it fails a rule: must be positive"),
    ],
)
def test_the_message_says_what_to_do(body, words):
    (finding,) = lint(body).results[0].findings
    assert words in finding.message and finding.path == ".spec.x"


def test_an_estimate_at_the_budget_decides_nothing():
    body = ruled({"type": "array", "maxItems": 1_999_999, "items": NUMBER}, "self.all(a, a > 0)")
    (result,) = lint(body).results
    assert (
        result.status == "pass" and "too near" in result.unchecked[0].detail and "--prove" in result.unchecked[0].detail
    )


def test_the_library_is_imported_only_for_a_rule():
    def imports(body):
        return run("lint", write("c.yaml", body), PYTHONPROFILEIMPORTTIME="1").stderr

    assert "cel_expr_python" not in imports(crd()) and "cel_expr_python" in imports(ruled(NUMBER, "self > 0"))


ENORMOUS = {
    "long": " || ".join(["self == 1"] * 20_000),
    "long and legal": " || ".join(["self == 1"] * 7_000),
    "deep": "(" * 5_000 + "true" + ")" * 5_000,
    "deep list": "[" * 200 + "]" * 200 + " == []",
    "chain": "self" + " + 1" * 5_000 + " > 0",
    "negations": "!" * 50_001 + "true",
    "slow": "".join(f"[1,2,3,4,5,6,7,8,9].all(a{depth}, " for depth in range(9)) + "self > 0" + ")" * 9,
    "doubling": "['ab']" + ".map(a, a + a + a + a)" * 20 + ".size() > 0",
    "doubling types": "[1]" + ".map(a, {a: a})" * 28 + ".size() > 0",
    "range": "lists.range(1000000000).size() > 0",
    "replace": "'aaaaaaaaaa'" + ".replace('a', 'aaaaaaaaaa')" * 12 + ".size() > 0",
    "join": "'aaaaaaaaaa'" + ".split('').join('aaaaaaaaaa')" * 12 + ".size() > 0",
    "quantity": "quantity('1e2000000000').isGreaterThan(quantity('1'))",
}


@pytest.mark.parametrize("name", ENORMOUS)
@pytest.mark.huge
def test_an_enormous_or_slow_rule_is_a_finding_or_unchecked(name):
    write("crd.json", json.dumps(ruled(NUMBER, ENORMOUS[name])))
    done = run("lint", "crd.json", "--manifests", write("m.yaml", widget(2)), "--format", "json")
    (result,) = json.loads(done.stdout)["results"]
    assert rules(result) or result["unchecked"]


TOKENS = (
    "self oldSelf a . ? [ ] ( ) { } , : ! - + * == < in && || 1 1u 1.5 'a' b'a' null true has all map filter optMap "
    "transformMap sortBy size matches format url quantity ip cidr semver sets optional of orValue dyn type `a` \\ \0 é"
)


@given(
    st.lists(st.sampled_from(TOKENS.split()), max_size=12).map("".join), st.sampled_from([(1, 25), (1, 30), (1, 36)])
)
def test_no_text_crashes_the_compiler_or_a_run(text, kube):
    body = ruled(obj(a=TEXTS), text, messageExpression=text)
    assert is_invalid(body, kube) in (True, False)
    assert admit(widget({"a": ["b"]}), parsed(body).spec).code in (201, 422)
