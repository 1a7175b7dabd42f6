import gzip
import json

import pytest

import driftcheck
from driftcheck.errors import CheckError
from driftcheck.normalizer.documents import DocumentReader
from driftcheck.values import json_equal
from tests.support.build import BARE, FREE, STRING, as_yaml, chart, crd, error, obj, rules, write
from tests.support.toolbox import ROOT

SCALARS = json.loads((ROOT / "tests/cases/yaml-scalars.json").read_text())
BODY = crd(BARE | {"description": "naïve\nsecond line\n"})
CLEAN = as_yaml(BODY)
INSTALLED = BODY | {
    "metadata": BODY["metadata"]
    | {
        "uid": "u",
        "resourceVersion": "7",
        "generation": 1,
        "creationTimestamp": "2026-01-01T00:00:00Z",
        "annotations": {"kubectl.kubernetes.io/last-applied-configuration": "{}"},
    },
    "spec": BODY["spec"]
    | {
        "conversion": {"strategy": "None"},
        "names": BODY["spec"]["names"] | {"singular": "widget", "listKind": "WidgetList"},
    },
    "status": {"storedVersions": ["v1"], "conditions": [], "acceptedNames": {}},
}
NAMESPACE = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "own"}}
VARIANTS = {
    "crlf": CLEAN.replace(b"\n", b"\r\n"),
    "bom": b"\xef\xbb\xbf" + CLEAN,
    "bom on a later document": as_yaml(NAMESPACE) + b"---\n\xef\xbb\xbf" + CLEAN,
    "utf-16": CLEAN.decode().replace("\n", "\r\n").encode("utf-16"),
    "utf-16 big-endian": b"\xfe\xff" + CLEAN.decode().encode("utf-16-be"),
    "empty documents": b"---\n---\n# nothing\n---# here\n" + CLEAN + b"---\n\n...\n",
    "other kinds": as_yaml(
        NAMESPACE | {"kind": "ConfigMap", "data": {"crd": as_yaml(crd(plural="gadgets")).decode()}}, BODY
    ),
    "no final newline": CLEAN.rstrip(),
    "json": json.dumps(BODY, indent="\t").encode(),
    "concatenated json": (json.dumps(NAMESPACE) + json.dumps(BODY)).encode(),
    "kubectl get": as_yaml({"apiVersion": "v1", "kind": "List", "items": [INSTALLED]}),
    "twice": as_yaml(BODY, BODY),
}


def read(text):
    return DocumentReader().file("f.yaml", text if isinstance(text, bytes) else text.encode())[0].body


def essentials(report):
    assert report.results[0].error is None
    return [(finding.rule, finding.path) for finding in report.results[0].findings]


@pytest.mark.parametrize("case", SCALARS, ids=lambda case: case["yaml"])
def test_scalars_are_read_as_kubectl_reads_them(case):
    if case["json"] == "error":
        with pytest.raises(CheckError):
            read(f"v: {case['yaml']}\n")
    elif type(case["json"]) in (int, float) and abs(case["json"]) > 2**63:
        assert float(read(f"v: {case['yaml']}\n")["v"]) == float(case["json"])
    else:
        assert json_equal(read(f"v: {case['yaml']}\n")["v"], case["json"])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("y: 1\n010: 2\n1.10: 3\n1: 4", {"true": 1, "8": 2, "1.1": 3, "1": 4}),
        ("a: 1\na: 2", {"a": 2}),
        ("a: 1\n<<: {a: 2, b: 2}\nb: 3", {"a": 2, "b": 3}),
        ("a: &x 1\nb: &x 2\nc: *x", {"a": 1, "b": 2, "c": 2}),
        ("a: !foo 12\nb: !!binary YQ==\nc: !!str 1\nd: !!int '1'", {"a": "12", "b": "a", "c": "1", "d": 1}),
        (b"a: \xff", {"a": "\ufffd"}),
        ("a:\tb\tc", {"a": "b\tc"}),
        ("a: |\n  b", {"a": "b\n"}),
        ("a: 1\n...\nignored: [", {"a": 1}),
        ("{a: 1}", {"a": 1}),
    ],
)
def test_the_rest_of_kubernetes_yaml(text, expected):
    assert json_equal(read(text), expected)


@pytest.mark.parametrize(
    "text", ["~: 1", "a: &x [*x]", "--- a: 1", "%YAML 1.1\n---\na: 1", "a: \x00", '{"a": NaN}', '{"a": 1} {"b"']
)
def test_what_kubectl_refuses_is_refused_with_its_line(text):
    with pytest.raises(CheckError, match=r"f\.yaml:\d"):
        read(text)


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_file_as_people_save_it_gives_the_clean_result(variant):
    release, saved = write("release.yaml", crd(FREE | {"description": "naïve\nsecond line\n"})), VARIANTS[variant]
    expected = [("preserve-unknown-fields-lost", ".spec.x")]
    assert essentials(driftcheck.check(release, write("saved.yaml", saved))) == expected
    assert essentials(driftcheck.check(release, write("saved.yaml.gz", gzip.compress(saved)))) == expected
    refused_by_helm_4 = [("crd-has-server-fields", "")] if variant == "kubectl get" else []
    in_chart = driftcheck.check(release, chart("chart", {"crds/saved.yaml": saved}))
    assert essentials(in_chart) == refused_by_helm_4 + expected
    assert essentials(driftcheck.check("saved.yaml", write("clean.yaml", CLEAN))) == []


def test_a_long_spec_reads_the_same_when_it_is_parsed_apart():
    padding = "    description: " + "a" * 3000 + "\n"
    assert read(f"a: &x 1\nspec:\n  k: *x\n  p:\n{padding}z: 2\n")["spec"]["k"] == 1
    assert read(f"spec:\n  p:\n{padding}  k: |+\n    text\n\n\nz: 2\n")["spec"]["k"] == "text\n\n\n"
    assert read(f"spec:\n  p:\n{padding}spec: later\n") == {"spec": "later"}
    assert list(read(f'a: "quoted\nspec:\n{padding}end"\n')) == ["a"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a:\n\tb: 1", "tabs"),
        ("a:\u00a0b\nc: d", "no-break"),
        ("```yaml\na: 1", "fence"),
        ("a: {{ .Values.a }}", "Helm template"),
    ],
)
def test_the_usual_causes_are_named(text, words):
    with pytest.raises(CheckError, match=words):
        read(text)


def test_a_value_that_the_reference_gets_wrong_is_not_passed_over_in_silence():
    report = driftcheck.check(write("a.yaml", crd(STRING | {"maxLength": "3"})), write("b.yaml", crd()))
    assert "maxLength" in report.results[0].notes[0]


def test_broken_yaml_is_never_a_pass():
    good = write("good.yaml", crd())
    assert "bad.yaml:2" in error(driftcheck.check(good, write("bad.yaml", "kind: Pod\nb: c: d\n")))
    assert "cut.yaml:" in error(driftcheck.check(good, write("cut.yaml", as_yaml(crd()) + b"---\napiVersion: [")))
    assert "crds/a.yaml:" in error(
        driftcheck.check(good, chart("chart", {"crds/a.yaml": "a: [", "crds/b.yaml": crd()}))
    )
    assert "no ---" in error(
        driftcheck.check(write("joined.yaml", as_yaml(crd(plural="gadgets")) + as_yaml(crd())), good)
    )
    assert "has no versions" in error(
        driftcheck.check(write("head.yaml", as_yaml(crd()).partition(b"  versions")[0]), good)
    )


def test_a_finding_points_into_a_template_and_into_a_file_that_a_template_includes():
    text = as_yaml(crd(obj(a=STRING))).decode()
    guarded = (
        "{{- /* two\nlines */}}\n{{- if true }}\n"
        + text.replace("  scope: Namespaced", '  {{- if true }}\n  scope: {{ "Namespaced" }}\n  {{- end }}')
        + "{{- end }}\n"
    )
    release = write("release.yaml", crd(obj(a=STRING, b=STRING)))
    for name, files in {
        "templates/c.yaml": {},
        "files/c.yaml": {"templates/all.yaml": '{{ tpl (.Files.Get "files/c.yaml") . }}'},
    }.items():
        (finding,) = driftcheck.check(release, chart(name[:4], files | {name: guarded})).results[0].findings
        assert (finding.location.file, finding.location.path) == (name, f"{name[:4]}/{name}")
        assert guarded.split("\n")[finding.location.line].strip() == "a:"  # The line before is where b belongs.
    assert rules(driftcheck.check(release, release)) == []
