"""Another writer's part of a CRD stops a server-side apply, and the advice gets the upgrade through."""

import base64
import json
from pathlib import Path

import pytest

import driftcheck
from tests.rollout.parts import CRDS, GROWN, SETTINGS, TEMPLATE, said
from tests.rollout.test_advice import follow, upgrade
from tests.support.build import NAME, as_bytes, chart, crd, webhook, write

SERVICE = {"service": {"name": "hook", "namespace": "default"}}
INJECTED = crd(conversion=webhook(**SERVICE), annotations={"cert-manager.io/inject-ca-from": "default/hook"})
CA_BUNDLE = "injected-ca-bundle-remains"


def job(script):
    """A chart's files that apply its crds/ before an upgrade."""
    pod = {
        "containers": [{"name": "k", "image": "kubectl", "command": ["sh", "-c", script]}],
        "volumes": [{"name": "crds", "configMap": {"name": "crds"}}],
    }
    metadata = {"name": "crds", "annotations": {"helm.sh/hook": "pre-upgrade"}}
    data = {"c.yaml": as_bytes(GROWN).decode()}
    return {
        CRDS: GROWN,
        "templates/m.yaml": {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data},
        "templates/j.yaml": {
            "apiVersion": "batch/v1",
            "kind": "Job",
            "metadata": metadata,
            "spec": {"template": {"spec": pod}},
        },
    }


def diff(old, new, **options):
    return driftcheck.diff(chart("old", old), chart("new", new), **options)


def severities(report, rule):
    return [each.severity for each in report.results[0].findings if each.rule == rule]


EXAMPLES = {
    CA_BUNDLE: lambda: diff({TEMPLATE: INJECTED}, {TEMPLATE: crd()}),
    "crd-apply-conflicts": lambda: diff({CRDS: crd()}, job("kubectl apply --server-side -f /crds")),
}


@pytest.mark.parametrize(
    ("old", "place", "deployer", "expected"),
    [
        (INJECTED, TEMPLATE, "argocd-ssa", ["error"]),
        (INJECTED, TEMPLATE, "argocd", []),
        (INJECTED, TEMPLATE, "helm", ["warning"]),
        (INJECTED, CRDS, "helm", []),
        (crd(conversion=webhook(**SERVICE)), TEMPLATE, "argocd-ssa", ["warning"]),
        (crd(conversion=webhook(url="https://hook.example.test")), TEMPLATE, "argocd-ssa", []),
    ],
)
def test_a_removed_webhook_fails_where_it_is_known_to_be_injected_and_applied(old, place, deployer, expected):
    assert severities(diff({place: old}, {place: crd()}, deployer=deployer), CA_BUNDLE) == expected


@pytest.mark.parametrize("major", [3, 4])
def test_removing_a_webhook_whose_ca_bundle_was_injected(cluster, major):
    assert cluster.helm("install", "r", chart("old", {TEMPLATE: INJECTED}), major=major).returncode == 0
    bundle = base64.b64encode(Path(cluster.client.access.ca_file).read_bytes()).decode()
    patch = json.dumps({"spec": {"conversion": {"webhook": {"clientConfig": {"caBundle": bundle}}}}})
    assert (
        cluster.kubectl("patch", "crd", NAME, "--type=merge", "--field-manager=injector", "-p", patch).returncode == 0
    )
    new = chart("new", {TEMPLATE: crd()})
    report = driftcheck.diff("kube:", new)
    assert severities(report, CA_BUNDLE) == ["error"] * (major == 4)
    if major == 4:
        assert "spec.conversion" in upgrade(cluster, new, major)
        follow(cluster, report, CA_BUNDLE)
    assert upgrade(cluster, new, major) is None
    assert cluster.crds()[NAME]["spec"]["conversion"] == {"strategy": "None"}


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("kubectl apply \\\n  --server-side -f /crds", ["error"]),
        ("kubectl apply --server-side --force-conflicts=false -f /crds", ["error"]),
        ("kubectl apply --server-side $FLAGS -f /crds", ["warning"]),
        ("kubectl apply --server-side \\\n  --force-conflicts -f /crds", []),
        ("# not --server-side\nkubectl apply -f /crds", []),
    ],
)
def test_a_job_that_applies_without_force(script, expected):
    assert severities(diff({CRDS: crd()}, job(script)), "crd-apply-conflicts") == expected


def test_a_job_that_has_nothing_to_change_meets_no_conflict():
    assert said(diff({CRDS: GROWN}, job("kubectl apply --server-side -f /crds"))) == []


@pytest.mark.parametrize("major", [3, 4])
def test_the_jobs_command_conflicts_with_helm(cluster, major):
    assert cluster.helm("install", "r", chart("old", {CRDS: crd()}), major=major).returncode == 0
    new = chart("new", job("kubectl apply --server-side -f /crds"))
    assert severities(driftcheck.diff("kube:", new), "crd-apply-conflicts") == ["error"]
    assert "conflict" in cluster.kubectl("apply", "--server-side", "-f", f"new/{CRDS}").stderr
    assert cluster.kubectl("apply", "--server-side", "--force-conflicts", "-f", f"new/{CRDS}").returncode == 0


@pytest.mark.parametrize("major", [3, 4])
def test_helm_after_kubectl_applied_its_crd(cluster, major):
    assert cluster.helm("install", "r", chart("old", {TEMPLATE: crd()}), major=major).returncode == 0
    new = chart("new", {TEMPLATE: crd({"type": "string", "description": "New."})})
    assert said(driftcheck.diff("kube:", new)) == []
    assert cluster.kubectl("apply", "--server-side", "--force-conflicts", "-f", write("c.yaml", GROWN)).returncode == 0
    assert severities(driftcheck.diff("kube:", new), "crd-apply-conflicts") == ["error"] * (major == 4)
    if major == 4:
        assert "conflict" in upgrade(cluster, new, major)
    assert upgrade(cluster, new, major, *["--force-conflicts"] * (major == 4)) is None


def test_helm_4_after_it_is_handed_a_crd_that_kubectl_created(cluster):
    assert cluster.helm("install", "r", chart("old", SETTINGS)).returncode == 0
    assert cluster.kubectl("apply", "--server-side", "-f", write("c.yaml", crd())).returncode == 0
    new = chart("new", SETTINGS | {TEMPLATE: GROWN})
    report = driftcheck.diff("kube:", new, release_name="r", namespace="default")
    assert severities(report, "crd-apply-conflicts") == ["warning"]
    follow(cluster, report, "crd-needs-adoption")
    assert "conflict" in upgrade(cluster, new, 4)
    assert upgrade(cluster, new, 4, "--force-conflicts") is None
