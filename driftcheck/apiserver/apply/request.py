"""Simulate one server-side apply, from the manifest that is sent to the object that is stored."""

from collections.abc import Iterator

from driftcheck.apiserver import nodes
from driftcheck.apiserver.admit import (
    MISSING,
    Admission,
    Body,
    Spec,
    admit,
    check_address,
    read_back,
    update,
    value_at,
    version_of,
)
from driftcheck.apiserver.apply.applier import KNOWN_APPLIERS, ServerSideApplier
from driftcheck.apiserver.apply.merge_types import MergeType, check_mergeable
from driftcheck.apiserver.apply.merged_object import MergedObject, VersionMismatchError
from driftcheck.apiserver.apply.ownership import (
    Manager,
    extract_fields,
    read_managers,
)
from driftcheck.apiserver.coerce import prune
from driftcheck.apiserver.refusal import Refusal, RefusalKind
from driftcheck.versions import KubeVersion

_MANAGED_FIELDS = ("metadata", "managedFields")


def apply_new(manifest: Body, spec: Spec, kube: KubeVersion, *, made_for: Spec | None = None) -> Admission:
    """Simulate the server-side apply of an object that does not exist yet."""
    if refused := _check_manifest(manifest, spec, made_for):
        return refused
    return _finish_apply(admit(manifest, spec, kube=kube, is_applied=True), manifest, manifest, spec)


def apply_over(
    manifest: Body,
    stored: Body,
    managers: list[Manager],
    applier: ServerSideApplier,
    spec: Spec,
    kube: KubeVersion,
    *,
    made_for: Spec | None = None,
) -> Admission:
    """Simulate a server-side apply to an object that etcd holds as `stored`, and whose fields the `managers` own.

    Without managers it is not known who owns what, and the manifest is taken to replace the object.
    """
    if refused := _check_manifest(manifest, spec, made_for):
        return refused
    read = read_back(stored, spec, version_of(manifest))
    if read.stored is None:
        return read
    if refused := check_stored(read.stored, spec) or check_versions(managers, spec):
        return refused
    if not managers:
        return _finish_apply(update(manifest, stored, spec, kube=kube, is_applied=True), manifest, manifest, spec)
    try:
        merging = MergedObject(manifest, read.stored, managers, applier, spec)
    except VersionMismatchError as error:
        return Admission(500, None, [], error.refusals)
    if not applier.forces and (refusals := list(merging.find_conflicts())):
        return Admission(409, None, [], refusals)
    written = update(merging.result, stored, spec, kube=kube, is_applied=True)
    written = _finish_apply(written, manifest, merging.result, spec)
    return written._replace(erased=tuple(merging.find_erased(written.stored))) if written.stored else written


def recover_manifests(stored: Body, spec: Spec) -> Iterator[tuple[Body, ServerSideApplier]]:
    """Yield what each writer that applies last sent, as far as a stored object's `managedFields` show it."""
    for manager in read_managers(stored):
        is_converted = manager.version != version_of(stored) and nodes.has_webhook(spec)
        version = version_of(stored) if is_converted or manager.version not in spec["versions"] else manager.version
        if manager.applies and version in spec["versions"]:
            manifest = extract_fields(stored, MergeType.of_version(spec, version), manager.fields)
            identity = {key: stored["metadata"][key] for key in ("name", "namespace") if key in stored["metadata"]}
            head = {"apiVersion": f"{spec.get('group')}/{version}", "kind": stored.get("kind")}
            # An unknown writer is taken for a controller, and controllers force.
            applier = KNOWN_APPLIERS.get(manager.name, ServerSideApplier(manager.name, forces=True))
            yield manifest | head | {"metadata": manifest.get("metadata", {}) | identity}, applier


def _finish_apply(written: Admission, manifest: Body, merged: Body, spec: Spec) -> Admission:
    """Prune what the server accepted, as its storage does, and explain each null for which it refused."""
    if written.stored is None:
        return written._replace(refusals=[_explain_null(each, manifest, merged) for each in written.refusals])
    schema, dropped = nodes.root_schema(spec, version_of(manifest)), list(written.dropped)
    return written._replace(stored=prune(written.stored, schema, dropped), dropped=dropped)


def _explain_null(refusal: Refusal, manifest: Body, merged: Body) -> Refusal:
    """Reword a refusal whose cause is a null, and return any other as it is."""
    is_field = bool(refusal.keys) and isinstance(refusal.keys[-1], str)
    if not is_field or refusal.fault is not RefusalKind.MISSHAPEN or value_at(merged, refusal.keys) is not None:
        return refusal
    if value_at(manifest, refusal.keys) is None:
        return refusal._replace(reason="is null. Remove the key, or give it a value", discreet="")
    return refusal._replace(reason="becomes null, as the apply removes all that was in it. Remove the key", discreet="")


def _check_manifest(manifest: Body, spec: Spec, made_for: Spec | None) -> Admission | None:
    """Return the refusal of a manifest that cannot be applied, whatever is stored, or None."""
    if misaddressed := check_address(manifest, spec, made_for):
        return misaddressed
    if isinstance(value_at(manifest, _MANAGED_FIELDS), list):
        return Admission(400, None, [], [Refusal(_MANAGED_FIELDS, "must be left out")])
    if value_at(manifest, ("metadata", "name")) in (MISSING, None, ""):
        return Admission(400, None, [], [Refusal(("metadata", "name"), "is required")])
    kind = MergeType.of_version(spec, version_of(manifest))
    refusals = list(check_mergeable(manifest, kind, allows_repeats=False))
    return Admission(500, None, [], refusals) if refusals else None


def check_stored(live: Body, spec: Spec) -> Admission | None:
    """Return the refusal that every apply gets while the stored object does not fit the schema, or None."""
    advice = "in the stored object. A mended manifest is not enough: first change it with kubectl patch"
    faults = check_mergeable(live, MergeType.of_version(spec, version_of(live)), allows_repeats=True)
    refusals = [Refusal(each.keys, f"{each.reason}, {advice}", fault=RefusalKind.STORED) for each in faults]
    return Admission(500, None, [], refusals) if refusals else None


def check_versions(managers: list[Manager], spec: Spec) -> Admission | None:
    """Return the refusal that every apply gets while `managedFields` name a version that is gone, or None."""
    unlisted = (each for each in managers if each.version not in spec["versions"])
    stranded = dict.fromkeys(f"{each.name} in {each.version}" for each in unlisted)
    if not stranded:
        return None
    reason = (
        f"records a write by {' and '.join(stranded)}, a version that the CRD no longer lists. Before the upgrade, "
        "apply the object in a version that stays, and remove any entry that is still in the old one"
    )
    return Admission(500, None, [], [Refusal(_MANAGED_FIELDS, reason, fault=RefusalKind.STORED)])
