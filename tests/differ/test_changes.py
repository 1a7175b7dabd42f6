"""What lies outside the schemas: each change reaches its rule, or is reported as unrecognised."""

import subprocess
import sys

import pytest

import driftcheck
from driftcheck.differ.changes import find_changed_keys
from driftcheck.limits import NESTING
from tests.support.build import crd, version, write


def findings(old, new):
    (result,) = driftcheck.check(release=write("old.yaml", old), chart=write("new.yaml", new)).results
    return [(each.rule, each.reference, each.candidate) for each in result.findings if each.effect != "hazard"]


def with_keys(in_spec, in_version):
    body = crd(versions=[version() | in_version])
    return body | {"spec": body["spec"] | in_spec}


@pytest.mark.parametrize("key", ["future", "__future", "a'\"[0]"])
@pytest.mark.parametrize(("old", "new"), [(1, True), ("a\nb", "a\nc"), ([1, 2], [2, 1]), ({"a": 1, "b": 1}, {"c": 1})])
def test_a_change_that_no_rule_takes_is_reported_once_as_unrecognised(key, old, new):
    expected = [("keyword-unrecognised", old, new)]
    assert findings(with_keys({key: old}, {}), with_keys({key: new}, {})) == expected
    assert findings(with_keys({}, {key: old}), with_keys({}, {key: new})) == expected


def test_subresources_that_come_together_each_reach_their_rule():
    both = {"status": {}, "scale": {"specReplicasPath": ".spec.a", "statusReplicasPath": ".status.a"}}
    found = findings(with_keys({}, {"subresources": {}}), with_keys({}, {"subresources": both}))
    assert {rule for rule, _, _ in found} == {"status-subresource-changed", "scale-subresource-added"}


def test_the_deepest_value_that_is_read_can_be_compared():
    old, new = 1, 2
    for _ in range(NESTING):
        old, new = {"a": old}, {"a": new}
    assert find_changed_keys(old, new) == (("a",) * NESTING,)


@pytest.mark.parametrize(("annotations", "is_imported"), [(None, False), ({"a": "b"}, True)])
def test_deepdiff_is_imported_only_for_a_change_outside_the_schemas(annotations, is_imported):
    old = write("old.yaml", crd())
    new = write("new.yaml", crd({"type": "integer"}, annotations=annotations))
    code = "import sys, driftcheck; driftcheck.diff(*sys.argv[1:]); print('deepdiff' in sys.modules)"
    done = subprocess.run([sys.executable, "-c", code, old, new], capture_output=True, text=True, check=True)
    assert done.stdout.strip() == str(is_imported)
