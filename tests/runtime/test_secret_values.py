"""A secret of any shape, given by any route, is in no output, and the text around it stays whole."""

import base64
import json
import os
import random
import shlex
import string
from pathlib import Path

import pytest

from driftcheck.helm.given_values import hide_values
from driftcheck.report import json_report
from driftcheck.report.formats import render
from driftcheck.report.style import Style
from driftcheck.runtime.access import redact
from driftcheck.runtime.secret_values import SecretValues
from tests.support import gitops
from tests.support.build import as_yaml, chart, commit, crd, git, obj, packaged, widget, write
from tests.support.build import run as run_program
from tests.support.gitops import run

FORMATS = ("text", "json", "markdown", "github", "sarif", "junit", "html")
ROUNDS = int(os.environ.get("SECRET_ROUNDS", 1))


def make_secret(shape, chance):
    """Make a secret, and list the marked parts of it that must not be shown."""

    def mark(length=10):
        return "Zq7" + "".join(chance.choices(string.ascii_letters + string.digits, k=length - 3))

    marks = [mark() for _ in range(3)]
    if shape == "short":
        return (secret := mark(4)), [secret]
    if shape == "word":
        return (secret := "zq" + "".join(chance.choices(string.ascii_lowercase, k=6))), [secret]
    if shape == "number":
        return (number := chance.randrange(10**9, 10**10)), [str(number)[1:8]]
    if shape == "long":
        marks = [mark() for _ in range(200)]
        return "".join(marks), marks
    if shape == "lines":
        return f"-----BEGIN KEY-----\n{marks[0]}\n{marks[1]}\n{marks[2]}\n-----END KEY-----\n", marks
    signs = ["".join(chance.sample("\"'\\<>&$%#:, \té=/", 4)) for _ in range(2)]
    return marks[0] + signs[0] + marks[1] + signs[1] + marks[2], marks


def leaky_chart(sink):
    """Make the files of a chart that puts `.Values.password` where a report would quote it."""
    value = "(.Values.password | toString)"
    if sink == "schema":
        rules = {"pattern": "^x$", "maximum": 1, "format": "uri"}
        return {"values.schema.json": json.dumps({"properties": {"password": rules}})}
    if sink == "fail":
        message = f'printf "cannot use %v, %q or %s" .Values.password {value} ({value} | b64enc)'
        return {"templates/fail.yaml": f"{{{{ fail ({message}) }}}}"}
    if sink == "template":
        return {"templates/range.yaml": "{{ range (toString .Values.password) }}{{ end }}"}
    forms = {"PLAIN": "", "ENCODED": "| b64enc", "SHOUTED": "| upper | trunc 40", "HASHED": "| sha256sum"}
    fields = {name.lower(): {"type": "string", "enum": [name], "default": name} for name in forms}
    text = as_yaml(crd(obj(**fields, number={"type": "string", "default": "NUMBER"}))).decode()
    for name, form in forms.items():
        text = text.replace(name, f"{{{{ {value} {form} | toJson }}}}")
    return {"templates/crd.yaml": text.replace("NUMBER", "{{ .Values.password | toJson }}")}


def plain_crd():
    names = ("plain", "encoded", "shouted", "hashed", "number")
    return crd(obj(**{name: {"type": "string"} for name in names}))


def as_setting(secret):
    return "password=" + str(secret).replace("\\", "\\\\").replace(",", "\\,")


def result(*arguments):
    return gitops.results(*arguments)[0]


def run_by(route, secret, files, web):
    """Run driftcheck with the secret given by this route."""
    values = json.dumps({"password": secret})
    if route in ("flux", "flux-path", "helmfile"):
        return run_gitops(route, secret, values, files, web)
    write("release.yaml", as_yaml(plain_crd()))
    chart("chart", files)
    check = ["check", "--release", "release.yaml", "--chart", "chart"]
    if route == "set":
        arguments = [*check, "--set", as_setting(secret)]
    elif route == "file":
        arguments = [*check, "--values", write("chart/private.yaml", values)]
    elif route == "old-set":
        arguments = ["diff", "chart", "release.yaml", "--old-set", as_setting(secret)]
    else:
        setting = json.dumps(as_setting(secret))
        write("driftcheck.toml", f'[[target]]\nchart = "chart"\nrelease = "release.yaml"\nset = [{setting}]\n')
        arguments = ["check"]
    return run(*arguments, "--format", "json")


def run_gitops(route, secret, values, files, web):
    entries = []
    for version, held in (("1.0.0", {"templates/crd.yaml": plain_crd()}), ("2.0.0", files)):
        web.files[f"/charts/{version}.tgz"] = packaged(held, version=version)
        entries.append({"name": "widget", "version": version, "urls": [f"{version}.tgz"]})
    web.files["/charts/index.yaml"] = as_yaml({"apiVersion": "v1", "entries": {"widget": entries}})
    url = f"{web.url}/charts"

    def repository(version):
        if route == "helmfile":
            pinned = gitops.helmfile(url, "widget", version)["helmfile.yaml"]
            pinned["releases"][0]["values"] = [{"password": "VALUE"}]
            return {"helmfile.yaml.gotmpl": as_yaml(pinned).decode().replace("VALUE", '{{ env "PASSWORD" | toJson }}')}
        entry = {"kind": "Secret", "name": "s"} | ({"targetPath": "password"} if route == "flux-path" else {})
        data = base64.b64encode((values if route == "flux" else str(secret)).encode()).decode()
        return gitops.flux(url, "widget", version) | {
            "apps/widget.yaml": gitops.helm_release("widget", version, valuesFrom=[entry]),
            "apps/secret.yaml": gitops.manifest("v1", "Secret", "s", "apps", data={"values.yaml": data}),
        }

    gitops.put(repository("1.0.0"))
    git("init", "-q")
    commit(tag="base")
    gitops.put(repository("2.0.0"))
    environment = {"DRIFTCHECK_HELMFILE_ENV": "PASSWORD", "PASSWORD": str(secret)}
    return run("gitops", "--base", "base", "--format", "json", **environment)


def choose_cases():
    """Give each shape each sink, by a route that is chosen at random. SECRET_ROUNDS asks for more."""
    chance = random.Random(6)
    routes = ["set", "file", "old-set", "config", "flux", "flux-path", "helmfile"]
    for seed in range(ROUNDS):
        chance.shuffle(routes)
        shapes = ("short", "word", "number", "long", "lines", "signs")
        pairs = [(shape, sink) for sink in ("finding", "schema", "fail", "template") for shape in shapes]
        for index, (shape, sink) in enumerate(pairs):
            yield routes[index % len(routes)], shape, sink, seed


@pytest.mark.parametrize(("route", "shape", "sink", "seed"), list(choose_cases()))
def test_a_secret_is_in_no_output(route, shape, sink, seed, web, caplog):
    secret, marks = make_secret(shape, random.Random(f"{route} {shape} {sink} {seed}"))
    done = run_by(route, secret, leaky_chart(sink), web)
    report = json_report.loads("report", done.stdout.encode())
    shown = done.stderr + caplog.text + "".join(render(report, name, Style(verbose=True)) for name in FORMATS)
    encoded = base64.b64encode(str(secret).encode()).decode().rstrip("=")
    assert [mark for mark in (*marks, encoded[:12]) if mark.lower() in shown.lower()] == []
    expected = {
        "finding": "<value of ",
        "schema": "at '/password': ",
        "fail": "cannot use <value of password>",
        "template": "range can't iterate over <value of password>",
    }
    assert expected[sink] in done.stdout and "running" in caplog.text


def test_harmless_text_stays_whole():
    write("release.yaml", as_yaml(crd(obj(a={"type": "string"}, b={"type": "string"}))))
    echo = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: c}\ndata: {{ toJson .Values }}"
    chart("charts/widget", {"templates/crd.yaml": as_yaml(crd(obj())), "templates/echo.yaml": echo})
    check = ("check", "--release", "release.yaml", "--chart", "charts/widget")
    settings = ("name=widget", "folder=charts", "replicas=2", "verb=dropped", "article=the", "level=error")
    given = result(*check, *(f"--set={text}" for text in settings))
    usual = result(*check)
    assert usual["findings"] and given["findings"] == usual["findings"] and given["candidate"] == usual["candidate"]


def test_a_command_keeps_switches_and_names_the_other_keys():
    write("release.yaml", as_yaml(crd(obj(a={"type": "string"}))))
    chart("chart", {"templates/crd.yaml": as_yaml(crd(obj()))})
    found = result("check", "--release", "release.yaml", "--chart", "chart", "--set=on=true", "--set=password=widget")
    assert shlex.join(found["remedies"][0]["command"]).endswith("--set on=true --set password")
    assert any("complete --set password as you gave it" in note for note in found["notes"])


def test_a_values_file_is_public_only_as_it_is_committed():
    write("release.yaml", as_yaml(plain_crd()))
    chart("chart", leaky_chart("finding"))
    write("values.yaml", "password: Public42")
    git("init", "-q")
    commit()
    check = ("check", "--release", "release.yaml", "--chart", "chart", "--values", "values.yaml")
    assert "Public42" in str(result(*check))
    Path("values.yaml").write_text("password: Private42")
    assert "Private42" not in str(result(*check))


def test_a_schema_error_hides_even_a_value_that_the_chart_has():
    error = "widget: - at '/password': 'widget' does not match pattern '^x$' - at '/pin': maximum: got 12, want 3"
    assert hide_values(error, {"Chart.yaml": b"name: widget"}, ["password=widget,pin=12"], []) == (
        "widget: - at '/password': the value does not match pattern '^x$' - at '/pin': maximum: want 3"
    )


@pytest.mark.parametrize("scheme", ["helm:https", "oci", "git:https", "git:ssh", "https"])
def test_no_password_is_shown_in_an_address(scheme):
    chance = random.Random(scheme)
    for _ in range(200):
        start, signs = chance.choice(["", "ab", "123"]), "".join(chance.sample("/?#@:+=%&'\"", 2))
        rest = f"{chance.choice(['127.0.0.1', 'charts.example.com:8443', 'localhost:5000'])}/charts/widget@1.0.0"
        assert redact(f"at {scheme}://robot:{start}{signs}Zq7secret@{rest} it") == f"at {scheme}://{rest} it"


@pytest.mark.parametrize("password", ["ab/Zq7secret", "12#Zq7secret", "a?Zq7secret", "a Zq7secret"])
def test_an_unencoded_password_is_refused(password):
    done = run("lint", "--offline", f"helm:http://robot:{password}@127.0.0.1/charts/widget@1.0.0", code=2)
    assert "%2F" in done.stderr and "Zq7secret" not in done.stdout + done.stderr


@pytest.mark.parametrize(
    "text",
    [
        "helm:https://charts.example.com:8443/charts/keda@2.14.0",
        "helm:http://nexus/charts/keda@2.14.0#crds/a.yaml",
        "git:ssh://git@example.com/acme/widget@release-1.2/hotfix#config/crd",
        "git:https://example.com/acme/widget@release.x/hotfix",
        "oci://localhost:5000/charts/keda@sha256:abc",
        "http://[::1]:8080/charts/keda@1.0.0",
        "https://cdn.example.com/npm/widget@1.0/crd.yaml",
        "https://example.com: refused. Ask someone@example.com",
    ],
)
def test_an_address_without_credentials_stays_whole(text):
    assert redact(text) == text


@pytest.mark.parametrize(
    "source",
    [
        "helm:robot:Zq7secret@127.0.0.1/charts/widget",
        "git:robot:Zq7secret@127.0.0.1/widget",
        "helm:http://127.0.0.1/charts/widget?token=a@Zq7secret@1.0.0",
    ],
)
def test_credentials_in_a_malformed_source_are_not_shown(source):
    done = run("lint", "--offline", source, code=2)
    assert "Write " in done.stderr and "Zq7secret" not in done.stdout + done.stderr


@pytest.mark.parametrize("flags", [("--set-string", "password=Zq7secret"), ("--set", "Zq7secret")])
def test_a_mistaken_flag_does_not_show_its_value(flags):
    done = run_program("lint", chart("chart", {"crds/crd.yaml": crd()}), *flags, code=2)
    assert "--set" in done.stderr and "Zq7secret" not in done.stdout + done.stderr + done.log


def test_a_secret_that_kustomize_copies_into_an_object_is_not_shown():
    source = {"kind": "Secret", "fieldPath": "stringData.token"}
    replacement = {"source": source, "targets": [{"select": {"kind": "Widget"}, "fieldPaths": ["metadata.name"]}]}
    write("apps/kustomization.yaml", {"resources": ["all.yaml"], "replacements": [replacement]})
    secret = gitops.manifest("v1", "Secret", "s", stringData={"token": "zq7secret"})
    write("apps/all.yaml", as_yaml(secret, widget("a")))
    old, new = write("old.yaml", crd()), write("new.yaml", crd({"type": "integer"}))
    shown = str(result("diff", old, new, "--manifests", "apps"))
    assert "<value of token>" in shown and "zq7secret" not in shown


def test_a_terminal_gets_the_readers_own_flags():
    secrets = SecretValues()
    secrets.add_setting("password=Zq7 secret", [("password", "Zq7 secret")])
    text = "It is Zq7 secret. Run helm template --set 'password=Zq7 secret'"
    assert secrets.hide(text) == "It is <value of password>. Run helm template --set password"
    assert secrets.hide(text, keeps_flags=True) == text.replace("Zq7 secret", "<value of password>", 1)


def test_sync_does_not_show_a_secret_when_it_gives_up():
    write("release.yaml", plain_crd())
    chart("chart", leaky_chart("finding"))
    done = run("sync", "--release", "release.yaml", "--chart", "chart", "--set", "password=Zq7secret", code=2)
    assert "zq7secret" not in (done.stdout + done.stderr).lower()


def test_a_query_is_left_out():
    assert redact("helm:https://example.com/c?token=a@b'c@1.0.0") == "helm:https://example.com/c?...@1.0.0"
