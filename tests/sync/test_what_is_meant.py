"""sync leaves alone what a project does on purpose."""

from pathlib import Path

import pytest
import yaml

from tests.support.build import FREE, STRING, chart, crd, obj, run, version, write

SIDES = ("--release", "release.yaml", "--chart", "chart")
LABEL = "controller-gen.kubebuilder.io/version"


def with_root(**properties):
    return crd(versions=[version(schema={"openAPIV3Schema": obj(**properties)})])


def read_crd():
    return yaml.safe_load(Path("chart/crds/c.yaml").read_text())


@pytest.mark.parametrize("flags", [(), ("--all",)])
def test_a_free_form_spec_stays_while_the_rest_is_mended(flags):
    spec = obj(["a"], a=STRING, b=STRING | {"default": "x"})
    write("release.yaml", with_root(spec=spec, status=obj(old=STRING, new=STRING)))
    chart("chart", {"crds/c.yaml": with_root(spec=FREE | {"required": ["a", "b"]}, status=obj(old=STRING))})
    assert "keeps .spec free-form" in run("sync", *SIDES, *flags, "--write", code=0).stderr
    assert read_crd() == with_root(spec=FREE | {"required": ["a"]}, status=obj(old=STRING, new=STRING))
    assert run("sync", *SIDES, *flags, code=0).stdout == ""


@pytest.mark.parametrize(("fields", "code"), [(3, 1), (100, 0)])
def test_a_deeper_free_form_field_stays_only_in_place_of_a_large_schema(fields, code):
    write("release.yaml", crd(obj(**{f"f{number}": STRING for number in range(fields)})))
    chart("chart", {"crds/c.yaml": crd(FREE)})
    run("sync", *SIDES, code=code)


@pytest.mark.parametrize(
    ("released", "expected"), [("(devel)", "v0.20.0"), ("v0.19.0", "v0.20.0"), ("v0.21.0", "v0.21.0")]
)
def test_the_charts_own_version_annotation_stays(released, expected):
    write("release.yaml", crd(annotations={LABEL: released}))
    chart("chart", {"crds/c.yaml": crd(annotations={LABEL: "v0.20.0"})})
    run("sync", *SIDES, "--all", "--write", code=0)
    assert read_crd()["metadata"]["annotations"] == {LABEL: expected}


def test_a_note_is_about_its_own_target():
    write("release.yaml", crd(obj(a=STRING, b=STRING)))
    chart("a", {"templates/first.yaml": crd(obj(a=STRING)), "files/spare.yaml": crd(obj(a=STRING))})
    chart("b", {"templates/second.yaml": crd(obj(a=STRING, b=STRING))})
    targets = (f'[[target]]\nchart = "{name}"\nrelease = "release.yaml"\n' for name in "ab")
    write("driftcheck.toml", "".join(targets))
    (note,) = (line for line in run("sync", "--all", code=1).stderr.splitlines() if line.startswith("note:"))
    assert note.startswith("note: a: widgets.example.test is also in files/spare.yaml,")
