"""Decide whether a junctor can refuse anything that a node accepts. Junctors are allOf, anyOf, oneOf and not."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

from driftcheck.apiserver import nodes
from driftcheck.apiserver.validate import accepts
from driftcheck.model import Schema
from driftcheck.values import omit_keys
from driftcheck.witness import samples
from driftcheck.witness.samples import Sampler

Narrowings = Callable[[Schema, Schema], Iterator[Any]]
"""`narrowing.narrowings`, which calls back here for the junctors inside a branch."""

_MOST_PRESENCE_FIELDS = 10


def is_implied(wide: Schema, check: Schema, narrowings: Narrowings) -> bool:
    """Try to prove that `check`, which is one junctor, accepts all that `wide` does. False means only no proof."""
    if _presence_allows(wide, check):
        return True

    def implies(node: Schema, branch: Schema) -> bool:
        declared = node.get("properties", {})
        inner = [(declared.get(name, {}), child) for name, child in branch.get("properties", {}).items()]
        inner += [(node.get("items", {}), branch["items"])] if "items" in branch else []
        is_required = set(branch.get("required", ())) <= set(node.get("required", ()))
        return is_required and next(narrowings(node, branch), None) is None and all(implies(*pair) for pair in inner)

    base = _without_junctors(wide)
    ((keyword, wanted),) = check.items()
    if keyword == "not":
        is_excluded = "enum" in wanted and not any(samples.fits(value, wide) for value in wanted["enum"])
        return is_excluded or ("not" in wide and implies(base | wanted, wide["not"]))
    if keyword == "allOf":
        known = [wide, *(base | branch for branch in wide.get("allOf", ()))]
        return all(any(implies(node, branch) for node in known) for branch in wanted)
    if keyword == "oneOf" and len(wanted) > 1:
        return False
    cases = [base | branch for branch in wide.get("anyOf") or wide.get("oneOf") or [{}]]
    return all(any(implies(case, branch) for branch in wanted) for case in cases)


def generate_probes(sampler: Sampler, wide: Schema, check: Schema, narrowings: Narrowings) -> Iterator[Any]:
    """Yield values on both sides of each line that the junctor draws."""
    branches = samples.branches(check)
    yield from sampler.samples(wide, check)
    for branch in branches:
        for found in narrowings(_without_junctors(wide), _without_junctors(branch)):
            yield from found.examples
    for name in dict.fromkeys(samples.mentioned_fields(check)):
        field = nodes.child(wide, name)
        constraints = [branch["properties"][name] for branch in branches if name in branch.get("properties", ())]
        probes = generate_probes(sampler, field, {"anyOf": constraints}, narrowings) if field else ()
        values = itertools.islice(probes, 400)
        for value in _first_and_last(list(values), 8):
            yield from itertools.islice(sampler.minimal_objects(wide, check, {name: value}), 16)


def _first_and_last(values: list[Any], count: int) -> list[Any]:
    """Keep `count` values from each end: the simplest come first, and those at a bound last."""
    return values[:count] + values[count:][-count:]


def _presence_allows(wide: Schema, check: Schema) -> bool:
    """Try every combination of fields, to prove that a junctor which only says which go together refuses none."""
    own = {key: wide[key] for key in nodes.JUNCTORS if key in wide and _is_about_presence({key: wide[key]})}
    names = sorted({*samples.mentioned_fields(own), *samples.mentioned_fields(check)})
    if wide.get("type") != "object" or not _is_about_presence(check) or len(names) > _MOST_PRESENCE_FIELDS:
        return False
    kept = [name for name in names if nodes.child(wide, name) is not None]
    subsets = (subset for size in range(len(kept) + 1) for subset in itertools.combinations(kept, size))
    objects = (dict.fromkeys((*subset, *nodes.always_present(wide)), True) for subset in subsets)
    return all(accepts(value, check) for value in objects if accepts(value, own))


def _is_about_presence(node: Schema) -> bool:
    """Tell whether a schema uses only `required`, alone or inside junctors."""
    return node.keys() <= {"required", *nodes.JUNCTORS} and all(map(_is_about_presence, samples.branches(node)))


def _without_junctors(node: Schema) -> Schema:
    return omit_keys(node, *nodes.JUNCTORS)
