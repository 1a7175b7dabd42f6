"""gitops --base: which pins are examined, and what is said of them."""

import json
import os

import pytest

from tests.support import gitops
from tests.support.build import NAME, as_yaml, commit, git, widget, write
from tests.support.gitops import (
    at_base,
    errors,
    flux,
    helm_release,
    manifest,
    put,
    results,
    review,
    run,
)
from tests.support.servers import WORKFLOW_TOKEN
from tests.support.widget_charts import CHARTS, PRUNED, REFUSED, USES_A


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


def test_without_a_base_every_pin_is_linted_with_the_objects(url):
    assert "has no pins" in run("gitops", code=2).stderr
    put(flux(url, "widget", "2.0.0") | flux(url, "plain", "1.0.0") | USES_A)
    assert [errors(each) for each in results("gitops", code=1)] == [[], [REFUSED]]
    assert "needs a git checkout" in run("gitops", "--base", "main", code=2).stderr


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


def test_a_changed_patch_that_cannot_be_built_is_exit_2(url):
    settings = {
        "resources": ["sources/charts.yaml", "apps/widget.yaml"],
        "patches": [{"path": "v.yaml"}, {"patch": "nonsense"}],
    }
    at_base(flux(url, "widget", "1.0.0"), {"kustomization.yaml": settings, "v.yaml": helm_release("widget", "1.1.0")})
    put({"v.yaml": helm_release("widget", "2.0.0")})
    assert "cannot be built" in review(code=2)[0]["error"]
