"""Rules about lists and maps: which items may repeat, and how server-side apply merges them."""

import itertools
from collections.abc import Iterator
from typing import Any

from driftcheck.apiserver import nodes
from driftcheck.differ.node_pair import NodePair
from driftcheck.model import Schema
from driftcheck.rules.rule import Rule, Violation
from driftcheck.values import pick_keys, quote_value
from driftcheck.witness.samples import Sampler

LIST_TYPE_NARROWED = Rule(
    "list-type-narrowed", "rejected", "A list became a set or a map, which refuses repeated items."
)
LIST_KEYS_NARROWED = Rule(
    "list-keys-narrowed", "rejected", "A list map lost a key, so items that differ only in it count as repeats."
)
LIST_KEYS_CHANGED = Rule(
    "list-keys-changed",
    "altered",
    "A list map has other keys. Server-side apply then adds items that it would have merged.",
    always_fails=True,
)
LIST_TYPE_CHANGED = Rule(
    "list-type-changed",
    "altered",
    "Server-side apply merges a list differently, so one writer can overwrite another's items.",
)
LIST_DUPLICATES_ACCEPTED = Rule(
    "list-duplicates-accepted",
    "loosened",
    "A list accepts repeated items. It lies in an atomic parent, so merging is unchanged.",
)


def compare_list_type(place: NodePair) -> Iterator[Violation]:
    """Report a changed list type or changed list keys, which refuse repeated items or alter server-side apply."""
    if "array" not in nodes.kinds(place.old) & nodes.kinds(place.new):
        return
    old, new = (node.get(nodes.LIST_TYPE, "atomic") for node in (place.old, place.new))
    old_keys, new_keys = (node.get(nodes.LIST_KEYS, []) for node in (place.old, place.new))
    if (old, old_keys) == (new, new_keys):
        return
    keyword = nodes.LIST_KEYS if old == new else nodes.LIST_TYPE
    contrast = place.context.contrast(_describe_list_type(place.old), _describe_list_type(place.new))
    if _can_collide(place.old, place.new):
        what = f"the same {' and '.join(new_keys)}" if new_keys else "the same value"
        message = f"A list in which two items have {what} is refused: {contrast}."
        rule = LIST_KEYS_NARROWED if old == new else LIST_TYPE_NARROWED
        examples = tuple(_colliding_lists(place.sampler(), place.old, new_keys))
        check = pick_keys(place.new, nodes.LIST_TYPE, nodes.LIST_KEYS)
        yield place.violation(rule, message, keyword, examples=examples, check=check, contrast=contrast)
    elif place.in_atomic:
        if _can_collide(place.new, place.old):
            yield place.violation(LIST_DUPLICATES_ACCEPTED, f"Repeated items are accepted: {contrast}.", keyword)
    elif old == new:
        yield place.violation(LIST_KEYS_CHANGED, f"Server-side apply matches items by other keys: {contrast}.", keyword)
    else:
        how = "replaces this list whole" if new == "atomic" else "merges this list differently"
        yield place.violation(LIST_TYPE_CHANGED, f"Server-side apply {how}: {contrast}.", keyword)


MAP_TYPE_CHANGED = Rule(
    "map-type-changed",
    "altered",
    "`x-kubernetes-map-type` differs, so server-side apply merges or replaces an object differently.",
)


def compare_map_type(place: NodePair) -> Iterator[Violation]:
    """Report a change in whether server-side apply replaces an object whole."""
    is_atomic = place.new.get(nodes.MAP_TYPE) == "atomic"
    if is_atomic == (place.old.get(nodes.MAP_TYPE) == "atomic") or place.in_atomic:
        return
    if "object" in nodes.kinds(place.old) & nodes.kinds(place.new):
        how = "replaces this object whole" if is_atomic else "merges this object field by field"
        message = (
            f"Server-side apply {how}: {place.context.new} {'has' if is_atomic else 'lost'} {nodes.MAP_TYPE}: atomic."
        )
        yield place.violation(MAP_TYPE_CHANGED, message, nodes.MAP_TYPE)


def _can_collide(wide: Schema, narrow: Schema) -> bool:
    """Tell whether two items that are distinct to the first list can count as one to the second."""
    old, new = (node.get(nodes.LIST_TYPE) for node in (wide, narrow))
    if new is None or wide.get("maxItems", 2) < 2:
        return False
    if old is None or new == "set":
        return old is None
    item = nodes.items(wide)
    if old == "set" and nodes.undeclared_schema(item) is not None:
        return True
    return not set(wide.get(nodes.LIST_KEYS) or nodes.fields(item)) <= set(narrow.get(nodes.LIST_KEYS, ()))


def _colliding_lists(sampler: Sampler, node: Schema, keys: list[str]) -> Iterator[list[Any]]:
    """Yield lists that the node accepts, in which two items have the same values for these keys."""
    item, size = nodes.items(node), node.get("minItems", 0)
    if nodes.LIST_TYPE not in node:
        pairs = [[value, value] for value in sampler.best(item | {"required": [*item.get("required", ()), *keys]})]
    else:
        distinguishing = [name for name in node.get(nodes.LIST_KEYS) or nodes.fields(item) if name not in keys]
        pairs = [list(itertools.islice(sampler.variants(item, name), 2)) for name in distinguishing[:3]]
    return (sampler.build_list(node, size, pair) for pair in pairs)


def _describe_list_type(node: Schema) -> str:
    if nodes.LIST_KEYS in node:
        return f"a list map keyed by {quote_value(node[nodes.LIST_KEYS])}"
    return f"a list of type {node[nodes.LIST_TYPE]}" if nodes.LIST_TYPE in node else "an atomic list"
