"""What each Kubernetes allows in a new rule, and in one that is installed. RECORD_CEL=1 asks the servers again."""

import base64
import json
import os
import urllib.request

import pytest

from driftcheck.apiserver.nodes import RULES
from driftcheck.linter.crds import lint_in_full
from driftcheck.prove.definitions import CRDS
from driftcheck.runtime.workspace import Workspace
from driftcheck.versions import parse_kube_version
from tests.support.build import NAME, STRING, crd, obj, parsed
from tests.support.cel_rules import Generator, array, disagreements, text
from tests.support.cluster import started
from tests.support.toolbox import ROOT

RECORDED = ROOT / "tests" / "cases" / "cel-libraries.json"
VERSIONS = ("1.29.4", "1.30.3", "1.31.4", "1.32.3", "1.33.4", "1.34.3")
SCHEMA = obj(s=text(9), namespace=text(9), l=array(text(9), 3), long=array(STRING))
asks_servers = pytest.mark.skipif(not os.environ.get("RECORD_CEL"), reason="set RECORD_CEL=1: it fetches six servers")


def with_rule(rule, description="d"):
    return crd(SCHEMA | {RULES: [{"rule": rule}], "description": description})


def our_verdict(rule, version):
    def is_taken(new, old=None):
        violations = lint_in_full(
            parsed(new), parse_kube_version(version), known=old and parsed(old), is_upgrade=bool(old)
        ).violations
        return not any(violation.effect == "invalid" for violation in violations)

    body = with_rule(rule)
    return verdict(is_taken(body), is_taken(with_rule(rule, "other"), body), is_taken(body, body))


def verdict(as_new, when_installed, when_unchanged):
    return "new" if as_new else "installed" if when_installed else "unchanged" if when_unchanged else "never"


@pytest.mark.parametrize("version", VERSIONS)
def test_the_recorded_verdicts(version):
    recorded = {
        rule: verdicts.split()[VERSIONS.index(version)] for rule, verdicts in json.loads(RECORDED.read_text()).items()
    }
    assert {rule: our_verdict(rule, version) for rule in recorded} == recorded


def install_unasked(etcd, rule):
    """Writes the rule past the server's checks, as a newer server would have left it."""

    def call(verb, **fields):
        body = json.dumps({name: base64.b64encode(value.encode()).decode() for name, value in fields.items()})
        with urllib.request.urlopen(f"{etcd}/v3/kv/{verb}", body.encode()) as answer:
            return json.load(answer)

    key = f"/registry/apiextensions.k8s.io/customresourcedefinitions/{NAME}"
    stored = json.loads(base64.b64decode(call("range", key=key)["kvs"][0]["value"]))
    stored["spec"]["validation"] = with_rule(rule)["spec"]["versions"][0]["schema"]
    call("put", key=key, value=json.dumps(stored))


@asks_servers
@pytest.mark.parametrize("version", VERSIONS)
def test_record(version, monkeypatch):
    flags, spawn = [], Workspace.spawn
    monkeypatch.setattr(
        Workspace, "spawn", lambda self, words, *rest, **more: flags.extend(words) or spawn(self, words, *rest, **more)
    )
    recorded = {rule: verdicts.split() for rule, verdicts in json.loads(RECORDED.read_text()).items()}
    with started(version) as cluster:
        assert cluster.call("GET", "/version").body["minor"].rstrip("+") == version.split(".")[1]
        etcd = next(str(flag).partition("=")[2] for flag in flags if str(flag).startswith("--etcd-servers"))
        new = {rule: cluster.refusal(with_rule(rule)) is None for rule in recorded}
        cluster.apply(with_rule("true"))
        for rule, verdicts in recorded.items():
            install_unasked(etcd, rule)
            live = cluster.call("GET", f"{CRDS}/{NAME}").body
            specs = (with_rule(rule, "other")["spec"], with_rule(rule)["spec"])
            updates = (cluster.call("PUT", f"{CRDS}/{NAME}?dryRun=All", live | {"spec": spec}) for spec in specs)
            verdicts[VERSIONS.index(version)] = verdict(new[rule], *(answer.code == 200 for answer in updates))
    RECORDED.write_text(json.dumps({rule: " ".join(each) for rule, each in recorded.items()}, indent=1) + "\n")


@asks_servers
@pytest.mark.parametrize("version", VERSIONS)
def test_seeded_rules_compile_and_cost_as_on_each_server(version):
    kube, wrong = parse_kube_version(version), []
    with started(version) as cluster:
        for seed in range(int(os.environ.get("CEL_BATCHES", 10))):
            generator = Generator(seed, kube)
            wrong += disagreements(cluster, [generator.rule() for _ in range(100)], kube)
    assert wrong == []
