"""Every rule is registered, and fires. A test module's EXAMPLES give a rule's id, and a run that finds it."""

import ast
import importlib
import re

import pytest

import driftcheck
from driftcheck.catalog import RULES
from driftcheck.linter import crds
from driftcheck.linter.visit import NodeChecks, on_nodes
from driftcheck.rules.rule import Rule, Violation
from tests.support.build import STRING, crd, obj, result, write
from tests.support.toolbox import ROOT

IGNORING = '[[target]]\nchart = "c.yaml"\nrelease = "c.yaml"\n[[ignore]]\nreason = "r"\ncrd = "other"\n'


def with_config(text):
    write("c.yaml", crd())
    write("driftcheck.toml", text)
    return result("check")


EXAMPLES = {
    "ignore-unused": lambda: with_config(IGNORING),
    "ignore-expired": lambda: with_config(IGNORING + "until = 2020-01-01\n"),
}


@pytest.fixture(scope="module")
def examples():
    paths = (path for path in (ROOT / "tests").rglob("test_*.py") if "\nEXAMPLES = " in path.read_text())
    modules = (importlib.import_module(".".join(path.relative_to(ROOT).with_suffix("").parts)) for path in paths)
    return {rule: example for module in modules for rule, example in module.EXAMPLES.items()}


@pytest.mark.parametrize("rule", RULES)
def test_each_rule_fires(rule, examples):
    found = examples[rule]()
    fired = (
        [finding["rule"] for finding in found["findings"]]
        if isinstance(found, dict)
        else [finding.rule for finding in found.results[0].findings]
    )
    assert rule in fired


def test_each_rule_that_is_declared_is_registered_once():
    declared = [
        node.args[0].value
        for path in (ROOT / "driftcheck").rglob("*.py")
        if re.search(r"\bRule[.(]", text := path.read_text())
        for node in ast.walk(ast.parse(text))
        if isinstance(node, ast.Call) and ast.unparse(node.func).partition(".")[0] == "Rule"
        if isinstance(node.args[0], ast.Constant)
    ]
    assert sorted(declared) == sorted(RULES)


def test_a_new_check_sees_every_node(monkeypatch):
    rule = Rule("seen", "hazard", "A node was seen.")
    check = on_nodes()(lambda node, kube: iter([Violation(rule, "Seen.", node.steps)]))
    monkeypatch.setattr(crds, "SPEC_HAZARDS", crds.LintChecks((), NodeChecks(check)))
    report = driftcheck.lint(write("c.yaml", crd(obj(a=STRING, b={"type": "array", "items": STRING}))))
    assert [finding.path for finding in report.results[0].findings] == [
        ".",
        ".spec",
        ".spec.x",
        ".spec.x.a",
        ".spec.x.b",
        ".spec.x.b[]",
    ]
