"""etcd and kube-apiserver on loopback. They live until the session ends, and know nothing of any other cluster."""

import base64
import json
import os
import secrets
import subprocess
import time
from pathlib import Path
from typing import Any, NamedTuple

from driftcheck import limits
from driftcheck.errors import CheckError
from driftcheck.net import http, tools
from driftcheck.net.access import Access
from driftcheck.net.session import Session, stop
from driftcheck.net.transport import free_ports

_STARTS = 3


class Answer(NamedTuple):
    code: int
    body: dict[str, Any]
    warning: str


class Server:
    def __init__(self, session: Session) -> None:
        self.session = session
        try:
            programs = tools.find(session, "etcd"), tools.find(session, "kube-apiserver")
        except CheckError as error:
            raise CheckError(f"--prove needs etcd and kube-apiserver. {error}") from None
        session.progress("starting a throw-away API server")
        # Another process can take a port between our choosing it and the server's binding it.
        for _ in range(_STARTS):
            if (complaint := self._start(*programs)) is None:
                self.version: str = (
                    self.call("GET", "/version").body.get("gitVersion", "").partition("-")[0].removeprefix("v")
                )
                return
        raise CheckError(f"--prove could not start its API server: {complaint}")

    def call(self, method: str, path: str, body: Any = None) -> Answer:
        for _ in range(1 + limits.RETRIES):
            response = http.request(self.session, method, self._access.home + path, self._access, body=body)
            # It turns requests away with these words while it replaces a new CRD's handler.
            if response.status < 500 or b"is shutting down" not in response.body:
                break
            time.sleep(0.2)
        try:
            value = json.loads(response.body)
        except ValueError:
            value = {"message": response.body.decode(errors="replace").strip()}
        return Answer(response.status, value, response.headers.get("warning", ""))

    def _start(self, etcd: str, apiserver: str) -> str | None:
        directory, token = self.session.scratch(), secrets.token_hex(24)
        client, peer, secure = free_ports(3)
        (directory / "tokens.csv").write_text(f"{token},driftcheck,driftcheck,system:masters\n")
        (directory / "sa.key").write_text(_signing_key())
        client_url, peer_url = f"http://127.0.0.1:{client}", f"http://127.0.0.1:{peer}"
        commands = {
            etcd: {
                "data-dir": directory / "etcd",
                "listen-client-urls": client_url,
                "advertise-client-urls": client_url,
                "listen-peer-urls": peer_url,
                "initial-advertise-peer-urls": peer_url,
                "initial-cluster": f"default={peer_url}",
            },
            apiserver: {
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
                "disable-admission-plugins": "NamespaceLifecycle",
            },
        }
        log = directory / "log"
        with log.open("wb") as output:
            # An empty environment: ETCD_* variables and proxies are the user's, and not meant for these.
            options = {"stdout": output, "stderr": output, "cwd": directory, "env": {"ETCD_UNSUPPORTED_ARCH": "arm64"}}
            children = [
                self.session.spawn([program, *(f"--{flag}={value}" for flag, value in flags.items())], **options)
                for program, flags in commands.items()
            ]
        certificate = directory / "certs" / "apiserver.crt"
        self._access = Access(f"https://127.0.0.1:{secure}", f"Bearer {token}", ca_file=str(certificate), is_ours=True)
        if self._becomes_ready(children, certificate):
            return None
        for child in children:
            stop(child)
        return " ".join(log.read_text(errors="replace").split("\n")[-4:])

    def _becomes_ready(self, children: list[subprocess.Popen[bytes]], certificate: Path) -> bool:
        deadline = time.monotonic() + limits.seconds()
        while all(child.poll() is None for child in children):
            if time.monotonic() > deadline:
                raise CheckError(
                    f"--prove's API server was not ready within {limits.seconds():g} s; DRIFTCHECK_TIMEOUT raises that."
                )
            try:
                if certificate.with_suffix(".key").exists() and self.call("GET", "/readyz").code == 200:
                    return True
            except CheckError:
                pass  # Not listening yet.
            time.sleep(0.1)
        return False


def _signing_key() -> str:
    """The server insists on a key for service accounts, though none is ever used. On P-256, random bytes are one."""
    der = bytes.fromhex("30310201010420") + b"\x01" + os.urandom(31) + bytes.fromhex("a00a06082a8648ce3d030107")
    return f"-----BEGIN EC PRIVATE KEY-----\n{base64.encodebytes(der).decode()}-----END EC PRIVATE KEY-----\n"
