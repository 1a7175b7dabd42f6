"""Work that is shared between copies of a schema, or left out because no report shows it, changes no answer."""

import pytest

import driftcheck
from driftcheck.engine import evidence
from driftcheck.engine.options import CheckOptions
from driftcheck.engine.run import run_diff
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.memo import Once
from tests.support.build import STRING, as_yaml, chart, crd, obj, result, run, version, write

MANY = {f"field{number}": STRING for number in range(60)}


def move_storage(first, second, **old_fields):
    """Write an upgrade that stores v2 in place of v1, and only calls v1 deprecated."""
    old = crd(versions=[version(first), version(second, "v2", storage=False)])
    new = crd(versions=[version(first, storage=False, deprecated=True), version(second, "v2")])
    new["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["description"] = "Deprecated."
    old["spec"] |= old_fields
    return write("old.yaml", old), write("new.yaml", new)


def severities(report):
    return {each.rule: each.severity for each in report.results[0].findings if each.severity != "info"}


@pytest.mark.parametrize(
    ("fault", "rule"), [({"maxLength": "5"}, "value-mistyped"), ({"maxlength": 5}, "key-dropped")], ids=str
)
def test_a_fault_in_a_repeated_block_is_reported_at_each_place(fault, rule):
    fields = obj(**MANY, last=STRING | fault)
    report = driftcheck.lint(write("crd.yaml", crd(obj(a=fields, b=fields))))
    assert [each.path for each in report.results[0].findings if each.rule == rule] == [
        ".spec.x.a.last",
        ".spec.x.b.last",
    ]


def test_a_disagreement_between_unchanged_versions_is_not_new():
    report = driftcheck.diff(*move_storage(obj(**MANY, a=STRING, b=STRING), obj(**MANY, b={"type": "integer"})))
    assert severities(report) == {"storage-version-prunes": "error"}


def test_an_old_crd_with_the_schemas_of_the_new_one_is_refused_for_its_own_fault():
    report = driftcheck.diff(*move_storage(obj(**MANY, a=STRING), obj(**MANY), scope="Wide"))
    (pruned,) = (each for each in report.results[0].findings if each.rule == "storage-version-prunes")
    assert pruned.severity == "warning" and "The server refuses the old CRD" in pruned.message


def test_a_rule_that_only_an_update_may_keep_passes_in_the_new_crd_and_not_in_the_old():
    listed = {"type": "array", "maxItems": 3, "items": {"type": "integer"}}
    ruled = listed | {"x-kubernetes-validations": [{"rule": "self.sort() == self"}]}
    report = driftcheck.diff(*move_storage(obj(**MANY, a=STRING, b=ruled), obj(**MANY, b=ruled)), kube_version="1.34")
    assert severities(report) == {"storage-version-prunes": "warning"}
    assert "cel-compile-failed" in next(each for each in report.results[0].findings if each.effect == "pruned").message


def test_no_witness_is_searched_for_unless_it_is_shown(monkeypatch):
    sides = write("old.yaml", crd(obj(a=STRING, b=STRING))), write("new.yaml", crd(obj(a=STRING)))
    monkeypatch.setattr(evidence, "build_witness", lambda *goal: pytest.fail("A witness was searched for."))
    with Runtime() as runtime:
        assert severities(run_diff(runtime, CheckOptions(shows_witnesses=False), *sides)) == {"field-missing": "error"}


def test_a_plain_run_leaves_the_witnesses_of_later_runs_whole():
    sides = write("old.yaml", crd(obj(a=STRING, b=STRING))), write("new.yaml", crd(obj(a=STRING)))
    assert '"witness"' not in run("diff", *sides, code=1).stdout
    assert '"witness"' in run("diff", *sides, "--verbose", code=1).stdout
    assert '"witness"' in run("diff", *sides, "--format", "markdown", code=1).stdout
    assert result("diff", *sides, code=1)["findings"][0]["witness"]["spec"] == {"x": {"b": "example"}}


@pytest.mark.parametrize("is_rendering", [True, False])
def test_what_is_parsed_while_helm_renders_gives_way_to_the_render(monkeypatch, is_rendering):
    monkeypatch.setattr(Once, "is_under_way", is_rendering)
    text = as_yaml(crd(obj(**MANY, a=STRING, b={"type": "KIND"})))
    files = {
        "templates/c.yaml": text.replace(b"KIND", b'{{ "integer" }}'),
        "templates/_part.tpl": '{{ define "a" }}openAPIV3Schema: [{{ end }}',
    }
    release = write("release.yaml", crd(obj(**MANY, a=STRING, b=STRING)))
    (finding,) = driftcheck.check(release=release, chart=chart("chart", files)).results[0].findings
    assert (finding.rule, finding.path, finding.candidate) == ("type-narrowed", ".spec.x.b", "integer")
