"""Which server --prove starts, and what it says about that."""

import os
import shutil
import socket

import pytest

from driftcheck.errors import CheckError
from driftcheck.prove.builds import find_nearest_server
from driftcheck.runtime import conda
from driftcheck.runtime.context import Runtime
from tests.prove.test_prove import UNCOMPILED
from tests.support.build import crd, result, run, version, webhook, widget, write
from tests.support.toolbox import need


@pytest.fixture
def fetches(monkeypatch):
    """The packages that are asked of conda-forge. Each is an empty program."""
    need("kube-apiserver")
    asked = []

    def install(name, spec, prefix, downloads):
        asked.append(spec)
        os.chmod(write(prefix / "bin" / name, "#!/bin/sh\n"), 0o755)

    monkeypatch.setattr(conda, "_install", install)
    return asked


@pytest.mark.parametrize(
    ("asked", "fetched"), [(16, "1.21.2"), (26, "1.25.3"), (27, "1.29.4"), (33, "1.33.4"), (34, None), (40, None)]
)
def test_the_nearest_build_is_fetched_unless_it_is_on_path(fetches, asked, fetched):
    with Runtime() as runtime:
        build = find_nearest_server(runtime.programs, (1, asked))
    assert fetches == ([f"kubernetes-server=={fetched}"] if fetched else [])
    assert (build.path == shutil.which("kube-apiserver")) == (fetched is None)


def test_offline_it_is_the_nearest_at_hand(fetches):
    with Runtime() as runtime:
        find_nearest_server(runtime.programs, (1, 30))
    with Runtime(offline=True) as runtime:
        builds = [find_nearest_server(runtime.programs, (1, minor)) for minor in (29, 31, 33)]
    assert [build.minor for build in builds] == [(1, 30), (1, 30), (1, 34)]


def test_the_server_of_the_version_asked_for_judges():
    """Only from 1.31 may a new rule use the format library."""
    rule = {"rule": "!format.dns1123Label().validate(self).hasValue()"}
    write("c.yaml", crd({"type": "string", "maxLength": 9, "x-kubernetes-validations": [rule]}))
    found = result("lint", "c.yaml", "--prove", "--kube-version", "1.30.0", code=1)
    assert [(each["rule"], each["proof"]) for each in found["findings"]] == [("cel-compile-failed", "confirmed")]
    assert (found["notes"], found["unchecked"]) == (["--prove ran kube-apiserver 1.30.3."], [])

    said = run("lint", "c.yaml", "--prove", "--kube-version", "1.29.0", "--offline", code=1).stdout
    assert "1.29 itself was not tried: 1.30.3 is the nearest" in " ".join(said.split())


def test_an_older_server_fails_nothing_by_itself(cluster):
    found = cluster.proved(os.path.abspath(write("c.yaml", UNCOMPILED)), kube_version="1.36.0")
    assert [each.severity for each in found.findings if each.rule == "server-refused"] == ["warning"]
    assert [each.what for each in found.unchecked] == ["server"]


def test_the_server_cannot_reach_a_webhook(cluster):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        conversion = webhook(url=f"https://127.0.0.1:{listener.getsockname()[1]}/convert")
        cluster.apply(crd(versions=[version(storage=False), version(name="v2")], conversion=conversion))
        with pytest.raises(CheckError, match="conversion webhook"):
            cluster.call("POST", "/apis/example.test/v1/namespaces/a/widgets", widget("a"))
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
