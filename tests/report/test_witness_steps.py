"""The steps that show a finding on a server, run as they are printed."""

import shlex

import pytest

import driftcheck
from driftcheck.report.wording import witness_steps
from tests.support.build import STRING, crd, obj, version, write


def with_schema(part, schema):
    root = obj(**{part: schema})
    return crd(versions=[version(subresources={"status": {}}, schema={"openAPIV3Schema": root})])


@pytest.mark.parametrize("part", ["spec", "status"])
@pytest.mark.parametrize(
    ("schema", "words"),
    [(obj(other=STRING), "Warning: unknown field"), (obj(a=STRING | {"enum": ["only"]}), "Unsupported value")],
    ids=["pruned", "rejected"],
)
def test_the_server_shows_the_finding(cluster, part, schema, words):
    old, new = with_schema(part, obj(a=STRING)), with_schema(part, schema)
    cluster.apply(new)
    (result,) = driftcheck.diff(write("old.yaml", old), write("new.yaml", new)).results
    (finding,) = result.active("error", "warning")
    for step, witness in witness_steps(finding):
        done = cluster.run(*shlex.split(step.split("`")[1]), stdin=witness)
    assert words in done.stderr
