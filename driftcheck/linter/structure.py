"""The API server's checks on one node of a schema."""

from collections.abc import Iterator

from driftcheck.apiserver import nodes, patterns
from driftcheck.apiserver.nodes import EMBEDDED, INT_OR_STRING, LIST_TYPE, MAP_TYPE, PRESERVE
from driftcheck.linter.visit import LintNode, on_nodes
from driftcheck.model import Schema
from driftcheck.normalizer.shape import SCHEMA_KEYWORDS
from driftcheck.rules.rule import Rule, Violation
from driftcheck.values import quote_value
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
    | {"minimum", "maximum", "multipleOf"}
    | {f"{end}{unit}" for end in ("min", "max") for unit in ("Length", "Items", "Properties")}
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


def is_set(schema: Schema, keyword: str) -> bool:
    """Tell whether the server counts a keyword as present. For most keywords, an empty value does not count."""
    return keyword in schema and (keyword in _EVEN_WHEN_EMPTY or bool(schema[keyword]))


TYPE_INVALID = Rule.stopping_install(
    "type-invalid",
    "A node has no type, or one that is not allowed there, so the schema is not structural.",
    "Give every field a type, and every array `items`.",
)


@on_nodes()
def check_type(node: LintNode, kube: KubeVersion) -> Iterator[Violation]:
    """Report a node whose type is missing, unknown or not allowed there."""
    schema, kind = node.schema, node.schema.get("type")
    if not node.must_be_structural:
        return
    if kind and kind not in nodes.ALL_KINDS:
        advice = "Use nullable: true" if kind == "null" else f"Use one of {', '.join(sorted(nodes.ALL_KINDS))}"
        yield node.refusal(TYPE_INVALID, f"{quote_value(kind)} is not a type", advice, "type")
    elif kind != "object" and (schema.get(EMBEDDED) or MAP_TYPE in schema or (kind and not node.steps)):
        fault = f"the root, and a node with {EMBEDDED} or {MAP_TYPE}, must be an object"
        yield node.refusal(TYPE_INVALID, fault, "Set type: object", "type")
    elif not (kind or schema.get(INT_OR_STRING) or schema.get(PRESERVE)):
        yield node.refusal(TYPE_INVALID, "this node has no type", f"Set type, {INT_OR_STRING} or {PRESERVE}")
    if kind == "array" and "items" not in schema:
        yield node.refusal(TYPE_INVALID, "this array has no items", "Give items a schema")
    if schema.get(INT_OR_STRING) and (schema.get(PRESERVE) or schema.get(EMBEDDED)):
        yield node.refusal(TYPE_INVALID, f"{INT_OR_STRING} excludes {PRESERVE} and {EMBEDDED}", "Keep only one")


KEYWORD_FORBIDDEN = Rule.stopping_install(
    "keyword-forbidden",
    "A keyword such as `$ref` or `uniqueItems` is not allowed in a CRD, or not in that place.",
    "Remove it; the message says what to use instead.",
)


@on_nodes(*_UNSUPPORTED, PRESERVE, "additionalProperties")
def check_keywords(node: LintNode, kube: KubeVersion) -> Iterator[Violation]:
    """Report keywords that a CRD cannot have, such as `$ref`, or cannot have together."""
    schema = node.schema
    for keyword in sorted(_UNSUPPORTED.keys() & schema.keys()):
        if is_set(schema, keyword) and (keyword != "$schema" or node.must_be_structural):
            yield node.refusal(KEYWORD_FORBIDDEN, f"{keyword} is not supported", _UNSUPPORTED[keyword], keyword)
    if schema.get(PRESERVE) is False:
        yield node.refusal(KEYWORD_FORBIDDEN, f"{PRESERVE} cannot be false", "Remove it", PRESERVE)
    if schema.get("additionalProperties", True) is not True and schema.get("properties"):
        yield node.refusal(KEYWORD_FORBIDDEN, "additionalProperties cannot stand beside properties", "Keep only one")


@on_nodes("nullable")
def check_root_keywords(node: LintNode, kube: KubeVersion) -> Iterator[Violation]:
    """Report keywords that cannot stand at the root of a schema."""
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


RESOURCE_SCHEMA_INVALID = Rule.stopping_install(
    "resource-schema-invalid",
    "The schema of a resource's `apiVersion`, `kind` or `metadata` is not allowed.",
    "Leave those three to the server.",
)


@on_nodes(EMBEDDED)
def check_resource_fields(node: LintNode, kube: KubeVersion) -> Iterator[Violation]:
    """Report a forbidden schema for an embedded resource, or for a resource's apiVersion, kind or metadata."""
    schema, rule = node.schema, RESOURCE_SCHEMA_INVALID
    if not node.must_be_structural or (node.steps and not schema.get(EMBEDDED)):
        return
    declared = schema.get("properties", {})
    for name, implicit in nodes.RESOURCE_FIELDS.items():
        if name in declared and declared[name].get("type") != implicit["type"]:
            field = node._replace(schema=declared[name], steps=(*node.steps, name))
            fault = f"a resource's {name} must be of type {implicit['type']}"
            yield field.refusal(rule, fault, "Correct its type", "type")
    if not node.steps:
        metadata = declared.get("metadata", {})
        free = {"type", "default", "properties", "example", "externalDocs"}
        if metadata.get("properties", {}).keys() - {"name", "generateName"} or any(
            is_set(metadata, key) for key in metadata.keys() & SCHEMA_KEYWORDS - free
        ):
            too_much = "the root's metadata may only constrain name and generateName"
            yield node._replace(steps=("metadata",)).refusal(rule, too_much, "Reduce it to type: object")
    if schema.get(EMBEDDED):
        if node.resource_field:
            yield node.refusal(rule, f"{EMBEDDED} cannot be inside {node.resource_field}", "Remove it")
        if "additionalProperties" in schema:
            yield node.refusal(rule, f"additionalProperties cannot stand beside {EMBEDDED}", f"Use {PRESERVE}")
        if not declared and not schema.get(PRESERVE):
            yield node.refusal(rule, "this embedded resource has no fields", f"Add properties or {PRESERVE}")


PATTERN_INVALID = Rule.stopping_install(
    "pattern-invalid",
    "A pattern does not compile as RE2.",
    "Rewrite it without lookaround and backreferences, or use a CEL rule.",
)


@on_nodes("pattern")
def check_pattern(node: LintNode, kube: KubeVersion) -> Iterator[Violation]:
    """Report a pattern that does not compile."""
    pattern = node.schema.get("pattern")
    if node.must_be_structural and pattern and (fault := patterns.find_error(pattern)):
        advice = "Rewrite it in RE2's syntax, which has no lookaround or backreferences"
        yield node.refusal(PATTERN_INVALID, f"the pattern does not compile ({fault})", advice, "pattern")
