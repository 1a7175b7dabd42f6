"""Rules about a CRD's versions: which are served, which is stored, and what each offers beside its schema."""

from collections.abc import Iterator
from typing import Any

from driftcheck.apiserver import nodes
from driftcheck.errors import listing
from driftcheck.model import Effect, Steps, path_text
from driftcheck.rules.drift.defaults import DEFAULT_CHANGED
from driftcheck.rules.drift.equivalent import equivalent
from driftcheck.rules.drift.fields import FIELD_EXTRA, MAP_LOST, OTHER_FIELDS_KEPT, PRESERVE_UNKNOWN_FIELDS_LOST
from driftcheck.rules.drift.site import Site, Terms
from driftcheck.rules.drift.walk import DESCRIPTION_CHANGED, KEYWORD_UNRECOGNISED, walk
from driftcheck.rules.rule import NOTHING_TO_DO, Claim, Rule
from driftcheck.values import count, same, show

Spec = dict[str, Any]


VERSION_MISSING = Rule(
    "version-missing", "rejected", "The candidate does not serve a version that the reference serves."
)
VERSION_EXTRA = Rule("version-extra", "loosened", "The candidate serves a version that the reference does not.")
UNSERVED_VERSION_DIFFERS = Rule(
    "unserved-version-differs", "cosmetic", "A version that neither side serves differs.", NOTHING_TO_DO
)


def compare_versions(old: Spec, new: Spec, terms: Terms) -> Iterator[Claim]:
    old_served, new_served = nodes.served_versions(old), nodes.served_versions(new)
    shared = [name for name in old_served if name in new_served]
    for name in sorted(old["versions"].keys() | new["versions"].keys()):
        claims: list[Claim] = []
        if name in shared:
            claims += _around_schema(old["versions"][name], new["versions"][name], terms)
            claims += _schemas(old, name, new, name, terms)
        elif name in old_served:
            why = "does not serve" if name in new["versions"] else "lacks"
            message = f"Every request for version {name} is refused: {terms.new} {why} it."
            claims.append(Claim(VERSION_MISSING, message, None, name, keys=("served",)))
        elif name in new_served:
            claims.append(
                Claim(VERSION_EXTRA, f"Version {name} is served, which {terms.old} does not do.", None, None, name)
            )
        elif not same(old["versions"].get(name), new["versions"].get(name)):
            claims.append(Claim(UNSERVED_VERSION_DIFFERS, f"Version {name} differs, but neither side serves it."))
        yield from (_unless_never_stored(claim, old, name)._replace(version=name) for claim in claims)
    if shared:
        yield from _storage(old, new, shared, terms)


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


def _unless_never_stored(claim: Claim, old: Spec, version: str) -> Claim:
    """Without a webhook the storage version prunes too, so the reference may never have kept the field."""
    storage = nodes.storage_version(old)
    if claim.rule.effect != "pruned" or storage is None or storage == version or nodes.has_webhook(old):
        return claim
    if _keeps(old, storage, claim):
        return claim
    message = f"This differs, but the storage version {storage} drops it on both sides."
    return equivalent(message, claim.steps, claim.reference, claim.candidate)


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


SELECTABLE_FIELD_MISSING = Rule(
    "selectable-field-missing", "rejected", "A field selector that works with the reference is refused."
)
STATUS_SUBRESOURCE_CHANGED = Rule(
    "status-subresource-changed",
    "altered",
    "Only one side has the status subresource, so the operator's status writes fail or are ignored.",
    always_fails=True,
)
SELECTABLE_FIELD_EXTRA = Rule("selectable-field-extra", "loosened", "The candidate allows more field selectors.")


def _around_schema(old: Spec, new: Spec, terms: Terms) -> Iterator[Claim]:
    before, after = old.get("subresources", {}), new.get("subresources", {})
    if ("status" in before) != ("status" in after):
        message = (
            f"A create or update no longer writes .status: only {terms.new} has the status subresource."
            if "status" in after
            else f"Writes to /status are refused, and any update can set .status: {terms.new} lacks that subresource."
        )
        yield Claim(
            STATUS_SUBRESOURCE_CHANGED,
            message,
            None,
            before.get("status"),
            after.get("status"),
            keys=("subresources", "status"),
        )
    if before.get("scale") != after.get("scale"):
        yield _scale(before.get("scale"), after.get("scale"), terms)
    had, has = (version.get("selectableFields", []) for version in (old, new))
    if lost := [path for path in had if path not in has]:
        message = f"Requests that select by {show(lost)} are refused: {terms.new} lacks these selectableFields."
        yield Claim(SELECTABLE_FIELD_MISSING, message, None, had, has, keys=("selectableFields",))
    elif had != has:
        message = f"Requests can select by more fields than with {terms.old}."
        yield Claim(SELECTABLE_FIELD_EXTRA, message, None, had, has, keys=("selectableFields",))
    for key in sorted((old.keys() | new.keys()) - {"schema", "served", "storage", "subresources", "selectableFields"}):
        if not same(old.get(key), new.get(key)):
            is_known = key in ("additionalPrinterColumns", "deprecated", "deprecationWarning")
            yield other_key(key, old.get(key), new.get(key), (key,), is_known=is_known)


PRESENTATION_CHANGED = Rule(
    "presentation-changed",
    "cosmetic",
    "Printer columns, short names, categories, deprecation notices or the like differ.",
    NOTHING_TO_DO,
)


def other_key(key: str, old: Any, new: Any, keys: Steps, *, is_known: bool) -> Claim:
    if is_known:
        return Claim(
            PRESENTATION_CHANGED, f"Clients show this CRD differently: {key} differs.", None, old, new, keys=keys
        )
    message = f"The unrecognised key {show(key)} differs. A newer Kubernetes may act on it."
    return Claim(KEYWORD_UNRECOGNISED, message, None, old, new, keys=keys)


SCALE_SUBRESOURCE_CHANGED = Rule(
    "scale-subresource-changed",
    "rejected",
    "The scale subresource is missing, or reads other fields, which the server then validates.",
)
SCALE_SELECTOR_CHANGED = Rule(
    "scale-selector-changed", "altered", "The scale subresource reports another label selector, or none."
)


def _scale(old: Spec | None, new: Spec | None, terms: Terms) -> Claim:
    claim = Claim(SCALE_SUBRESOURCE_CHANGED, "", None, old, new, keys=("subresources", "scale"))
    if new is None:
        return claim._replace(
            message=f"kubectl scale and autoscalers are refused: {terms.new} lacks the scale subresource."
        )
    moved = [key for key in ("specReplicasPath", "statusReplicasPath") if (old or {}).get(key) != new.get(key)]
    if not moved:
        return claim._replace(
            rule=SCALE_SELECTOR_CHANGED,
            message="Autoscalers read another selector, or none: labelSelectorPath differs.",
        )
    path = new.get(moved[0], "")
    message = (
        f"An object is refused unless {show(path)} is a non-negative 32-bit integer: only {terms.new} scales by it."
    )
    return claim._replace(message=message, probe=tuple(path.removeprefix(".").split(".")), examples=(-1, 2**31, "a"))
