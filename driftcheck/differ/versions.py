"""Rules about a CRD's versions: which are served, and which is stored."""

from collections.abc import Iterator

from driftcheck.apiserver import nodes
from driftcheck.apiserver.nodes import Spec
from driftcheck.differ import conversion
from driftcheck.differ.constraints import TYPE_NARROWED
from driftcheck.differ.defaults import DEFAULT_CHANGED
from driftcheck.differ.fields import (
    FIELD_EXTRA,
    FIELD_MISSING,
    MAP_LOST,
    OTHER_FIELDS_KEPT,
    PRESERVE_UNKNOWN_FIELDS_LOST,
)
from driftcheck.differ.keeping import find_dropped
from driftcheck.differ.node_pair import NodePair
from driftcheck.differ.pair import VersionPair
from driftcheck.differ.preferred import check_preferred_version
from driftcheck.differ.subresources import compare_outside_schema
from driftcheck.differ.surroundings import refine_with_solver
from driftcheck.differ.walk import DESCRIPTION_CHANGED, walk
from driftcheck.errors import join_names
from driftcheck.model import Effect, Steps, format_path
from driftcheck.rules.rule import NOTHING_TO_DO, DiffContext, Rule, Violation
from driftcheck.values import json_equal, pluralize

VERSION_MISSING = Rule(
    "version-missing", "rejected", "The candidate does not serve a version that the reference serves."
)
VERSION_EXTRA = Rule("version-extra", "loosened", "The candidate serves a version that the reference does not.")


def compare_versions(old: Spec, new: Spec, context: DiffContext) -> Iterator[Violation]:
    """Compare each version of two specs, and then how objects are stored and converted."""
    old_served, new_served = nodes.served_versions(old), nodes.served_versions(new)
    shared = [name for name in old_served if name in new_served]
    for name in sorted(old["versions"].keys() | new["versions"].keys()):
        violations: list[Violation] = []
        if name in shared:
            around = compare_outside_schema(old["versions"][name], new["versions"][name], context)
            violations += (_soften_if_never_stored(violation, old, name) for violation in around)
            found = _compare_schemas(old, name, new, name, context)
            alone = [_soften_if_never_stored(violation, old, name) for violation in found]
            violations += refine_with_solver(alone, VersionPair(old, new, name, context))
        elif name in old_served:
            why = "does not serve" if name in new["versions"] else "lacks"
            message = f"Every request for version {name} is refused: {context.new} {why} it."
            violations.append(Violation(VERSION_MISSING, message, None, name, keys=("served",)))
        elif name in new_served:
            message = f"Version {name} is served, which {context.old} does not do."
            violations.append(Violation(VERSION_EXTRA, message, None, None, name))
        elif not json_equal(old["versions"].get(name), new["versions"].get(name)):
            violations.append(conversion.compare_unserved(old, new, name, context))
        yield from (violation._replace(version=name) for violation in violations)
    yield from conversion.find_stranded_fields(old, new, shared, context)
    if shared:
        yield from _compare_storage(old, new, shared, context)
        yield from conversion.check_former_storage(old, new, shared, context)
        yield from conversion.check_between_versions(old, new, shared, context)
        yield from check_preferred_version(old, new, context)


def _compare_schemas(old: Spec, old_name: str, new: Spec, new_name: str, context: DiffContext) -> list[Violation]:
    """Walk the schemas of two versions, and fold all changed descriptions into one violation."""
    if old.get("preserveUnknownFields") != new.get("preserveUnknownFields"):
        # That is reported once, for the CRD. Compare the rest as if both sides did as the candidate does.
        old = old | {"preserveUnknownFields": new.get("preserveUnknownFields")}
    violations = list(walk(NodePair(nodes.root_schema(old, old_name), nodes.root_schema(new, new_name), context)))
    reworded = [violation.steps or () for violation in violations if violation.rule is DESCRIPTION_CHANGED]
    violations = [violation for violation in violations if violation.rule is not DESCRIPTION_CHANGED]
    if reworded:
        message = f"The description, title or example differs in {pluralize(len(reworded), 'place')}."
        violations.append(Violation(DESCRIPTION_CHANGED, message, _common_prefix(reworded)))
    return violations


def _common_prefix(paths: list[Steps]) -> Steps:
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


def _soften_if_never_stored(violation: Violation, old: Spec, version: str) -> Violation:
    """Turn a violation into a hazard if the reference never kept the field: without a webhook, storage prunes too."""
    storage = nodes.storage_version(old)
    if violation.effect not in ("pruned", "rejected") or storage in (None, version) or nodes.has_webhook(old):
        return violation
    if _keeps_field(old, str(storage), violation) and not _stores_only_declared(old, version, violation):
        return violation
    is_pruned = violation.effect == "pruned"
    how = "server-side apply and strict validation now refuse" if is_pruned else "this version can now refuse"
    message = (
        f"No data is lost, since the storage version {storage} always dropped this, but {how} a request that sends it."
    )
    return Violation(FIELD_NEVER_STORED, message, violation.steps, violation.reference, violation.candidate)


def _stores_only_declared(spec: Spec, version: str, violation: Violation) -> bool:
    """Tell whether a version stops keeping undeclared fields in an object where storage never kept any."""
    if violation.rule is not PRESERVE_UNKNOWN_FIELDS_LOST:
        return False
    roots = (nodes.root_schema(spec, name) for name in (version, str(nodes.storage_version(spec))))
    sent, stored = (nodes.descend(root, violation.steps or ()) or {} for root in roots)
    is_closed = sent.get("type") == stored.get("type") == "object" and nodes.undeclared_schema(stored) is None
    return is_closed and nodes.fields(stored).keys() <= nodes.fields(sent).keys()


def _keeps_field(spec: Spec, version: str, violation: Violation) -> bool:
    """Tell whether a version's schema keeps the field that the violation is about."""
    schema, steps = nodes.root_schema(spec, version), violation.steps or ()
    node = nodes.descend(schema, steps)
    if violation.rule in (PRESERVE_UNKNOWN_FIELDS_LOST, MAP_LOST) and node is not None:
        return node.get("type") != "object" or bool(nodes.fields(node)) or nodes.undeclared_schema(node) is not None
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


def _compare_storage(old: Spec, new: Spec, shared: list[str], context: DiffContext) -> Iterator[Violation]:
    """Report what changes in stored objects when the storage version is another one, or is not served by both."""
    before, after = nodes.storage_version(old), nodes.storage_version(new)
    if before is None or after is None or (before == after and before in shared):
        return
    cause = f"{context.new} stores {after} where {context.old} stores {before}"
    message = f"The same fields are stored, though {cause}."
    moved = Violation(STORAGE_VERSION_EQUIVALENT, message, None, before, after, keys=("spec", "versions"))
    if before != after and (nodes.has_webhook(old) or nodes.has_webhook(new)):
        message = f"Objects are converted and stored differently: {cause}."
        yield moved._replace(rule=STORAGE_VERSION_CHANGED, message=message)
        return
    # Only what changes the stored object counts: the storage version does not validate.
    stored: dict[Effect, list[Violation]] = {"pruned": [], "altered": [], "loosened": []}
    for violation in _compare_schemas(old, before, new, after, context):
        effect = violation.effect
        is_kept = (_keeps_field(old, name, violation) and _keeps_field(new, name, violation) for name in shared)
        arrives = nodes.has_webhook(new) or any(is_kept)
        if arrives and (effect == "pruned" or violation.rule in (FIELD_EXTRA, OTHER_FIELDS_KEPT, DEFAULT_CHANGED)):
            stored[effect].append(violation)
        elif arrives and violation.rule is TYPE_NARROWED:
            stored["pruned"] += _find_pruned_inside(violation.steps or (), old, new, shared)
    if before == after:
        yield from (violation._replace(version=after) for violations in stored.values() for violation in violations)
        return
    outcomes: dict[Effect, tuple[Rule, str]] = {
        "pruned": (STORAGE_VERSION_PRUNES, "dropped"),
        "altered": (STORAGE_VERSION_CHANGED, "defaulted differently"),
        "loosened": (STORAGE_VERSION_KEEPS_MORE, "now stored"),
    }
    for kind, (rule, what) in outcomes.items():
        if violations := stored[kind]:
            message = (
                f"These are {what}, because {cause}: "
                f"{join_names(format_path(violation.steps) for violation in violations)}."
            )
            first = violations[0]
            yield moved._replace(rule=rule, message=message, probe=first.probe or first.steps, examples=first.examples)
    if not any(stored.values()):
        yield moved


def _find_pruned_inside(steps: Steps, old: Spec, new: Spec, shared: list[str]) -> Iterator[Violation]:
    """Report the fields lost where the storage version has another type. It takes any value, but prunes inside it."""
    roots = (nodes.root_schema(spec, str(nodes.storage_version(spec))) for spec in (old, new))
    before, after = (nodes.descend(root, steps) for root in roots)
    places: dict[Steps, None] = {}
    for name in shared:
        sent = [nodes.descend(nodes.root_schema(spec, name), steps) for spec in (old, new)]
        if before is not None and after is not None and None not in sent:
            places |= dict.fromkeys(find_dropped([*(node or {} for node in sent), before], after, steps))
    message = f"The field is dropped: the storage version has another type at {format_path(steps)}."
    return (Violation(FIELD_MISSING, message, place) for place in places)
