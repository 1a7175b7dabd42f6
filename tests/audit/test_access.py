"""`audit` needs no more than the documented role, lists what it may not read, and lets a login plugin prompt."""

import copy
import json
import os
import pty
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from driftcheck.runtime.workspace import Workspace
from tests.audit.parts import NEW, audit, found, install_stale, message, two_versions
from tests.support.build import STRING, crd, obj, webhook, write
from tests.support.cluster import started
from tests.support.toolbox import ROOT

ROLE = yaml.safe_load(re.search(r"```yaml\n(apiVersion: rbac.*?)```", (ROOT / "docs/audit.md").read_text(), re.S)[1])
RBAC = "/apis/rbac.authorization.k8s.io/v1"
PLUGIN = """
printf 'Password: ' >&2
read -r token
printf '{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": "%s"}}' "$token"
"""


@pytest.fixture
def guarded(monkeypatch):
    """A server that enforces RBAC."""
    spawn = Workspace.spawn

    def spawn_with_rbac(workspace, command, *others, **options):
        return spawn(workspace, [word.replace("=AlwaysAllow", "=RBAC") for word in command], *others, **options)

    monkeypatch.setattr(Workspace, "spawn", spawn_with_rbac)
    with started() as running:
        yield running


def grant(cluster, user, without=None):
    """Give a user the documented role, less one resource, and return that user's kubeconfig."""
    role = copy.deepcopy(ROLE) | {"metadata": {"name": user}}
    rules = (rule | {"resources": [each for each in rule["resources"] if each != without]} for rule in role["rules"])
    role["rules"] = [rule for rule in rules if rule["resources"]]
    binding = {
        "metadata": {"name": user},
        "roleRef": {"kind": "ClusterRole", "name": user},
        "subjects": [{"kind": "User", "name": user}],
    }
    assert cluster.call("POST", f"{RBAC}/clusterroles", role).code == 201
    assert cluster.call("POST", f"{RBAC}/clusterrolebindings", binding).code == 201
    config = cluster.client.kubeconfig()
    config["users"][0]["user"]["as"] = user
    return os.path.abspath(write(f"{user}.json", json.dumps(config)))


def list_gaps(results):
    gaps = (gap for each in results.values() for gap in each["unchecked"])
    # The test server has a CRD of its own.
    return sorted({gap["what"] for gap in gaps if not gap["crd"].endswith("driftcheck.invalid")} - {"chart"})


def test_the_documented_role_is_enough_and_each_part_of_it_is_needed(guarded):
    configs = {each: grant(guarded, f"without-{each}".strip("-*"), each) for each in ("secrets", "services", "*")}
    whole, blind = grant(guarded, "auditor"), grant(guarded, "blind", "customresourcedefinitions")
    install_stale(guarded, "r", crd(NEW), crd(obj(c=STRING)))
    conversion = webhook(service={"namespace": "default", "name": "none"})
    guarded.apply(crd(plural="gadgets", versions=two_versions("v1")["spec"]["versions"], conversion=conversion))

    results = audit(code=1, KUBECONFIG=whole)
    assert (list_gaps(results), found(results["other CRDs"])) == ([], ["live-webhook-service-missing"])
    assert results["default/r"]["remedies"]
    assert list_gaps(audit(code=2, KUBECONFIG=configs["secrets"])) == ["record"]
    assert list_gaps(audit(code=1, KUBECONFIG=configs["services"])) == ["service"]
    results = audit(code=1, KUBECONFIG=configs["*"])
    assert (list_gaps(results), results["default/r"]["remedies"]) == (["stored"], [])
    assert "could not be listed" in message(results["default/r"], "cure-withheld")
    assert "the right to list CRDs" in audit(code=2, KUBECONFIG=blind)["driftcheck"]["error"]


def test_a_login_plugin_prompts_once_on_a_terminal(cluster):
    config = cluster.client.kubeconfig()
    token = config["users"][0]["user"].pop("token")
    config["users"][0]["user"]["exec"] = {
        "apiVersion": "client.authentication.k8s.io/v1",
        "command": "sh",
        "args": ["-c", PLUGIN],
        "interactiveMode": "Always",
    }
    variables = os.environ | {"KUBECONFIG": write("login.json", json.dumps(config)), "DRIFTCHECK_DEBUG": ""}
    keyboard, terminal = pty.openpty()
    os.write(keyboard, f"{token}\n".encode())
    command = [Path(sys.executable).with_name("driftcheck"), "audit"]
    done = subprocess.run(command, stdin=terminal, capture_output=True, text=True, env=variables, timeout=120)
    os.close(keyboard)
    os.close(terminal)
    assert (done.returncode, done.stderr.count("Password: ")) == (0, 1), done.stderr
