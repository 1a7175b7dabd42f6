"""Walk two canonical schemas side by side, and apply the rules at each pair of nodes."""

from collections.abc import Callable, Iterable, Iterator

from driftcheck.apiserver import nodes
from driftcheck.differ import constraints, defaults, fields, merging
from driftcheck.differ.constraints import TYPE_NARROWED
from driftcheck.differ.defaults import DEFAULT_CHANGED
from driftcheck.differ.equivalent import SCHEMA_EQUIVALENT
from driftcheck.differ.fields import FIELDS_FORBIDDEN, OTHER_FIELDS_KEPT, PRESERVE_UNKNOWN_FIELDS_LOST
from driftcheck.differ.merging import LIST_TYPE_NARROWED
from driftcheck.differ.node_pair import NodePair
from driftcheck.model import ITEMS, VALUES, Schema
from driftcheck.normalizer.shape import SCHEMA_KEYWORDS
from driftcheck.rules.rule import NOTHING_TO_DO, READ_BOTH_SIDES, Rule, Violation
from driftcheck.values import json_equal, quote_value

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


def walk(site: NodePair) -> Iterator[Violation]:
    """Yield the violations at a pair of nodes and at all the nodes below them."""
    if json_equal(site.old, site.new):
        return
    changed = _changed_keywords(site.old, site.new)
    if nodes.EMBEDDED in changed and fields.is_object(site):
        yield from _compare_embedded(site)
        return
    rules: tuple[NodeRule, ...] = _RULES_ON_FIELDS if _DOCUMENTATION.issuperset(changed) else NODE_RULES
    if "type" in changed and not nodes.kinds(site.old) & nodes.kinds(site.new):
        rules = (constraints.compare_constraints,)  # Nothing that was accepted is left to default or merge.
    claims = [claim for rule in rules for claim in rule(site)]
    if not nodes.is_stand_in(site.old) and not nodes.is_stand_in(site.new):
        claims += _report_leftovers(site, changed, is_explained=bool(claims))
    yield from claims
    shown = {claim.rule for claim in claims}
    below = _walk_children(site, shown)
    if nodes.is_stand_in(site.old) and TYPE_NARROWED in shown:
        yield from (claim for claim in below if claim.rule.effect == "pruned")
    elif site.new is nodes.ANYTHING:
        yield from _fold_free_form(site, below)
    else:
        yield from below


def _fold_free_form(site: NodePair, below: Iterable[Violation]) -> Iterator[Violation]:
    """Fold the lost defaults and list types below a node that the candidate leaves free-form: they have that
    one cause.
    """
    by_rule: dict[Rule, list[Violation]] = {}
    for claim in below:
        if claim.rule.effect == "altered":
            by_rule.setdefault(claim.rule, []).append(claim)
    for rule, claims in by_rule.items():
        what = "get no default" if rule == DEFAULT_CHANGED else "are merged differently by server-side apply"
        message = f"Fields below this {what}: {site.terms.new} leaves them free-form."
        yield claims[0] if len(claims) == 1 else Violation(rule, message, site.steps)


def _changed_keywords(old: Schema, new: Schema) -> list[str]:
    """Return the node's own keywords that differ, without its children."""
    own = old.keys() | new.keys()
    own -= {
        "properties",
        *(key for key in ("items", "additionalProperties") if type(old.get(key)) is type(new.get(key)) is dict),
    }
    return sorted(key for key in own if not json_equal(old.get(key), new.get(key)))


KEYWORD_UNRECOGNISED = Rule(
    "keyword-unrecognised",
    "unknown",
    "An `x-kubernetes-` keyword or a key of the spec that driftcheck does not know differs.",
    READ_BOTH_SIDES,
)
DESCRIPTION_CHANGED = Rule(
    "description-changed",
    "cosmetic",
    "Descriptions, titles or examples differ. One finding counts all those of a version.",
    NOTHING_TO_DO,
)


def _report_leftovers(site: NodePair, changed: list[str], is_explained: bool) -> Iterator[Violation]:
    """Account for the changed keywords that no rule reported, so that nothing passes unseen."""
    rest = []
    for keyword in changed:
        extension = keyword.removeprefix("x-kubernetes-")
        if keyword not in SCHEMA_KEYWORDS and extension != keyword and extension not in _DROPPED_EXTENSIONS:
            message = f"The unrecognised keyword {quote_value(keyword)} differs. A newer Kubernetes may act on it."
            yield site.violation(KEYWORD_UNRECOGNISED, message, keyword)
        elif keyword not in _DOCUMENTATION and not _is_judged_elsewhere(site, keyword):
            rest.append(keyword)
    if rest and not is_explained:
        yield site.violation(
            SCHEMA_EQUIVALENT, f"No object is treated differently, though {quote_value(rest[0])} differs.", rest[0]
        )
    if _DOCUMENTATION.intersection(changed):
        yield Violation(DESCRIPTION_CHANGED, "", site.steps)


def _is_judged_elsewhere(site: NodePair, keyword: str) -> bool:
    """Tell whether another step compares this keyword: CEL rules, a map's values, a key's or required field's
    default.
    """
    if keyword == nodes.RULES:
        return True
    if keyword == "default":
        return site.is_key or site.old_demanded or site.new_demanded
    return keyword == "additionalProperties" and fields.is_object(site)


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


def _compare_embedded(site: NodePair) -> Iterator[Violation]:
    """Report a change of x-kubernetes-embedded-resource as one cause, for all of apiVersion, kind and metadata."""
    is_gained, terms, depth = nodes.EMBEDDED in site.new, site.terms, len(site.steps)
    old, new = (
        {key: value for key, value in node.items() if key != nodes.EMBEDDED} | {"properties": nodes.fields(node)}
        for node in (site.old, site.new)
    )
    pruning = None
    for claim in walk(site._replace(old=old, new=new)):
        steps = claim.steps or ()
        if len(steps) == depth or steps[depth] not in nodes.RESOURCE_FIELDS:
            yield claim
        elif claim.rule.effect == "pruned" and (pruning is None or steps[-1] == "labels"):
            pruning = claim
    if pruning:
        message = (
            f"Parts of this object's apiVersion, kind or metadata are dropped: {terms.new} "
            f"{'has' if is_gained else 'lost'} {nodes.EMBEDDED}."
        )
        yield site.violation(
            EMBEDDED_RESOURCE_PRUNES,
            message,
            nodes.EMBEDDED,
            probe=pruning.probe or pruning.steps,
            examples=pruning.examples,
        )
    if is_gained:
        message = f"An object here without a valid apiVersion and kind is refused: {terms.new} has {nodes.EMBEDDED}."
        yield site.violation(
            EMBEDDED_RESOURCE_ADDED, message, nodes.EMBEDDED, examples=fields.sample_bare_objects(site)
        )
    elif not pruning:
        message = f"An object here needs no apiVersion or kind: {terms.new} lost {nodes.EMBEDDED}."
        yield site.violation(EMBEDDED_RESOURCE_REMOVED, message, nodes.EMBEDDED)


def _walk_children(site: NodePair, shown: set[Rule]) -> Iterator[Violation]:
    shared = nodes.kinds(site.old) & nodes.kinds(site.new)
    if "array" in shared and ("items" in site.old or "items" in site.new):
        yield from _walk_items(site, shown)
    if (
        "object" in shared
        and FIELDS_FORBIDDEN not in shown
        and nodes.undeclared_schema(site.old) is not nodes.FORBIDDEN
    ):
        is_atomic = site.in_atomic or "atomic" in (site.old.get(nodes.MAP_TYPE), site.new.get(nodes.MAP_TYPE))
        inner = NodePair(site.old, site.new, site.terms, site.steps, in_atomic=is_atomic)
        yield from _walk_fields(site, inner, shown)
        yield from _walk_map_values(inner)


def _walk_items(site: NodePair, shown: set[Rule]) -> Iterator[Violation]:
    old, new = nodes.items(site.old), nodes.items(site.new)
    keys = site.new.get(nodes.LIST_KEYS, []) if LIST_TYPE_NARROWED not in shown else []
    is_atomic = site.in_atomic or not site.old.get(nodes.LIST_TYPE) == site.new.get(nodes.LIST_TYPE) == "map"
    claims = walk(
        NodePair(old, new, site.terms, (*site.steps, ITEMS), "item", list_keys=tuple(keys), in_atomic=is_atomic)
    )
    for claim in claims:
        is_same_cause = claim.rule in shown and claim.rule is PRESERVE_UNKNOWN_FIELDS_LOST
        if not (is_same_cause and set((claim.steps or ())[len(site.steps) :]) == {ITEMS}):
            yield claim


def _walk_fields(site: NodePair, inner: NodePair, shown: set[Rule]) -> Iterator[Violation]:
    old_fields, new_fields = nodes.fields(site.old), nodes.fields(site.new)
    old_rest, new_rest = nodes.undeclared_schema(site.old), nodes.undeclared_schema(site.new)
    old_demanded, new_demanded = nodes.mandatory_fields(site.old), nodes.mandatory_fields(site.new)
    free_form: list[Violation] = []
    for name in sorted(old_fields.keys() | new_fields.keys()):
        old, new = old_fields.get(name, old_rest), new_fields.get(name, new_rest)
        if new is None:
            yield fields.report_missing_field(site, name, old_fields[name])
        elif old is None:
            yield from fields.report_extra_field(site, name, new)
        elif not (json_equal(old, new) or (nodes.is_stand_in(old) and new_rest is None)):
            is_key = name in site.list_keys and "default" in old and "default" in new
            claims = walk(
                inner._replace(
                    old=old,
                    new=new,
                    steps=(*site.steps, name),
                    old_demanded=name in old_demanded,
                    new_demanded=name in new_demanded,
                    is_key=is_key,
                )
            )
            if name in new_fields or OTHER_FIELDS_KEPT not in shown:
                yield from claims
            elif new is nodes.ANYTHING:
                free_form += claims
            else:
                yield from (claim for claim in claims if claim.rule.effect not in ("loosened", "cosmetic"))
    yield from _fold_free_form(site, free_form)


MAP_VALUES_PRUNED = Rule(
    "map-values-pruned",
    "pruned",
    "`additionalProperties: true` keeps a map's keys, but drops every field inside its values.",
)


def _walk_map_values(site: NodePair) -> Iterator[Violation]:
    old, new = nodes.undeclared_schema(site.old), nodes.undeclared_schema(site.new)
    if old is None or new is None or old is new:
        return
    steps = (*site.steps, VALUES)
    claims = list(walk(site._replace(old=old, new=new, steps=steps, holder="value")))
    if new is nodes.SHALLOW and (pruning := next((claim for claim in claims if claim.rule.effect == "pruned"), None)):
        message = (
            f"Every field inside this map's values is dropped: {site.terms.new} has only additionalProperties: true."
        )
        yield site.violation(MAP_VALUES_PRUNED, message, "additionalProperties", probe=pruning.probe or pruning.steps)
    elif old is nodes.SHALLOW and new is nodes.ANYTHING:
        message = f"Fields inside this map's values are kept: {site.terms.new} has {nodes.PRESERVE}."
        yield site.violation(OTHER_FIELDS_KEPT, message, nodes.PRESERVE)
    elif nodes.is_stand_in(old) or nodes.is_stand_in(new):
        # Only one side has a map, so the cause is on the object.
        for claim in claims:
            yield claim._replace(steps=site.steps, probe=claim.probe or steps) if claim.steps == steps else claim
    else:
        yield from claims
