"""A throw-away kube-apiserver that real helm and kubectl can use. It has no nodes and no controllers: no Job runs."""

import contextlib
import json
import os
import subprocess

import pytest

from driftcheck.engine.options import CheckOptions
from driftcheck.engine.run import run_diff, run_lint
from driftcheck.prove import definitions
from driftcheck.prove.server import start_server
from driftcheck.runtime.context import Runtime
from driftcheck.versions import DEFAULT_KUBE_VERSION
from tests.support.toolbox import BIN, HELM3_BIN, SERVER, THRIFTY_GO, need

HELM = {3: HELM3_BIN / "helm", 4: BIN / "helm"}


class Cluster:
    def __init__(self, runtime, kube_version):
        self.runtime = runtime
        self.client = start_server(runtime, kube_version)
        self.call = self.client.call
        """`call(method, path, body)` gives an answer with a code, body, message and warning. PATCH merges."""
        self._home = runtime.workspace.scratch()
        self.kubeconfig = self._home / "kubeconfig"
        self.kubeconfig.touch(0o600)
        self.kubeconfig.write_text(json.dumps(self.client.kubeconfig("test")))

    def refusal(self, crd):
        """The server's words if it would refuse to create the CRD, or None. Nothing is installed."""
        answer = self.call("POST", f"{definitions.CRDS}?dryRun=All", crd)
        return None if answer.code < 300 else answer.message

    def apply(self, *crds):
        """Create or replace CRDs, and wait until objects meet them as they now are. Gives the server's answers."""
        answers = [definitions.apply(self.client, crd) for crd in crds]
        definitions.wait_until_served(
            self.client, [answer.body["metadata"]["name"] for answer in answers if answer.code < 300]
        )
        return answers

    def crds(self):
        """The live CRDs, by name."""
        return definitions.list_crds(self.client)

    def settle(self):
        """Wait for what helm or kubectl did to CRDs to take effect. Gives the names of those that are established."""
        return definitions.wait_for_all(self.client)

    def clear(self):
        """Remove every CRD with its objects, and every Helm release record. A chart's other objects stay."""
        definitions.clear(self.client)
        self.call("DELETE", "/api/v1/namespaces/default/configmaps?labelSelector=owner%3Dhelm")

    def remove_marker(self):
        """Remove the CRD that waiting for the server leaves behind, for a test that shows all of a cluster's CRDs."""
        definitions.remove(self.client, [definitions.MARKER])

    def proved(self, *sides, **options):
        """The result of `lint` of one side, or `diff` of two, with --prove on this server. Name no file twice."""
        options = CheckOptions(reads_config=False, prove=True, **options)
        (result,) = (run_lint if len(sides) == 1 else run_diff)(self.runtime, options, *sides).results
        assert result.error is None, result.error
        return result

    def helm(self, *arguments, major=4):
        return self.run(HELM[major], *arguments)

    def kubectl(self, *arguments, stdin=None):
        return self.run("kubectl", *arguments, stdin=stdin)

    def run(self, *command, stdin=None):
        """A finished process, with its output as text. A failure is not raised."""
        variables = {"KUBECONFIG": str(self.kubeconfig), "KUBECACHEDIR": str(self._home / os.urandom(6).hex())}
        return subprocess.run(
            list(map(str, command)),
            input=stdin,
            capture_output=True,
            text=True,
            env=os.environ | variables,
            timeout=300,
        )


@contextlib.contextmanager
def started(kube_version=DEFAULT_KUBE_VERSION):
    """A server of one's own, for a script."""
    need(*SERVER)
    with Runtime() as runtime:
        spawn = runtime.workspace.spawn
        runtime.workspace.spawn = lambda command, variables, **options: spawn(
            command, {**variables, **THRIFTY_GO}, **options
        )
        yield Cluster(runtime, kube_version)


@pytest.fixture(scope="session")
def shared_cluster():
    with started() as running:
        yield running


@pytest.fixture
def cluster(shared_cluster, monkeypatch):
    """The test process's one server, with no CRDs and no releases. `kube:`, helm and kubectl lead to it."""
    monkeypatch.setenv("KUBECONFIG", str(shared_cluster.kubeconfig))
    yield shared_cluster
    shared_cluster.clear()
