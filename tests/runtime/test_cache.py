import os
import subprocess
from pathlib import Path

import pytest

import driftcheck
from tests.support.build import BARE, COMMAND, FREE, as_yaml, chart, crd, error, publish, rules, write
from tests.support.toolbox import BIN, HELM3_BIN

LOST = ["preserve-unknown-fields-lost"]


def entries():
    return list(Path(os.environ["DRIFTCHECK_CACHE_DIR"], "entries").iterdir())


@pytest.fixture
def sources(github, web):
    github.release("acme/widget", "v1.0.0", {"crds.yaml": as_yaml(crd(FREE))})
    return "github:acme/widget", publish(web, [("1.0.0", "1.0.0", crd(BARE))])


def test_offline_answers_from_the_cache_and_makes_no_connection(github, web, sources):
    assert "--offline" in error(driftcheck.check(*sources, offline=True))
    assert github.requests == web.requests == []
    online = driftcheck.check(*sources)
    before = len(github.requests), len(web.requests)
    offline = driftcheck.check(*sources, offline=True)
    assert offline.results[0].findings == online.results[0].findings
    assert "Offline" in offline.results[0].notes[0]
    assert (len(github.requests), len(web.requests)) == before


def test_a_republished_chart_is_seen_at_once(web, sources):
    assert rules(driftcheck.check(*sources)) == LOST
    publish(web, [("1.0.0", "1.0.0", crd(FREE))])
    assert rules(driftcheck.check(*sources)) == []


def test_no_change_of_input_hides_behind_the_cache(monkeypatch):
    def template(condition):
        return (
            as_yaml(crd(FREE))
            .decode()
            .replace(
                "x-kubernetes-preserve-unknown-fields: true",
                f"{{{{ if {condition} }}}}x-kubernetes-preserve-unknown-fields: true{{{{ end }}}}",
            )
        )

    def check(**options):
        return rules(driftcheck.check("release.yaml", "chart", **options))

    write("release.yaml", crd(FREE))
    chart(
        "chart",
        {
            "templates/c.yaml": template(
                'and (ne (toString .Values.k) "0") (hasPrefix "v4" .Capabilities.HelmVersion.Version)'
            )
        },
    )
    assert (check(), check(set=["k=0"]), check()) == ([], LOST, [])
    assert (check(values=[write("v.yaml", "k: 1")]), check(values=[write("v.yaml", "k: 0")])) == ([], LOST)
    for directory, expected in ((BIN, []), (HELM3_BIN, LOST)):
        # A version manager's shim stays the same file while the helm behind it changes.
        shim = write("shims/helm", '#!/bin/sh\nexec "$REAL_HELM" "$@"\n')
        os.chmod(shim, 0o755)
        for first in (directory, Path("shims").absolute()):
            with monkeypatch.context() as patch:
                patch.setenv("REAL_HELM", str(directory / "helm"))
                patch.setenv("PATH", f"{first}{os.pathsep}{os.environ['PATH']}")
                assert check() == expected
    stamp = os.stat("chart/templates/c.yaml")
    write("chart/templates/c.yaml", Path("chart/templates/c.yaml").read_bytes().replace(b"(ne ", b"(eq "))
    os.utime("chart/templates/c.yaml", ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    assert check() == LOST


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[: len(data) // 2],
        lambda data: b"",
        lambda data: data.replace(b"true", b"null").replace(b"error", b"info "),
    ],
    ids=["cut", "empty", "altered"],
)
def test_a_damaged_or_half_written_entry_is_a_miss(sources, damage):
    expected = driftcheck.check(*sources)
    for entry in entries():
        entry.with_suffix(".partial").write_bytes(b"left by a kill")
        entry.write_bytes(damage(entry.read_bytes()))
    assert driftcheck.check(*sources) == expected


def test_a_cache_that_cannot_be_written_is_done_without(sources, monkeypatch):
    monkeypatch.setenv("DRIFTCHECK_CACHE_DIR", write("a-file", "") + "/cache")  # Permissions would not stop root.
    assert rules(driftcheck.check(*sources)) == LOST


def test_runs_that_share_a_cache_agree(sources):
    command = [*COMMAND, "check", "--release", sources[0], "--chart", sources[1], "--format", "json"]
    runs = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(4)]
    assert len({process.communicate()[0] for process in runs}) == 1
    assert {process.returncode for process in runs} == {1}


def test_the_cache_is_bounded(monkeypatch):
    monkeypatch.setenv("DRIFTCHECK_CACHE_MIB", "0.05")
    for number in range(8):
        assert (
            rules(driftcheck.lint(write("c.yaml", crd({"type": "string", "description": str(number) * 20_000})))) == []
        )
    assert 0 < sum(entry.stat().st_size for entry in entries()) <= 0.05 * 2**20


def test_a_cached_answer_is_the_same_in_every_field():
    old = chart("old", {"crds/c.yaml": as_yaml(crd(FREE))})
    new = chart("new", {"templates/c.yaml": as_yaml(crd(BARE))})
    write("release.yaml", crd(FREE))
    chart("more", {"crds/c.yaml": as_yaml(crd(FREE)), "crds/d.yaml": as_yaml(crd(FREE)).replace(b"idget", b"adget")})
    upgrade, drift = driftcheck.diff(old, new), driftcheck.check("release.yaml", "more")
    assert any(finding.commands for finding in upgrade.results[0].findings)
    assert drift.results[0].unchecked
    assert (driftcheck.diff(old, new), driftcheck.check("release.yaml", "more")) == (upgrade, drift)
