"""OpenShift's and Gateway API's own test objects, with the real server's verdicts."""

import json

from driftcheck.normalizer.documents import DocumentReader
from driftcheck.normalizer.resource import Resource
from driftcheck.objects.harm import OBJECT_REJECTED
from driftcheck.objects.manifests import check_object
from driftcheck.rules.rule import DiffContext
from tests.support.build import parsed
from tests.support.corpus import recorded


def resource(body):
    return Resource(DocumentReader().file("object.json", json.dumps(body).encode())[0])


def test_each_object_is_refused_exactly_where_the_server_refused_it(needs_corpus):
    wrong, context = [], DiffContext("", "the CRD", (1, 34), False)
    for entry in recorded("objects"):
        crd = parsed(entry["crd"])
        for case in entry["cases"]:
            stored = resource(case["stored"]) if case["request"] == "update" else None
            violations = check_object(resource(case["object"]), None, crd, context, stored)
            if any(violation.rule is OBJECT_REJECTED for violation in violations) == case["accepted"]:
                wrong.append(case["name"])
    assert wrong == []
