"""Walk two canonical schemas side by side, and apply the rules at each pair of nodes."""

from collections.abc import Callable, Iterable, Iterator

from driftcheck.apiserver import nodes
from driftcheck.differ import constraints, defaults, fields, merging
from driftcheck.differ.changes import KEYWORD_UNRECOGNISED
from driftcheck.differ.constraints import TYPE_NARROWED
from driftcheck.differ.defaults import DEFAULT_CHANGED
from driftcheck.differ.equivalent import SCHEMA_EQUIVALENT
from driftcheck.differ.fields import FIELDS_FORBIDDEN, OTHER_FIELDS_KEPT, PRESERVE_UNKNOWN_FIELDS_LOST
from driftcheck.differ.merging import LIST_TYPE_NARROWED
from driftcheck.differ.node_pair import NodePair
from driftcheck.model import ITEMS, VALUES, Schema
from driftcheck.normalizer.shape import SCHEMA_KEYWORDS
from driftcheck.rules.rule import NOTHING_TO_DO, Rule, Violation
from driftcheck.values import group_by, json_equal, omit_keys, quote_value

NodeRule = Callable[[NodePair], Iterator[Violation]]

# These read the defaults of a node's fields, so they run even where its own keywords are the same.
_RULES_ON_FIELDS = (defaults.compare_key_defaults, fields.compare_required)
NODE_RULES: tuple[NodeRule, ...] = (
    constraints.compare_constraints,
    defaults.compare_default,
    defaults.compare_nullable,
    merging.compare_list_type,
    merging.compare_map_type,
    fields.compare_undeclared,
    fields.compare_array_pruning,
    *_RULES_ON_FIELDS,
)

_DOCUMENTATION = frozenset({"description", "title", "example", "externalDocs"})
# Kubernetes' own OpenAPI uses these, and generators copy them into CRDs, where the server drops them.
_DROPPED_EXTENSIONS = ("patch-merge-key", "patch-strategy", "group-version-kind", "unions", "action")


def walk(place: NodePair) -> Iterator[Violation]:
    """Yield the violations at a pair of nodes and at all the nodes below them."""
    if json_equal(place.old, place.new):
        return
    changed = _changed_keywords(place.old, place.new)
    if nodes.EMBEDDED in changed and fields.is_object(place):
        yield from _compare_embedded(place)
        return
    rules: tuple[NodeRule, ...] = _RULES_ON_FIELDS if _DOCUMENTATION.issuperset(changed) else NODE_RULES
    if "type" in changed and not nodes.kinds(place.old) & nodes.kinds(place.new):
        rules = (constraints.compare_constraints,)  # Nothing that was accepted is left to default or merge.
    if place.in_free_form:
        # Only what is pruned or altered is reported from there, and constraints are slow to compare.
        rules = tuple(rule for rule in rules if rule is not constraints.compare_constraints)
    violations = [violation for rule in rules for violation in rule(place)]
    if not nodes.is_stand_in(place.old) and not nodes.is_stand_in(place.new):
        violations += _report_leftovers(place, changed, is_explained=bool(violations))
    yield from violations
    shown = {violation.rule for violation in violations}
    gets_schema = nodes.is_stand_in(place.old) and TYPE_NARROWED in shown
    if gets_schema or place.new is nodes.ANYTHING:
        place = place._replace(in_free_form=True)
    below = _walk_children(place, shown)
    if gets_schema:
        yield from (violation for violation in below if violation.effect == "pruned")
    elif place.new is nodes.ANYTHING:
        yield from _fold_free_form(place, below)
    else:
        yield from below


def _fold_free_form(place: NodePair, below: Iterable[Violation]) -> Iterator[Violation]:
    """Fold the lost defaults and list types below a node that the candidate leaves free-form: they have that
    one cause.
    """
    altered = (violation for violation in below if violation.effect == "altered")
    for rule, violations in group_by(altered, lambda violation: violation.rule).items():
        what = "get no default" if rule is DEFAULT_CHANGED else "are merged differently by server-side apply"
        message = f"Fields below this {what}: {place.context.new} leaves them free-form."
        yield violations[0] if len(violations) == 1 else Violation(rule, message, place.steps)


def _changed_keywords(old: Schema, new: Schema) -> list[str]:
    """Return the node's own keywords that differ, without its children."""
    own = old.keys() | new.keys()
    children = {key for key in ("items", "additionalProperties") if type(old.get(key)) is type(new.get(key)) is dict}
    own -= {"properties", *children}
    return sorted(key for key in own if not json_equal(old.get(key), new.get(key)))


DESCRIPTION_CHANGED = Rule(
    "description-changed",
    "cosmetic",
    "Descriptions, titles or examples differ. One finding counts all those of a version.",
    NOTHING_TO_DO,
)


def _report_leftovers(place: NodePair, changed: list[str], is_explained: bool) -> Iterator[Violation]:
    """Account for the changed keywords that no rule reported, so that nothing passes unseen."""
    rest = []
    for keyword in changed:
        extension = keyword.removeprefix("x-kubernetes-")
        if keyword not in SCHEMA_KEYWORDS and extension != keyword and extension not in _DROPPED_EXTENSIONS:
            message = f"The unrecognised keyword {quote_value(keyword)} differs. A newer Kubernetes may act on it."
            yield place.violation(KEYWORD_UNRECOGNISED, message, keyword)
        elif keyword not in _DOCUMENTATION and not _is_judged_elsewhere(place, keyword):
            rest.append(keyword)
    if rest and not is_explained:
        message = f"No object is treated differently, though {quote_value(rest[0])} differs."
        yield place.violation(SCHEMA_EQUIVALENT, message, rest[0])
    if _DOCUMENTATION.intersection(changed):
        yield Violation(DESCRIPTION_CHANGED, "", place.steps)


def _is_judged_elsewhere(place: NodePair, keyword: str) -> bool:
    """Tell whether another step compares this keyword: CEL rules, a map's values, a key's or required field's
    default.
    """
    if keyword == nodes.RULES:
        return True
    if keyword == "default":
        return place.is_key or place.old_demanded or place.new_demanded
    return keyword == "additionalProperties" and fields.is_object(place)


EMBEDDED_RESOURCE_PRUNES = Rule(
    "embedded-resource-prunes",
    "pruned",
    "`x-kubernetes-embedded-resource` differs, and with it which parts of `apiVersion`, `kind` and `metadata` "
    "are kept.",
)
EMBEDDED_RESOURCE_ADDED = Rule(
    "embedded-resource-added",
    "rejected",
    "`x-kubernetes-embedded-resource` makes the server demand `apiVersion` and `kind`.",
)
EMBEDDED_RESOURCE_REMOVED = Rule(
    "embedded-resource-removed", "loosened", "An embedded object is no longer checked as a resource."
)


def _compare_embedded(place: NodePair) -> Iterator[Violation]:
    """Report a change of x-kubernetes-embedded-resource as one cause, for all of apiVersion, kind and metadata."""
    is_gained, context, depth = nodes.EMBEDDED in place.new, place.context, len(place.steps)
    old, new = (omit_keys(node, nodes.EMBEDDED) | {"properties": nodes.fields(node)} for node in (place.old, place.new))
    pruning = None
    for violation in walk(place._replace(old=old, new=new)):
        steps = violation.steps or ()
        if len(steps) == depth or steps[depth] not in nodes.RESOURCE_FIELDS:
            yield violation
        elif violation.effect == "pruned" and (pruning is None or steps[-1] == "labels"):
            pruning = violation
    if pruning:
        message = (
            f"Parts of this object's apiVersion, kind or metadata are dropped: {context.new} "
            f"{'has' if is_gained else 'lost'} {nodes.EMBEDDED}."
        )
        probe = pruning.probe or pruning.steps
        yield place.violation(EMBEDDED_RESOURCE_PRUNES, message, nodes.EMBEDDED, probe=probe, examples=pruning.examples)
    if is_gained:
        message = f"An object here without a valid apiVersion and kind is refused: {context.new} has {nodes.EMBEDDED}."
        examples = fields.sample_bare_objects(place)
        yield place.violation(EMBEDDED_RESOURCE_ADDED, message, nodes.EMBEDDED, examples=examples)
    elif not pruning:
        message = f"An object here needs no apiVersion or kind: {context.new} lost {nodes.EMBEDDED}."
        yield place.violation(EMBEDDED_RESOURCE_REMOVED, message, nodes.EMBEDDED)


def _walk_children(place: NodePair, shown: set[Rule]) -> Iterator[Violation]:
    shared = nodes.kinds(place.old) & nodes.kinds(place.new)
    if "array" in shared and ("items" in place.old or "items" in place.new):
        yield from _walk_items(place, shown)
    if (
        "object" in shared
        and FIELDS_FORBIDDEN not in shown
        and nodes.undeclared_schema(place.old) is not nodes.FORBIDDEN
    ):
        is_atomic = place.in_atomic or "atomic" in (place.old.get(nodes.MAP_TYPE), place.new.get(nodes.MAP_TYPE))
        inner = NodePair(
            place.old, place.new, place.context, place.steps, in_atomic=is_atomic, in_free_form=place.in_free_form
        )
        yield from _walk_fields(place, inner, shown)
        yield from _walk_map_values(inner)


def _walk_items(place: NodePair, shown: set[Rule]) -> Iterator[Violation]:
    old, new = nodes.items(place.old), nodes.items(place.new)
    keys = place.new.get(nodes.LIST_KEYS, []) if LIST_TYPE_NARROWED not in shown else []
    is_atomic = place.in_atomic or not place.old.get(nodes.LIST_TYPE) == place.new.get(nodes.LIST_TYPE) == "map"
    items = NodePair(old, new, place.context, (*place.steps, ITEMS), "item", list_keys=tuple(keys), in_atomic=is_atomic)
    for violation in walk(items._replace(in_free_form=place.in_free_form)):
        is_same_cause = violation.rule in shown and violation.rule is PRESERVE_UNKNOWN_FIELDS_LOST
        if not (is_same_cause and set((violation.steps or ())[len(place.steps) :]) == {ITEMS}):
            yield violation


def _walk_fields(place: NodePair, inner: NodePair, shown: set[Rule]) -> Iterator[Violation]:
    old_fields, new_fields = nodes.fields(place.old), nodes.fields(place.new)
    old_rest, new_rest = nodes.undeclared_schema(place.old), nodes.undeclared_schema(place.new)
    old_demanded, new_demanded = nodes.mandatory_fields(place.old), nodes.mandatory_fields(place.new)
    free_form: list[Violation] = []
    for name in sorted(old_fields.keys() | new_fields.keys()):
        old, new = old_fields.get(name, old_rest), new_fields.get(name, new_rest)
        if new is None:
            yield fields.report_missing_field(place, name, old_fields[name])
        elif old is None:
            yield from fields.report_extra_field(place, name, new)
        elif not (json_equal(old, new) or (nodes.is_stand_in(old) and new_rest is None)):
            is_key = name in place.list_keys and "default" in old and "default" in new
            field = inner._replace(old=old, new=new, steps=(*place.steps, name), is_key=is_key)
            violations = walk(field._replace(old_demanded=name in old_demanded, new_demanded=name in new_demanded))
            if name in new_fields or OTHER_FIELDS_KEPT not in shown:
                yield from violations
            elif new is nodes.ANYTHING:
                free_form += violations
            else:
                yield from (violation for violation in violations if violation.effect not in ("loosened", "cosmetic"))
    yield from _fold_free_form(place, free_form)


MAP_VALUES_PRUNED = Rule(
    "map-values-pruned",
    "pruned",
    "`additionalProperties: true` keeps a map's keys, but drops every field inside its values.",
)


def _walk_map_values(place: NodePair) -> Iterator[Violation]:
    old, new = nodes.undeclared_schema(place.old), nodes.undeclared_schema(place.new)
    if old is None or new is None or old is new:
        return
    steps = (*place.steps, VALUES)
    violations = list(walk(place._replace(old=old, new=new, steps=steps, holder="value")))
    if new is nodes.SHALLOW and (
        pruning := next((violation for violation in violations if violation.effect == "pruned"), None)
    ):
        message = (
            f"Every field inside this map's values is dropped: {place.context.new} has only additionalProperties: true."
        )
        yield place.violation(MAP_VALUES_PRUNED, message, "additionalProperties", probe=pruning.probe or pruning.steps)
    elif old is nodes.SHALLOW and new is nodes.ANYTHING:
        message = f"Fields inside this map's values are kept: {place.context.new} has {nodes.PRESERVE}."
        yield place.violation(OTHER_FIELDS_KEPT, message, nodes.PRESERVE)
    elif nodes.is_stand_in(old) or nodes.is_stand_in(new):
        # Only one side has a map, so the cause is on the object.
        for each in violations:
            yield each._replace(steps=place.steps, probe=each.probe or steps) if each.steps == steps else each
    else:
        yield from violations
