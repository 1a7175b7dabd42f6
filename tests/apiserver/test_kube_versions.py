"""What depends on a Kubernetes that is newer than the server which the tests run."""

import pytest

import driftcheck
from driftcheck.apiserver.nodes import RULES
from tests.support.build import STRING, crd, rules, widget, write

INT32 = {"type": "integer", "format": "int32"}


@pytest.mark.parametrize(
    ("node", "value", "kube", "is_refused"),
    [
        (INT32, 2**31, "1.36", True),
        (INT32, -(2**31), "1.36", False),
        (INT32, 2**31, "1.35", False),
        ({"type": "array", "items": INT32}, [1, -(2**31) - 1], "1.40", True),
        ({"type": "number", "format": "float"}, 1e39, "1.36", True),
        ({"type": "number", "format": "double"}, 1e39, "1.36", False),
    ],
)
def test_a_number_is_held_to_its_format_from_1_36(node, value, kube, is_refused):
    report = driftcheck.lint(
        write("crd.yaml", crd(node)), manifests=[write("w.yaml", widget(value))], kube_version=kube
    )
    assert rules(report) == ["object-rejected"] * is_refused


def test_a_stored_number_that_no_longer_fits_is_ratcheted():
    sides = write("old.yaml", crd(INT32 | {"format": "int64"})), write("new.yaml", crd(INT32))
    assert "object-ratcheted" in rules(
        driftcheck.diff(*sides, stored=[write("w.yaml", widget(2**31))], kube_version="1.36")
    )


def test_a_newer_kubernetes_is_judged_as_the_newest_known_and_says_so():
    costly = {"type": "array", "items": STRING, RULES: [{"rule": "self.all(a, self.all(b, a.contains(b)))"}]}
    report = driftcheck.lint(write("crd.yaml", crd(costly)), kube_version="1.45")
    assert rules(report) == ["cel-too-costly"]
    assert report.results[0].notes == (
        "Kubernetes 1.45 is newer than this driftcheck knows, so it was judged as 1.36.",
    )
