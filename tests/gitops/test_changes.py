"""gitops --base: which pins are examined, against which objects, and what is said."""

import json
import os
import shutil

import pytest

from tests.support import build, gitops
from tests.support.build import NAME, STRING, as_yaml, chart, commit, crd, git, obj, packaged, widget, write
from tests.support.gitops import (
    at_base,
    errors,
    flux,
    flux_kustomization,
    helm_release,
    helmfile,
    manifest,
    put,
    results,
    review,
    run,
)
from tests.support.servers import WORKFLOW_TOKEN
from tests.support.toolbox import SERVER, need

WIDE, NARROW = crd(obj(a=STRING, b=STRING, m={"type": "integer"})), crd(obj(b=STRING, m={"type": "integer"}))
SWITCHED = (
    b"{{ if not .Values.noCrds }}\n" + as_yaml(WIDE) + b"{{ end }}\n{{ with .Values.refuse }}{{ fail . }}{{ end }}"
)
CHARTS = {
    "widget": {
        "1.0.0": {"templates/c.yaml": SWITCHED},
        "1.1.0": {"templates/c.yaml": WIDE},
        "2.0.0": {"templates/c.yaml": NARROW},
    },
    "folder": {"1.0.0": {"crds/c.yaml": crd(obj(a=STRING))}, "2.0.0": {"crds/c.yaml": WIDE}},
    "plain": {"1.0.0": {"templates/extra.yaml": gitops.EXTRA_OBJECTS}, "2.0.0": {}},
}
USES_A = {"objects/w.yaml": widget({"a": "a"})}
PRUNED = ("object-pruned", "Widget w", "objects/w.yaml:7")
REFUSED = ("object-rejected", *PRUNED[1:])


@pytest.fixture
def url(web):
    return gitops.serve_charts(web, CHARTS)


def test_an_unresolved_pin_and_an_unreadable_file_are_named(url, web):
    lost = {"apps/lost.yaml": helm_release("lost", "1.0.0", source="gone"), "broken.yaml": "apiVersion: v1\nkind: [\n"}
    at_base(flux(url, "widget", "1.0.0"), flux(url, "plain", "1.0.0"), USES_A, lost)
    put(flux(url, "widget", "2.0.0"))
    (result,) = review(code=1)
    assert errors(result) == [PRUNED]
    assert sorted(each["detail"].split()[0] for each in result["unchecked"]) == ["broken.yaml:3", "lost"]
    assert result["anchor"]["path"] == "apps/widget.yaml"


@pytest.mark.parametrize(
    "change",
    [{}, {"README.md": "Words."}, {"apps/d.yaml": manifest("apps/v1", "Deployment", "d")}, {"apps/new.yaml": "# soon"}],
)
def test_a_change_to_neither_pin_nor_object_is_a_pass_that_says_so(url, web, change):
    at_base(flux(url, "widget", "1.0.0"), USES_A)
    put(change)
    assert run("gitops", "--base", "main", code=0).stdout.startswith("No pin changed") and web.requests == []


def test_a_pin_that_only_moves_has_not_changed(url, web):
    at_base(flux(url, "widget", "1.0.0"), USES_A)
    git("mv", "apps", "moved")
    commit()
    assert review(code=0)[0]["candidate"] is None and web.requests == []


def test_a_changed_object_is_tried_on_the_pin_that_defines_it(url, web):
    at_base(flux(url, "widget", "2.0.0"), flux(url, "plain", "1.0.0"), {"objects/w.yaml": widget({"b": "b"})})
    put(USES_A)
    (result,) = review(code=1)
    assert (result["target"], errors(result)) == ("widget", [REFUSED])
    put({"objects/w.yaml": [widget({"b": "b"}), manifest("other.test/v1", "Thing", "t")]})
    assert "Thing t: no pin here defines" in review(code=0)[0]["unchecked"][0]["detail"]


@pytest.mark.parametrize("way", gitops.WAYS)
def test_values_that_switch_crds_off_delete_them_where_helm_does_the_upgrade(url, way):
    at_base(way(url, "widget", "1.0.0"), USES_A)
    put(way(url, "widget", "1.0.0", {"noCrds": True}))
    (result,) = review()
    is_helm = way not in (gitops.argocd, gitops.kustomize)
    assert ("crd-deleted-on-upgrade" in [each[0] for each in errors(result)], result["status"]) == (
        is_helm,
        "fail" if is_helm else "pass",
    )


def test_a_change_to_a_source_or_to_values_in_another_file_is_a_change_to_the_pin(url):
    release = helm_release("widget", "1.0.0", valuesFrom=[{"kind": "ConfigMap", "name": "given"}])
    given = manifest("v1", "ConfigMap", "given", "apps", data={"values.yaml": "{}"})
    at_base(flux(url, "widget", "1.0.0"), {"apps/widget.yaml": release, "config/given.yaml": given})
    put({"config/given.yaml": given | {"data": {"values.yaml": "noCrds: true"}}})
    assert errors(review(code=1)[0])[0][0] == "crd-deleted-on-upgrade"
    git("checkout", ".")
    os.remove("sources/charts.yaml")
    assert "HelmRepository charts is not in this repository" in review(code=2)[0]["error"]


def test_a_range_is_resolved_and_shown(url):
    at_base(flux(url, "widget", "1.0.x"), USES_A)
    put(flux(url, "widget", "^1"))
    assert run("gitops", "--base", "main", code=0).stdout.startswith(
        "widget 1.0.0 (1.0.x) → 1.1.0 (^1): safe, 1 object"
    )


@pytest.mark.parametrize("top", ["clusters", "overlays"])
def test_each_clusters_pin_meets_its_own_objects(url, top):
    for name, body in (("prod", widget({"a": "a"})), ("test", widget({"b": "b"}))):
        put({f"{top}/{name}/kustomization.yaml": {"resources": ["../../base"]}, f"{top}/{name}/more/w.yaml": body})
    listing = {"base/kustomization.yaml": {"resources": ["sources/charts.yaml", "apps/widget.yaml"]}}
    at_base(listing, {f"base/{name}": body for name, body in flux(url, "widget", "1.0.0").items()})
    put({"base/apps/widget.yaml": helm_release("widget", "2.0.0")})
    found = [
        (each["target"].replace("overlays/", ""), each["status"], each["objects_tried"]) for each in review(code=1)
    ]
    assert found == [("widget (prod)", "fail", 1), ("widget (test)", "pass", 1)]


def test_one_group_of_an_application_sets_clusters_is_bumped_alone(url):
    def made(version):
        chosen = {"clusters": {"selector": {"matchLabels": {"stage": "test"}}, "values": {"version": version}}}
        merge = {"mergeKeys": ["server"], "generators": [{"clusters": {"values": {"version": "1.0.0"}}}, chosen]}
        source = {"repoURL": url, "chart": "widget", "targetRevision": "{{values.version}}"}
        template = {"metadata": {"name": "{{name}}-widget"}, "spec": {"source": source}}
        return {
            "set.yaml": gitops.application("all", "ApplicationSet", generators=[{"merge": merge}], template=template)
        }

    at_base(made("1.0.0"), USES_A)
    put(made("2.0.0"))
    (result,) = review(code=1)
    assert (result["reference"]["version"], errors(result)) == ("1.0.0", [PRUNED])


def test_objects_are_built_rendered_and_substituted_first(url):
    patch = widget({"a": "${WORD}", "m": "${NUMBER}"})
    files = {
        "cluster/objects.yaml": flux_kustomization(
            "o", "./objects", postBuild={"substitute": {"NUMBER": "3", "WORD": "w"}}
        ),
        "objects/kustomization.yaml": {
            "resources": ["w.yaml"],
            "patches": [{"path": "patch.yaml"}],
            "namespace": "own",
        },
        "objects/w.yaml": widget({"b": "b"}),
        "objects/patch.yaml": patch,
        "own/Chart.yaml": {"apiVersion": "v2", "name": "own", "version": "1.0.0"},
        "own/templates/w.yaml": as_yaml(widget({"a": "{{ .Chart.Name }}"}, "rendered")),
    }
    at_base(flux(url, "widget", "1.0.0"), files)
    put(flux(url, "widget", "2.0.0"))
    (result,) = review(code=1)
    assert sorted(errors(result)) == [
        ("object-pruned", "Widget own/w", "objects/patch.yaml:7"),
        ("object-pruned", "Widget rendered", "own/templates/w.yaml:7"),
    ]
    assert (result["objects_tried"], result["unchecked"]) == (2, [])


@pytest.mark.parametrize(
    "body", [widget({"m": "${ELSEWHERE}"}), widget({"m": "ENC[AES256_GCM,data:x]"}) | {"sops": {}}]
)
def test_what_only_the_cluster_knows_is_unchecked(url, body):
    at_base(flux(url, "widget", "1.0.0"))
    put(flux(url, "widget", "2.0.0") | {"w.yaml": body})
    assert ".spec.x.m was not checked" in review(code=0)[0]["unchecked"][0]["detail"]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda url: flux(url, "widget", "9.0.0"), "no version 9.0.0"),
        (lambda url: flux(url, "widget", "${VERSION}"), "${VERSION}"),
        (lambda url: {"apps/widget.yaml": as_yaml(helm_release("widget", "2.0.0")) + b"  [\n"}, "apps/widget.yaml:"),
        (lambda url: flux(url, "widget", "1.0.0", {"refuse": "hunter2"}), "could not render"),
    ],
)
def test_a_changed_pin_that_cannot_be_checked_is_exit_2_and_stops_no_other(url, change, words):
    at_base(flux(url, "widget", "1.0.0"), flux(url, "plain", "1.0.0"))
    put(flux(url, "plain", "2.0.0") | change(url))
    done = run("gitops", "--base", "main", "--format", "markdown", code=2)
    assert "- plain 1.0.0 → 2.0.0: safe, it renders no CRDs\n" in done.stdout and done.stdout.count(": safe") == 1
    assert words in done.stderr and "hunter2" not in done.stdout + done.stderr


def test_a_removed_pin_fails_only_while_its_objects_remain(url):
    at_base(flux(url, "widget", "1.0.0"), USES_A)
    os.remove("apps/widget.yaml")
    assert run("gitops", "--base", "main", code=1).stdout.startswith("widget 1.0.0 → removed: not safe")
    shutil.rmtree("objects")
    assert f"This deletes {NAME}" in run("gitops", "--base", "main", code=0).stdout


@pytest.mark.parametrize(("removed", "code"), [("widget", 2), ("folder", 0)])
def test_a_removal_that_deletes_a_crd_is_not_safe_beside_a_release_that_was_not_rendered(url, removed, code):
    at_base(flux(url, removed, "1.0.0"), flux(url, "plain", "9.0.0"))
    os.remove(f"apps/{removed}.yaml")
    (result,) = review(code=code)
    assert [gap["what"] for gap in result["unchecked"] if gap["blocking"]] == ["pin"] * bool(code)


def test_two_pins_that_own_one_crd(url):
    at_base(flux(url, "widget", "1.0.0"))
    put(flux(url, "folder", "2.0.0"))
    for arguments in (("--base", "main"), ()):
        text = " ".join(run("gitops", *arguments).stdout.split())
        assert text.count("installs this CRD too") == 1 and "[crd-in-two-charts]" in text


def test_a_helmfile_that_bootstraps_a_release_is_not_a_second_owner(url):
    put(flux(url, "widget", "1.0.0") | helmfile(url, "widget", "1.0.0"))
    text = run("gitops", code=0).stdout
    assert text.count("widget (") == 2 and "crd-in-two-charts" not in text


def test_without_a_base_every_pin_is_linted_with_the_objects(url):
    assert "has no pins" in run("gitops", code=2).stderr
    put(flux(url, "widget", "2.0.0") | flux(url, "plain", "1.0.0") | USES_A)
    assert [errors(each) for each in results("gitops", code=1)] == [[], [REFUSED]]
    assert "needs a git checkout" in run("gitops", "--base", "main", code=2).stderr


def test_crds_in_the_repositorys_own_files_are_a_pin():
    at_base({"system/kustomization.yaml": {"resources": ["crds.yaml"]}, "system/crds.yaml": WIDE}, USES_A)
    write("system/crds.yaml", NARROW)
    assert errors(review(code=1)[0]) == [PRUNED]


def test_a_url_of_crds(web):
    def pinned(version):
        return {"kustomization.yaml": {"resources": [f"{web.url}/{version}/crds.yaml", "objects/w.yaml"]}}

    web.files |= {"/v1.0.0/crds.yaml": as_yaml(WIDE), "/v2.0.0/crds.yaml": as_yaml(NARROW)}
    at_base(pinned("v1.0.0"), USES_A)
    put(pinned("v2.0.0"))
    assert "v1.0.0 → v2.0.0: not safe" in run("gitops", "--base", "main", code=1).stdout


def test_a_stored_login_goes_only_to_its_own_host(url, web, tmp_path):
    stored = {
        "repositories": [{"name": "charts", "url": "https://other.example.test", "username": "u", "password": "p"}]
    }
    at_base(gitops.helmfile(url, "widget", "1.0.0"))
    put(gitops.helmfile(url, "widget", "1.1.0"))
    review(code=0, HELM_REPOSITORY_CONFIG=write(tmp_path / ".helm/r.yaml", stored), GITHUB_TOKEN=WORKFLOW_TOKEN)
    assert web.requests and not any("authorization" in request.headers for request in web.requests)


def test_one_comment_has_the_rows_then_what_is_affected_then_the_steps(url, github, monkeypatch):
    secret = {"kind": "Secret", "name": "s", "valuesKey": "k", "targetPath": "password"}
    folder = [manifest("v1", "Secret", "s", "apps", stringData={"k": "hunter2"})]
    at_base(
        flux(url, "plain", "1.0.0"), {"apps/f.yaml": [*folder, helm_release("folder", "1.0.0", valuesFrom=[secret])]}
    )
    event = write(".git/event.json", json.dumps({"pull_request": {"number": 1}}))
    variables = {"GITHUB_REPOSITORY": "acme/ops", "GITHUB_EVENT_PATH": event, "GITHUB_TOKEN": WORKFLOW_TOKEN}
    run("gitops", "--base", "main", "--comment", code=0, **variables)
    assert github.comments == []
    put(flux(url, "plain", "2.0.0"))
    run("gitops", "--base", "main", "--comment", code=0, **variables)
    assert "plain 1.0.0 → 2.0.0: safe" in github.comments[0]["body"]
    put({"apps/f.yaml": [*folder, helm_release("folder", "2.0.0", valuesFrom=[secret])], "w.yaml": widget({"c": "c"})})
    os.mkdir("inner")
    monkeypatch.chdir("inner")
    log = run(
        "gitops",
        "..",
        "--base",
        "main",
        "--comment",
        "--format",
        "github",
        code=1,
        **variables | {"GITHUB_EVENT_PATH": f"../{event}"},
    ).stdout
    (body,) = (comment["body"] for comment in github.comments)
    order = [
        body.index(words) for words in ("folder 1.0.0 → 2.0.0", "What is affected", "Manual steps", "CreateReplace")
    ]
    assert order == sorted(order) and "hunter2" not in body + log
    assert "::error file=w.yaml,line=7" in log and "::warning file=apps/f.yaml,line=" in log
    assert "::folder 1.0.0 → 2.0.0: not safe" in log


def test_an_ignore_for_a_pin_applies(url):
    ignore = f'[[ignore]]\ncrd = "{NAME}"\nrule = "object-pruned"\nreason = "unused"\n'
    at_base(flux(url, "widget", "1.0.0"), USES_A, {"driftcheck.toml": ignore})
    put(flux(url, "widget", "2.0.0"))
    assert review(code=0)[0]["objects_tried"] == 1


@pytest.mark.parametrize("way", [flux, gitops.argocd, gitops.umbrella])
def test_an_object_in_another_pins_values_is_tried(url, way):
    def raw(body):
        return way(url, "plain", "1.0.0", {"extraObjects": [body]})

    at_base(way(url, "widget", "1.0.0"), raw(widget({"a": "a"})))
    put(way(url, "widget", "2.0.0"))
    assert [each[0] for each in errors(review(code=1)[0])] == ["object-pruned"]
    git("checkout", ".")
    put(raw(widget({"c": "c"})))
    assert [(each["target"], each["status"]) for each in review(code=1)] == [("plain", "pass"), ("widget", "fail")]


def test_a_variable_in_a_pins_values_is_plain_text_where_there_is_no_flux(url):
    at_base(gitops.argocd(url, "widget", "1.0.0"), gitops.argocd(url, "plain", "1.0.0"))
    put(gitops.argocd(url, "plain", "1.0.0", {"extraObjects": [widget({"m": "${HOME}"})]}))
    assert [each[0] for result in review(code=1) for each in errors(result)] == ["object-rejected"]


def test_a_changed_patch_that_cannot_be_built_is_exit_2(url):
    settings = {
        "resources": ["sources/charts.yaml", "apps/widget.yaml"],
        "patches": [{"path": "v.yaml"}, {"patch": "nonsense"}],
    }
    at_base(flux(url, "widget", "1.0.0"), {"kustomization.yaml": settings, "v.yaml": helm_release("widget", "1.1.0")})
    put({"v.yaml": helm_release("widget", "2.0.0")})
    assert "cannot be built" in review(code=2)[0]["error"]


def test_a_chart_in_git_at_a_range_of_tags_with_its_own_values_file(tmp_path_factory):
    remote = tmp_path_factory.mktemp("remote")
    for version, body in (("1.0.0", WIDE), ("2.0.0", NARROW)):
        files = {
            "templates/c.yaml": b"{{ if .Values.crds }}\n" + as_yaml(body) + b"{{ end }}",
            "more.yaml": "crds: true",
        }
        chart(remote / "chart", files, version=version)
        commit(remote, tag=f"v{version}")

    def pinned(versions):
        helm = {"valueFiles": ["more.yaml", "absent.yaml"], "ignoreMissingValueFiles": True}
        source = {
            "repoURL": "https://git.example.test/chart",
            "path": "chart",
            "targetRevision": versions,
            "helm": helm,
        }
        return {"app.yaml": gitops.application("widget", source=source)}

    at_base(pinned("v1.0.0"), USES_A)
    put(pinned("2.*"))
    config = write(".git/elsewhere", f'[url "{remote.as_uri()}"]\ninsteadOf = https://git.example.test/chart\n')
    assert errors(review(code=1, GIT_CONFIG_GLOBAL=os.path.abspath(config))[0]) == [PRUNED]


def test_prove_confirms_that_an_unchanged_object_is_of_a_version_that_is_no_longer_served():
    need(*SERVER)
    both = [build.version(), build.version(name="v2", storage=False)]
    at_base({"crds.yaml": crd(versions=both), "objects/w.yaml": widget("a")})
    write("crds.yaml", crd(versions=[both[0] | {"served": False}, both[1]]))
    (result,) = review("--prove", code=1)
    assert [(each["rule"], each["proof"]) for each in result["findings"] if each["object"]] == [
        ("object-rejected", "confirmed")
    ]


@pytest.mark.parametrize(
    ("name", "saved"),
    [
        ("crds.json", json.dumps),
        ("crds.yaml", lambda body: as_yaml({"apiVersion": "v1", "kind": "List", "items": [body]})),
        ("crds.yaml", lambda body: as_yaml(body).decode().replace("\n", "\r\n").encode("utf-16")),
    ],
    ids=["json", "list", "utf-16"],
)
def test_crds_of_the_repositorys_own_as_people_save_them(name, saved):
    at_base({name: saved(WIDE)}, USES_A)
    write(name, saved(NARROW))
    assert [errors(each) for each in review(code=1)] == [[PRUNED]]


def test_an_umbrella_whose_dependency_is_committed_as_an_archive():
    def vendored(number):
        archive = packaged(CHARTS["widget"][number], name="widget", version=number)
        return gitops.umbrella("https://charts.invalid", "widget", number) | {
            f"apps/widget/charts/widget-{number}.tgz": archive
        }

    at_base(vendored("1.0.0"), USES_A)
    shutil.rmtree("apps/widget/charts")
    put(vendored("2.0.0"))
    assert [errors(each) for each in review("--offline", code=1)] == [[PRUNED]]


@pytest.mark.parametrize(
    "template",
    [
        '{{ if .Capabilities.APIVersions.Has "example.test/v1" }}\nOBJECT{{ end }}',
        '{{ if .Capabilities.APIVersions.Has "example.test/v1/Widget" }}\nOBJECT{{ end }}',
        "apiVersion: {{ .Values.group }}/v1\nREST",
    ],
)
def test_an_object_of_the_repositorys_own_chart_that_depends_on_the_cluster_or_a_value(url, template):
    text = as_yaml(widget({"a": "a"})).decode()
    filled = template.replace("OBJECT", text).replace("REST", text.partition("\n")[2])
    chart("mine", {"templates/w.yaml": filled, "values.yaml": "group: example.test\n"}, name="mine")
    at_base(flux(url, "widget", "1.0.0"))
    put(flux(url, "widget", "2.0.0"))
    assert [found[:2] for each in review(code=1) for found in errors(each)] == [PRUNED[:2]]
