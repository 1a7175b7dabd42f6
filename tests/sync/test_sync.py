import json
import os
import shutil
import subprocess
from pathlib import Path
from random import Random

import pytest

from driftcheck.normalizer.definition import Crd
from driftcheck.normalizer.documents import DocumentReader
from driftcheck.sync.edit.existing import UpstreamCrd, update_crd
from driftcheck.sync.edit.release_text import find_source_entry
from driftcheck.sync.edit.text import ChartText
from driftcheck.values import json_equal
from tests.support import generate
from tests.support.build import (
    BARE,
    FREE,
    STRING,
    as_yaml,
    chart,
    commit,
    crd,
    obj,
    packaged,
    parsed,
    result,
    run,
    version,
    webhook,
    widget,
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
        (as_yaml(crd(), crd(plural="parts", versions=TWO, conversion=HOOK)), {"crds/c.yaml": crd()}, "own install"),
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


def test_any_spec_can_be_edited_into_any_other():
    random = Random(0)
    for _ in range(100):
        old, new = (
            crd(
                versions=[version(schema, **({"deprecated": True} if random.random() < 0.3 else {}))]
                + [version(schema, name="v2", storage=False)] * random.randint(0, 1)
            )
            for schema in generate.pair(random)
        )
        upstream = UpstreamCrd(parsed(new), find_source_entry(parsed(new), as_yaml(new).decode()))
        edited, _ = update_crd(
            ChartText("f", as_yaml(old), is_template=True), parsed(old), upstream, (), brings_all=True
        )
        assert json_equal(Crd(DocumentReader().file("f", edited)[0]).document.body, new)


def test_the_blank_lines_of_a_description_come_and_go_with_it():
    def text(block):
        return as_yaml(crd(STRING | {"description": "TEXT", "title": "t"})).replace(b"TEXT\n", block)

    plain, kept = text(b"Plain\n"), text(b"|+\n" + b" " * 18 + b"Kept\n\n")
    chart("chart", {"templates/c.yaml": plain})
    for release in (kept, plain):
        write("release.yaml", release)
        run("sync", *SIDES, "--all", "--write", code=0)
        assert Path("chart/templates/c.yaml").read_bytes() == release


def own_switches(*plurals):
    guard = b"{{- if .Values.%s.enabled }}\n%s{{- end }}\n"
    files = {f"templates/crd-{each}.yaml": guard % (each.encode(), as_yaml(crd(plural=each))) for each in plurals}
    return files | {"values.yaml": "\n".join(f"{each}:\n  enabled: true\n" for each in plurals)}


def test_where_each_crd_has_a_switch_a_new_one_gets_its_own():
    write("release.yaml", as_yaml(*(crd(plural=each) for each in ("gadgets", "parts", "widgets"))))
    chart("chart", own_switches("gadgets", "parts", "widgets"))
    expected = contents()
    shutil.rmtree("chart")
    chart("chart", own_switches("gadgets", "widgets"))
    run("sync", *SIDES, "--write", code=0)
    assert contents() == expected


def test_an_edit_that_another_value_would_turn_into_a_different_one_is_refused():
    write("release.yaml", crd(obj(a=STRING, b=STRING)))
    action = b'{{- if .Values.x }}\n{{- "b: {type: integer}" | nindent 18 }}\n{{- end }}\n'
    chart("chart", {"templates/c.yaml": as_yaml(crd(obj(a=STRING))) + action})
    assert "with --set x=true" in run("sync", *SIDES, "--write", code=2).stderr


def test_a_new_crd_joins_the_one_file_that_the_chart_keeps():
    write("release.yaml", release := as_yaml(*(crd(plural=each) for each in ("gadgets", "parts", "widgets"))))
    chart("chart", {"crds/all.yaml": as_yaml(crd(plural="gadgets"), crd())})
    run("sync", *SIDES, "--write", code=0)
    assert Path("chart/crds/all.yaml").read_bytes() == release


def test_links_stay_links_and_files_keep_their_owner_and_mode():
    write("release.yaml", as_yaml(crd(FREE), crd(plural="gadgets")))
    chart("chart", {"files/widgets.yaml": ""})
    commit()
    os.remove("chart/files/widgets.yaml")
    os.symlink("../../copies/widgets.yaml", "chart/files/widgets.yaml")
    os.symlink("files", "chart/crds")
    real = Path(write("copies/widgets.yaml", crd(BARE)))
    real.chmod(0o640)
    owner = 12345 if os.getuid() == 0 else os.getuid()
    os.chown(real, owner, -1)
    run("sync", *SIDES, "--write", code=0)
    assert real.read_bytes() == as_yaml(crd(FREE)) and os.path.islink("chart/files/widgets.yaml")
    assert (real.stat().st_mode & 0o777, real.stat().st_uid) == (0o640, owner)
    assert result("check", *SIDES, code=0)["crds_compared"] == 2


def test_all_passes_over_a_dependency_that_has_no_drift():
    described = STRING | {"description": "New."}
    write("release.yaml", as_yaml(crd(described), crd(described, plural="parts")))
    part = packaged({"crds/c.yaml": crd(plural="parts")}, name="part")
    chart("chart", {"crds/c.yaml": crd(), "charts/part-1.0.0.tgz": part})
    assert run("sync", *SIDES, code=0).stdout == ""
    run("sync", *SIDES, "--all", "--write", code=0)
    assert Path("chart/crds/c.yaml").read_bytes() == as_yaml(crd(described))


def test_an_ignored_difference_stays():
    write("release.yaml", crd(obj(a=STRING, b=STRING)))
    write("driftcheck.toml", '[[ignore]]\npath = ".spec.x.a"\nreason = "Ours is a number."\n')
    chart("chart", {"crds/c.yaml": crd(obj(a={"type": "integer"}))})
    run("sync", *SIDES, "--write", code=0)
    assert Path("chart/crds/c.yaml").read_bytes() == as_yaml(crd(obj(a={"type": "integer"}, b=STRING)))


def test_app_version_moves_the_chart_to_another_release_and_says_what_breaks(github):
    for tag, schema in {"v1.0.0": FREE, "v1.10": FREE, "v1.11.0": BARE, "v2.0.0-rc.1": STRING}.items():
        github.release("acme/widget", tag, {"crds.yaml": as_yaml(crd(schema))})
    chart("chart", {"crds/c.yaml": crd(FREE)}, app="1.0.0 # the operator")
    sync = ("sync", "--release", "github:acme/widget", "--chart", "chart", "--write", "--app-version")
    before = contents()
    assert "no release is tagged 9.0.0" in run(*sync, "9.0.0", code=2).stderr and contents() == before
    run(*sync, "1.10", code=0)
    assert 'appVersion: "1.10" # the operator\n' in Path("chart/Chart.yaml").read_text()
    assert "a breaking change" in run(*sync, "latest", code=0).stderr
    assert '"1.11.0"' in Path("chart/Chart.yaml").read_text()
    assert Path("chart/crds/c.yaml").read_bytes() == as_yaml(crd(BARE))


def test_a_crd_that_the_charts_own_objects_need_is_added_though_users_must_apply_it():
    write("release.yaml", as_yaml(crd(), crd(plural="gadgets")))
    chart("chart", {"crds/gadgets.yaml": crd(plural="gadgets"), "templates/w.yaml": widget("a")})
    assert "Apply the new CRD by hand" in run("sync", *SIDES, "--write", code=0).stderr
    assert Path("chart/crds/widgets.yaml").read_bytes() == as_yaml(crd())


def test_a_published_chart_in_the_config_holds_up_no_local_one(web):
    write("release.yaml", crd(FREE))
    charts = (chart("chart", {"crds/c.yaml": crd(BARE)}), f"helm:{web.url}/other")
    write("driftcheck.toml", "".join(f'[[target]]\nchart = "{each}"\nrelease = "release.yaml"\n' for each in charts))
    assert "other is left out" in run("sync", "--write", code=0).stderr
    assert "not a directory" in run("sync", "other", code=2).stderr


def test_a_new_crd_has_its_own_name_where_an_action_writes_its_siblings():
    write("release.yaml", as_yaml(crd(), crd(plural="gadgets")))
    named = as_yaml(crd()).replace(b"widgets.example.test", b'{{ print "widgets" ".example.test" }}')
    chart("chart", {"templates/widgets.yaml": named})
    run("sync", *SIDES, "--write", code=0)
    assert Path("chart/templates/gadgets.yaml").read_bytes() == as_yaml(crd(plural="gadgets"))
