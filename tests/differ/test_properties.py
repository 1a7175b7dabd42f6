import json
from random import Random

import pytest
import yaml
from deepdiff import DeepDiff

from driftcheck.apiserver.admit import admit, find_lost_keys, value_at
from driftcheck.differ.crds import compare
from driftcheck.normalizer.definition import Crd
from driftcheck.normalizer.documents import DocumentReader
from driftcheck.rules.rule import DiffContext
from tests.support import generate, quick
from tests.support.build import cases, crd, parsed, widget

SEEDS = quick.pick_seeds(6)


def shuffled(random, value, key=None):
    if isinstance(value, dict):
        return {name: shuffled(random, value[name], name) for name in random.sample(list(value), len(value))}
    if isinstance(value, list):
        items = [shuffled(random, item) for item in value]
        return random.sample(items, len(items)) if key in ("required", "enum", "oneOf", "versions") else items
    return float(value) if type(value) is int and random.random() < 0.5 else value


@pytest.mark.parametrize("seed", SEEDS)
def test_a_reordered_or_reformatted_copy_is_silent(seed):
    random = Random(seed)
    bodies = [crd(generate.schema(random)) for _ in range(40)] + [
        case["chart"] for case in cases("drift.jsonl")[seed::6]
    ]
    for body in bodies:
        text = yaml.safe_dump(
            shuffled(random, body),
            sort_keys=False,
            default_flow_style=random.choice((True, False, None)),
            default_style=None,
            indent=random.choice((2, 4)),
            width=random.choice((30, 200)),
        )
        # PyYAML leaves y and n bare, which Kubernetes reads as booleans.
        if '"y"' not in json.dumps(body) and '"n"' not in json.dumps(body):
            assert compare(parsed(body), Crd(DocumentReader().file("copy", text.encode())[0]), DiffContext()) == []
        assert compare(parsed(body), parsed(body), DiffContext()) == []


@pytest.mark.parametrize("seed", SEEDS)
def test_whatever_deepdiff_sees_is_a_finding(seed):
    random = Random(seed)
    pairs = [tuple(map(crd, generate.pair(random))) for _ in range(60)]
    pairs += [(case["chart"], case["release"]) for case in cases("drift.jsonl")[seed::6]]
    for old, new in (map(parsed, pair) for pair in pairs):
        assert not DeepDiff(old.spec, new.spec) or compare(old, new, DiffContext())


def missed_harm(random, tries=40):
    """An object that is harmed although no finding says so."""
    before, after = generate.pair(random)
    old, new = parsed(crd(before)), parsed(crd(after))
    violations = compare(old, new, DiffContext())
    effects = {violation.effect for violation in violations}
    if effects & {"pruned", "rejected", "unknown"} or any(
        violation.rule.id == "null-handled-differently" for violation in violations
    ):
        return None
    for sent in (widget(generate.value(random, before)) for _ in range(tries)):
        first, second = admit(sent, old.spec), admit(sent, new.spec)
        if first.stored is None or first.dropped:
            continue
        is_harmed = second.stored is None or any(
            value_at(sent, keys) is not None for keys in find_lost_keys(sent, second.stored)
        )
        if is_harmed or (first.stored != second.stored and "altered" not in effects):
            return before, after, sent["spec"]
    return None


@pytest.mark.parametrize("seed", SEEDS)
def test_no_object_is_harmed_without_a_finding(seed):
    random = Random(seed)
    assert [missed for _ in range(150) if (missed := missed_harm(random))] == []
