"""OpenShift's and Gateway API's own test objects, with the real server's verdicts."""

import json

from driftcheck.crd.documents import Reader
from driftcheck.crd.resource import Resource
from driftcheck.rules.drift.site import Terms
from driftcheck.rules.objects.manifests import OBJECT_REJECTED, object_claims
from tests.support.build import parsed
from tests.support.corpus import recorded


def resource(body):
    return Resource(Reader().file("object.json", json.dumps(body).encode())[0])


def test_each_object_is_refused_exactly_where_the_server_refused_it(needs_corpus):
    wrong, terms = [], Terms("", "the CRD", (1, 34), False)
    for entry in recorded("objects"):
        crd = parsed(entry["crd"])
        for case in entry["cases"]:
            stored = resource(case["stored"]) if case["request"] == "update" else None
            claims = object_claims(resource(case["object"]), None, crd, terms, stored)
            if any(claim.rule is OBJECT_REJECTED for claim in claims) == case["accepted"]:
                wrong.append(case["name"])
    assert wrong == []
