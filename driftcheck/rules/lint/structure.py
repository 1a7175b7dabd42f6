"""The API server's checks on one node of a schema."""

import re
from collections.abc import Iterator

from driftcheck.apiserver import nodes, patterns
from driftcheck.apiserver.admit import keys_text
from driftcheck.apiserver.coerce import prune
from driftcheck.apiserver.nodes import (
    EMBEDDED,
    INT_OR_STRING,
    INT_OR_STRING_BRANCHES,
    LIST_KEYS,
    LIST_TYPE,
    MAP_TYPE,
    PRESERVE,
    RULES,
)
from driftcheck.apiserver.samples import branches
from driftcheck.apiserver.validate import refusals
from driftcheck.crd.canonical import canonical_schema
from driftcheck.crd.shape import SCHEMA_KEYWORDS
from driftcheck.model import Schema, Steps
from driftcheck.rules.lint.visit import Node, on_nodes
from driftcheck.rules.rule import Claim, Line, Rule
from driftcheck.values import show
from driftcheck.versions import KubeVersion

_UNSUPPORTED = {
    "$ref": "Write out the schema that it points to",
    "definitions": "Write out each schema where it is used",
    "patternProperties": "Use additionalProperties",
    "dependencies": "Use a CEL rule",
    "additionalItems": "Remove it",
    "id": "Remove it",
    "$schema": "Remove it",
    "uniqueItems": f"Use {LIST_TYPE}: set",
}
# Any value at all counts for these; for the others an empty one is as good as none.
_EVEN_WHEN_EMPTY = frozenset(
    {"$ref", "dependencies", "additionalItems", "default", "additionalProperties", LIST_TYPE, MAP_TYPE, "items", "not"}
    | {
        "minimum",
        "maximum",
        "multipleOf",
        "minLength",
        "maxLength",
        "minItems",
        "maxItems",
        "minProperties",
        "maxProperties",
    }
)
_NOT_IN_JUNCTORS = (
    "type",
    "default",
    "title",
    "description",
    "nullable",
    "additionalProperties",
    PRESERVE,
    EMBEDDED,
    INT_OR_STRING,
    LIST_TYPE,
    LIST_KEYS,
    MAP_TYPE,
    RULES,
)
_NOT_AT_ROOT_WITH_STATUS = (
    "default",
    "enum",
    "minProperties",
    "maxProperties",
    *nodes.JUNCTORS,
    EMBEDDED,
    INT_OR_STRING,
    MAP_TYPE,
)
_REASONS = ("FieldValueInvalid", "FieldValueForbidden", "FieldValueRequired", "FieldValueDuplicate")
_FIELD_PATH_STEP = re.compile(r"\.([^.\[\]]+)|\['((?:[^'\\]|\\.)*)'\]")


def is_set(schema: Schema, keyword: str) -> bool:
    return keyword in schema and (keyword in _EVEN_WHEN_EMPTY or bool(schema[keyword]))


TYPE_INVALID = Rule(
    "type-invalid",
    "invalid",
    "A node has no type, or one that is not allowed there, so the schema is not structural.",
    "Give every field a type, and every array `items`.",
    line=Line.INSTALL,
)


@on_nodes()
def types(node: Node, kube: KubeVersion) -> Iterator[Claim]:
    schema, kind = node.schema, node.schema.get("type")
    if not node.must_be_structural:
        return
    if kind and kind not in nodes.ALL_KINDS:
        advice = "Use nullable: true" if kind == "null" else f"Use one of {', '.join(sorted(nodes.ALL_KINDS))}"
        yield node.refusal(TYPE_INVALID, f"{show(kind)} is not a type", advice, "type")
    elif kind != "object" and (schema.get(EMBEDDED) or MAP_TYPE in schema or (kind and not node.steps)):
        yield node.refusal(
            TYPE_INVALID,
            f"the root, and a node with {EMBEDDED} or {MAP_TYPE}, must be an object",
            "Set type: object",
            "type",
        )
    elif not (kind or schema.get(INT_OR_STRING) or schema.get(PRESERVE)):
        yield node.refusal(TYPE_INVALID, "this node has no type", f"Set type, {INT_OR_STRING} or {PRESERVE}")
    if kind == "array" and "items" not in schema:
        yield node.refusal(TYPE_INVALID, "this array has no items", "Give items a schema")
    if schema.get(INT_OR_STRING) and (schema.get(PRESERVE) or schema.get(EMBEDDED)):
        yield node.refusal(TYPE_INVALID, f"{INT_OR_STRING} excludes {PRESERVE} and {EMBEDDED}", "Keep only one")


KEYWORD_FORBIDDEN = Rule(
    "keyword-forbidden",
    "invalid",
    "A keyword such as `$ref` or `uniqueItems` is not allowed in a CRD, or not in that place.",
    "Remove it; the message says what to use instead.",
    line=Line.INSTALL,
)


@on_nodes(*_UNSUPPORTED, PRESERVE, "additionalProperties")
def unsupported_keywords(node: Node, kube: KubeVersion) -> Iterator[Claim]:
    schema = node.schema
    for keyword in sorted(_UNSUPPORTED.keys() & schema.keys()):
        if is_set(schema, keyword) and (keyword != "$schema" or node.must_be_structural):
            yield node.refusal(KEYWORD_FORBIDDEN, f"{keyword} is not supported", _UNSUPPORTED[keyword], keyword)
    if schema.get(PRESERVE) is False:
        yield node.refusal(KEYWORD_FORBIDDEN, f"{PRESERVE} cannot be false", "Remove it", PRESERVE)
    if schema.get("additionalProperties", True) is not True and schema.get("properties"):
        yield node.refusal(KEYWORD_FORBIDDEN, "additionalProperties cannot stand beside properties", "Keep only one")


@on_nodes("nullable")
def root_keywords(node: Node, kube: KubeVersion) -> Iterator[Claim]:
    if node.steps:
        return
    banned = {"nullable": ""}
    if node.must_be_structural:
        banned["additionalProperties"] = ""
    if node.has_status:
        banned |= dict.fromkeys(_NOT_AT_ROOT_WITH_STATUS, " beside the status subresource")
    for keyword, when in banned.items():
        if is_set(node.schema, keyword):
            fault = f"{keyword} cannot be at the root{when}"
            yield node.refusal(KEYWORD_FORBIDDEN, fault, "Remove it, or move it to .spec", keyword)


JUNCTOR_NOT_STRUCTURAL = Rule(
    "junctor-not-structural",
    "invalid",
    "A junctor holds more than value checks. controller-gen 0.16.0 put `default` inside `allOf`.",
    "Move the keyword out of the junctor, or regenerate with a later controller-gen.",
    line=Line.INSTALL,
)


@on_nodes(*nodes.JUNCTORS)
def junctors(node: Node, kube: KubeVersion) -> Iterator[Claim]:
    schema = node.schema
    # The one place where a branch may have a type.
    if _restates_int_or_string(schema):
        schema = schema | {"anyOf": []}
    if schema.get("allOf") and _restates_int_or_string(schema["allOf"][0]):
        schema = schema | {"allOf": [schema["allOf"][0] | {"anyOf": []}, *schema["allOf"][1:]]}
    claims: dict[str, Claim] = {}
    for branch, outer in _nested(schema, schema):
        inner = node._replace(schema=branch, steps=(*node.steps, ""))
        found = [*unsupported_keywords.run(inner, kube), *pattern.run(inner, kube)]
        if node.must_be_structural:
            advice = "Move it out, beside the field's own type"
            found += (
                inner.refusal(
                    JUNCTOR_NOT_STRUCTURAL, f"{keyword} cannot be inside allOf, anyOf, oneOf or not", advice, keyword
                )
                for keyword in _NOT_IN_JUNCTORS
                if is_set(branch, keyword)
            )
            if "metadata" in branch.get("properties", ()):
                found.append(
                    inner.refusal(
                        JUNCTOR_NOT_STRUCTURAL, "a junctor cannot constrain a field named metadata", "Remove it there"
                    )
                )
            # The server asks this only of the root's junctors.
            if outer is None and not node.steps:
                found.append(
                    inner.refusal(
                        JUNCTOR_NOT_STRUCTURAL,
                        "a junctor names a field that is not declared outside it",
                        "Declare it under properties",
                    )
                )
        claims.update((claim.message, claim._replace(steps=node.steps)) for claim in found)
    yield from claims.values()


def _restates_int_or_string(schema: Schema) -> bool:
    written = [
        {key: branch[key] for key in branch if key in SCHEMA_KEYWORDS and is_set(branch, key)}
        for branch in schema.get("anyOf", ())
    ]
    return written == INT_OR_STRING_BRANCHES


def _nested(schema: Schema, outer: Schema | None) -> Iterator[tuple[Schema, Schema | None]]:
    """Every schema inside the junctors, each with the schema outside them for the same place."""
    pending = [(branch, outer) for branch in branches(schema)]
    while pending:
        branch, outer = pending.pop()
        yield branch, outer
        declared = outer or {}
        pending += ((inner, outer) for inner in branches(branch))
        pending += (
            (inner, declared.get("properties", {}).get(name)) for name, inner in branch.get("properties", {}).items()
        )
        if "items" in branch:
            pending.append((branch["items"], declared.get("items")))


RESOURCE_SCHEMA_INVALID = Rule(
    "resource-schema-invalid",
    "invalid",
    "The schema of a resource's `apiVersion`, `kind` or `metadata` is not allowed.",
    "Leave those three to the server.",
    line=Line.INSTALL,
)


@on_nodes(EMBEDDED)
def resource_fields(node: Node, kube: KubeVersion) -> Iterator[Claim]:
    schema, rule = node.schema, RESOURCE_SCHEMA_INVALID
    if not node.must_be_structural or (node.steps and not schema.get(EMBEDDED)):
        return
    declared = schema.get("properties", {})
    for name, implicit in nodes.RESOURCE_FIELDS.items():
        if name in declared and declared[name].get("type") != implicit["type"]:
            field = node._replace(schema=declared[name], steps=(*node.steps, name))
            yield field.refusal(
                rule, f"a resource's {name} must be of type {implicit['type']}", "Correct its type", "type"
            )
    if not node.steps:
        metadata = declared.get("metadata", {})
        free = {"type", "default", "properties", "example", "externalDocs"}
        if metadata.get("properties", {}).keys() - {"name", "generateName"} or any(
            is_set(metadata, key) for key in metadata.keys() & SCHEMA_KEYWORDS - free
        ):
            yield node._replace(steps=("metadata",)).refusal(
                rule, "the root's metadata may only constrain name and generateName", "Reduce it to type: object"
            )
    if schema.get(EMBEDDED):
        if node.resource_field:
            yield node.refusal(rule, f"{EMBEDDED} cannot be inside {node.resource_field}", "Remove it")
        if "additionalProperties" in schema:
            yield node.refusal(rule, f"additionalProperties cannot stand beside {EMBEDDED}", f"Use {PRESERVE}")
        if not declared and not schema.get(PRESERVE):
            yield node.refusal(rule, "this embedded resource has no fields", f"Add properties or {PRESERVE}")


LIST_TYPE_INVALID = Rule(
    "list-type-invalid",
    "invalid",
    "A list or map type does not fit the node or its items.",
    "Use `set` for scalars, and `map` with keys for objects.",
    line=Line.INSTALL,
)


@on_nodes(LIST_TYPE, LIST_KEYS, MAP_TYPE)
def lists(node: Node, kube: KubeVersion) -> Iterator[Claim]:
    schema, rule = node.schema, LIST_TYPE_INVALID
    kind, keys, item = schema.get(LIST_TYPE), schema.get(LIST_KEYS, []), schema.get("items", {})
    if schema.get(MAP_TYPE, "atomic") not in ("atomic", "granular"):
        yield node.refusal(rule, f"{show(schema[MAP_TYPE])} is not a map type", "Use atomic or granular", MAP_TYPE)
    if kind is None and not keys:
        return
    if kind not in ("atomic", "set", "map", None):
        yield node.refusal(rule, f"{show(kind)} is not a list type", "Use atomic, set or map", LIST_TYPE)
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
            yield node.refusal(
                rule, "the items of a set must be atomic", f"Give them {MAP_TYPE} or {LIST_TYPE}: atomic"
            )
    elif kind == "map":
        if item.get("type") != "object":
            yield node.refusal(rule, "the items of a list map must be objects", f"Use {LIST_TYPE}: set for scalars")
        else:
            yield from _list_keys(node, keys, item, kube)


LIST_KEY_INVALID = Rule(
    "list-key-invalid",
    "invalid",
    "A key of a list map is not a scalar that every item has.",
    "Make the key required, or give it a default.",
    line=Line.INSTALL,
)


def _list_keys(node: Node, keys: list[str], item: Schema, kube: KubeVersion) -> Iterator[Claim]:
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
        yield node.refusal(LIST_KEY_INVALID, f"the list key {show(name)} {fault}", advice, LIST_KEYS)


PATTERN_INVALID = Rule(
    "pattern-invalid",
    "invalid",
    "A pattern does not compile as RE2.",
    "Rewrite it without lookaround and backreferences, or use a CEL rule.",
    line=Line.INSTALL,
)


@on_nodes("pattern")
def pattern(node: Node, kube: KubeVersion) -> Iterator[Claim]:
    if node.must_be_structural and node.schema.get("pattern") and (fault := patterns.fault(node.schema["pattern"])):
        advice = "Rewrite it in RE2's syntax, which has no lookaround or backreferences"
        yield node.refusal(PATTERN_INVALID, f"the pattern does not compile ({fault})", advice, "pattern")


DEFAULT_INVALID = Rule(
    "default-invalid",
    "invalid",
    "A default breaks its own schema, or stands where none may.",
    "Correct or remove the default.",
    line=Line.INSTALL,
)


@on_nodes("default")
def default(node: Node, kube: KubeVersion) -> Iterator[Claim]:
    if "default" not in node.schema:
        return
    if node.resource_field and (node.steps[0] == node.resource_field or node.in_map):
        yield node.refusal(
            DEFAULT_INVALID, f"there can be no default here, in {node.resource_field}", "Remove it", "default"
        )
    elif not node.in_map:  # The server does not look at defaults below additionalProperties.
        schema, value = canonical_schema(node.schema), node.schema["default"]
        dropped: list[Steps] = []
        prune(value, schema, dropped, nulls=False)
        faults = [] if node.resource_field else [f"has the unknown field {keys_text(keys)}" for keys in dropped]
        faults += (
            f"is not valid: {keys_text(keys) + ' ' if keys else ''}{why}"
            for keys, why, *_ in refusals(value, schema, unique=False)
        )
        if faults:
            yield node.refusal(DEFAULT_INVALID, f"the default {faults[0]}", "Make it fit its own schema", "default")


CEL_RULE_INVALID = Rule(
    "cel-rule-invalid",
    "invalid",
    "A CEL rule's entry is malformed. The expression itself is compiled only by `--prove`.",
    "Correct the entry that the message names.",
    line=Line.INSTALL,
)


@on_nodes(RULES)
def validation_rules(node: Node, kube: KubeVersion) -> Iterator[Claim]:
    """What can be told without compiling CEL."""
    for rule in node.schema.get(RULES, ()) if kube >= (1, 25) else ():
        text, message = rule.get("rule", "").strip(), rule.get("message", "")
        uses_old = re.search(r"(?<![\w.])oldSelf\b", re.sub(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|//.*""", "", text))
        if not text:
            fault, advice = "is empty", "Write the rule, or remove the entry"
        elif re.search(r"[\r\n]", message.strip() or text) or (message and not message.strip()):
            fault, advice = "needs a message of one line", "Give it one"
        elif rule.get("messageExpression") and not rule["messageExpression"].strip():
            fault, advice = "has a blank messageExpression", "Remove it"
        elif kube >= (1, 28) and rule.get("reason", _REASONS[0]) not in _REASONS:
            fault, advice = f"has the unknown reason {show(rule['reason'])}", f"Use one of {', '.join(_REASONS)}"
        elif kube >= (1, 28) and rule.get("fieldPath") and field_at(node.schema, rule["fieldPath"]) is None:
            fault, advice = f"has the fieldPath {show(rule['fieldPath'])}, which is not a field", "Correct it"
        elif kube >= (1, 30) and "optionalOldSelf" in rule and "oldSelf" not in text:
            fault, advice = "has optionalOldSelf but does not use oldSelf", "Remove optionalOldSelf"
        elif uses_old and node.uncorrelated:
            fault, advice = "uses oldSelf in a list whose items cannot be paired", f"Give the list {LIST_TYPE}: map"
        else:
            continue
        yield node.refusal(CEL_RULE_INVALID, f"the CEL rule {show(text, 50)} {fault}", advice, RULES)


def field_at(schema: Schema, path: str) -> Schema | None:
    """The schema at a path such as `.spec.labels['a.b']`."""
    if _FIELD_PATH_STEP.sub("", path):
        return None
    for dotted, quoted in _FIELD_PATH_STEP.findall(path):
        name = dotted or re.sub(r"\\(.)", r"\1", quoted)
        found = schema["properties"].get(name) if schema.get("properties") else schema.get("additionalProperties")
        if not isinstance(found, dict):
            return None
        schema = found
    return schema
