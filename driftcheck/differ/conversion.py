"""Rules about objects that pass from one version of a CRD to another."""

import itertools
from collections.abc import Callable, Iterable, Iterator

from driftcheck.apiserver import nodes
from driftcheck.apiserver.nodes import Spec
from driftcheck.differ.keeping import find_dropped, find_dropped_nulls, find_type_clashes
from driftcheck.errors import join_names
from driftcheck.model import Schema, Steps, format_path
from driftcheck.rules.rule import NOTHING_TO_DO, DiffContext, Rule, Violation
from driftcheck.values import json_equal, omit_keys
from driftcheck.witness.build import build_witness

STORED_VERSION_TRIMMED = Rule(
    "stored-version-trimmed",
    "pruned",
    "The version that objects were stored in lost fields. Served or not, its schema prunes them when they are read.",
    "Keep that version's schema whole until its objects are migrated.",
    shown_by="read",
)


def check_former_storage(old: Spec, new: Spec, shared: list[str], context: DiffContext) -> Iterator[Violation]:
    """Report the fields that stored objects lose because the old storage version's schema was trimmed.

    Where that version is still stored, or served by both sides, its own findings say this.
    """
    name = nodes.storage_version(old)
    if name is None or name not in new["versions"] or name in (*shared, nodes.storage_version(new)):
        return
    stored, trimmed = nodes.root_schema(old, name), nodes.root_schema(new, name)
    ways_in = [[]] if nodes.has_webhook(old) else [_root_schemas(version, old, new) for version in shared]
    if places := _without_repeats(place for way in ways_in for place in find_dropped([*way, stored], trimmed)):
        message = (
            f"Existing objects lose {_list_paths(places)} when they are read: they were stored as {name}, and "
            f"{context.new} trims that version's schema."
        )
        yield Violation(STORED_VERSION_TRIMMED, message, None, _format_paths(places), version=name, probe=places[0])


STORED_FIELDS_STRANDED = Rule(
    "stored-fields-stranded",
    "pruned",
    "The version that objects were stored in is kept but no longer served, and the new storage version lacks some of "
    "its fields. The next write to an object erases them.",
    "Go on serving and storing that version until no object has those fields, or add a conversion webhook.",
    shown_by="label",
)


def find_stranded_fields(old: Spec, new: Spec, shared: list[str], context: DiffContext) -> Iterator[Violation]:
    """Report the fields that only the retired storage version has. Those of a shared version have their own rules."""
    name, storage, served = nodes.storage_version(old), nodes.storage_version(new), nodes.served_versions(new)
    is_retired = name in nodes.served_versions(old) and name in new["versions"] and name not in (*served, storage)
    if not (context.is_upgrade and is_retired and name and storage and served) or nodes.has_webhook(new):
        return
    places = [
        place
        for place in find_dropped(_root_schemas(name, old, new), nodes.root_schema(new, storage))
        if all(nodes.descend(nodes.root_schema(old, version), place) is None for version in shared)
    ]
    if places:
        message = (
            f"The next write to an existing object erases {_list_paths(places)}: it was stored as {name}, and "
            f"{context.new} stores {storage}, which lacks these fields. Replace or remove them before the upgrade."
        )
        yield Violation(STORED_FIELDS_STRANDED, message, None, _format_paths(places), version=name, probe=places[0])


UNSERVED_VERSION_DROPPED = Rule(
    "unserved-version-dropped",
    "hazard",
    "A version that was not served is gone. The upgrade is refused in a cluster that ever stored objects in it and "
    "still lists it in `status.storedVersions`.",
    "Keep the version, or tell users to migrate their objects first. `driftcheck diff kube: CHART` reads the list.",
)
UNSERVED_VERSION_TRIMMED = Rule(
    "unserved-version-trimmed",
    "hazard",
    "A version that is not served lost fields. Objects that are still stored in it lose them when they are read.",
    "Keep that version's schema whole, or tell users to migrate their objects first.",
)
UNSERVED_VERSION_DIFFERS = Rule(
    "unserved-version-differs", "cosmetic", "A version that neither side serves differs.", NOTHING_TO_DO
)


def compare_unserved(old: Spec, new: Spec, name: str, context: DiffContext) -> Violation:
    """Return the violation for a version that differs, and that neither side serves."""
    if name in old["versions"] and name != nodes.storage_version(old):
        if name not in new["versions"]:
            message = (
                f"If a cluster's status.storedVersions still lists {name}, it refuses this CRD: {context.new} lacks "
                f"that version, which {context.old} keeps unserved."
            )
            return Violation(UNSERVED_VERSION_DROPPED, message, None, name)
        before, after = _root_schemas(name, old, new)
        if places := list(find_dropped([before], after)):
            message = (
                f"If objects are still stored as {name}, they lose {_list_paths(places)} when they are read: "
                f"{context.new} trims that version's schema, which prunes though it is not served."
            )
            return Violation(UNSERVED_VERSION_TRIMMED, message, None, _format_paths(places))
    return Violation(UNSERVED_VERSION_DIFFERS, f"Version {name} differs, but neither side serves it.")


PREFERRED_VERSION_PRUNES = Rule(
    "preferred-version-prunes",
    "pruned",
    "kubectl now prefers a version that lacks a stored field, and no webhook converts. A write through it, even "
    "`kubectl label`, erases the field.",
    "Give the version those fields, or add a conversion webhook.",
    shown_by="label",
)
VERSIONS_DISAGREE = Rule(
    "versions-disagree",
    "hazard",
    "No webhook converts, and a version lacks a field of another or gives it another type. Only a disagreement that "
    "the reference does not have is reported.",
    "Give all versions the same fields and types, or add a conversion webhook.",
)


def check_between_versions(old: Spec, new: Spec, shared: list[str], context: DiffContext) -> Iterator[Violation]:
    """Report new disagreements in fields or types between the candidate's versions, where no webhook converts."""
    storage, served = nodes.storage_version(new), nodes.served_versions(new)
    if nodes.has_webhook(old) or nodes.has_webhook(new) or storage is None or not shared:
        return
    roots = {name: nodes.root_schema(new, name) for name in dict.fromkeys((*served, storage))}
    preferred, erased = nodes.preferred_version(new), _erased_by_kubectl(old, new, shared, find_dropped)
    if erased:
        message = (
            f"kubectl label, or any other write through {preferred}, erases {_list_paths(erased)}: {context.new} makes "
            "that the preferred version without these fields, and has no conversion webhook."
        )
        paths = _format_paths(erased)
        yield Violation(PREFERRED_VERSION_PRUNES, message, None, paths, version=preferred, probe=erased[0])
    else:
        yield from _check_nulls_erased_by_kubectl(old, new, shared, context)
    were_used = _list_used_versions(old)
    unchanged = {name for name in shared if _has_same_schema(nodes.root_schema(old, name), roots[name])}
    for name, root in roots.items():
        stored = [] if name == storage else [roots[storage]]
        # Every field of an unchanged version is known to the reference.
        others = [other for other in served if other not in unchanged or name not in were_used]
        lacking = _without_repeats(place for other in others for place in find_dropped([roots[other], *stored], root))
        if places := [place for place in lacking if place not in erased and not _is_known(old, name, place)]:
            is_stored = name == storage
            harm = (
                "it is the storage version, so they are never stored" if is_stored else "a write through it erases them"
            )
            message = f"Version {name} lacks {_list_paths(places)}, which another has, and no webhook converts: {harm}."
            yield Violation(VERSIONS_DISAGREE, message, None, None, _format_paths(places), version=name)
    for first, second in itertools.combinations(roots, 2):
        if {first, second} <= unchanged:
            continue
        known = set()
        if {first, second} <= were_used:
            known = set(find_type_clashes(nodes.root_schema(old, first), nodes.root_schema(old, second)))
        if places := [place for place in find_type_clashes(roots[first], roots[second]) if place not in known]:
            message = (
                f"Versions {first} and {second} give {_list_paths(places)} different types, and no webhook converts: "
                "what is written through one cannot be applied or decoded through the other."
            )
            yield Violation(VERSIONS_DISAGREE, message, None, None, _format_paths(places), version=second)


def _has_same_schema(old: Schema, new: Schema) -> bool:
    """Tell whether two root schemas differ at most in their own description."""
    return json_equal(omit_keys(old, "description"), omit_keys(new, "description"))


def _check_nulls_erased_by_kubectl(
    old: Spec, new: Spec, shared: list[str], context: DiffContext
) -> Iterator[Violation]:
    """Report the explicit nulls that a write through a new preferred version erases, if an object can hold one."""
    preferred, places = nodes.preferred_version(new), _erased_by_kubectl(old, new, shared, find_dropped_nulls)
    message = (
        f"kubectl label, or any other write through {preferred}, erases an explicit null in {_list_paths(places)}: "
        f"{context.new} makes that the preferred version without nullable there, and has no conversion webhook."
    )
    paths = _format_paths(places)
    violation = Violation(PREFERRED_VERSION_PRUNES, message, None, paths, version=preferred, examples=(None,))
    for place in places:
        if witness := build_witness(violation._replace(probe=place).witness_goal, old, new, context.budget):
            yield violation._replace(probe=place, witness=witness)
            return


def _erased_by_kubectl(
    old: Spec, new: Spec, shared: list[str], find_lost: Callable[[list[Schema], Schema], Iterator[Steps]]
) -> list[Steps]:
    """Return the places at which a write through a new preferred version erases what `find_lost` looks for.

    Where the preferred version is the same, what it lost is a finding of its own.
    """
    before, after = nodes.preferred_version(old), nodes.preferred_version(new)
    if before == after:
        return []
    stored = (nodes.root_schema(spec, name) for spec in (old, new) if (name := nodes.storage_version(spec)))
    kept_by, preferred = [*stored, nodes.root_schema(old, before)], nodes.root_schema(new, after)
    places = (place for name in shared for place in find_lost([*_root_schemas(name, old, new), *kept_by], preferred))
    return _without_repeats(places)


def _is_known(old: Spec, version: str, place: Steps) -> bool:
    """Tell whether the reference has the version and the field: then it disagrees too, or the loss is its own
    finding.
    """
    served = (nodes.root_schema(old, name) for name in nodes.served_versions(old))
    return version in _list_used_versions(old) and any(nodes.descend(root, place) is not None for root in served)


def _list_used_versions(spec: Spec) -> set[str | None]:
    """Return the versions that are served or stored."""
    return {*nodes.served_versions(spec), nodes.storage_version(spec)}


def _root_schemas(version: str, *specs: Spec) -> list[Schema]:
    return [nodes.root_schema(spec, version) for spec in specs]


def _without_repeats(places: Iterable[Steps]) -> list[Steps]:
    return list(dict.fromkeys(places))


def _format_paths(places: list[Steps]) -> list[str]:
    return list(map(format_path, places))


def _list_paths(places: list[Steps]) -> str:
    return join_names(_format_paths(places), 5)
