from random import Random

import pytest

import driftcheck
from tests.support.build import as_yaml, chart, crd, rules, webhook


@pytest.mark.parametrize(
    ("file", "size", "expected"),
    [
        ("files/a", 600_000, []),
        ("files/a", 730_000, ["release-nearly-too-big"]),
        ("files/a", 800_000, ["release-too-big"]),
        ("charts/sub/files/a", 800_000, []),
    ],
)
def test_the_size_of_helms_secret(file, size, expected):
    files = {
        "crds/c.yaml": crd(),
        "charts/sub/Chart.yaml": "apiVersion: v2\nname: sub\nversion: 1.0.0\n",
        file: Random(0).randbytes(size),
    }
    assert rules(driftcheck.lint(chart("chart", files))) == expected


@pytest.mark.parametrize(
    ("namespace", "expected"), [("system", ["webhook-service-missing"]), ("{{ .Release.Namespace }}", [])]
)
def test_a_webhooks_service_must_be_the_charts(namespace, expected):
    body = as_yaml(crd(conversion=webhook(service={"name": "hook", "namespace": "NS"}))).replace(
        b"NS", namespace.encode()
    )
    service = as_yaml({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "hook"}})
    assert rules(driftcheck.lint(chart("chart", {"templates/all.yaml": body + b"---\n" + service}))) == expected


def with_file(size):
    return driftcheck.lint(chart("chart", {"crds/c.yaml": crd(), "files/a": Random(0).randbytes(size)}))


EXAMPLES = {
    "release-nearly-too-big": lambda: with_file(730_000),
    "release-too-big": lambda: with_file(800_000),
    "webhook-service-missing": lambda: driftcheck.lint(
        chart("chart", {"crds/c.yaml": crd(conversion=webhook(service={"name": "hook", "namespace": "system"}))})
    ),
}
