"""Rules about a CRD's versions: which are served, and which is stored."""

from collections.abc import Iterator

from driftcheck.apiserver import nodes
from driftcheck.apiserver.nodes import Spec
from driftcheck.errors import listing
from driftcheck.model import Effect, Steps, path_text
from driftcheck.rules.drift import conversion
from driftcheck.rules.drift.constraints import TYPE_NARROWED
from driftcheck.rules.drift.defaults import DEFAULT_CHANGED
from driftcheck.rules.drift.fields import (
    FIELD_EXTRA,
    FIELD_MISSING,
    MAP_LOST,
    OTHER_FIELDS_KEPT,
    PRESERVE_UNKNOWN_FIELDS_LOST,
)
from driftcheck.rules.drift.keeping import dropped
from driftcheck.rules.drift.pair import Pair
from driftcheck.rules.drift.preferred import refused_through_preferred
from driftcheck.rules.drift.site import Site, Terms
from driftcheck.rules.drift.subresources import around_schema
from driftcheck.rules.drift.surroundings import with_surroundings
from driftcheck.rules.drift.walk import DESCRIPTION_CHANGED, walk
from driftcheck.rules.rule import NOTHING_TO_DO, Claim, Rule
from driftcheck.values import count, same

VERSION_MISSING = Rule(
    "version-missing", "rejected", "The candidate does not serve a version that the reference serves."
)
VERSION_EXTRA = Rule("version-extra", "loosened", "The candidate serves a version that the reference does not.")


def compare_versions(old: Spec, new: Spec, terms: Terms) -> Iterator[Claim]:
    old_served, new_served = nodes.served_versions(old), nodes.served_versions(new)
    shared = [name for name in old_served if name in new_served]
    for name in sorted(old["versions"].keys() | new["versions"].keys()):
        claims: list[Claim] = []
        if name in shared:
            around = around_schema(old["versions"][name], new["versions"][name], terms)
            claims += (_unless_never_stored(claim, old, name) for claim in around)
            alone = [_unless_never_stored(claim, old, name) for claim in _schemas(old, name, new, name, terms)]
            claims += with_surroundings(alone, Pair(old, new, name, terms))
        elif name in old_served:
            why = "does not serve" if name in new["versions"] else "lacks"
            message = f"Every request for version {name} is refused: {terms.new} {why} it."
            claims.append(Claim(VERSION_MISSING, message, None, name, keys=("served",)))
        elif name in new_served:
            claims.append(
                Claim(VERSION_EXTRA, f"Version {name} is served, which {terms.old} does not do.", None, None, name)
            )
        elif not same(old["versions"].get(name), new["versions"].get(name)):
            claims.append(conversion.unserved(old, new, name, terms))
        yield from (claim._replace(version=name) for claim in claims)
    yield from conversion.find_stranded_fields(old, new, shared, terms)
    if shared:
        yield from _storage(old, new, shared, terms)
        yield from conversion.former_storage(old, new, shared, terms)
        yield from conversion.between_versions(old, new, shared, terms)
        yield from refused_through_preferred(old, new, terms)


def _schemas(old: Spec, old_name: str, new: Spec, new_name: str, terms: Terms) -> list[Claim]:
    if old.get("preserveUnknownFields") != new.get("preserveUnknownFields"):
        # That is reported once, for the CRD. Compare the rest as if both sides did as the candidate does.
        old = old | {"preserveUnknownFields": new.get("preserveUnknownFields")}
    claims = list(walk(Site(nodes.root_schema(old, old_name), nodes.root_schema(new, new_name), terms)))
    reworded = [claim.steps or () for claim in claims if claim.rule is DESCRIPTION_CHANGED]
    claims = [claim for claim in claims if claim.rule is not DESCRIPTION_CHANGED]
    if reworded:
        message = f"The description, title or example differs in {count(len(reworded), 'place')}."
        claims.append(Claim(DESCRIPTION_CHANGED, message, _common_start(reworded)))
    return claims


def _common_start(paths: list[Steps]) -> Steps:
    columns = zip(*paths, strict=False)
    length = next((index for index, column in enumerate(columns) if len(set(column)) > 1), min(map(len, paths)))
    return paths[0][:length]


FIELD_NEVER_STORED = Rule(
    "field-never-stored",
    "hazard",
    "A version drops or narrows a field that the storage version never kept. No data is lost, but a request that "
    "still sends the field can be refused.",
    "Take the field out of manifests.",
)


def _unless_never_stored(claim: Claim, old: Spec, version: str) -> Claim:
    """Without a webhook the storage version prunes too, so the reference may never have kept the field."""
    storage = nodes.storage_version(old)
    if claim.rule.effect not in ("pruned", "rejected") or storage in (None, version) or nodes.has_webhook(old):
        return claim
    if _keeps(old, str(storage), claim):
        return claim
    how = (
        "server-side apply and strict validation now refuse"
        if claim.rule.effect == "pruned"
        else "this version can now refuse"
    )
    message = (
        f"No data is lost, since the storage version {storage} always dropped this, but {how} a request that sends it."
    )
    return Claim(FIELD_NEVER_STORED, message, claim.steps, claim.reference, claim.candidate)


def _keeps(spec: Spec, version: str, claim: Claim) -> bool:
    schema, steps = nodes.root_schema(spec, version), claim.steps or ()
    node = nodes.descend(schema, steps)
    if claim.rule in (PRESERVE_UNKNOWN_FIELDS_LOST, MAP_LOST) and node is not None:
        return node.get("type") != "object" or bool(nodes.fields(node)) or nodes.others(node) is not None
    return node is not None


STORAGE_VERSION_PRUNES = Rule(
    "storage-version-prunes",
    "pruned",
    "Another version is stored, and its schema drops fields, whichever version an object was sent in.",
)
STORAGE_VERSION_CHANGED = Rule(
    "storage-version-changed",
    "altered",
    "Another version is stored, which defaults objects differently or passes them through a webhook.",
)
STORAGE_VERSION_KEEPS_MORE = Rule(
    "storage-version-keeps-more", "loosened", "Another version is stored, and its schema keeps more fields."
)
STORAGE_VERSION_EQUIVALENT = Rule(
    "storage-version-equivalent",
    "cosmetic",
    "Another version is stored, with the same fields and defaults.",
    NOTHING_TO_DO,
)


def _storage(old: Spec, new: Spec, shared: list[str], terms: Terms) -> Iterator[Claim]:
    before, after = nodes.storage_version(old), nodes.storage_version(new)
    if before is None or after is None or (before == after and before in shared):
        return
    cause = f"{terms.new} stores {after} where {terms.old} stores {before}"
    if before != after and (nodes.has_webhook(old) or nodes.has_webhook(new)):
        yield Claim(
            STORAGE_VERSION_CHANGED,
            f"Objects are converted and stored differently: {cause}.",
            None,
            before,
            after,
            keys=("spec", "versions"),
        )
        return
    # Only what changes the stored object counts: the storage version does not validate.
    stored: dict[Effect, list[Claim]] = {"pruned": [], "altered": [], "loosened": []}
    for claim in _schemas(old, before, new, after, terms):
        effect = claim.rule.effect
        arrives = nodes.has_webhook(new) or any(
            _keeps(old, name, claim) and _keeps(new, name, claim) for name in shared
        )
        if arrives and (effect == "pruned" or claim.rule in (FIELD_EXTRA, OTHER_FIELDS_KEPT, DEFAULT_CHANGED)):
            stored[effect].append(claim)
        elif arrives and claim.rule is TYPE_NARROWED:
            stored["pruned"] += _inside_another_type(claim.steps or (), old, new, shared)
    if before == after:
        yield from (claim._replace(version=after) for claims in stored.values() for claim in claims)
        return
    moved = Claim(
        STORAGE_VERSION_EQUIVALENT,
        f"The same fields are stored, though {cause}.",
        None,
        before,
        after,
        keys=("spec", "versions"),
    )
    outcomes: dict[Effect, tuple[Rule, str]] = {
        "pruned": (STORAGE_VERSION_PRUNES, "dropped"),
        "altered": (STORAGE_VERSION_CHANGED, "defaulted differently"),
        "loosened": (STORAGE_VERSION_KEEPS_MORE, "now stored"),
    }
    for kind, (rule, what) in outcomes.items():
        if claims := stored[kind]:
            message = f"These are {what}, because {cause}: {listing(path_text(claim.steps) for claim in claims)}."
            yield moved._replace(
                rule=rule, message=message, probe=claims[0].probe or claims[0].steps, examples=claims[0].examples
            )
    if not any(stored.values()):
        yield moved


def _inside_another_type(steps: Steps, old: Spec, new: Spec, shared: list[str]) -> Iterator[Claim]:
    """The storage version takes a value of any type, but prunes inside it by its own schema."""
    before, after = (
        nodes.descend(nodes.root_schema(spec, str(nodes.storage_version(spec))), steps) for spec in (old, new)
    )
    places: dict[Steps, None] = {}
    for name in shared:
        sent = [nodes.descend(nodes.root_schema(spec, name), steps) for spec in (old, new)]
        if before is not None and after is not None and None not in sent:
            places |= dict.fromkeys(dropped([*(node or {} for node in sent), before], after, steps))
    message = f"The field is dropped: the storage version has another type at {path_text(steps)}."
    return (Claim(FIELD_MISSING, message, place) for place in places)
