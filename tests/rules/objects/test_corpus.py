"""OpenShift's and Gateway API's own test objects, with the real server's verdicts."""

import json

import driftcheck
from tests.support.build import write
from tests.support.corpus import recorded


def test_each_object_is_refused_exactly_where_the_server_refused_it(needs_corpus):
    wrong = []
    for entry in recorded("objects"):
        source = write("crd.json", json.dumps(entry["crd"]))
        for case in entry["cases"]:
            stored = [write("stored.json", json.dumps(case["stored"]))] if case["request"] == "update" else []
            report = driftcheck.lint(source, manifests=[write("sent.json", json.dumps(case["object"]))], stored=stored)
            if any(finding.rule == "object-rejected" for finding in report.results[0].findings) == case["accepted"]:
                wrong.append(case["name"])
    assert wrong == []
