"""`migrate` changes only versions, takes an object's patches along, and leaves what would change its meaning."""

import codecs
from pathlib import Path

import pytest

from driftcheck.errors import CheckError
from driftcheck.runtime.changes import FileChange, write_changes
from tests.support import gitops
from tests.support.build import STRING, as_yaml, chart, commit, crd, git, obj, version, webhook, write
from tests.support.gitops import EXTRA_OBJECTS, put, run, serve_charts

OLD = obj(size=STRING, legacy=STRING)
NEW = obj(size=STRING)


def widgets(old=OLD, new=NEW, served=False, **spec):
    versions = [version(old, "v1beta1", storage=False, served=served, deprecated=True), version(new)]
    return crd(versions=versions if old else versions[1:], **spec)


def widget(name="w", field="size: big", at="@"):
    return f"apiVersion: example.test/{at}\nkind: Widget\nmetadata:\n  name: {name}\nspec:\n  x:\n    {field}\n"


def indent(text, depth):
    return "".join(" " * depth + line for line in text.splitlines(keepends=True))


def migrate(files, *arguments, code=0, to=None):
    """Runs --write on files in which `@` is a version that must move, and checks every byte. Returns what was said."""
    for name, text in files.items():
        write(f"repo/{name}", text.replace("@", "v1beta1"))
    write("crds.yaml", to or widgets())
    said = run("migrate", "repo", "--to", "crds.yaml", "--write", *arguments, code=code).stderr
    assert {name: Path("repo", name).read_bytes().decode() for name in files} == {
        name: text.replace("@", "v1") for name, text in files.items()
    }, said
    return said


BODY = '"kind": "Widget", "metadata": {"name": "v1beta1"}, "spec": {"x": {"size": "example"}}'
STYLES = {
    "block": f"# was example.test/v1beta1\n{widget()}  # v1beta1\n",
    "quoted": widget().replace("example.test/@", "'example.test/@'   # é 😀 v1beta1"),
    "crlf and a mark": "\ufeff" + widget().replace("\n", "\r\n"),
    "no last newline": widget().rstrip(),
    "next line": widget().replace("apiVersion: ", "apiVersion: >-\n  "),
    "flow": "{kind: Widget, apiVersion: example.test/@, metadata: {name: w}}\n",
    "kyaml": '---\n{\n  apiVersion: "example.test/@",\n  kind: "Widget",\n  metadata: {\n    name: "w",\n  },\n}\n',
    "json": f'{{\n\t"apiVersion":"example.test\\/@", {BODY}}}',
    "json stream": f'{{"apiVersion": "example.test/@", {BODY}}}\n' * 2,
    "list": f"apiVersion: v1\nkind: List\nitems:\n-\n{indent(widget('a'), 2)}-\n{indent(widget('b'), 2)}",
    "typed list": "apiVersion: example.test/@\nkind: WidgetList\nitems: [metadata: {name: a}, metadata: {name: b}]",
    "alias": "apiVersion: v1\nkind: List\nitems:\n"
    "- {apiVersion: &v example.test/@, kind: Widget, metadata: {name: a}}\n"
    "- {apiVersion: *v, kind: Widget, metadata: {name: b}}\n",
    "another group": f"{widget()}---\n{widget(at='v1beta1').replace('example.test', 'other.example.test')}",
    "exported": widget().replace(
        "  name: w\n", f'  name: w\n  annotations:\n    last: \'{{"apiVersion": "example.test/v1beta1", {BODY}}}\'\n'
    ),
}


@pytest.mark.parametrize("style", STYLES)
def test_only_the_version_changes(style):
    assert "Nothing is left to move" in migrate({"w.yaml": STYLES[style]})


@pytest.mark.parametrize(
    ("mark", "encoding"), [(codecs.BOM_UTF16_LE, "utf-16-le"), (codecs.BOM_UTF16_BE, "utf-16-be"), (b"", "latin-1")]
)
def test_an_encoding_stays(mark, encoding):
    write("crds.yaml", widgets())
    write("w.yaml", mark + f"# café\n{widget(at='v1beta1')}".encode(encoding))
    assert "not UTF-8: w.yaml" in run("migrate", "w.yaml", "--to", "crds.yaml", "--write", code=0).stdout
    assert Path("w.yaml").read_bytes() == mark + f"# café\n{widget(at='v1')}".encode(encoding)


def test_without_write_the_patch_is_shown_and_git_applies_it():
    put({"crds.yaml": widgets(), "apps/w.yaml": widget(at="v1beta1").replace("\n", "\r\n")})
    commit()
    write("../move.patch", run("migrate", code=1).stdout)
    git("apply", "../move.patch")
    assert Path("apps/w.yaml").read_bytes() == widget(at="v1").replace("\n", "\r\n").encode()
    assert run("migrate", code=0).stderr == "Nothing is left to move.\n"


@pytest.mark.parametrize(
    ("new", "old", "field", "reason"),
    [
        (NEW, OLD, "legacy: hunter2", "v1 drops .spec.x.legacy"),
        (NEW, None, "legacy: hunter2", "v1 drops .spec.x.legacy"),
        (obj(size=STRING | {"enum": ["a"]}), OLD, "size: hunter2", "v1 refuses it: .spec.x.size"),
        (obj(["more"], size=STRING, more=STRING), OLD, "size: hunter2", "v1 refuses it: .spec.x.more"),
        (obj(size=STRING | {"default": "b"}), obj(size=STRING | {"default": "a"}), "{}", '"a" by default in v1beta1'),
        (NEW, obj(size=STRING | {"default": "a"}), "{}", "and unset in v1"),
    ],
)
def test_an_object_whose_meaning_would_change_is_left(new, old, field, reason):
    said = migrate({"w.yaml": widget(field=field, at="v1beta1")}, code=1, to=widgets(old, new))
    assert "Left at v1beta1: Widget w (repo/w.yaml:1)" in said and reason in said and "hunter2" not in said


def test_one_object_moves_beside_one_that_is_left():
    migrate({"w.yaml": f"{widget('a', 'legacy: x', 'v1beta1')}---\n{widget('b')}"}, code=1)


def test_from_gives_the_defaults_of_a_version_that_is_gone():
    write("old.yaml", widgets(obj(size=STRING | {"default": "a"})))
    files = {"w.yaml": widget(field="{}", at="v1beta1")}
    assert "by default in v1beta1" in migrate(files, "--from", "old.yaml", code=1, to=widgets(None))
    assert "defaults were not compared" in migrate({"w.yaml": widget(field="{}")}, to=widgets(None))


def test_a_webhook_is_said_not_to_have_been_consulted():
    to = widgets(served=True, conversion=webhook(url="https://example.test"))
    assert "conversion webhook, which was not consulted" in migrate({"w.yaml": widget()}, to=to)


def test_an_object_that_is_ahead_of_its_crd_is_not_moved_back():
    said = migrate({"w.yaml": widget(at="v1")}, code=1, to=crd(versions=[version(OLD, "v1beta1")]))
    assert "serves no later version" in said


def overlay(field, at):
    return {
        "base/kustomization.yaml": "resources: [w.yaml, other.yaml]\nnamePrefix: p-\n",
        "base/w.yaml": widget(at=at),
        "base/other.yaml": widget("other"),
        "prod/patch.yaml": widget(field=field, at=at),
        "prod/kustomization.yaml": f"""resources: [../base]
patches:
- path: patch.yaml
- target: {{group: example.test, version: {at}, kind: Widget, name: p-w}}
  patch: '[{{"op": "add", "path": "/metadata/labels", "value": {{"a": "b"}}}}]'
- patch: |
{indent(widget(field="size: huge", at=at), 4)}""",
    }


def test_patches_and_targets_move_with_their_object():
    migrate(overlay("size: small", "@"))


def test_replacements_and_a_json_patchs_test_move_too():
    kustomization = """resources: [w.yaml]
patchesJson6902:
- target: {group: example.test, version: @, kind: Widget, name: b}
  patch: '[{"op": "test", "path": "/apiVersion", "value": "example.test/@"}]'
replacements:
- source: {kind: Widget, version: @, name: a, fieldPath: spec.x.size}
  targets: [{select: {kind: Widget, version: "@", name: b}, fieldPaths: [spec.x.size]}]
"""
    migrate({"kustomization.yaml": kustomization, "w.yaml": f"{widget('a', 'size: s')}---\n{widget('b')}"})


def test_a_field_that_a_patch_adds_keeps_the_object_and_its_patches():
    said = migrate(overlay("legacy: x", "v1beta1"), code=1)
    assert "Stays with it: a patch target for Widget (repo/prod/kustomization.yaml:4)" in said


def test_a_patch_outside_the_path_keeps_its_object():
    put({name: text.replace("@", "v1beta1") for name, text in overlay("size: s", "@").items()} | {"c.yaml": widgets()})
    commit()
    assert "outside base" in run("migrate", "base", "--write", code=1).stderr
    assert git("diff", "--name-only").split() == ["base/other.yaml"]


@pytest.mark.parametrize("selected", ["v1", "v1beta.*"])
def test_a_move_after_which_a_patch_starts_or_stops_matching_is_taken_back(selected):
    patch = '[{"op": "replace", "path": "/spec/x/size", "value": "b"}]'
    files = {
        "w.yaml": widget(at="v1beta1"),
        "kustomization.yaml": f"resources: [w.yaml]\npatches:\n- target: {{version: {selected}}}\n  patch: '{patch}'\n",
    }
    assert "would be built differently" in migrate(files, code=1)


def test_a_flux_kustomization_moves_with_what_it_patches():
    def files(name, field, at):
        spec = {
            "patches": [{"target": {"kind": "Widget", "version": "AT"}, "patch": widget(name, field, "AT")}],
            "healthChecks": [{"apiVersion": "example.test/AT", "kind": "Widget", "name": name}],
        }
        text = as_yaml(gitops.flux_kustomization(name, f"./{name}", **spec)).decode().replace("AT", at)
        return {f"clusters/one/{name}.yaml": text, f"{name}/w.yaml": widget(name, at=at)}

    migrate(files("a", "size: s", "@") | files("b", "legacy: x", "v1beta1"), code=1)


@pytest.mark.parametrize("way", [gitops.flux, gitops.argocd, gitops.umbrella, gitops.kustomize])
def test_extra_objects_move_as_maps_and_as_text(way, web):
    url = serve_charts(web, {"app": {"1.0.0": {"templates/extra.yaml": EXTRA_OBJECTS}}})
    objects = [
        gitops.manifest("example.test/AT", "Widget", "a", spec={"x": {"size": "s"}}),
        widget("{{ .Release.Name }}-b", at="AT"),
        widget("left", "legacy: x", "v1beta1"),
    ]
    files = way(url, "app", "1.0.0", {"extraObjects": objects})
    said = migrate({name: as_yaml(body).decode().replace("AT", "@") for name, body in files.items()}, code=1)
    assert "Widget (2)" in said and "v1 drops .spec.x.legacy" in said


def test_a_post_renderer_moves_with_an_extra_object_and_stays_with_the_charts_own(web):
    templates = {"templates/extra.yaml": EXTRA_OBJECTS, "templates/own.yaml": widget("own", at="v1beta1")}
    url = serve_charts(web, {"app": {"1.0.0": templates}})
    patches = [{"patch": widget("a", "size: s", "AT")}, {"patch": widget("own", "size: s", "v1beta1")}]
    values = {"extraObjects": [widget("a", at="AT")]}
    release = gitops.helm_release("app", "1.0.0", values=values, postRenderers=[{"kustomize": {"patches": patches}}])
    text = as_yaml(release, gitops.flux_source("HelmRepository", "charts", url=url)).decode().replace("AT", "@")
    assert "change it where it is made" in migrate({"app.yaml": text}, code=1)


def test_the_repositorys_own_templates_move():
    chart("repo", {"values.yaml": "x: {size: s}\n"})
    guard = '{{- if .Capabilities.APIVersions.Has "example.test/@" }}\n'
    files = {
        "templates/a.yaml": guard
        + widget("{{ .Release.Name }}-a", "{{- toYaml .Values.x | nindent 4 }}")
        + "{{- end }}",
        "templates/off.yaml": "{{- if .Values.on }}\n" + widget("off", "size: {{ .Values.size }}") + "{{- end }}\n",
        "templates/branch.yaml": widget("b", "size: s\n{{- if .Values.on }}\n    legacy: x\n{{- end }}", "v1beta1"),
        "templates/unseen.yaml": "{{- with .Values.on }}\n" + widget("u", "{{ toYaml . }}", "v1beta1") + "{{- end }}\n",
    }
    said = migrate(files, code=1)
    assert "v1 drops .spec.x.legacy" in said and "only a render shows all of its fields" in said


@pytest.mark.parametrize(
    ("name", "text", "reason"),
    [
        ("w.yaml", widget(at="v1beta1") + "sops: {mac: 'ENC[x]'}\n", "SOPS signs its values"),
        ("w.yaml", widget(at="v1beta1") + "\t: [", "cannot be read as YAML"),
        ("w.yaml", f"# a comment\n---\n{widget(at='v1beta1')}\t: [".replace("\n", "\r"), "change it by hand"),
        ("w.jsonnet", "local w = { apiVersion: 'example.test/v1beta1' };", "change it by hand"),
        (
            "w.yaml",
            f"apiVersion: v1\nkind: ConfigMap\ndata:\n  w: |\n{indent(widget(at='v1beta1'), 4)}",
            "part of a ConfigMap",
        ),
    ],
)
def test_what_cannot_be_judged_or_edited_is_left_and_said(name, text, reason):
    said = migrate({name: text}, code=1)
    assert reason in said and "Nothing is left" not in said


def test_a_pin_that_is_out_of_reach_is_never_nothing_left(web):
    put(gitops.flux(web.url, "operator", "1.0.0") | {"w.yaml": widget(at="v1beta1")})
    said = run("migrate", code=2).stderr
    assert "the CRDs of operator" in said and "Could not check everything" in said


def test_a_base_stays_while_one_of_its_clusters_lacks_the_new_version(web):
    before = crd(versions=[version(OLD, "v1beta1")])
    url = serve_charts(web, {"op": {"1.0.0": {"templates/c.yaml": before}, "2.0.0": {"templates/c.yaml": widgets()}}})
    put({"base/kustomization.yaml": "resources: [w.yaml]", "base/w.yaml": widget(at="v1beta1")})
    for cluster, pinned in (("prod", "1.0.0"), ("staging", "2.0.0")):
        release = [gitops.helm_release("op", pinned), gitops.flux_source("HelmRepository", "charts", url=url)]
        put({f"{cluster}/kustomization.yaml": "resources: [op.yaml, ../base]", f"{cluster}/op.yaml": release})
    assert "also meets op 1.0.0, which does not serve v1" in run("migrate", "--write", code=1).stderr


def test_a_write_that_fails_half_way_is_undone(monkeypatch):
    put({"a": "old", "b": "old"})
    replace = Path.replace

    def fail_on_b(self, target):
        if target.name == "b":
            raise PermissionError(13, "Permission denied")
        return replace(self, target)

    monkeypatch.setattr(Path, "replace", fail_on_b)
    with pytest.raises(CheckError, match="Nothing was written"):
        write_changes({Path(name).resolve(): FileChange(b"old", b"new") for name in "ab"})
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"a": "old", "b": "old"}


def test_an_object_that_a_pinned_chart_makes_is_named(web):
    charts = {"op": {"templates/c.yaml": widgets()}, "app": {"templates/w.yaml": widget("own", at="v1beta1")}}
    url = serve_charts(web, {name: {"1.0.0": files} for name, files in charts.items()})
    put(gitops.flux(url, "op", "1.0.0") | gitops.flux(url, "app", "1.0.0") | {"apps/w.yaml": widget(at="v1")})
    assert "The chart of app makes Widget apps/own in an outdated version" in run("migrate", code=0).stderr


def test_an_overlay_whose_base_is_outside_the_path_has_something_left():
    put({"base/kustomization.yaml": "resources: [w.yaml]", "prod/kustomization.yaml": "resources: [../base]"})
    put({"base/w.yaml": widget(at="v1beta1"), "crds.yaml": widgets()})
    commit()
    assert "outside prod" in run("migrate", "prod", "--write", code=1).stderr


@pytest.mark.parametrize(("kind", "code"), [("Widget", 1), ("Gadget", 0)])
def test_a_script_is_reported_only_for_a_kind_that_is_outdated(kind, code):
    both = as_yaml(widgets(), crd(plural="gadgets", versions=[version(name="v1beta1")]))
    script = f"create --api example.test/v1beta1 --kind {kind}\nopen https://example.test/v2\n"
    migrate({"make.sh": script}, code=code, to=both)
