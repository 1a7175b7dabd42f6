"""The short text report of `audit`."""

from driftcheck.differ.crds import compare
from driftcheck.engine.judge import rejudge
from driftcheck.inputs.findings import make_finding
from driftcheck.model import Report, Result, Side
from driftcheck.report.style import Style
from driftcheck.report.text import render
from driftcheck.rules.rule import DiffContext
from tests.audit.parts import NEW, OLD
from tests.support.build import crd, parsed, run, write


def test_many_crds_with_one_harm_share_a_line():
    pairs = ((parsed(crd(NEW, plural=name)), parsed(crd(OLD, plural=name))) for name in ("cogs", "nuts", "pins"))
    findings = tuple(make_finding(each) for pair in pairs for each in compare(*pair, DiffContext()))
    result = Result(target="a/b", status="fail", command="audit", candidate=Side("kube:"), findings=findings)
    assert "  error  3 CRDs prune fields that the chart has: cogs, nuts, pins\n" in render(Report((result,)), Style())


def test_a_saved_audit_with_errors_fails_under_any_threshold_for_errors():
    found = tuple(make_finding(each) for each in compare(parsed(crd(NEW)), parsed(crd(OLD)), DiffContext()))
    saved = Result(target="a/b", status="fail", command="audit", findings=found, objects_tried=1)
    assert rejudge(saved, "affected").exit_code == 1


def test_offline_fetches_no_kubectl(tmp_path):
    done = run("audit", "--offline", code=2, PATH=str(tmp_path), DRIFTCHECK_CACHE_DIR=str(tmp_path / "empty"))
    assert "kubectl is not on PATH or in the cache" in done.stderr


def test_a_kubeconfig_without_a_context():
    assert "no context is current" in run("audit", code=2, KUBECONFIG=write("empty", "{}")).stderr
