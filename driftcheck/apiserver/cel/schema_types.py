"""A schema's node as a rule sees it: its type, and how large the server takes its values to be."""

from __future__ import annotations

from functools import cached_property

from driftcheck.apiserver.cel import types
from driftcheck.apiserver.cel.names import escape, unescape
from driftcheck.apiserver.cel.types import Type
from driftcheck.apiserver.nodes import EMBEDDED, INT_OR_STRING
from driftcheck.model import ITEMS, VALUES, Schema, Steps, format_path
from driftcheck.versions import KubeVersion

REQUEST_BYTES = 3 * 1024 * 1024
_LONGEST_TEXT = REQUEST_BYTES - 2
_SCALARS = {"boolean": types.BOOL, "integer": types.INT, "number": types.DOUBLE, "string": types.STRING}
_FORMATS = {"byte": types.BYTES, "duration": types.DURATION, "date": types.TIMESTAMP, "date-time": types.TIMESTAMP}
_FORMAT_BYTES = {"duration": (3, 32), "date": (12, 12), "date-time": (21, 32)}
"""The least and the most, as JSON."""
_LEAST_BYTES = {"bool": 4, "int": 1, "double": 1, "dyn": 1}
_TEXT = {"type": "string"}
_RESOURCE_FIELDS: dict[str, Schema] = {
    "apiVersion": _TEXT,
    "kind": _TEXT,
    "metadata": {"type": "object", "properties": {"name": _TEXT, "generateName": _TEXT}},
}


class CelNode:
    """A schema node with its CEL type and size. Children are worked out on first use, as a rule names few of them."""

    def __init__(self, schema: Schema, steps: Steps, kube: KubeVersion) -> None:
        self.schema, self.steps, self._kube = schema, steps, kube
        self._children: dict[str | int, CelNode | None] = {}
        self.properties: dict[str, Schema] = schema.get("properties", {})
        if (not steps or schema.get(EMBEDDED)) and not _declares(self.properties, _RESOURCE_FIELDS):
            self.properties = self.properties | _RESOURCE_FIELDS

    @cached_property
    def type(self) -> Type | None:
        """The node's CEL type. None if rules cannot see the node: it has no type, or its items have none."""
        kind = self.schema.get("type")
        if self.schema.get(INT_OR_STRING):
            return types.DYN
        if kind == "object" and not isinstance(self.schema.get("additionalProperties"), dict):
            return Type(f"object at {format_path(self.steps)}")
        if kind in ("array", "object"):
            if not (self.element and self.element.type):
                return None
            if kind == "array":
                return Type("list", (self.element.type,))
            return Type("map", (types.STRING, self.element.type))
        return _FORMATS.get(self._format) or _SCALARS.get(kind or "")

    @property
    def element(self) -> CelNode | None:
        """The node of a list's items, or of a map's values."""
        return self.child(ITEMS if self.schema.get("type") == "array" else VALUES)

    def child(self, step: str | int) -> CelNode | None:
        """Return the node one step below, or None if rules cannot see it."""
        if step not in self._children:
            keyword = "items" if step == ITEMS else "additionalProperties"
            schema = self.properties.get(step) if isinstance(step, str) else self.schema.get(keyword)
            child = CelNode(schema, (*self.steps, step), self._kube) if isinstance(schema, dict) else None
            self._children[step] = child if child and child.type else None
        return self._children[step]

    def field(self, written: str) -> CelNode | None:
        """Return the node of a field, by its escaped name in a rule, or None."""
        name = unescape(written)
        return self.child(name) if escape(name) == written and self.schema.get("type") == "object" else None

    @cached_property
    def missing_bound(self) -> str | None:
        """The keyword that would tell the server the node's size, if the node lacks it."""
        match self.type.name if self.type else "":
            case "list":
                keyword = "maxItems"
            case "map":
                keyword = "maxProperties"
            case "string" if self.schema.get("enum"):
                return None
            case "dyn" if self._kube < (1, 34):
                return None
            case "string" | "bytes" | "dyn":
                keyword = "maxLength"
            case _:
                return None
        return None if keyword in self.schema else keyword

    @cached_property
    def most_elements(self) -> int:
        """The most items, entries or bytes that a value can have. Without a bound, as many as fit in a request."""
        schema, name = self.schema, self.type.name if self.type else ""
        if name in ("list", "map") and self.element:
            keyword, punctuation = ("maxItems", 1) if name == "list" else ("maxProperties", 6)
            return max(0, int(schema.get(keyword, _LONGEST_TEXT // (self.element.least_bytes + punctuation))))
        if name in ("duration", "timestamp"):
            return _FORMAT_BYTES[self._format][1]
        if name not in ("string", "bytes", "dyn"):
            return 0
        if "maxLength" in schema and (name != "dyn" or self._kube >= (1, 34)):
            return max(0, int(schema["maxLength"])) * (1 if name == "bytes" else 4) % 2**64
        if name == "string" and schema.get("enum"):
            return max(len(value.encode(errors="replace")) if isinstance(value, str) else 0 for value in schema["enum"])
        return _LONGEST_TEXT

    @cached_property
    def least_bytes(self) -> int:
        """The fewest bytes that a value takes as JSON."""
        name = self.type.name if self.type else ""
        if name in ("duration", "timestamp"):
            return _FORMAT_BYTES[self._format][0]
        if not name.startswith("object"):
            return _LEAST_BYTES.get(name, 2)
        needed = {field: self.child(field) for field in self.schema.get("required", ())}
        return 2 + sum(
            len(field.encode(errors="replace")) + child.least_bytes + 4
            for field, child in needed.items()
            if child and "default" not in child.schema
        )

    @property
    def _format(self) -> str:
        return str(self.schema.get("format")) if self.schema.get("type") == "string" else ""


def _declares(properties: dict[str, Schema], wanted: dict[str, Schema]) -> bool:
    """Tell whether the properties declare all the wanted fields, with their types."""
    return all(
        properties.get(name, {}).get("type") == schema["type"]
        and _declares(properties[name].get("properties", {}), schema.get("properties", {}))
        for name, schema in wanted.items()
    )
