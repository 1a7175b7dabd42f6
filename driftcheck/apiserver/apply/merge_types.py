"""How server-side apply reads a schema: which fields it knows, and which lists and maps it merges item by item."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from driftcheck.apiserver import nodes
from driftcheck.apiserver.refusal import Refusal, RefusalKind, refuse_repeat
from driftcheck.apiserver.unknown import UnknownValue, is_known
from driftcheck.model import Schema, Steps
from driftcheck.values import canonical_json, quote_value, schema_type_of

_SCALAR_KINDS = frozenset({"string", "integer", "number", "boolean"})
_OWNER: Schema = {
    "type": "object",
    nodes.MAP_TYPE: "atomic",
    "properties": {
        **{name: {"type": "string", "default": ""} for name in ("apiVersion", "kind", "name", "uid")},
        **{name: {"type": "boolean"} for name in ("controller", "blockOwnerDeletion")},
    },
}
_METADATA: Schema = {
    "type": "object",
    "properties": nodes.OBJECT_META["properties"]
    | {
        "finalizers": {"type": "array", nodes.LIST_TYPE: "set", "items": {"type": "string"}},
        "ownerReferences": {"type": "array", nodes.LIST_TYPE: "map", nodes.LIST_KEYS: ["uid"], "items": _OWNER},
    },
}
_RESOURCE_FIELDS = nodes.RESOURCE_FIELDS | {"metadata": _METADATA}


class MergeType(NamedTuple):
    """One node of a schema, as server-side apply reads it."""

    node: Schema
    takes_any_field: bool = False
    """This node or one above it preserves unknown fields. For an apply, unlike for pruning, that holds at any depth."""

    @classmethod
    def of_version(cls, spec: nodes.Spec, version: str) -> MergeType:
        """Return the type of a whole object in one version of a CRD."""
        root = nodes.root_schema(spec, version)
        return cls(root, nodes.PRESERVE in root)

    def declares(self, name: str) -> bool:
        """Tell whether the schema names this field."""
        return name in self.node.get("properties", ()) or self._is_resource_field(name)

    def field(self, name: str) -> MergeType | None:
        """Return the type of a field, or None if an apply that has the field is refused."""
        if self._is_resource_field(name):
            return MergeType(_RESOURCE_FIELDS[name])
        declared = self.node.get("properties", {})
        schema = declared.get(name, self.node.get("additionalProperties"))
        if isinstance(schema, dict):
            return self._below(schema)
        is_free_form = self.takes_any_field or not (declared or nodes.EMBEDDED in self.node)
        return ANY_VALUE if schema is True or (schema is None and is_free_form) else None

    def item(self) -> MergeType:
        """Return the type of a list's items."""
        return self._below(self.node.get("items", {}))

    def merges(self, value: Any) -> bool:
        """Tell whether the value is a list or a map whose parts are merged and owned one by one."""
        if isinstance(value, list):
            return nodes.LIST_TYPE in self.node
        return isinstance(value, dict) and nodes.MAP_TYPE not in self.node

    @property
    def is_atomic(self) -> bool:
        """Whether the schema declares a list or a map that is replaced, and owned, as a whole."""
        return nodes.MAP_TYPE in self.node or (self.node.get("type") == "array" and nodes.LIST_TYPE not in self.node)

    def item_key(self, item: Any) -> str | None:
        """Return what `managedFields` calls an item of a set or a list map, or None if it has no usable key."""
        if self.node.get(nodes.LIST_TYPE) == "set":
            return None if item is None or isinstance(item, dict | list) else f"v:{canonical_json(item)}"
        if not isinstance(item, dict):
            return None
        filled = nodes.defaults(self.node.get("items", {})) | item
        key = {name: filled[name] for name in self.node.get(nodes.LIST_KEYS, ()) if name in filled}
        return f"k:{canonical_json(key)}" if key else None

    def kinds(self) -> frozenset[str]:
        """Return the kinds of value that can be merged here. Validation, which comes later, is stricter."""
        kind = self.node.get("type")
        if kind is None:
            return nodes.ALL_KINDS
        if kind == "string" and self.node.get("format", "byte") != "byte":
            return _SCALAR_KINDS
        return frozenset({"integer", "number"} if kind in ("integer", "number") else {kind})

    def _below(self, node: Schema) -> MergeType:
        return MergeType(node, self.takes_any_field or nodes.PRESERVE in node)

    def _is_resource_field(self, name: str) -> bool:
        return name in _RESOURCE_FIELDS and nodes.EMBEDDED in self.node


ANY_VALUE = MergeType({}, takes_any_field=True)


def check_mergeable(value: Any, kind: MergeType, keys: Steps = (), *, allows_repeats: bool) -> Iterator[Refusal]:
    """Yield each reason for which the server cannot merge a value: a wrong type, an unknown field or a bad list key.

    A stored object may repeat a key, and a manifest may not.
    """
    if value is None or type(value) is UnknownValue or kind is ANY_VALUE:
        return
    if (found := schema_type_of(value)) not in kind.kinds():
        yield Refusal(keys, f"must be of type {kind.node['type']}, not {found}", fault=RefusalKind.MISSHAPEN)
    elif isinstance(value, dict):
        for name, entry in value.items():
            if field := kind.field(name):
                yield from check_mergeable(entry, field, (*keys, name), allows_repeats=allows_repeats)
            else:
                yield Refusal((*keys, name), "is not a field of the CRD", fault=RefusalKind.UNDECLARED)
    elif isinstance(value, list):
        if kind.merges(value):
            yield from _check_item_keys(value, kind, keys, allows_repeats=allows_repeats)
        for index, item in enumerate(value):
            yield from check_mergeable(item, kind.item(), (*keys, index), allows_repeats=allows_repeats)


def _check_item_keys(items: list[Any], kind: MergeType, keys: Steps, *, allows_repeats: bool) -> Iterator[Refusal]:
    seen = set()
    for index, item in enumerate(items):
        key = kind.item_key(item)
        if key is None and type(item) is not UnknownValue:
            names = kind.node.get(nodes.LIST_KEYS)
            reason = f"needs its key, {quote_value(names)}" if names else "must be a plain value, as its list is a set"
            yield Refusal((*keys, index), reason)
        elif key and key in seen and not allows_repeats and is_known(item):
            yield refuse_repeat((*keys, index), key[2:82])
        seen.add(key)
