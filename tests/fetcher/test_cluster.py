"""`kube:` as the old side and as the stored objects, on a real server."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import driftcheck
from driftcheck.fetcher import cluster as cluster_source
from driftcheck.inputs.release_records import read_release_records
from driftcheck.runtime.context import Runtime
from tests.rollout.parts import CRDS, GADGETS, GROWN, LOOKUP, STRICT, TEMPLATE, guarded, said, with_metadata
from tests.support.build import BARE, FREE, NAME, chart, crd, error, widget, write

OTHER = {"templates/g.yaml": GADGETS}
WIDGETS = "/apis/example.test/v1/namespaces/default/widgets"
PREFIX = "/k8s/clusters/c-1"


def owned(body, name, namespace="default"):
    marks = {"meta.helm.sh/release-name": name, "meta.helm.sh/release-namespace": namespace}
    return with_metadata(body, labels={"app.kubernetes.io/managed-by": "Helm"}, annotations=marks)


@pytest.fixture
def gate(cluster, monkeypatch):
    """The cluster below a path, as Rancher has it. It records requests, and refuses the `forbidden`."""

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            server.requests.append((self.command, self.path))
            if not self.path.startswith(PREFIX) or any(word in self.path for word in server.forbidden):
                code, body = (
                    403,
                    {"kind": "Status", "apiVersion": "v1", "status": "Failure", "reason": "Forbidden", "code": 403},
                )
            else:
                given = cluster.call("GET", self.path.removeprefix(PREFIX))
                code, body = given.code, given.body
            self.send_response(code)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = answer

        def log_message(self, *arguments):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.requests, server.forbidden = [], []
    config = {
        "clusters": [{"name": "c", "cluster": {"server": f"http://127.0.0.1:{server.server_port}{PREFIX}"}}],
        "contexts": [{"name": "gate", "context": {"cluster": "c"}}],
        "current-context": "gate",
    }
    monkeypatch.setenv("KUBECONFIG", write("kubeconfig", json.dumps(config)))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def test_the_release_is_found_by_its_marks(cluster):
    source = chart("c", OTHER | {TEMPLATE: guarded(".Values.wanted")})
    assert cluster.helm("install", "mine", source, "--set", "wanted=true").returncode == 0
    assert said(driftcheck.diff("kube:", source, set=["wanted=true"])) == []
    report = driftcheck.diff("kube:", source)
    assert said(report) == ["crd-deleted-on-upgrade"]
    assert "the Helm release mine in default" in report.results[0].notes[0]
    assert said(driftcheck.diff("kube:", source, deployer="argocd")) == ["crd-missing?"]


@pytest.mark.parametrize(
    ("installed", "files", "options", "expected"),
    [
        ([owned(crd(), "a"), owned(GADGETS, "b")], {TEMPLATE: crd()}, {}, []),
        ([crd(), owned(GADGETS, "b")], {CRDS: crd()}, {}, []),
        ([owned(crd(), "a"), GADGETS], {TEMPLATE: crd()}, {}, []),
        ([crd()], {CRDS: GROWN}, {}, ["crds-not-upgraded?"]),
        ([owned(crd(), "a")], {TEMPLATE: guarded(f"not ({LOOKUP})")}, {}, ["crd-deleted-on-upgrade"]),
        ([owned(crd(), "a")], {TEMPLATE: guarded(".Values.wanted")}, {}, ["crd-deleted-on-upgrade"]),
        ([owned(crd(), "a")], {}, {"release_name": "a"}, ["crd-deleted-on-upgrade"]),
        (
            [owned(crd(), "a"), owned(GADGETS, "b")],
            OTHER | {TEMPLATE: crd()},
            {"release_name": "a"},
            ["crd-needs-adoption"],
        ),
        ([owned(crd(), "a"), owned(GADGETS, "a", "b")], OTHER, {"namespace": "b", "release_name": "a"}, []),
    ],
)
def test_only_the_releases_crds_are_the_old_side(cluster, installed, files, options, expected):
    cluster.apply(*installed)
    assert said(driftcheck.diff("kube:", chart("c", files), **options)) == expected


def test_a_release_of_another_chart_with_the_same_crds_is_not_taken_for_this_ones(cluster):
    assert cluster.helm("install", "theirs", chart("crds", {TEMPLATE: crd()}, name="crds")).returncode == 0
    assert "belong to default/theirs" in error(driftcheck.diff("kube:", chart("a", {CRDS: crd()})))
    cluster.apply(GADGETS)
    assert said(driftcheck.diff("kube:", chart("b", {CRDS: GADGETS, TEMPLATE: crd()}))) == ["crd-needs-adoption"]


def test_a_release_is_found_when_the_chart_has_no_trace_of_its_crds(cluster):
    assert cluster.helm("install", "mine", chart("old", {TEMPLATE: crd()})).returncode == 0
    assert said(driftcheck.diff("kube:", chart("new", {}))) == ["crd-deleted-on-upgrade"]


def test_several_releases_are_listed(cluster):
    cluster.apply(owned(crd(), "a"), owned(GADGETS, "b", "other"))
    words = error(driftcheck.diff("kube:", chart("c", OTHER | {TEMPLATE: crd()})))
    assert "a in default" in words and "b in other" in words and "--release-name" in words


def test_it_only_reads_and_in_pages(cluster, gate, monkeypatch):
    monkeypatch.setattr(cluster_source, "_CRDS_IN_A_PAGE", 1)
    monkeypatch.setattr(cluster_source, "_OBJECTS_IN_A_PAGE", 2)
    cluster.apply(crd(FREE), GADGETS)
    for number in range(5):
        cluster.call("POST", WIDGETS, widget({"a": 1} if number == 4 else {}, f"w{number}"))
    (found,) = driftcheck.diff("kube:gate", write("new.yaml", crd(BARE)), stored=["kube:gate"]).results
    assert (found.objects_tried, [each.object for each in found.findings if each.object]) == (5, ["Widget default/w4"])
    assert {method for method, _ in gate.requests} == {"GET"}
    continued = [path for _, path in gate.requests if "continue=" in path]
    assert sum("/widgets?" in path for path in continued) == 2
    assert any("/customresourcedefinitions?" in path for path in continued)


def test_a_kind_that_may_not_be_listed_is_unchecked(cluster, gate):
    cluster.apply(crd())
    gate.forbidden.append("/widgets")
    (found,) = driftcheck.diff("kube:", chart("c", {CRDS: STRICT}), stored=["kube:"]).results
    assert [(each.what, each.crd) for each in found.unchecked] == [("stored", NAME)]
    assert "you may not list" in found.unchecked[0].detail


def test_release_records_that_may_not_be_listed_are_unchecked(gate):
    gate.forbidden.append("/secrets")
    with Runtime() as runtime:
        (gap,) = read_release_records(runtime, "").unchecked
    assert "you may not list Secrets in all namespaces" in gap.detail


def test_crds_that_may_not_be_listed_are_an_error(cluster, gate):
    gate.forbidden.append("/customresourcedefinitions")
    assert "the right to list CRDs" in error(driftcheck.diff("kube:", chart("c", {CRDS: crd()})))
