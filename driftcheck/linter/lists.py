"""The API server's checks on list and map types."""

from collections.abc import Iterator

from driftcheck.apiserver.nodes import LIST_KEYS, LIST_TYPE, MAP_TYPE
from driftcheck.linter.visit import LintNode, on_nodes
from driftcheck.model import Schema
from driftcheck.rules.rule import Rule, Violation
from driftcheck.values import quote_value
from driftcheck.versions import KubeVersion

LIST_TYPE_INVALID = Rule.stopping_install(
    "list-type-invalid",
    "A list or map type does not fit the node or its items.",
    "Use `set` for scalars, and `map` with keys for objects.",
)


@on_nodes(LIST_TYPE, LIST_KEYS, MAP_TYPE)
def check_list_types(node: LintNode, kube: KubeVersion) -> Iterator[Violation]:
    """Report a list type or a map type that does not fit the node or its items."""
    schema, rule = node.schema, LIST_TYPE_INVALID
    kind, keys, item = schema.get(LIST_TYPE), schema.get(LIST_KEYS, []), schema.get("items", {})
    if schema.get(MAP_TYPE, "atomic") not in ("atomic", "granular"):
        fault = f"{quote_value(schema[MAP_TYPE])} is not a map type"
        yield node.refusal(rule, fault, "Use atomic or granular", MAP_TYPE)
    if kind is None and not keys:
        return
    if kind not in ("atomic", "set", "map", None):
        yield node.refusal(rule, f"{quote_value(kind)} is not a list type", "Use atomic, set or map", LIST_TYPE)
    elif schema.get("type") != "array":
        yield node.refusal(rule, f"{LIST_TYPE} belongs on an array", "Remove it, or set type: array", LIST_TYPE)
    elif bool(keys) != (kind == "map"):
        yield node.refusal(rule, f"{LIST_KEYS} and {LIST_TYPE}: map need each other", "Set both or neither", LIST_TYPE)
    elif kind != "atomic" and item.get("nullable"):
        yield node.refusal(rule, f"the items of a {kind} list cannot be nullable", "Remove nullable")
    elif kind == "set":
        if (item.get("type") == "object" and item.get(MAP_TYPE) != "atomic") or item.get(
            LIST_TYPE, "atomic"
        ) != "atomic":
            advice = f"Give them {MAP_TYPE} or {LIST_TYPE}: atomic"
            yield node.refusal(rule, "the items of a set must be atomic", advice)
    elif kind == "map":
        if item.get("type") != "object":
            yield node.refusal(rule, "the items of a list map must be objects", f"Use {LIST_TYPE}: set for scalars")
        else:
            yield from _check_list_keys(node, keys, item, kube)


LIST_KEY_INVALID = Rule.stopping_install(
    "list-key-invalid",
    "A key of a list map is not a scalar that every item has.",
    "Make the key required, or give it a default.",
)


def _check_list_keys(node: LintNode, keys: list[str], item: Schema, kube: KubeVersion) -> Iterator[Violation]:
    for name in dict.fromkeys(keys):
        field = item.get("properties", {}).get(name)
        if keys.count(name) > 1:
            fault, advice = "is listed twice", "List it once"
        elif field is None:
            fault, advice = "is not a field of the items", "Declare it, or choose another key"
        elif field.get("type") in ("object", "array"):
            fault, advice = "is not a scalar", "Choose another key"
        elif kube < (1, 18):
            continue
        elif field.get("nullable"):
            fault, advice = "is nullable", "Remove nullable"
        elif "default" not in field and name not in item.get("required", ()):
            fault, advice = "is neither required nor defaulted", "Add it to the items' required, or give it a default"
        else:
            continue
        yield node.refusal(LIST_KEY_INVALID, f"the list key {quote_value(name)} {fault}", advice, LIST_KEYS)
