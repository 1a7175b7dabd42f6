"""Against real registries on loopback."""

import base64
import json
import subprocess

import pytest

import driftcheck
from driftcheck.runtime.transport import free_ports
from tests.support import programs
from tests.support.build import BARE, FREE, as_yaml, crd, error, packaged, results, rules, write
from tests.support.programs import serving

PASSWORD = "pa55word"
HTPASSWD = "me:$2y$05$NQivH1SBJeP2ht8.Am1tFuhl11mIkzHkN88oB1uIfj/XMpbvDCsmu"


def push(host, version, app, schema):
    archive = write("chart.tgz", packaged({"crds/c.yaml": crd(schema)}, version=version, app=app))
    programs.push(host, archive)
    return f"oci://{host}/charts/widget"


def test_a_public_registry(github, web):
    (port,) = free_ports(1)
    github.release("acme/widget", "v1.0.0", {"crds.yaml": as_yaml(crd(FREE))})
    with serving(["crane", "registry", "serve", f"--address=127.0.0.1:{port}"], port) as host:
        for version, app, schema in (
            ("0.9.0", "1.0.0", BARE),
            ("0.9.1+build", "1.0.0", FREE),
            ("v0.10.0", "2.0.0", FREE),
            ("1.0.0-rc.1", "2.0.0", FREE),
        ):
            source = push(host, version, app, schema)
        image = source.removeprefix("oci://")
        subprocess.run(["crane", "tag", f"{image}:0.9.0", "4815162"], check=True, capture_output=True)
        digest = subprocess.check_output(["crane", "digest", f"{image}:0.9.0"], text=True).strip()
        chosen = {"": "v0.10.0", "@>=0.9": "v0.10.0", "@0.9": "0.9.1+build", f":0.9.0@{digest}": "0.9.0"}
        for suffix, version in (chosen | {f"@{digest}": "0.9.0"}).items():
            assert driftcheck.lint(source + suffix).results[0].candidate.version == version
        assert "digest" in error(driftcheck.lint(f"{source}:v0.10.0@{digest}"))
        assert rules(driftcheck.check("github:acme/widget", source + "@0.9.0")) == ["preserve-unknown-fields-lost"]
        assert driftcheck.check("github:acme/widget@v1.0.0", source).results[0].candidate.version == "0.9.1+build"
        assert [
            result["status"]
            for result in results(
                "history", "--release", "github:acme/widget", "--chart", source, "--versions", "0.9.x"
            )
        ] == ["fail", "pass"]
        assert "helm could not pull" in error(driftcheck.lint(source + "@7.0.0"))
        web.files["/index.yaml"] = as_yaml(
            {"entries": {"widget": [{"version": "0.9.0", "digest": "0" * 64, "urls": [source + ":0.9.0"]}]}}
        )
        assert rules(driftcheck.lint(f"helm:{web.url}/widget")) == []
        push(host, "0.9.0", "1.0.0", FREE)
        assert rules(driftcheck.check("github:acme/widget", source + "@0.9.0")) == []
    assert rules(driftcheck.lint(source, offline=True)) == []


@pytest.mark.parametrize("variable", ["HELM_REGISTRY_CONFIG", "DOCKER_CONFIG"])
def test_a_private_registry_with_stored_credentials(system_program, tmp_path, monkeypatch, variable):
    (port,) = free_ports(1)
    settings = {
        "version": 0.1,
        "storage": {"inmemory": {}},
        "http": {"addr": f"127.0.0.1:{port}"},
        "auth": {"htpasswd": {"realm": "test", "path": write(tmp_path / "htpasswd", HTPASSWD + "\n")}},
    }
    with serving([system_program("docker-registry"), "serve", write("registry.yaml", settings)], port) as host:
        login = write(
            tmp_path / "login" / "config.json",
            json.dumps({"auths": {host: {"auth": base64.b64encode(f"me:{PASSWORD}".encode()).decode()}}}),
        )
        with monkeypatch.context() as patch:
            patch.setenv(variable, login if variable.startswith("HELM") else str(tmp_path / "login"))
            source = push(host, "1.0.0", "1.0.0", FREE)
            assert rules(driftcheck.lint(source)) == []
        assert "helm registry login" in error(driftcheck.lint(source))
        assert "helm registry login" in error(driftcheck.lint(source + "@1.0.0"))
