"""A chart whose own object is refused until the user fills in a value has not drifted."""

import driftcheck
from driftcheck.engine.options import CheckOptions
from driftcheck.engine.run import run_check
from tests.support.build import STRING, chart, crd, obj, widget, write

STRICT = crd(obj(["bucket"], bucket=STRING))


def severities(report):
    return [each.severity for each in report.results[0].findings if each.rule == "chart-object-refused"]


def test_an_object_that_the_release_refuses_too_only_warns_in_check():
    blank = chart("chart", {"crds/crd.yaml": STRICT, "templates/own.yaml": widget({"bucket": None})})
    same = driftcheck.check(write("release.yaml", STRICT), blank)
    assert (same.exit_code, severities(same)) == (0, ["warning"])
    assert severities(driftcheck.check(write("looser.yaml", crd(obj(bucket=STRING | {"nullable": True}))), blank)) == [
        "error"
    ]
    assert severities(driftcheck.lint(blank)) == ["error"]


def test_a_real_install_that_fails_for_it_is_no_drift_either(cluster):
    blank = chart("chart", {"crds/crd.yaml": STRICT, "templates/own.yaml": widget({"bucket": None})})
    options = CheckOptions(reads_config=False, prove=True, release=(write("release.yaml", STRICT),), chart=blank)
    assert run_check(cluster.runtime, options).exit_code == 0
