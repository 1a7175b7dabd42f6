"""helmfile's releases and values, held against the real program, and the limits on what its files can do."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from driftcheck.manifests.field_tables import FieldStatus
from driftcheck.manifests.readers import helmfile_fields
from tests.manifests.test_pins import URL, found, layers
from tests.support.build import write
from tests.support.gitops import run

REPOSITORIES = [{"name": "charts", "url": URL}]
HEAD = f"repositories: {json.dumps(REPOSITORIES)}\nreleases:\n"


def release(name="keda", **fields):
    return {"name": name, "chart": f"charts/{name}", "version": "1.0.0"} | fields


def state(*releases, **fields):
    return {"helmfile.yaml": {"repositories": REPOSITORIES, "releases": list(releases)} | fields}


@pytest.mark.parametrize(
    ("table", "wrap", "go_type"),
    [
        (helmfile_fields.RELEASE, lambda fields: {"releases": [fields]}, "ReleaseSpec"),
        (helmfile_fields.HELM_DEFAULTS, lambda fields: {"helmDefaults": fields}, "HelmSpec"),
        (helmfile_fields.STATE, lambda fields: fields, r"\w+"),
    ],
    ids=["release", "helmDefaults", "state"],
)
def test_the_tables_have_every_field_that_helmfile_knows(table, wrap, go_type):
    # Each name that the program has for any field is offered, and it says which of them do not belong here.
    tags = re.findall(rb'yaml:"(\w+)[,"]', Path(shutil.which("helmfile")).read_bytes())
    offered = {tag.decode() for tag in tags} - {"environments" if table is helmfile_fields.STATE else ""}
    write("helmfile.yaml", yaml.safe_dump(wrap(dict.fromkeys(offered))))
    said = subprocess.run(["helmfile", "list", "--skip-charts"], capture_output=True, text=True, check=False).stderr
    refused = set(re.findall(rf"field (\w+) not found in type state\.{go_type}", said))
    known = offered - refused
    modelled = {name for name, status in table.statuses.items() if status is FieldStatus.MODELLED}
    assert refused and known <= table.statuses.keys()
    # rollbackOnFailure is newer than this helmfile, which is given `atomic` in its place.
    assert modelled - {"environments", "rollbackOnFailure"} <= known


@pytest.mark.parametrize("switch", ["atomic", "rollbackOnFailure"])
def test_either_name_of_the_rollback_switch_is_read(switch):
    releases = release("a"), release("b", **{switch: False})
    assert [pin.release.options.rolls_back for pin in found(state(*releases, helmDefaults={switch: True}))] == [
        True,
        False,
    ]
    (pin,) = found(state(release(**{switch: True})))
    assert pin.release.options.rolls_back


def test_bases_templates_and_the_lock_are_helmfiles_own_answer():
    templates = {
        "first": {"namespace": "one", "values": [{"a": 1}], "hooks": [{"command": "true"}]},
        "second": {"namespace": "two", "values": [{"a": 2}], "chart": "charts/{{ .Release.Name }}"},
    }
    inherit = [{"template": "first"}, {"template": "second"}]
    own = {"name": "keda", "version": "^1.0.0", "inherit": inherit, "valuesTemplate": [{"b": "{{ .Values.b }}"}]}
    (pin,) = found(
        state(own, bases=["base.yaml"], lockFilePath="locks/prod.lock"),
        {"base.yaml": {"templates": templates, "values": [{"b": "x"}]}},
        {"locks/prod.lock": {"dependencies": [{"name": "keda", "repository": URL, "version": "1.4.0"}]}},
    )
    assert pin.obstacle is None
    assert (pin.version, pin.release.namespace, layers(pin)) == ("1.4.0", "two", [{"b": "x"}, {"a": 1}, {"a": 2}])
    assert [field.name for field in pin.release.unchecked_fields] == ["release hooks"]


def test_a_lock_without_the_version_is_named():
    lock = {"dependencies": [{"name": "keda", "repository": URL, "version": "0.9.0"}]}
    (pin,) = found(state(release()), {"helmfile.lock": lock})
    assert "Run helmfile deps" in pin.obstacle


def test_scalars_are_read_as_helmfile_reads_them():
    text = HEAD + "- {name: keda, chart: charts/keda, version: 1.10, installed: yes, values: [{on: no}]}\n"
    (pin,) = found({"helmfile.yaml": text})
    assert (pin.version, layers(pin), pin.location.line) == ("1.10", [{"on": "no"}], 3)


def test_every_form_of_set():
    entries = [{"name": "a", "value": "x,y"}, {"name": "b", "values": ["p", "q"]}, {"name": "c.d", "file": "text"}]
    (pin,) = found(state(release(set=entries, setString=[{"name": "e", "value": "1"}])), {"text": "words"})
    assert pin.release.values.set == ("a=x\\,y", "b={p,q}")
    assert layers(pin) == [{"c": {"d": "words"}}, {"e": "1"}]


def test_switches_come_from_the_release_or_the_defaults_and_other_fields_are_named():
    defaults = {"skipCRDs": True, "takeOwnership": True, "args": ["--no-hooks"], "wait": True, "atomic": True}
    (pin,) = found(state(release(skipSchemaValidation=True, newField=1, timeout=5), helmDefaults=defaults))
    settings = pin.release
    assert settings.values.skips_crds and settings.options.adopts_on_upgrade and settings.options.rolls_back
    assert settings.values.options.skips_schema_validation
    assert [field.name for field in settings.unchecked_fields] == ["helmDefaults args", "release newField"]


def test_only_installed_and_enabled_releases_are_pins():
    releases = [
        release("kept", condition="on.enabled"),
        release("off", condition="off.enabled"),
        release("gone", inherit=[{"template": "gone"}]),
        release("templated", installedTemplate="{{ .Values.off.enabled }}"),
    ]
    values = [{"on": {"enabled": True}, "off": {"enabled": False}}]
    listed = found(state(*releases, values=values, templates={"gone": {"installed": False}}))
    assert [pin.name for pin in listed] == ["kept"]


def test_a_nested_helmfile_gets_values_and_selectors():
    inner = HEAD + "".join(f"- {{name: {name}, chart: charts/a, version: {{{{ .Values.v }}}} }}\n" for name in "ab")
    entry = {"path": "inner/*.gotmpl", "values": [{"v": "2.0.0"}], "selectors": ["name=b"]}
    listed = found({"helmfile.yaml": {"helmfiles": [entry]}, "inner/helmfile.yaml.gotmpl": inner})
    assert [(pin.name, pin.version) for pin in listed] == [("b", "2.0.0")]


def test_a_remote_helmfile_is_listed_as_unread():
    write("helmfile.yaml", {"helmfiles": ["git::http://127.0.0.1:1/a.git@helmfile.yaml?ref=v1"]})
    (unread,) = json.loads(run("gitops", "--list", "--format", "json").stdout)["unread"]
    assert "is not in this repository" in unread["detail"]


def test_a_hidden_variable_is_a_gap_of_the_releases_that_it_bears_on():
    text = f"""\
repositories:
- name: charts
  url: {URL}
  password: {{{{ env "PASSWORD" }}}}
releases:
- name: plain
  chart: charts/a
- name: switched
  chart: charts/a
  installed: {{{{ env "WITH" | default "false" }}}}
- name: valued
  chart: charts/a
  values: [values.yaml.gotmpl, {{token: "ref+vault://a#b"}}]
"""
    listed = found({"helmfile.yaml.gotmpl": text, "values.yaml.gotmpl": 'a: {{ env "SIZE" }}'})
    gaps = {pin.name: re.findall(r"\$\w+|a secret", " ".join(pin.release.gaps)) for pin in listed}
    assert gaps == {"plain": [], "switched": ["$WITH"], "valued": ["$SIZE", "a secret"]}


def test_a_release_that_a_hidden_variable_takes_out_is_still_a_pin():
    text = HEAD + '{{ if env "WITH" }}\n- name: keda\n  chart: charts/keda\n  version: 1.0.0\n{{ end }}\n'
    (pin,) = found({"helmfile.yaml.gotmpl": text})
    assert pin.version == "1.0.0" and "$WITH" in pin.obstacle


READ = "{{ fetchSecretValue `ref+file://HERE/secret` }}"
SPLIT = '{{ print `{` `{ fetchSecret` `Value "ref+file://HERE/secret" }` `}` }}'
HOOK = {"events": ["prepare", "cleanup"], "command": "touch", "args": ["HERE/ran"]}


@pytest.mark.parametrize(
    "fields",
    [
        {
            "releases": [release(hooks=[HOOK], postRenderer="HERE/program")],
            "hooks": [HOOK],
            "helmBinary": "HERE/program",
        },
        {"releases": [release(version=READ, namespace=SPLIT, valuesTemplate=[{"a": READ, "b": SPLIT}])]},
        {"releases": [release(namespace="{{ .Release.Labels.a }}")], "commonLabels": {"a": READ}},
        {"releases": [release(values=[{"a": "ref+file://HERE/secret"}], set=[{"name": "b", "file": "HERE/secret"}])]},
        {"releases": [release(version="{{ .Values.v }}")], "values": ["HERE/values.yaml"]},
        {"releases": [release(version="{{ .Values.v }}")], "values": ["values.hcl"]},
        {"releases": [release(version="")], "lockFilePath": "HERE/outside.lock"},
        {"bases": ["HERE/base.yaml"], "helmfiles": ["HERE/base.yaml"], "releases": [release()]},
    ],
)
def test_no_field_runs_a_program_or_reads_outside_the_checkout(fields, tmp_path, monkeypatch):
    os.chmod(write("program", f"#!/bin/sh\ntouch {tmp_path}/ran\n"), 0o755)
    write("secret", "7.7.7")
    write("values.yaml", {"v": "7.7.7"})
    write("base.yaml", state(release("other", version="7.7.7"))["helmfile.yaml"])
    write("outside.lock", {"dependencies": [{"name": "keda", "version": "7.7.7"}]})
    write("repo/values.hcl", f'values {{\n  v = file("{tmp_path}/secret")\n}}\n')
    monkeypatch.chdir("repo")
    text = yaml.safe_dump({"repositories": REPOSITORIES} | fields, width=999).replace("HERE", str(tmp_path))
    listed = found({"helmfile.yaml": text})
    assert listed and "7.7.7" not in repr(listed) and not (tmp_path / "ran").exists()
