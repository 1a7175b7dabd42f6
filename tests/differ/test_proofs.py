"""A pass is a claim about every object, so here many objects are tried on each pair that passes."""

import json
import os
from random import Random

import pytest

from driftcheck.differ.crds import compare
from driftcheck.linter.crds import lint
from driftcheck.rules.rule import DiffContext
from driftcheck.witness.replay import is_whole, simulate_create, simulate_replace, store_whole
from tests.differ import random_rules
from tests.support.build import crd, parsed, widget

PAIRS = int(os.environ.get("PROOF_PAIRS", "100"))
KUBE = DiffContext().kube


def victim(random, schema, old, new):
    """A create or an update that the old side serves in full and the new one refuses."""
    for _ in range(80):
        first = random_rules.value(random, schema)
        if (in_etcd := store_whole(stored := widget(first), old)) is None:
            continue
        if simulate_create(stored, new).stored is None:
            return None, first
        for second in (first, *(random_rules.changed(random, first, schema) for _ in range(2))):
            before, after = (simulate_replace(stored, in_etcd, widget(second), side, KUBE) for side in (old, new))
            if is_whole(before, widget(second)) and after.stored is None:
                return first, second
    return None


def judged(seed):
    """The errors of a random pair, and a victim if there are none. None where a side is invalid."""
    random = Random(seed)
    schemas = random_rules.pair(random)
    old, new = (parsed(crd(schema)) for schema in schemas)
    if any(violation.effect == "invalid" for side in (old, new) for violation in lint(side, KUBE)):
        return None
    violations = compare(old, new, DiffContext(is_upgrade=True))
    errors = [violation for violation in violations if violation.severity == "error"]
    is_warned_of = any(violation.rule.id.startswith(("null-", "check-may-break")) for violation in violations)
    return errors, None if errors or is_warned_of else victim(random, schemas[0], old.spec, new.spec), schemas


@pytest.mark.parametrize("start", range(0, PAIRS, 100))
def test_no_object_is_refused_where_the_comparison_passes(start):
    seeds = range(start, min(start + 100, PAIRS))
    outcomes = {seed: outcome for seed in seeds if (outcome := judged(seed))}
    assert {seed: json.dumps([*schemas, found]) for seed, (_, found, schemas) in outcomes.items() if found} == {}
    errors = [violation.effect for violations, _, _ in outcomes.values() for violation in violations]
    assert len(outcomes) > len(seeds) / 2 and errors.count("unknown") < len(errors) / 10
