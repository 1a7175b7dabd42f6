"""What keeps a large check quick does not change its report, and a spent budget never makes a pass."""

import pytest
import yaml

import driftcheck
from driftcheck.differ import constraints
from driftcheck.engine import each_crd
from driftcheck.inputs import parse_ahead
from driftcheck.normalizer import outline
from driftcheck.witness import effort
from tests.support.build import STRING, crd, obj

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


def write_crds(path, schema, count=1):
    text = yaml.safe_dump(crd(schema))
    group = crd(schema)["spec"]["group"]
    path.write_text("---\n".join(text.replace(group, "g" * number + group) for number in range(count)))
    return str(path)


def ruled(schema, rule):
    return schema | {"x-kubernetes-validations": [{"rule": rule}]}


def test_forks_give_the_same_report(tmp_path, monkeypatch):
    old = write_crds(tmp_path / "old.yaml", obj(a=STRING, b=STRING), 5)
    new = write_crds(tmp_path / "new.yaml", ruled(obj(a=STRING), "has(self.a)"), 6)
    alone = driftcheck.diff(old, new)
    monkeypatch.setenv("DRIFTCHECK_CACHE_DIR", str(tmp_path / "another-cache"))
    for module in (each_crd, parse_ahead):
        monkeypatch.setattr(module, "count_processes", lambda characters: 3)
    assert driftcheck.diff(old, new) == alone
    assert sum(bool(finding.witness) for finding in alone.results[0].findings) == 10


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (obj(a=STRING), ruled(obj(a=STRING), "has(self.a)")),
        (ruled(obj(a=STRING, b=STRING), "has(self.a)"), ruled(obj(["b"], a=STRING, b=STRING), "has(self.a)")),
        (STRING | {"pattern": "^[a-z]+$"}, STRING | {"pattern": "^[a-y]+$"}),
        (STRING, STRING | {"pattern": "^[a-y]+$"}),
        (STRING | {"pattern": "^[a-z]+$"}, STRING | {"pattern": "^[a-z]+$", "maxLength": 5}),
        (obj(a=STRING, b=STRING), obj(a=STRING, b=STRING) | {"oneOf": [{"required": ["a"]}, {"required": ["b"]}]}),
    ],
)
def test_a_break_still_fails_when_no_search_may_work(tmp_path, monkeypatch, old, new):
    monkeypatch.setattr(effort.Effort, "affords", lambda self, work: False)
    monkeypatch.setattr(each_crd, "share_budget", lambda changed: effort.SearchBudget(0, 0))
    report = driftcheck.diff(write_crds(tmp_path / "old.yaml", old), write_crds(tmp_path / "new.yaml", new))
    assert report.status == "fail"


def test_findings_outlast_the_budget_for_their_witnesses(tmp_path, monkeypatch):
    monkeypatch.setattr(effort, "_TRIED_VALUES", 500)
    old = write_crds(tmp_path / "old.yaml", obj(**{f"f{number}": STRING | {"default": "a"} for number in range(50)}))
    findings = driftcheck.diff(old, write_crds(tmp_path / "new.yaml", obj(a=STRING))).results[0].findings
    lost = [each for each in findings if (each.rule, each.severity) == ("field-missing", "error")]
    assert len(lost) == 50 and 0 < sum(bool(each.witness) for each in lost) < 10


def test_a_list_of_objects_is_outlined_once(tmp_path, monkeypatch):
    old, new = (write_crds(tmp_path / f"{name}.yaml", obj(**{name: STRING})) for name in "ab")
    spec = crd(STRING)["spec"]
    head = {"apiVersion": f"{spec['group']}/v1", "kind": spec["names"]["kind"], "spec": {"x": {"a": "a"}}}
    items = [head | {"metadata": {"name": f"listed-{number}"}} for number in range(5)]
    (tmp_path / "list.yaml").write_text(yaml.safe_dump({"apiVersion": "v1", "kind": "List", "items": items}))
    texts, parse = [], outline.parse_outline
    monkeypatch.setattr(outline, "parse_outline", lambda chunk: texts.append(chunk.text) or parse(chunk))
    findings = driftcheck.diff(old, new, stored=[str(tmp_path / "list.yaml")]).results[0].findings
    assert len({finding.location.line for finding in findings if finding.object}) == 5
    assert sum("listed-0" in text for text in texts) == 1


def test_the_constraints_below_a_free_form_object_are_not_compared(tmp_path, monkeypatch):
    fields = {f"field{number}": STRING | {"maxLength": 5} for number in range(50)}
    old = write_crds(tmp_path / "old.yaml", obj(inner=obj(size=STRING | {"default": "a"}, **fields)))
    new = write_crds(tmp_path / "new.yaml", {"type": "object", "x-kubernetes-preserve-unknown-fields": True})
    asked, find = [], constraints.find_narrowings
    monkeypatch.setattr(constraints, "find_narrowings", lambda *question: asked.append(question) or find(*question))
    findings = driftcheck.diff(old, new).results[0].findings
    assert [each.path for each in findings if each.rule == "default-changed"] == [".spec.x.inner.size"]
    assert 0 < len(asked) < 10


def test_a_true_copy_of_an_invalid_schema_is_invalid_beside_its_own_faults(tmp_path):
    schema = obj(a=ruled(STRING | {"default": "a"}, "self != 'a'"))
    (tmp_path / "release.yaml").write_text(yaml.safe_dump(crd(schema)))
    (tmp_path / "copy.yaml").write_text(yaml.safe_dump(crd(schema, annotations={"not a key": "a"})))
    report = driftcheck.check(release=str(tmp_path / "release.yaml"), chart=str(tmp_path / "copy.yaml"))
    invalid = [each for each in report.results[0].findings if each.effect == "invalid"]
    assert len(invalid) == 2 and "default-invalid" in {each.rule for each in invalid}
    assert all(each.location.file.endswith("copy.yaml") for each in invalid)
