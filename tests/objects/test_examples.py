"""The project's own examples, as evidence for an upgrade's findings."""

import shutil
from pathlib import Path

import pytest

import driftcheck
from tests.support.build import STRING, as_yaml, commit, crd, obj, widget, write

OLD = obj(used=STRING, unused=STRING, mode=STRING)


def project(old, new, files):
    """A repository with two tags. Only the first has the examples."""
    write("repo/crd.yaml", crd(old))
    for name, content in files.items():
        write(f"repo/examples/{name}", content)
    commit("repo", "v1")
    shutil.rmtree("repo/examples")
    write("repo/crd.yaml", crd(new))
    commit("repo", "v2")


def evidence(old="git:repo@v1#crd.yaml", new="git:repo@v2#crd.yaml", run=driftcheck.diff, **options):
    (result,) = run(old, new, **options).results
    assert result.error is None
    return {(each.rule, each.path): each.harmed_examples for each in result.active("error")}


def test_each_change_names_the_examples_that_it_harms():
    two = as_yaml(widget({"mode": "a"}), widget({"used": "a", "mode": "b"}))
    project(OLD, obj(mode=STRING | {"enum": ["a"]}), {"one.yml": widget({"used": "a"}), "two.yaml": two})
    found = evidence()
    assert [place.partition(":")[0] for place in found["field-missing", ".spec.x.used"]] == [
        "examples/one.yml",
        "examples/two.yaml",
    ]
    assert len(found["enum-narrowed", ".spec.x.mode"]) == 1
    assert found["field-missing", ".spec.x.unused"] == ()
    assert evidence() == found, "from the cache"
    assert not any(evidence(run=driftcheck.check).values())


def test_a_rule_and_a_keyword_at_one_place_are_told_apart():
    new = OLD | {"required": ["used"], "x-kubernetes-validations": [{"rule": "!has(self.mode)"}]}
    project(OLD, new, {"a.yaml": widget({"used": "a", "mode": "a"})})
    assert evidence() == {("required-added", ".spec.x"): (), ("cel-narrowed", ".spec.x"): ("examples/a.yaml:1",)}


def test_only_whole_examples_that_the_old_crd_accepts_count():
    good = widget({"used": "a"})
    files = {
        "stale.yaml": widget({"used": "a", "gone": "a"}),
        "refused.yaml": widget({"used": 1}),
        "binary.yaml": b"kind: Widget\n\xff\x00",
        "odd.yaml": "kind: Widget\napiVersion: [example.test/v1]\nmetadata: 1\n",
        "00-assert.yaml": good,
        "vendor/other.yaml": good,
        "half.yaml": b"kind: Widget\nspec: {{ .Values.spec }\n---\n" + as_yaml(good),
    }
    project(OLD, obj(unused=STRING, mode=STRING), files)
    (places,) = evidence().values()
    assert [place.partition(":")[0] for place in places] == ["examples/half.yaml"]


def test_a_harmed_example_is_a_victim():
    names = {"type": "array", "items": STRING}
    project(names, names | {"x-kubernetes-list-type": "set"}, {"a.yaml": widget(["a", "a"])})
    assert evidence() == {("list-type-narrowed", ".spec.x"): ("examples/a.yaml:1",)}


@pytest.mark.parametrize("is_remote", [True, False], ids=["remote", "checkout"])
def test_examples_come_from_any_git_tree(is_remote):
    write("repo/crd.yaml", crd(OLD))
    write("repo/a.yaml", widget({"used": "a"}))
    commit("repo", "v1")
    old = f"git:{Path('repo').resolve().as_uri()}@v1#crd.yaml" if is_remote else "repo/crd.yaml"
    new = write("new.yaml", crd(obj(unused=STRING, mode=STRING)))
    expected = {("field-missing", ".spec.x.used"): ("a.yaml:1",)}
    assert evidence(old, new) == evidence(old, new, offline=True) == expected
