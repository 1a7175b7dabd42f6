import json
import subprocess
from pathlib import Path
from random import Random

import pytest

from driftcheck.crd.definition import Crd
from driftcheck.crd.documents import Reader
from driftcheck.mend.existing import Upstream, mended
from driftcheck.mend.original import original_of
from driftcheck.mend.text import Text
from driftcheck.values import same
from tests.support import generate
from tests.support.build import (
    BARE,
    FREE,
    STRING,
    as_yaml,
    chart,
    crd,
    obj,
    packaged,
    parsed,
    result,
    run,
    version,
    webhook,
    write,
)

SIDES = ("--release", "release.yaml", "--chart", "chart")
TWO = [version(), version(name="v2", storage=False)]
HOOK = webhook(service={"name": "upstream", "namespace": "system"})


def template(body):
    text = (
        as_yaml(body)
        .decode()
        .replace(
            "  name: widgets.example.test\n",
            "  name: widgets.example.test\n  labels:\n    release: {{ .Release.Name }} # ours\n",
        )
    )
    return (
        "{{- if not .Values.skip }}\n"
        + text.replace("namespace: system", "namespace: {{ .Release.Namespace }}")
        + "{{- end }}\n"
    )


def contents():
    return {path: path.read_bytes() for path in Path("chart").rglob("*") if path.is_file()}


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_only_what_differs_is_rewritten(ending):
    write("release.yaml", crd(FREE, conversion=webhook(url="https://upstream.example.test")))
    before = template(crd(BARE, conversion=HOOK)).replace("\n", ending)
    chart("chart", {"templates/c.yaml": before})
    patch = run("sync", *SIDES, code=1).stdout
    assert Path("chart/templates/c.yaml").read_bytes().decode() == before
    assert run("sync", *SIDES, "--write", code=0).stdout == patch
    after = Path("chart/templates/c.yaml").read_bytes().decode()
    assert after.replace(" " * 16 + "x-kubernetes-preserve-unknown-fields: true" + ending, "") == before != after
    subprocess.run(["git", "apply", "--reverse", "-"], input=patch.encode(), check=True, capture_output=True)
    assert Path("chart/templates/c.yaml").read_bytes().decode() == before


@pytest.mark.parametrize("file", ["templates/c.yaml", "crds/c.yaml"])
def test_braces_and_awkward_scalars_survive_twice(file):
    chart("chart", {file: crd(obj())})
    for words in ("{{ .name }} and {{{x}}}\n{{end}}\n", "'{{ .other }}'"):
        schema = obj(y=STRING | {"enum": ["n", "1e3", "08", "=", "", words], "description": words, "default": words})
        write("release.yaml", json.dumps(crd(schema)))
        run("sync", *SIDES, "--write", code=0)
        assert result("check", *SIDES, code=0)["findings"] == []


def test_a_missing_crd_is_added_under_its_siblings_condition():
    write("release.yaml", as_yaml(crd(), crd(STRING | {"description": "{{ x }}"}, plural="gadgets")))
    chart("chart", {"templates/crds/c.yaml": template(crd(annotations={"helm.sh/resource-policy": "keep"}))})
    run("sync", *SIDES, "--write", code=0)
    added = Path("chart/templates/crds/gadgets.example.test.yaml").read_text()
    assert added.startswith("{{- if not .Values.skip }}\n") and "helm.sh/resource-policy: keep" in added
    assert result("check", *SIDES, code=0)["crds_compared"] == 2


@pytest.mark.parametrize(
    ("release", "files", "words"),
    [
        (
            crd(),
            {"templates/c.yaml": as_yaml(crd({"type": "PLACE"})).replace(b"PLACE", b'{{ "integer" | lower }}')},
            "template action",
        ),
        (crd(FREE), {"charts/sub-1.0.0.tgz": packaged({"crds/c.yaml": crd(BARE)}, name="sub")}, "packed subchart"),
        (crd(versions=TWO, conversion=HOOK), {"crds/c.yaml": crd(versions=TWO)}, "conversion strategy"),
        (crd({}), {"crds/c.yaml": crd()}, "would still not pass"),
        pytest.param(
            crd(FREE | {"description": Random(0).randbytes(700_000).hex()}),
            {"crds/c.yaml": crd(BARE)},
            "helm install fails",
            id="too big",
        ),
        (
            as_yaml(crd(), crd(plural="gadgets")),
            {
                "crds/c.yaml": crd(BARE),
                "templates/g.yaml": b"{{ if false }}\n" + as_yaml(crd(plural="gadgets")) + b"{{ end }}",
            },
            "--set",
        ),
        (crd(FREE), {"crds/c.yaml": as_yaml(crd(BARE)).decode().encode("utf-16")}, "not UTF-8"),
    ],
)
def test_what_cannot_be_mended_safely_is_left_untouched(release, files, words):
    write("release.yaml", release)
    chart("chart", files)
    before = contents()
    said = run("sync", *SIDES, "--write", code=2).stderr
    assert words in said and "untouched" in said
    assert contents() == before


@pytest.mark.parametrize("seed", range(3))
def test_any_spec_can_be_edited_into_any_other(seed):
    random = Random(seed)
    for _ in range(100):
        old, new = (
            crd(
                versions=[version(schema, **({"deprecated": True} if random.random() < 0.3 else {}))]
                + [version(schema, name="v2", storage=False)] * random.randint(0, 1)
            )
            for schema in generate.pair(random)
        )
        upstream = Upstream(parsed(new), original_of(parsed(new), as_yaml(new).decode()))
        edited, _ = mended(Text("f", as_yaml(old), is_template=True), parsed(old), upstream, (), brings_all=True)
        assert same(Crd(Reader().file("f", edited)[0]).document.body, new)
