"""The smallest whole object that the reference accepts and the candidate damages."""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

from driftcheck.apiserver import nodes, samples
from driftcheck.apiserver.admit import admit, lost
from driftcheck.apiserver.effort import Budget
from driftcheck.apiserver.samples import Sampler
from driftcheck.model import ITEMS, VALUES, Schema, Steps

_MOST_TRIES = 24
_NAME = "witness"


class Aim(NamedTuple):
    """What a witness is to show, and where."""

    effect: str
    version: str | None
    steps: Steps
    examples: tuple[Any, ...]
    """Values that may show it at that place."""


class Witness(NamedTuple):
    """A create if nothing is stored, a read-back if nothing is sent, and otherwise an update."""

    stored: dict[str, Any] | None
    sent: dict[str, Any] | None


def build_witness(
    aim: Aim, reference: dict[str, Any], candidate: dict[str, Any] | None, budget: Budget | None = None
) -> Witness | None:
    """An object that shows the claim when put through both canonical specs, or None. CEL is not evaluated."""
    sampler = Sampler(budget or Budget())
    served = nodes.served_versions(reference)
    effect, steps = aim.effect, aim.steps
    for version in [aim.version] if aim.version in served else served:
        old = nodes.root_schema(reference, version)
        new = nodes.root_schema(candidate, version) if candidate and version in candidate["versions"] else {}
        head = {"apiVersion": f"{reference.get('group')}/{version}", "kind": reference["names"].get("kind")}
        for body in itertools.islice(_along(sampler, steps, old, new, aim.examples), _MOST_TRIES):
            if not isinstance(body, dict) or not isinstance(body.get("metadata", {}), dict):
                continue
            witness = head | {"metadata": {"name": _name(sampler, old, new)} | body.get("metadata", {})}
            witness |= {key: value for key, value in body.items() if key not in witness}
            if "spec" not in witness and not steps and not aim.examples:
                witness.update(("spec", value) for value in sampler.best(nodes.child(old, "spec") or nodes.FORBIDDEN))
            if _shows(witness, effect, steps, reference, candidate):
                return Witness(None, witness)
    return None


def meets_rules(value: Any, node: Schema | None) -> bool:
    """Whether any CEL rule runs when the value is created. Only a real server can then say that it is accepted."""
    if node is None or node is nodes.ANYTHING:
        return False
    if any("oldSelf" not in rule.get("rule", "") or "optionalOldSelf" in rule for rule in node.get(nodes.RULES, ())):
        return True
    if isinstance(value, list):
        return any(meets_rules(item, nodes.items(node)) for item in value)
    return isinstance(value, dict) and any(meets_rules(item, nodes.child(node, name)) for name, item in value.items())


def _shows(witness: Any, effect: str, steps: Steps, reference: Any, candidate: Any) -> bool:
    before = admit(witness, reference, with_status="status" in witness)
    if before.stored is None or before.dropped:
        return False
    if candidate is None:
        return effect == "rejected"
    after = admit(witness, candidate, made_for=reference, with_status="status" in witness)
    if effect == "rejected":
        return any(_is_near(refusal.keys, steps) for refusal in after.refusals)
    return after.stored is not None and any(_is_near(keys, steps) for keys in lost(witness, after.stored))


def _is_near(keys: Steps, steps: Steps) -> bool:
    """One place is the other, or lies below it."""
    return all(not isinstance(step, str) or key == step for key, step in zip(keys, steps, strict=False))


def _name(sampler: Sampler, old: Schema, new: Schema) -> str:
    field = nodes.descend(old, ("metadata", "name")) or {}
    other = nodes.descend(new, ("metadata", "name")) or {}
    if samples.fits(_NAME, field) and samples.fits(_NAME, other):
        return _NAME
    return str(next(iter(sampler.best(field, other)), _NAME))


def _along(sampler: Sampler, steps: Steps, old: Schema, new: Schema, examples: tuple[Any, ...]) -> Iterator[Any]:
    """Values for `old` with something at `steps`, and all that must stand beside it."""
    if not steps:
        yield from examples or _leaves(sampler, old, new)
        return
    step, inner = steps[0], nodes.child(old, steps[0])
    if inner is None:
        return
    for value in _along(sampler, steps[1:], inner, nodes.child(new, step) or {}, examples):
        if step == ITEMS:
            yield sampler.lists_of_size(old, max(old.get("minItems", 0), new.get("minItems", 0)), [value], new)
        else:
            options = sampler.skeletons(old, new, {other_key(old, new) if step == VALUES else str(step): value})
            yield from itertools.islice((item for item in itertools.islice(options, 64) if _holds(item, old)), 2)


def _holds(value: dict[str, Any], node: Schema) -> bool:
    return not samples.branches(node) or samples.fits(value, node)


def _leaves(sampler: Sampler, old: Schema, new: Schema) -> Iterator[Any]:
    """A value with something in it says more than an empty one."""
    if old.get("type") == "array":
        yield sampler.lists_of_size(old, max(old.get("minItems", 0), 1))
    elif type(old.get("additionalProperties")) is dict:
        yield from itertools.islice(_along(sampler, (VALUES,), old, new, ()), 1)
    yield from itertools.islice(sampler.samples(old, new), 4)


def other_key(*schemas: Schema) -> str:
    """A key that none of the schemas declares."""
    names = ("example" + "x" * number for number in itertools.count())
    return next(name for name in names if all(name not in schema.get("properties", ()) for schema in schemas))
