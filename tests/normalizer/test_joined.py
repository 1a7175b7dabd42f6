"""Files made with `kubectl get >> file`, and other ways in which a file's form can hide an object."""

import json

import pytest
import yaml

import driftcheck
from tests.support.build import STRING, as_yaml, chart, crd, error, obj, rules, widget, write

OLD, NEW = crd(obj(a=STRING, b=STRING)), crd(obj(a=STRING))
WIDGETS = [widget({"b": "lost"}, "first"), widget({"a": "a"}, "second"), widget({"b": "lost"}, "third")]


def listed(*items):
    return {"apiVersion": "v1", "items": list(items), "kind": "List", "metadata": {"resourceVersion": ""}}


def appended(*values, dump=yaml.safe_dump):
    return "".join(map(dump, values))


def from_cluster(body):
    return body | {"metadata": body["metadata"] | {"uid": "u", "resourceVersion": "7"}}


def diff(**objects):
    return driftcheck.diff(write("old.yaml", OLD), write("new.yaml", NEW), **objects)


SHAPES = {
    "lists": [listed(each) for each in WIDGETS],
    "objects": WIDGETS,
    "mixed": [WIDGETS[0], listed(WIDGETS[1]), WIDGETS[2], listed()],
    "mixed, list first": [listed(WIDGETS[0]), WIDGETS[1], listed(), listed(WIDGETS[2])],
}
FORMATS = {
    "yaml": yaml.safe_dump,
    "crlf": lambda value: yaml.safe_dump(value).replace("\n", "\r\n"),
    "json": lambda value: json.dumps(value, indent=4) + "\n",
}


@pytest.mark.parametrize("option", ["stored", "manifests"])
@pytest.mark.parametrize("dump", FORMATS)
@pytest.mark.parametrize("shape", SHAPES)
def test_appended_dumps_lose_no_object(shape, dump, option):
    text = appended(*SHAPES[shape], dump=FORMATS[dump])
    (result,) = diff(**{option: [write("dump.yaml", text)]}).results
    harmed = [finding for finding in result.findings if finding.object]
    assert [finding.object for finding in harmed] == ["Widget first", "Widget third"]
    assert result.unchecked == ()
    if dump != "json":
        lines = [number for number, line in enumerate(text.split("\n"), 1) if "lost" in line]
        assert [finding.location.line for finding in harmed] == lines


def test_hundreds_of_appended_objects_are_all_read():
    text = appended(*(widget({"b": "lost"}, f"w{number}") for number in range(150)))
    findings = diff(stored=[write("dump.yaml", text)]).results[0].findings
    assert len({finding.object for finding in findings if finding.object}) == 150


HIDING = {
    "items twice": appended(listed(WIDGETS[0]), {"items": []}),
    "items twice in JSON": json.dumps(listed(WIDGETS[0]))[:-1] + ', "items": []}',
    "an item without its dash": appended(listed(*WIDGETS[:2]))
    .replace("- apiV", "  apiV")
    .replace("  apiV", "- apiV", 1),
    "after the end of a document": appended(WIDGETS[1]) + "...\n" + appended(WIDGETS[0]),
    "JSON around a comment": f"{json.dumps(WIDGETS[1])}\n# more\n{json.dumps(WIDGETS[0])}",
}


@pytest.mark.parametrize("form", HIDING)
def test_any_other_hidden_object_is_reported(form):
    path = write("dump.yaml", as_yaml(WIDGETS[1]).decode() + "---\n" + HIDING[form])
    assert "may hide an object" in error(diff(stored=[path]))
    (gap,) = diff(manifests=[path]).results[0].unchecked
    assert gap.detail.startswith("dump.yaml:")


def test_a_repeated_spec_is_reported():
    path = write("dump.yaml", appended(WIDGETS[0], {"spec": {}}))
    (gap,) = diff(stored=[path]).results[0].unchecked
    assert "the key spec is written twice" in gap.detail


@pytest.mark.parametrize("wrap", [listed, from_cluster])
def test_appended_dumps_of_crds_are_all_compared(wrap):
    old, new = (
        write(f"{n}.yaml", appended(wrap(body), wrap(crd(plural="gadgets")))) for n, body in enumerate((OLD, NEW))
    )
    assert rules(driftcheck.diff(old, new)) == ["field-missing"]


@pytest.mark.parametrize("folder", ["crds", "templates"])
def test_lists_appended_in_a_chart_are_reported_because_helm_loses_the_first(folder):
    files = {f"{folder}/all.yaml": appended(listed(crd(plural="gadgets")), listed(OLD))}
    assert "key-duplicated" in rules(driftcheck.lint(chart("chart", files)))


def test_text_after_the_end_of_a_document_counts_only_if_it_holds_a_crd():
    assert rules(driftcheck.lint(write("notes.yaml", appended(OLD) + "...\nSome notes.\n"))) == []
    lost = write("lost.yaml", appended(OLD) + "...\n" + appended(crd(plural="gadgets")))
    assert rules(driftcheck.lint(lost)) == ["key-duplicated"]
