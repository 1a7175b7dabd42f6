"""Rules about a CRD's versions: which are served, which is stored, and what each offers beside its schema."""

from collections.abc import Iterator
from typing import Any

from driftcheck.differ.site import Sides, Site
from driftcheck.differ.walk import walk
from driftcheck.errors import listing
from driftcheck.model import Claim, Steps, path_text
from driftcheck.rules import RULES
from driftcheck.schema import nodes
from driftcheck.values import count, same, show

Spec = dict[str, Any]


def compare_versions(old: Spec, new: Spec, sides: Sides) -> Iterator[Claim]:
    old_served, new_served = nodes.served_versions(old), nodes.served_versions(new)
    shared = [name for name in old_served if name in new_served]
    for name in sorted(old["versions"].keys() | new["versions"].keys()):
        claims: list[Claim] = []
        if name in shared:
            claims += _around_schema(old["versions"][name], new["versions"][name], sides)
            claims += _schemas(old, name, new, name, sides)
        elif name in old_served:
            why = "does not serve" if name in new["versions"] else "lacks"
            message = f"Every request for version {name} is refused: {sides.new} {why} it."
            claims.append(Claim("version-missing", message, None, name, keys=("served",)))
        elif name in new_served:
            claims.append(
                Claim("version-extra", f"Version {name} is served, which {sides.old} does not do.", None, None, name)
            )
        elif not same(old["versions"].get(name), new["versions"].get(name)):
            claims.append(Claim("unserved-version-differs", f"Version {name} differs, but neither side serves it."))
        yield from (_unless_never_stored(claim, old, name)._replace(version=name) for claim in claims)
    if shared:
        yield from _storage(old, new, shared, sides)


def _schemas(old: Spec, old_name: str, new: Spec, new_name: str, sides: Sides) -> list[Claim]:
    if old.get("preserveUnknownFields") != new.get("preserveUnknownFields"):
        # That is reported once, for the CRD. Compare the rest as if both sides did as the candidate does.
        old = old | {"preserveUnknownFields": new.get("preserveUnknownFields")}
    claims = list(walk(Site(nodes.root_schema(old, old_name), nodes.root_schema(new, new_name), sides)))
    reworded = [claim.steps or () for claim in claims if claim.rule == "description-changed"]
    claims = [claim for claim in claims if claim.rule != "description-changed"]
    if reworded:
        message = f"The description, title or example differs in {count(len(reworded), 'place')}."
        claims.append(Claim("description-changed", message, _common_start(reworded)))
    return claims


def _common_start(paths: list[Steps]) -> Steps:
    columns = zip(*paths, strict=False)
    length = next((index for index, column in enumerate(columns) if len(set(column)) > 1), min(map(len, paths)))
    return paths[0][:length]


def _unless_never_stored(claim: Claim, old: Spec, version: str) -> Claim:
    """Without a webhook the storage version prunes too, so the reference may never have kept the field."""
    storage = nodes.storage_version(old)
    if RULES[claim.rule].effect != "pruned" or storage is None or storage == version or nodes.has_webhook(old):
        return claim
    if _keeps(old, storage, claim):
        return claim
    message = f"This differs, but the storage version {storage} drops it on both sides."
    return Claim("schema-equivalent", message, claim.steps, claim.reference, claim.candidate)


def _keeps(spec: Spec, version: str, claim: Claim) -> bool:
    schema, steps = nodes.root_schema(spec, version), claim.steps or ()
    node = nodes.descend(schema, steps)
    if claim.rule in ("preserve-unknown-fields-lost", "map-lost") and node is not None:
        return node.get("type") != "object" or bool(nodes.fields(node)) or nodes.others(node) is not None
    return node is not None


def _storage(old: Spec, new: Spec, shared: list[str], sides: Sides) -> Iterator[Claim]:
    before, after = nodes.storage_version(old), nodes.storage_version(new)
    if before is None or after is None or (before == after and before in shared):
        return
    cause = f"{sides.new} stores {after} where {sides.old} stores {before}"
    if before != after and (nodes.has_webhook(old) or nodes.has_webhook(new)):
        yield Claim(
            "storage-version-changed",
            f"Objects are converted and stored differently: {cause}.",
            None,
            before,
            after,
            keys=("spec", "versions"),
        )
        return
    # Only what changes the stored object counts: the storage version does not validate.
    stored: dict[str, list[Claim]] = {"pruned": [], "altered": [], "loosened": []}
    for claim in _schemas(old, before, new, after, sides):
        effect = RULES[claim.rule].effect
        arrives = nodes.has_webhook(new) or any(
            _keeps(old, name, claim) and _keeps(new, name, claim) for name in shared
        )
        if arrives and (effect == "pruned" or claim.rule in ("field-extra", "other-fields-kept", "default-changed")):
            stored[effect].append(claim)
    if before == after:
        yield from (claim._replace(version=after) for claims in stored.values() for claim in claims)
        return
    moved = Claim(
        "storage-version-equivalent",
        f"The same fields are stored, though {cause}.",
        None,
        before,
        after,
        keys=("spec", "versions"),
    )
    outcomes = {
        "pruned": ("storage-version-prunes", "dropped"),
        "altered": ("storage-version-changed", "defaulted differently"),
        "loosened": ("storage-version-keeps-more", "now stored"),
    }
    for kind, (rule, what) in outcomes.items():
        if claims := stored[kind]:
            message = f"These are {what}, because {cause}: {listing(path_text(claim.steps) for claim in claims)}."
            yield moved._replace(
                rule=rule, message=message, probe=claims[0].probe or claims[0].steps, examples=claims[0].examples
            )
    if not any(stored.values()):
        yield moved


def _around_schema(old: Spec, new: Spec, sides: Sides) -> Iterator[Claim]:
    before, after = old.get("subresources", {}), new.get("subresources", {})
    if ("status" in before) != ("status" in after):
        message = (
            f"A create or update no longer writes .status: only {sides.new} has the status subresource."
            if "status" in after
            else f"Writes to /status are refused, and any update can set .status: {sides.new} lacks that subresource."
        )
        yield Claim(
            "status-subresource-changed",
            message,
            None,
            before.get("status"),
            after.get("status"),
            keys=("subresources", "status"),
        )
    if before.get("scale") != after.get("scale"):
        yield _scale(before.get("scale"), after.get("scale"), sides)
    had, has = (version.get("selectableFields", []) for version in (old, new))
    if lost := [path for path in had if path not in has]:
        message = f"Requests that select by {show(lost)} are refused: {sides.new} lacks these selectableFields."
        yield Claim("selectable-field-missing", message, None, had, has, keys=("selectableFields",))
    elif had != has:
        message = f"Requests can select by more fields than with {sides.old}."
        yield Claim("selectable-field-extra", message, None, had, has, keys=("selectableFields",))
    for key in sorted((old.keys() | new.keys()) - {"schema", "served", "storage", "subresources", "selectableFields"}):
        if not same(old.get(key), new.get(key)):
            is_known = key in ("additionalPrinterColumns", "deprecated", "deprecationWarning")
            yield other_key(key, old.get(key), new.get(key), (key,), is_known=is_known)


def other_key(key: str, old: Any, new: Any, keys: Steps, *, is_known: bool) -> Claim:
    if is_known:
        return Claim(
            "presentation-changed", f"Clients show this CRD differently: {key} differs.", None, old, new, keys=keys
        )
    message = f"The unrecognised key {show(key)} differs. A newer Kubernetes may act on it."
    return Claim("keyword-unrecognised", message, None, old, new, keys=keys)


def _scale(old: Spec | None, new: Spec | None, sides: Sides) -> Claim:
    claim = Claim("scale-subresource-changed", "", None, old, new, keys=("subresources", "scale"))
    if new is None:
        return claim._replace(
            message=f"kubectl scale and autoscalers are refused: {sides.new} lacks the scale subresource."
        )
    moved = [key for key in ("specReplicasPath", "statusReplicasPath") if (old or {}).get(key) != new.get(key)]
    if not moved:
        return claim._replace(
            rule="scale-selector-changed",
            message="Autoscalers read another selector, or none: labelSelectorPath differs.",
        )
    path = new.get(moved[0], "")
    message = (
        f"An object is refused unless {show(path)} is a non-negative 32-bit integer: only {sides.new} scales by it."
    )
    return claim._replace(message=message, probe=tuple(path.removeprefix(".").split(".")), examples=(-1, 2**31, "a"))
