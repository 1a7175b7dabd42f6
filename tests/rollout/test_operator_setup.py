"""The release's roles and admission webhooks, compared with the chart's."""

from pathlib import Path

import pytest
import yaml

from tests.support.build import as_yaml, chart, commit, crd, git, result, rules, run, version, write

SIDES = ("--release", "release.yaml", "--release", "setup.yaml", "--chart", "chart")
WIDGETS = crd(versions=[version(subresources={"status": {}}), version(name="v2", storage=False)])
RBAC = "rbac.authorization.k8s.io/v1"


def rule(resources="widgets", verbs="get list", **more):
    return {"apiGroups": ["example.test"], "resources": resources.split(), "verbs": verbs.split()} | more


def role(*listed, name="manager", kind="ClusterRole", **metadata):
    return {"apiVersion": RBAC, "kind": kind, "metadata": {"name": name} | metadata, "rules": list(listed)}


def binding(name="manager", **metadata):
    return {
        "apiVersion": RBAC,
        "kind": "ClusterRoleBinding",
        "metadata": {"name": name} | metadata,
        "roleRef": {"kind": "ClusterRole", "name": name},
        "subjects": [{"kind": "ServiceAccount", "name": "operator"}],
    }


def hook(operations="CREATE UPDATE", resources="widgets", kind="Validating", **more):
    listed = {"apiGroups": ["example.test"], "apiVersions": ["v1"], "operations": operations.split()}
    return {
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": f"{kind}WebhookConfiguration",
        "metadata": {"name": "hooks"},
        "webhooks": [{"name": "v.example.test", "rules": [listed | {"resources": resources.split()}]} | more],
    }


def check(released, shipped, crds=WIDGETS):
    write("release.yaml", crds)
    write("setup.yaml", as_yaml(*released))
    chart(
        "chart",
        {"crds/c.yaml": crds, "templates/setup.yaml": shipped if isinstance(shipped, str) else as_yaml(*shipped)},
    )
    return result("check", *SIDES, code=0)


EXAMPLES = {
    "role-lacks-permission": lambda: check([role(rule())], [role(rule(verbs="get"))]),
    "webhook-lacks-rule": lambda: check([hook()], [hook("CREATE")]),
}
AGGREGATE = role() | {"aggregationRule": {"clusterRoleSelectors": [{"matchLabels": {"a": "b"}}]}}
HOOK = {"annotations": {"helm.sh/hook": "pre-delete"}}


@pytest.mark.parametrize(
    ("released", "shipped"),
    [
        ([role(rule("widgets widgets/status"))], [role(rule("*", "*"))]),
        ([role(rule())], [role(rule(verbs="get")), role(rule(verbs="list"), name="other", kind="Role")]),
        ([role(rule("widgets/status", "get list"))], [role(rule("*/status", "get"))]),
        ([role(rule())], [AGGREGATE, binding(), role(rule(), name="part", labels={"a": "b"})]),
        ([role(rule())], [binding("cluster-admin")]),
        ([role(rule()), role(rule(verbs="delete"), name="widget-editor-role")], [role(rule())]),
        ([role(rule(), rule("pods", apiGroups=[""]))], [role(rule())]),
        ([role(rule())], []),
        ([hook()], [hook("*", "widgets/*")]),
    ],
)
def test_the_same_effect_is_no_drift(released, shipped):
    found = check(released, shipped)
    assert (rules(found), found["unchecked"]) == ([], [])


@pytest.mark.parametrize(
    ("released", "shipped", "named"),
    [
        ([role(rule("widgets widgets/status"))], [role(rule())], ": get on widgets/status."),
        ([role(rule())], [role(), binding(), role(rule(), name="unbound")], ": get, list on widgets."),
        ([role(rule())], [role(), binding(), role(rule(), name="job", **HOOK), binding("job", **HOOK)], "on widgets."),
        ([role(rule())], [role(rule(resourceNames=["one"]))], ": get, list on widgets."),
        ([hook()], [hook("CREATE")], ": UPDATE of widgets."),
        ([hook()], [hook(kind="Mutating")], ": CREATE, UPDATE of widgets."),
        ([hook()], [hook(matchPolicy="Exact")], "of widgets, in v2."),
    ],
)
def test_what_the_chart_lacks_is_named(released, shipped, named):
    (finding,) = (each for each in check(released, shipped)["findings"] if each["severity"] != "info")
    assert finding["severity"] == "warning" and finding["message"].endswith(named)


def test_a_namespaced_role_does_not_reach_a_cluster_scoped_kind():
    assert rules(check([role(rule())], [role(rule(), kind="Role")], crd(scope="Cluster"))) == ["role-lacks-permission"]


def test_webhooks_that_are_switched_off_are_listed_as_not_checked():
    template = f"{as_yaml(role()).decode()}---\n{{{{- if .Values.hooks }}}}\n{as_yaml(hook()).decode()}{{{{- end }}}}\n"
    found = check([hook()], template)
    assert (rules(found), [gap["what"] for gap in found["unchecked"]]) == ([], ["webhooks"])


def test_the_rules_that_sync_prints_close_the_gap():
    held = [rule(verbs="get")]
    check([role(rule("widgets widgets/status", "get update"))], [role(*held)])
    printed = [line for line in run("sync", *SIDES, code=0).stderr.splitlines() if line[0] in "- "]
    write("chart/templates/setup.yaml", role(*held, *yaml.safe_load("\n".join(printed))))
    assert rules(result("check", *SIDES)) == []


def test_init_adds_the_upstream_files_and_the_projects_habits():
    write("go.mod", "module example.test/widget\n")
    write("config/crd/bases/c.yaml", crd())
    write("config/rbac/role.yaml", role(rule()))
    write("config/webhook/manifests.yaml", hook())
    write("Makefile", "docs:\n\t$(HELM_DOCS) --sort-values-order file -c charts\n")
    readme = "# widget\n\n![Version: 1.0.0](badge)\n\n| Key | Type | Default | Description |\n"
    chart("chart", {"crds/c.yaml": crd(), "templates/s.yaml": as_yaml(role(), hook()), "README.md": readme})
    commit()
    git("commit", "--amend", "--signoff", "-m", "feat: begin")
    run("init", "--offline", code=0)
    config = Path("driftcheck.toml").read_text()
    assert '"--chart-search-root", "chart", "--sort-values-order", "file", "--skip-version-footer"]]' in config
    assert "signoff = true" in config and 'title = "chore(' in config and "config/webhook/manifests.yaml" in config
    assert rules(result("check", code=0)) == ["role-lacks-permission"]
