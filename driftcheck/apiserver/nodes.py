"""Answer questions about one node of a canonical schema, and about the versions of a canonical spec.

A "junctor" is Kubernetes' word for allOf, anyOf, oneOf and not.
"""

import itertools
import re
from collections.abc import Callable, Iterator
from typing import Any

from driftcheck.model import ITEMS, VALUES, Schema, Steps

Spec = dict[str, Any]
"""A CRD's canonical spec."""

PRESERVE = "x-kubernetes-preserve-unknown-fields"
EMBEDDED = "x-kubernetes-embedded-resource"
INT_OR_STRING = "x-kubernetes-int-or-string"
LIST_TYPE = "x-kubernetes-list-type"
LIST_KEYS = "x-kubernetes-list-map-keys"
MAP_TYPE = "x-kubernetes-map-type"
RULES = "x-kubernetes-validations"
EXTENSIONS = (PRESERVE, EMBEDDED, INT_OR_STRING, LIST_TYPE, LIST_KEYS, MAP_TYPE, RULES)
JUNCTORS = ("allOf", "anyOf", "oneOf", "not")
INT_OR_STRING_BRANCHES = [{"type": "integer"}, {"type": "string"}]
"""The `anyOf` that only restates x-kubernetes-int-or-string."""

ALL_KINDS = frozenset({"string", "integer", "number", "boolean", "object", "array"})
CONVERTED = ("byte", "date", "date-time", "duration")
"""The formats whose text CEL turns into another type."""

# Stand-ins for a field that no schema declares. They are told apart by identity.
ANYTHING: Schema = {PRESERVE: True, "nullable": True}
"""Under x-kubernetes-preserve-unknown-fields."""
SHALLOW: Schema = {"nullable": True}
"""Under `additionalProperties: true`, which keeps the key but prunes inside its value."""
FORBIDDEN: Schema = {"not": {}}
"""Under `additionalProperties: false`."""

_TEXT: Schema = {"type": "string"}
_RECORDS: Schema = {"type": "array", "items": {"type": "object", PRESERVE: True}}
OBJECT_META: Schema = {
    "type": "object",
    "properties": {
        **dict.fromkeys(("name", "generateName", "namespace", "selfLink", "uid", "resourceVersion"), _TEXT),
        **{name: {"type": "string", "nullable": True} for name in ("creationTimestamp", "deletionTimestamp")},
        **{name: {"type": "integer"} for name in ("generation", "deletionGracePeriodSeconds")},
        **{name: {"type": "object", "additionalProperties": _TEXT} for name in ("labels", "annotations")},
        "finalizers": {"type": "array", "items": _TEXT},
        "ownerReferences": _RECORDS,
        "managedFields": _RECORDS,
    },
}
NAME: Schema = {
    "type": "string",
    "minLength": 1,
    "maxLength": 253,
    "pattern": r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$",
}
"""What the server asks of every object's name."""
RESOURCE_FIELDS = {"apiVersion": _TEXT, "kind": _TEXT, "metadata": OBJECT_META}


def kinds(node: Schema) -> frozenset[str]:
    """Return the kinds of value that the node's type admits, as `values.schema_type_of` names them."""
    if INT_OR_STRING in node:
        return frozenset({"integer", "string"})
    if "type" not in node:
        return ALL_KINDS
    return frozenset({"integer", "number"} if node["type"] == "number" else {node["type"]})


def cel_type(node: Schema) -> str:
    """Return the node's type, or its format where CEL goes by that. It is empty where it depends on the value."""
    is_converted = node.get("type") == "string" and node.get("format") in CONVERTED
    return str(node["format"] if is_converted else node.get("type", ""))


def declared_children(node: Schema) -> Iterator[tuple[str | int, Schema]]:
    """Yield each node that is written directly below this one, with the step that leads to it."""
    yield from node.get("properties", {}).items()
    for step, keyword in ((ITEMS, "items"), (VALUES, "additionalProperties")):
        if type(node.get(keyword)) is dict:
            yield step, node[keyword]


def map_children(node: Schema, change: Callable[[Schema], Schema]) -> Schema:
    """Return a copy of the node with `change` applied to each node that is written directly below it."""
    below = {key: change(node[key]) for key in ("items", "additionalProperties") if type(node.get(key)) is dict}
    if "properties" in node:
        below["properties"] = {name: change(field) for name, field in node["properties"].items()}
    return node | below


def pick_undeclared_key(*schemas: Schema) -> str:
    """Make up a key that none of the schemas declares."""
    names = ("example" + "x" * number for number in itertools.count())
    return next(name for name in names if all(name not in schema.get("properties", ()) for schema in schemas))


def fields(node: Schema) -> dict[str, Schema]:
    """Return the schema of each declared field, with apiVersion, kind and metadata if the node is a resource."""
    declared: dict[str, Schema] = node.get("properties", {})
    if EMBEDDED not in node:
        return declared
    return declared | {name: _overlay(implicit, declared.get(name)) for name, implicit in RESOURCE_FIELDS.items()}


def undeclared_schema(node: Schema) -> Schema | None:
    """Return the schema for fields that the node does not declare, or None if the server drops them."""
    extra = node.get("additionalProperties")
    if extra is None:
        return ANYTHING if PRESERVE in node else None
    return SHALLOW if extra is True else FORBIDDEN if extra is False else extra


def items(node: Schema) -> Schema:
    """Return the schema of an array's items. They inherit its x-kubernetes-preserve-unknown-fields."""
    item: Schema | None = node.get("items")
    if item is None:
        return ANYTHING if PRESERVE in node else SHALLOW
    return item | {PRESERVE: True} if PRESERVE in node else item


def child(node: Schema, step: str | int) -> Schema | None:
    """Return the schema one step below the node, or None if the server drops what stands there."""
    if step == ITEMS:
        return items(node)
    return undeclared_schema(node) if step == VALUES else fields(node).get(str(step), undeclared_schema(node))


def descend(node: Schema | None, steps: Steps) -> Schema | None:
    """Return the schema at these steps below the node, or None if the server drops what stands there."""
    for step in steps:
        node = None if node is None else child(node, step)
    return node


def mandatory_fields(node: Schema) -> set[str]:
    """Return the fields that a user must write: those that are `required` and have no default."""
    declared = node.get("properties", {})
    return {name for name in node.get("required", ()) if "default" not in declared.get(name, ())}


def always_present(node: Schema) -> set[str]:
    """Return the fields that every accepted object has, once it is defaulted."""
    return {*node.get("required", ()), *defaults(node)}


def defaults(node: Schema) -> dict[str, Any]:
    """Return the default of each field that has one."""
    return {name: field["default"] for name, field in node.get("properties", {}).items() if "default" in field}


def is_stand_in(node: Schema | None) -> bool:
    """Tell whether the node is `ANYTHING`, `SHALLOW` or `FORBIDDEN`, which stand in for undeclared fields."""
    return node is ANYTHING or node is SHALLOW or node is FORBIDDEN


def root_schema(spec: Spec, version: str) -> Schema:
    """Return a version's schema as the server uses it: the root is a resource, and a legacy CRD may prune nothing."""
    schema: Schema = spec["versions"][version]["schema"] | {EMBEDDED: True}
    return _preserve_everywhere(schema) if spec.get("preserveUnknownFields") else schema


def find_root_schema(spec: Spec, version: str) -> Schema | None:
    """Return a version's schema as `root_schema` does, or None if the CRD lacks that version."""
    return root_schema(spec, version) if version in spec["versions"] else None


def has_webhook(spec: Spec) -> bool:
    """Tell whether the CRD converts between versions with a webhook."""
    return bool(spec["conversion"]["strategy"] != "None")


def has_one_version(*specs: Spec) -> bool:
    """Tell whether each spec has only one version. The server then never calls a conversion webhook."""
    return all(len(spec["versions"]) == 1 for spec in specs)


def storage_version(spec: Spec) -> str | None:
    """Return the name of the version in which objects are stored, or None."""
    return next((name for name, version in spec["versions"].items() if version.get("storage")), None)


def served_versions(spec: Spec) -> list[str]:
    """Return the names of the versions that are served."""
    return [name for name, version in spec["versions"].items() if version.get("served")]


def preferred_version(spec: Spec) -> str:
    """Return the served version that kubectl uses when none is named: v2, then v1, v1beta2, v1beta1, v1alpha1."""
    return min(served_versions(spec), key=rank_version)


def rank_version(name: str) -> tuple[int, int, int, str]:
    """Return the key by which Kubernetes sorts versions, the preferred one first."""
    found = re.fullmatch(r"v(\d{1,18})(?:(beta|alpha)(\d{1,18}))?", name)
    if not found:
        return 3, 0, 0, name
    return (None, "beta", "alpha").index(found[2]), -int(found[1]), -int(found[3] or 0), name


def _preserve_everywhere(node: Schema) -> Schema:
    """Return the schema with x-kubernetes-preserve-unknown-fields on every node."""
    marked = map_children(node, _preserve_everywhere) | {PRESERVE: True}
    if marked.get("additionalProperties") is True:
        del marked["additionalProperties"]
    return marked


def _overlay(implicit: Schema, declared: Schema | None) -> Schema:
    """Merge a declared schema into that of a resource's own field. It can add checks, but not change what is kept."""
    if declared is None:
        return implicit
    if declared.get("type", implicit["type"]) != implicit["type"]:
        return declared
    merged = implicit | {key: value for key, value in declared.items() if key != PRESERVE}
    if implicit is OBJECT_META:
        written = declared.get("properties", {})
        merged["properties"] = {
            name: _overlay(field, written.get(name)) for name, field in implicit["properties"].items()
        }
        merged.pop("additionalProperties", None)
    elif implicit is _RECORDS:
        merged[PRESERVE] = True
    return merged
