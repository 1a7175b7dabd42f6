"""The paired walk over two canonical schemas."""

from collections.abc import Callable, Iterable, Iterator

from driftcheck.apiserver import nodes
from driftcheck.crd.shape import SCHEMA_KEYWORDS
from driftcheck.model import ITEMS, VALUES, Schema
from driftcheck.rules.drift import constraints, defaults, fields, merging
from driftcheck.rules.drift.constraints import TYPE_NARROWED
from driftcheck.rules.drift.defaults import DEFAULT_CHANGED
from driftcheck.rules.drift.equivalent import SCHEMA_EQUIVALENT
from driftcheck.rules.drift.fields import FIELDS_FORBIDDEN, OTHER_FIELDS_KEPT, PRESERVE_UNKNOWN_FIELDS_LOST
from driftcheck.rules.drift.merging import LIST_TYPE_NARROWED
from driftcheck.rules.drift.site import Site
from driftcheck.rules.rule import NOTHING_TO_DO, READ_BOTH_SIDES, Claim, Rule
from driftcheck.values import same, show

NodeRule = Callable[[Site], Iterator[Claim]]

# These read the defaults of a node's fields, so they run even where its own keywords are the same.
_RULES_ON_FIELDS = (defaults.key_defaults, fields.required_fields)
NODE_RULES: tuple[NodeRule, ...] = (
    constraints.accepted_values,
    defaults.default_value,
    defaults.nullable,
    merging.list_type,
    merging.map_type,
    fields.other_fields,
    fields.array_preserving,
    *_RULES_ON_FIELDS,
)

_DOCUMENTATION = frozenset({"description", "title", "example", "externalDocs"})
# Kubernetes' own OpenAPI uses these, and generators copy them into CRDs, where the server drops them.
_DROPPED_EXTENSIONS = ("patch-merge-key", "patch-strategy", "group-version-kind", "unions", "action")


def walk(site: Site) -> Iterator[Claim]:
    if same(site.old, site.new):
        return
    changed = _changed_keywords(site.old, site.new)
    if nodes.EMBEDDED in changed and fields.is_object(site):
        yield from _embedded_changed(site)
        return
    rules: tuple[NodeRule, ...] = _RULES_ON_FIELDS if _DOCUMENTATION.issuperset(changed) else NODE_RULES
    if "type" in changed and not nodes.kinds(site.old) & nodes.kinds(site.new):
        rules = (constraints.accepted_values,)  # Nothing that was accepted is left to default or merge.
    claims = [claim for rule in rules for claim in rule(site)]
    if not nodes.is_stand_in(site.old) and not nodes.is_stand_in(site.new):
        claims += _unexplained(site, changed, is_explained=bool(claims))
    yield from claims
    shown = {claim.rule for claim in claims}
    below = _children(site, shown)
    if nodes.is_stand_in(site.old) and TYPE_NARROWED in shown:
        yield from (claim for claim in below if claim.rule.effect == "pruned")
    elif site.new is nodes.ANYTHING:
        yield from _left_free_form(site, below)
    else:
        yield from below


def _left_free_form(site: Site, below: Iterable[Claim]) -> Iterator[Claim]:
    """Where the candidate has no schema at all, the defaults and list types that go with it have that one cause."""
    by_rule: dict[Rule, list[Claim]] = {}
    for claim in below:
        if claim.rule.effect == "altered":
            by_rule.setdefault(claim.rule, []).append(claim)
    for rule, claims in by_rule.items():
        what = "get no default" if rule == DEFAULT_CHANGED else "are merged differently by server-side apply"
        message = f"Fields below this {what}: {site.terms.new} leaves them free-form."
        yield claims[0] if len(claims) == 1 else Claim(rule, message, site.steps)


def _changed_keywords(old: Schema, new: Schema) -> list[str]:
    """The node's own keywords, without its children."""
    own = old.keys() | new.keys()
    own -= {
        "properties",
        *(key for key in ("items", "additionalProperties") if type(old.get(key)) is type(new.get(key)) is dict),
    }
    return sorted(key for key in own if not same(old.get(key), new.get(key)))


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


def _unexplained(site: Site, changed: list[str], is_explained: bool) -> Iterator[Claim]:
    """Account for the keywords that no rule spoke of, so that nothing passes unseen."""
    rest = []
    for keyword in changed:
        extension = keyword.removeprefix("x-kubernetes-")
        if keyword not in SCHEMA_KEYWORDS and extension != keyword and extension not in _DROPPED_EXTENSIONS:
            message = f"The unrecognised keyword {show(keyword)} differs. A newer Kubernetes may act on it."
            yield site.claim(KEYWORD_UNRECOGNISED, message, keyword)
        elif keyword not in _DOCUMENTATION and not _is_judged_elsewhere(site, keyword):
            rest.append(keyword)
    if rest and not is_explained:
        yield site.claim(
            SCHEMA_EQUIVALENT, f"No object is treated differently, though {show(rest[0])} differs.", rest[0]
        )
    if _DOCUMENTATION.intersection(changed):
        yield Claim(DESCRIPTION_CHANGED, "", site.steps)


def _is_judged_elsewhere(site: Site, keyword: str) -> bool:
    """By the parent, for a key's or a required field's default, by the walk into a map's values, or as CEL."""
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


def _embedded_changed(site: Site) -> Iterator[Claim]:
    """The flag is one cause, however many of apiVersion, kind and metadata it bears on."""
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
        yield site.claim(
            EMBEDDED_RESOURCE_PRUNES,
            message,
            nodes.EMBEDDED,
            probe=pruning.probe or pruning.steps,
            examples=pruning.examples,
        )
    if is_gained:
        message = f"An object here without a valid apiVersion and kind is refused: {terms.new} has {nodes.EMBEDDED}."
        yield site.claim(EMBEDDED_RESOURCE_ADDED, message, nodes.EMBEDDED, examples=fields.bare_objects(site))
    elif not pruning:
        message = f"An object here needs no apiVersion or kind: {terms.new} lost {nodes.EMBEDDED}."
        yield site.claim(EMBEDDED_RESOURCE_REMOVED, message, nodes.EMBEDDED)


def _children(site: Site, shown: set[Rule]) -> Iterator[Claim]:
    shared = nodes.kinds(site.old) & nodes.kinds(site.new)
    if "array" in shared and ("items" in site.old or "items" in site.new):
        yield from _items(site, shown)
    if "object" in shared and FIELDS_FORBIDDEN not in shown and nodes.others(site.old) is not nodes.FORBIDDEN:
        is_atomic = site.in_atomic or "atomic" in (site.old.get(nodes.MAP_TYPE), site.new.get(nodes.MAP_TYPE))
        inner = Site(site.old, site.new, site.terms, site.steps, in_atomic=is_atomic)
        yield from _fields(site, inner, shown)
        yield from _map_values(inner)


def _items(site: Site, shown: set[Rule]) -> Iterator[Claim]:
    old, new = nodes.items(site.old), nodes.items(site.new)
    keys = site.new.get(nodes.LIST_KEYS, []) if LIST_TYPE_NARROWED not in shown else []
    is_atomic = site.in_atomic or not site.old.get(nodes.LIST_TYPE) == site.new.get(nodes.LIST_TYPE) == "map"
    claims = walk(Site(old, new, site.terms, (*site.steps, ITEMS), "item", list_keys=tuple(keys), in_atomic=is_atomic))
    for claim in claims:
        is_same_cause = claim.rule in shown and claim.rule is PRESERVE_UNKNOWN_FIELDS_LOST
        if not (is_same_cause and set((claim.steps or ())[len(site.steps) :]) == {ITEMS}):
            yield claim


def _fields(site: Site, inner: Site, shown: set[Rule]) -> Iterator[Claim]:
    old_fields, new_fields = nodes.fields(site.old), nodes.fields(site.new)
    old_rest, new_rest = nodes.others(site.old), nodes.others(site.new)
    old_demanded, new_demanded = nodes.demanded(site.old), nodes.demanded(site.new)
    free_form: list[Claim] = []
    for name in sorted(old_fields.keys() | new_fields.keys()):
        old, new = old_fields.get(name, old_rest), new_fields.get(name, new_rest)
        if new is None:
            yield fields.missing_field(site, name, old_fields[name])
        elif old is None:
            yield from fields.extra_field(site, name, new)
        elif not (same(old, new) or (nodes.is_stand_in(old) and new_rest is None)):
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
    yield from _left_free_form(site, free_form)


MAP_VALUES_PRUNED = Rule(
    "map-values-pruned",
    "pruned",
    "`additionalProperties: true` keeps a map's keys, but drops every field inside its values.",
)


def _map_values(site: Site) -> Iterator[Claim]:
    old, new = nodes.others(site.old), nodes.others(site.new)
    if old is None or new is None or old is new:
        return
    steps = (*site.steps, VALUES)
    claims = list(walk(site._replace(old=old, new=new, steps=steps, holder="value")))
    if new is nodes.SHALLOW and (pruning := next((claim for claim in claims if claim.rule.effect == "pruned"), None)):
        message = (
            f"Every field inside this map's values is dropped: {site.terms.new} has only additionalProperties: true."
        )
        yield site.claim(MAP_VALUES_PRUNED, message, "additionalProperties", probe=pruning.probe or pruning.steps)
    elif old is nodes.SHALLOW and new is nodes.ANYTHING:
        message = f"Fields inside this map's values are kept: {site.terms.new} has {nodes.PRESERVE}."
        yield site.claim(OTHER_FIELDS_KEPT, message, nodes.PRESERVE)
    elif nodes.is_stand_in(old) or nodes.is_stand_in(new):
        # Only one side has a map, so the cause is on the object.
        for claim in claims:
            yield claim._replace(steps=site.steps, probe=claim.probe or steps) if claim.steps == steps else claim
    else:
        yield from claims
