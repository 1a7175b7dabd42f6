"""Start etcd and kube-apiserver on loopback. They live until the run ends, and know nothing of any other cluster."""

import base64
import contextlib
import json
import os
import secrets
from pathlib import Path

from driftcheck.errors import CheckError
from driftcheck.prove.builds import ServerBuild, find_nearest_server
from driftcheck.prove.client import ApiClient, wait_for
from driftcheck.runtime.access import Access
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.http import Http
from driftcheck.runtime.transport import free_ports
from driftcheck.runtime.workspace import Workspace, kill_process
from driftcheck.versions import DEFAULT_KUBE_VERSION, parse_kube_version

_STARTS = 3


class _ExitedError(CheckError):
    """One of the two programs ended before the server was ready."""


def start_server(runtime: Runtime, kube_version: str = DEFAULT_KUBE_VERSION) -> ApiClient:
    """Return a client of the run's server that is nearest to this version. The server is started on first use."""
    kube = parse_kube_version(kube_version)
    try:
        etcd = runtime.programs.find("etcd")
        build = runtime.memo.once(("server build", kube), lambda: find_nearest_server(runtime.programs, kube))
    except CheckError as error:
        raise CheckError(f"--prove needs etcd and kube-apiserver. {error}") from None
    return runtime.memo.once(("server", build), lambda: _start_on_free_ports(runtime, etcd, build))


def _start_on_free_ports(runtime: Runtime, etcd: str, build: ServerBuild) -> ApiClient:
    runtime.progress.step("starting a throw-away API server")
    # Another process can take a port between our choosing it and the server's binding it.
    for _ in range(_STARTS - 1):
        with contextlib.suppress(_ExitedError):
            return _start(runtime.http, runtime.workspace, etcd, build)
    return _start(runtime.http, runtime.workspace, etcd, build)


def _start(http: Http, workspace: Workspace, etcd: str, build: ServerBuild) -> ApiClient:
    """Start etcd and kube-apiserver once, and wait until they are ready."""
    directory, token = workspace.scratch(), secrets.token_hex(24)
    storage, peer, secure = free_ports(3)
    (directory / "tokens.csv").write_text(f"{token},driftcheck,driftcheck,system:masters\n")
    (directory / "sa.key").write_text(_make_signing_key())
    client_url, peer_url = f"http://127.0.0.1:{storage}", f"http://127.0.0.1:{peer}"
    commands: dict[str, dict[str, object]] = {
        etcd: {
            "data-dir": directory / "etcd",
            "listen-client-urls": client_url,
            "advertise-client-urls": client_url,
            "listen-peer-urls": peer_url,
            "initial-advertise-peer-urls": peer_url,
            "initial-cluster": f"default={peer_url}",
        },
        build.path: {
            "etcd-servers": client_url,
            "bind-address": "127.0.0.1",
            "advertise-address": "127.0.0.1",
            "secure-port": secure,
            "cert-dir": directory / "certs",
            "endpoint-reconciler-type": "none",
            "token-auth-file": directory / "tokens.csv",
            "anonymous-auth": "false",
            "authorization-mode": "AlwaysAllow",
            "service-account-issuer": "https://driftcheck.invalid",
            "service-account-key-file": directory / "sa.key",
            "service-account-signing-key-file": directory / "sa.key",
            "service-cluster-ip-range": "192.0.2.0/24",
            "enable-priority-and-fairness": "false",
            "watch-cache": "false",
            "disable-admission-plugins": "NamespaceLifecycle",
            "egress-selector-config-file": _write_egress_config(directory),
        },
    }
    if build.minor < (1, 24):
        commands[build.path]["insecure-port"] = 0
    log = directory / "log"
    with log.open("wb") as output:
        # An empty environment: ETCD_* variables and proxies are the user's, and not meant for these.
        options = {"stdout": output, "stderr": output, "cwd": directory}
        # Nothing outlives the run, so etcd need not wait for the disk.
        environment = {"ETCD_UNSUPPORTED_ARCH": "arm64", "ETCD_UNSAFE_NO_FSYNC": "true"}
        children = [
            workspace.spawn([program, *(f"--{flag}={value}" for flag, value in flags.items())], environment, **options)
            for program, flags in commands.items()
        ]
    certificate = directory / "certs" / "apiserver.crt"
    access = Access(f"https://127.0.0.1:{secure}", f"Bearer {token}", ca_file=str(certificate), is_ours=True)
    client = ApiClient(http, access)

    def is_ready() -> bool:
        if any(child.poll() is not None for child in children):
            for child in children:
                kill_process(child)
            last_words = " ".join(log.read_text(errors="replace").split("\n")[-4:])
            raise _ExitedError(f"--prove could not start its API server: {last_words}")
        try:
            return certificate.with_suffix(".key").exists() and client.serves("/readyz")
        except CheckError:
            return False  # Not listening yet.

    wait_for("become ready", is_ready)
    return client


def _write_egress_config(directory: Path) -> Path:
    """Write settings that send each call to a webhook through a socket that does not exist, and return their path."""
    connection = {"proxyProtocol": "HTTPConnect", "transport": {"uds": {"udsName": str(directory / "nowhere")}}}
    settings = {
        "apiVersion": "apiserver.k8s.io/v1beta1",
        "kind": "EgressSelectorConfiguration",
        "egressSelections": [{"name": name, "connection": connection} for name in ("cluster", "controlplane")],
    }
    path = directory / "egress.json"
    path.write_text(json.dumps(settings))
    return path


def _make_signing_key() -> str:
    """Make the key for service accounts that the server insists on, though none is used. On P-256, random bytes do."""
    der = bytes.fromhex("30310201010420") + b"\x01" + os.urandom(31) + bytes.fromhex("a00a06082a8648ce3d030107")
    return f"-----BEGIN EC PRIVATE KEY-----\n{base64.encodebytes(der).decode()}-----END EC PRIVATE KEY-----\n"
