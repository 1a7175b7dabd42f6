"""Decode a CRD as the API server does, so that later stages can trust the type of every value."""

from typing import Any, NamedTuple

from driftcheck.model import Schema, Steps
from driftcheck.normalizer.block_results import BlockResults
from driftcheck.values import schema_type_of

# A shape is a type's name, a list of one shape, or a dict of fields, in which "*" stands for any key.
_SCHEMA: dict[str, Any] = {}
_SCHEMA.update(
    dict.fromkeys(("id", "$schema", "$ref", "description", "type", "format", "title", "pattern"), "string")
    | dict.fromkeys(("x-kubernetes-list-type", "x-kubernetes-map-type"), "string")
    | dict.fromkeys(("maximum", "minimum", "multipleOf"), "number")
    | dict.fromkeys(("maxLength", "minLength", "maxItems", "minItems", "maxProperties", "minProperties"), "integer")
    | dict.fromkeys(("exclusiveMaximum", "exclusiveMinimum", "uniqueItems", "nullable"), "boolean")
    | dict.fromkeys(("x-kubernetes-preserve-unknown-fields", "x-kubernetes-embedded-resource"), "boolean")
    | dict.fromkeys(("default", "example", "dependencies", "additionalItems"), "any")
    | {name: [_SCHEMA] for name in ("allOf", "anyOf", "oneOf")}
    | {name: {"*": _SCHEMA} for name in ("properties", "patternProperties", "definitions")}
    | {
        "x-kubernetes-int-or-string": "boolean",
        "enum": ["any"],
        "required": ["string"],
        "x-kubernetes-list-map-keys": ["string"],
        "items": _SCHEMA,
        "not": _SCHEMA,
        "additionalProperties": _SCHEMA,
        "externalDocs": {"description": "string", "url": "string"},
        "x-kubernetes-validations": [
            dict.fromkeys(("rule", "message", "messageExpression", "reason", "fieldPath"), "string")
            | {"optionalOldSelf": "boolean"}
        ],
    }
)
_VERSION = {
    "name": "string",
    "served": "boolean",
    "storage": "boolean",
    "deprecated": "boolean",
    "deprecationWarning": "string",
    "schema": {"openAPIV3Schema": _SCHEMA},
    "subresources": {
        "status": {},
        "scale": dict.fromkeys(("specReplicasPath", "statusReplicasPath", "labelSelectorPath"), "string"),
    },
    "additionalPrinterColumns": [
        {**dict.fromkeys(("name", "type", "format", "description", "jsonPath"), "string"), "priority": "integer"}
    ],
    "selectableFields": [{"jsonPath": "string"}],
}
_CLIENT_CONFIG = {
    "url": "string",
    "caBundle": "string",
    "service": {"namespace": "string", "name": "string", "path": "string", "port": "integer"},
}
_SERVER_SET = "uid resourceVersion generation creationTimestamp deletionTimestamp deletionGracePeriodSeconds selfLink"
_CRD = {
    "apiVersion": "string",
    "kind": "string",
    "metadata": {
        **dict.fromkeys(("name", "generateName", "namespace"), "string"),
        **dict.fromkeys((*_SERVER_SET.split(), "managedFields", "ownerReferences"), "any"),
        "labels": {"*": "string"},
        "annotations": {"*": "string"},
        "finalizers": ["string"],
    },
    "spec": {
        "group": "string",
        "scope": "string",
        "preserveUnknownFields": "boolean",
        "names": {
            **dict.fromkeys(("plural", "singular", "kind", "listKind"), "string"),
            "shortNames": ["string"],
            "categories": ["string"],
        },
        "versions": [_VERSION],
        "conversion": {
            "strategy": "string",
            "webhook": {"clientConfig": _CLIENT_CONFIG, "conversionReviewVersions": ["string"]},
        },
    },
    "status": {"conditions": "any", "acceptedNames": "any", "observedGeneration": "any", "storedVersions": ["string"]},
}

SCHEMA_KEYWORDS = frozenset(_SCHEMA)
SPEC_KEYS = frozenset(_CRD["spec"])
VERSION_KEYS = frozenset(_VERSION)

_PROPERTIES = _SCHEMA["properties"]
_FAULTLESS: BlockResults[Schema] = BlockResults()


class DecodedCrd(NamedTuple):
    """A decoded CRD, with the mistyped values and unknown keys that were found in it."""

    body: Schema
    """Without nulls and mistyped values. Unknown keys stay only in the spec, its versions and their schemas."""
    mistyped: list[tuple[Steps, str, Any]]
    """Where, which type belongs there, and what stood there."""
    unknown: list[Steps]


def decode(document: dict[str, Any]) -> DecodedCrd:
    """Check each value of a CRD against the type that belongs there, and record what does not fit."""
    decoded = DecodedCrd({}, [], [])
    return decoded._replace(body=_decode_fields(document, _CRD, (), decoded))


def _decode_fields(value: dict[str, Any], shape: dict[str, Any], keys: Steps, log: DecodedCrd) -> dict[str, Any]:
    result: dict[str, Any] = {}
    any_key = shape.get("*")
    for name, item in value.items():
        wanted = any_key if any_key is not None else shape.get(name)
        if type(item) is str and wanted == "string":
            result[name] = item
        elif wanted is None:
            log.unknown.append((*keys, name))
            if item is not None and (shape is _SCHEMA or shape is _VERSION or shape is _CRD["spec"]):
                result[name] = item
        elif item is None:
            if any_key is not None:
                result[name] = _zero_value(wanted)
        elif shape is _SCHEMA and name == "additionalProperties" and type(item) is bool:
            result[name] = item
        elif (checked := _decode_value(item, wanted, (*keys, name), log)) is not None:
            result[name] = checked
    return result


def _decode_value(value: Any, shape: Any, keys: Steps, log: DecodedCrd) -> Any:
    """Return the value if it has the shape's type. Otherwise record it as mistyped and return None."""
    if type(shape) is dict:
        if type(value) is dict and shape is _PROPERTIES:
            return _decode_properties(value, keys, log)
        if type(value) is dict:
            return _decode_fields(value, shape, keys, log)
        wanted = "object"
    elif type(shape) is list:
        if type(value) is list:
            if shape == ["any"]:
                return value
            items = (_zero_value(shape[0]) if item is None else item for item in value)
            checked = (_decode_value(item, shape[0], (*keys, index), log) for index, item in enumerate(items))
            # A stand-in keeps the indexes of the others.
            return [_zero_value(shape[0]) if item is None else item for item in checked]
        wanted = "array"
    else:
        found = schema_type_of(value)
        if shape in ("any", found) or (shape, found) == ("number", "integer"):
            return value
        wanted = shape
    log.mistyped.append((keys, wanted, value))
    return None


def _decode_properties(block: Schema, keys: Steps, log: DecodedCrd) -> Schema:
    """Decode a `properties` block. One with a fault is decoded at each of its places, so that each is recorded."""
    decoded = _FAULTLESS.get(block)
    if decoded is None:
        faults_before = len(log.mistyped) + len(log.unknown)
        decoded = _decode_fields(block, _PROPERTIES, keys, log)
        if len(log.mistyped) + len(log.unknown) == faults_before:
            _FAULTLESS.add(block, decoded)
    return decoded


def _zero_value(shape: Any) -> Any:
    return {} if type(shape) is dict else ""
