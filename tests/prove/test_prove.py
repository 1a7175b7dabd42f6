"""Against a real etcd and kube-apiserver."""

import glob
import json
import os
import signal
import subprocess
import time
from collections import Counter
from pathlib import Path
from random import Random

import pytest
import rattler.exceptions

import driftcheck
from driftcheck.apiserver.nodes import RULES as CEL
from driftcheck.differ.crds import compare
from driftcheck.errors import CheckError
from driftcheck.model import Deployer
from driftcheck.prove.client import wait_for
from driftcheck.prove.refusals import try_create
from driftcheck.prove.server import start_server
from driftcheck.prove.trials import Trial, run_trials
from driftcheck.prove.verdicts import judge_trial
from driftcheck.rules.rule import DiffContext
from driftcheck.runtime.context import Runtime
from tests.support import generate
from tests.support.build import (
    BARE,
    COMMAND,
    DEMO,
    FREE,
    STRING,
    as_yaml,
    crd,
    error,
    obj,
    parsed,
    result,
    results,
    rules,
    run,
    version,
    webhook,
    widget,
    write,
)
from tests.support.corpus import KEDA, PAIRS, keda_chart, keda_release, sample, truth
from tests.support.programs import CRDS, kubeconfig


@pytest.fixture
def server(cluster):
    return cluster.client


def processes_under(directory):
    lines = subprocess.run(["ps", "-eww", "-o", "args"], capture_output=True, text=True, check=True).stdout.splitlines()
    return [line for line in lines if str(directory) in line]


def test_the_linter_agrees_with_the_server_on_mutated_crds(server):
    random = Random(int(os.environ.get("PROVE_SEED", 1)))
    for _ in range(int(os.environ.get("PROVE_PAIRS", 40)) * 8):
        body = crd(generate.mutated(random, generate.schema(random, 2)))
        words = try_create(server, parsed(body), Deployer.HELM)
        assert generate.is_valid(body) == (words is None), (body, words)


def test_witnesses_of_one_name_do_not_collide(server):
    def with_status(**fields):
        return parsed(
            crd(
                versions=[
                    version(
                        subresources={"status": {}},
                        schema={"openAPIV3Schema": obj(spec=obj(**fields), status=obj(**fields))},
                    )
                ]
            )
        )

    old, new = with_status(x=STRING), with_status()
    trials = [Trial(old, new, sent) for sent in (widget("a"), widget("a") | {"spec": {}, "status": {"x": "a"}}) * 20]
    assert {
        judge_trial("pruned", trial, outcome)[0]
        for trial, outcome in zip(trials, run_trials(server, trials), strict=True)
    } == {"confirmed"}


def test_a_crd_too_large_to_store_is_the_servers_answer(server):
    huge = parsed(crd(FREE | {"description": "x" * 1_700_000}))
    (outcome,) = run_trials(server, [Trial(None, huge, widget({}))])
    assert "too large" in outcome.after.words


def test_with_one_version_a_webhook_is_never_called(server, web):
    # This does not speak TLS, so a call would fail the request.
    body = crd(plural="singles", conversion=webhook(url=web.url.replace("http:", "https:")))
    path = "/apis/example.test/v1/namespaces/default/singles"
    assert server.call("POST", CRDS, body).code == 201
    wait_for("serve it", lambda: server.serves(path))
    assert server.call("POST", path, widget("a") | {"kind": "Single"}).code == 201
    assert server.call("GET", f"{path}/w").body["spec"] == {"x": "a"}
    server.call("DELETE", f"{CRDS}/singles.example.test")
    wait_for("delete it", lambda: not server.serves(f"{CRDS}/singles.example.test"))


def test_what_follows_from_a_cel_rule_refuses_nothing_more(server):
    random = Random(int(os.environ.get("PROVE_SEED", 1)))
    fields = obj(a={"type": "integer"}, b=STRING)
    values = [a | b for a in ({}, {"a": 1}, {"a": 2}, {"a": 3}) for b in ({}, {"b": "x"}, {"b": "y"})]
    trials = []
    while len(trials) < len(values) * int(os.environ.get("PROVE_PAIRS", 40)) // 2:
        old, new = (parsed(crd(fields | {CEL: [{"rule": generate.cel(random)}]})) for _ in range(2))
        if [violation.rule.id for violation in compare(old, new, DiffContext())] in (
            ["cel-widened"],
            ["schema-equivalent"],
        ):
            trials += [Trial(old, new, widget(value)) for value in values]
    codes = {(outcome.before.code, outcome.after.code) for outcome in run_trials(server, trials)}
    assert codes == {(201, 201), (422, 201), (422, 422)}


def test_a_schema_that_pins_its_api_version_is_judged_under_its_own_group(server):
    def pinned(field, **root):
        return parsed(crd(versions=[version(schema={"openAPIV3Schema": obj(apiVersion=field, spec=FREE) | root})]))

    crds = [
        pinned(STRING | {"enum": ["example.test/v1"]}),
        pinned(STRING | {"pattern": r"^example\.test/"}),
        pinned(STRING, **{CEL: [{"rule": "self.apiVersion == 'example.test/v1'"}]}),
        pinned(STRING | {"enum": ["example.test/v2"]}),
    ]
    outcomes = run_trials(server, [Trial(None, each, widget("a")) for each in crds])
    assert [outcome.after.code for outcome in outcomes] == [201, 201, 201, 422]


def test_behind_a_webhook_the_storage_version_does_not_prune(server, web):
    def converted(first):
        versions = [version(first, storage=False), version(BARE, "v2")]
        return parsed(crd(versions=versions, conversion=webhook(url=web.url.replace("http:", "https:"))))

    (outcome,) = run_trials(server, [trial := Trial(converted(obj(a=STRING)), converted(BARE), widget({"a": "b"}))])
    assert judge_trial("pruned", trial, outcome)[0] == "confirmed"


def test_a_wrong_claim_is_refuted(server):
    (outcome,) = run_trials(server, [trial := Trial(parsed(crd(FREE)), parsed(crd(FREE)), widget({"a": 1}))])
    assert [judge_trial(effect, trial, outcome)[0] for effect in ("pruned", "rejected")] == ["refuted", "refuted"]


def test_a_cluster_as_either_side(server, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", "none")
    assert "kubectl" in error(driftcheck.lint("kube:"))
    monkeypatch.setenv("KUBECONFIG", kubeconfig(server, "test"))
    first, second = version(FREE), version(FREE, "v2")
    installed = crd(versions=[first | {"storage": False}, second])
    assert "API groups" in error(driftcheck.diff("kube:", write("same.yaml", installed)))
    foreign = crd(group="other.test") | {"metadata": {"name": "widgets.other.test"}}
    assert [server.call("POST", CRDS, body).code for body in (installed, foreign)] == [201, 201]
    assert rules(driftcheck.diff("kube:", "same.yaml")) == rules(driftcheck.check("same.yaml", "kube:test")) == []
    dropping = write("dropping.yaml", crd(versions=[second]))
    assert rules(driftcheck.diff("kube:", dropping)) == ["version-missing"]
    for _ in range(20):  # The server's own controllers are writing the status too.
        live = server.call("GET", f"{CRDS}/widgets.example.test").body
        if (
            server.call(
                "PUT",
                f"{CRDS}/widgets.example.test/status",
                live | {"status": live["status"] | {"storedVersions": ["v1", "v2"]}},
            ).code
            == 200
        ):
            break
    assert rules(driftcheck.diff("kube:", dropping)) == ["stored-version-dropped", "version-missing"]
    assert "get-contexts" in error(driftcheck.lint("kube:nowhere"))
    assert [server.call("DELETE", f"{CRDS}/{body['metadata']['name']}").code for body in (installed, foreign)] == [
        200,
        200,
    ]


def test_prove_marks_findings_finds_what_needs_cel_and_leaves_nothing(tmp_path, web):
    costly = {"type": "array", "items": STRING, CEL: [{"rule": "self.all(a, self.exists_one(b, a == b))"}]}
    guarded = {CEL: [{"rule": "!has(self.a) || self.a != 'no'"}]}
    write("old.yaml", as_yaml(crd(obj(a=STRING, b=STRING)), crd(plural="gones")))
    write("new.yaml", as_yaml(crd(obj(a=STRING) | guarded), crd(costly, plural="costs"), crd({}, plural="untypeds")))
    write("mine.yaml", as_yaml(widget({"b": "kept"}), widget({"a": "no"}, "refused")))
    (scratch := tmp_path / "scratch").mkdir()
    write(
        "kubeconfig",
        {
            "current-context": "c",
            "clusters": [{"name": "c", "cluster": {"server": web.url}}],
            "contexts": [{"name": "c", "context": {"cluster": "c"}}],
        },
    )
    found = result(
        "diff",
        "old.yaml",
        "new.yaml",
        "--prove",
        "--offline",
        "--manifests",
        "mine.yaml",
        code=1,
        TMPDIR=str(scratch),
        KUBECONFIG="kubeconfig",
    )
    proofs = {finding["rule"]: finding for finding in found["findings"] if finding["severity"] == "error"}
    confirmed = ("field-missing", "crd-missing", "cel-too-costly", "type-invalid", "object-pruned", "object-rejected")
    assert {rule: finding["proof"] for rule, finding in proofs.items()} == dict.fromkeys(
        (*confirmed, "cel-narrowed"), "confirmed"
    )
    assert (
        "exceeds budget" in proofs["cel-too-costly"]["proof_detail"]
        and "unknown field" in proofs["field-missing"]["proof_detail"]
    )
    assert (list(scratch.iterdir()), processes_under(scratch), web.requests) == ([], [], [])


@pytest.mark.parametrize("interruption", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_leaves_nothing(tmp_path, interruption):
    (scratch := tmp_path / "scratch").mkdir()
    write(
        "driftcheck.toml",
        "".join(
            f'[[target]]\nname = "{name}"\nchart = "{DEMO}/chart"\nrelease = "{DEMO}/release.yaml"\n' for name in "ab"
        ),
    )
    with subprocess.Popen(
        [*COMMAND, "check", "--prove"],
        env=os.environ | {"TMPDIR": str(scratch), "DRIFTCHECK_DEBUG": ""},
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        # Unlike Path.rglob, this is not upset by a directory that goes while it looks.
        while not glob.glob("*/*/certs/apiserver.key", root_dir=scratch) and process.poll() is None:
            time.sleep(0.05)
        process.send_signal(interruption)
        assert (process.communicate()[1], process.returncode) == (b"Interrupted.\n", 130)
    assert (list(scratch.iterdir()), processes_under(scratch)) == ([], [])


def test_without_a_server_build_it_says_so():
    Path("empty").mkdir()
    said = run("lint", write("c.yaml", crd(BARE)), "--prove", "--offline", code=2, PATH="empty").stderr
    assert "--prove needs etcd and kube-apiserver" in said


def test_a_platform_with_no_server_build_is_told_so(monkeypatch):
    async def nothing_fits(*arguments, **options):
        raise rattler.exceptions.SolverError("no candidates")

    monkeypatch.setenv("PATH", "empty")
    monkeypatch.setattr(rattler, "solve", nothing_fits)
    with Runtime() as runtime, pytest.raises(CheckError, match=r"--prove needs .* no build of etcd.* this platform"):
        start_server(runtime)


def test_the_server_confirms_the_corpus(needs_corpus):
    sides = [
        (keda_chart(number), keda_release(answer["app_version"]), [])
        for number, answer in truth(KEDA).items()
        if answer["expect"] == "fail"
    ]
    sides += [
        (pair / "chart.tgz", pair / "release.yaml.gz", truth(pair)["helm_set"])
        for pair in PAIRS
        if truth(pair)["expect"] == "fail"
    ]
    write(
        "driftcheck.toml",
        "".join(
            f'[[target]]\nname = "t{index}"\nchart = "{side[0]}"\nrelease = "{side[1]}"\nset = {json.dumps(side[2])}\n'
            for index, side in enumerate(sample(sides))
        ),
    )
    # With this deployer helm is not rehearsed, which would take minutes.
    checked = results("check", "--prove", "--deployer", "argocd-ssa", code=1)
    findings = [finding for item in checked for finding in item["findings"]]
    proofs = Counter(finding["proof"] for finding in findings if finding["effect"] in ("pruned", "rejected"))
    print(proofs)
    assert proofs["confirmed"] >= 0.9 * proofs.total(), Counter(finding["proof_detail"] for finding in findings)
    assert not any(finding["proof"] == "refuted" or finding["rule"] == "server-refused" for finding in findings)


# driftcheck compiles only so much CEL, and the server compiles the rest.
PADDING = [{"rule": f"self != '{letter * 80_000}'"} for letter in "abcd"]
UNCOMPILED = crd(STRING | {"maxLength": 9, CEL: [*PADDING, {"rule": "self.nothing"}]})
EXAMPLES = {"server-refused": lambda: result("lint", write("c.yaml", UNCOMPILED), "--prove")}
