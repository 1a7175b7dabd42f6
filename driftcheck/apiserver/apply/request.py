"""Simulate one server-side apply, from the manifest that is sent to the object that is stored."""

from collections.abc import Iterable, Iterator

from driftcheck.apiserver import nodes
from driftcheck.apiserver.admit import (
    MISSING,
    Admission,
    Body,
    ErasedField,
    Spec,
    admit,
    check_address,
    has_status,
    read_back,
    update,
    value_at,
    version_of,
)
from driftcheck.apiserver.apply.applier import KNOWN_APPLIERS, ServerSideApplier
from driftcheck.apiserver.apply.merge import find_changed_fields, merge
from driftcheck.apiserver.apply.merge_types import MergeType, check_mergeable
from driftcheck.apiserver.apply.ownership import (
    FieldPath,
    FieldSet,
    Manager,
    add_declared_parents,
    extract_fields,
    list_fields,
    locate_field,
    read_managers,
    remove_fields,
    widen_to_atomic,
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
    merging = _Merge(manifest, read.stored, managers, applier, spec)
    if refusals := list(merging.check_other_versions()):
        return Admission(500, None, [], refusals)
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
    refusals = [
        Refusal(each.keys, f"{each.reason}, {advice}", fault=RefusalKind.STORED)
        for each in check_mergeable(live, MergeType.of_version(spec, version_of(live)), allows_repeats=True)
    ]
    return Admission(500, None, [], refusals) if refusals else None


def check_versions(managers: list[Manager], spec: Spec) -> Admission | None:
    """Return the refusal that every apply gets while `managedFields` name a version that is gone, or None."""
    stranded = dict.fromkeys(
        f"{each.name} in {each.version}" for each in managers if each.version not in spec["versions"]
    )
    if not stranded:
        return None
    reason = (
        f"records a write by {' and '.join(stranded)}, a version that the CRD no longer lists. Before the upgrade, "
        "apply the object in a version that stays, and remove any entry that is still in the old one"
    )
    return Admission(500, None, [], [Refusal(_MANAGED_FIELDS, reason, fault=RefusalKind.STORED)])


class _Merge:
    """A manifest merged into the stored object, less the fields that only its applier owned and no longer sets."""

    def __init__(
        self, manifest: Body, live: Body, managers: list[Manager], applier: ServerSideApplier, spec: Spec
    ) -> None:
        self._live, self._spec, self._version = live, spec, version_of(manifest)
        self._previous = next((each for each in managers if each.applies and each.name == applier.manager), None)
        self._others = [each for each in managers if each is not self._previous]
        kind = self._type_in(self._version)
        self._applied = Manager(applier.manager, self._version, list_fields(manifest, kind))
        self._merged: Body = merge(live, manifest, kind)
        self.result = self._merged
        self._unmergeable = list(self._check_in_versions(live, managers))
        if self._previous and self._previous.fields and not self._unmergeable:
            self._unmergeable = list(self._check_in_versions(self._merged, managers))
            if not self._unmergeable:
                self.result = self._remove_released(self._previous)
        if not self._previous or _outside_head(self._previous.fields) != _outside_head(self._applied.fields):
            # The server rewrites managedFields, which a rule that compares the whole object notices.
            metadata = {key: value for key, value in self.result.get("metadata", {}).items() if key != "managedFields"}
            self.result = self.result | {"metadata": metadata}

    def check_other_versions(self) -> Iterable[Refusal]:
        """Return what does not fit a version that one of the managers wrote in. The server compares it there too."""
        return self._unmergeable or self._check_in_versions(self.result, self._others)

    def find_conflicts(self) -> Iterator[Refusal]:
        """Yield a refusal for each field that the apply changes and another writer owns."""
        for manager, path in self._list_contested():
            keys = locate_field(self.result, path) or ()
            yield Refusal(keys, f"is also owned by {manager.name}, which is a conflict", fault=RefusalKind.CONFLICT)

    def find_erased(self, written: Body) -> Iterator[ErasedField]:
        """Yield what other writers had put into the lists and maps that a forced apply replaces."""
        for manager, whole in self._list_contested():
            gone: set[FieldPath] = set()
            for path in sorted(path for path in manager.fields if path[: len(whole)] == whole):
                keys = locate_field(self._live, path)
                if keys and locate_field(written, path) is None:
                    if not any(path[:depth] in gone for depth in range(len(path))):
                        yield ErasedField(keys, manager.name)
                    gone.add(path)

    def _list_contested(self) -> Iterator[tuple[Manager, FieldPath]]:
        for manager in self._others:
            changed = find_changed_fields(self._live, self.result, self._type_in(manager.version))
            for path in sorted(self._fields_of(manager).intersection(changed)):
                if path[0] != "f:status" or not has_status(self._spec, self._version):
                    yield manager, path

    def _remove_released(self, previous: Manager) -> Body:
        """Remove the fields that the applier set last time, unless it or another writer still owns them."""
        merged, kind = self._merged, self._type_in(previous.version)
        released = add_declared_parents(self._fields_of(previous), kind)
        rest = remove_fields(merged, kind, released)
        owners = (self._applied, *self._others)
        versions = sorted({each.version for each in owners}, key=lambda name: (name != previous.version, name))
        for version in versions:
            other = self._type_in(version)
            owned = frozenset().union(*(self._fields_of(each) for each in owners if each.version == version))
            missing = _list_all_fields(merged, other) - _list_all_fields(rest, other)
            rest = remove_fields(merged, other, missing - add_declared_parents(owned, other))
        missing = _list_all_fields(merged, kind) - _list_all_fields(rest, kind)
        result: Body = remove_fields(merged, kind, missing & released)
        return result

    def _check_in_versions(self, body: Body, managers: list[Manager]) -> Iterator[Refusal]:
        if nodes.has_webhook(self._spec):
            return
        for version, name in {each.version: each.name for each in managers if each.version != self._version}.items():
            for refusal in check_mergeable(body, self._type_in(version), allows_repeats=True):
                reason = f"{refusal.reason} in {version}, in which {name} last wrote the object"
                yield Refusal(refusal.keys, reason, fault=RefusalKind.STORED)

    def _fields_of(self, manager: Manager) -> FieldSet:
        return widen_to_atomic(manager.fields, self._type_in(manager.version))

    def _type_in(self, version: str) -> MergeType:
        """Return the object's type in a version. A conversion webhook is taken to leave every field in its place."""
        return MergeType.of_version(self._spec, self._version if nodes.has_webhook(self._spec) else version)


def _outside_head(fields: FieldSet) -> FieldSet:
    """Leave out the parts of an object for which `managedFields` do not record all that was applied."""
    return frozenset(path for path in fields if path[0] not in ("f:apiVersion", "f:kind", "f:metadata", "f:status"))


def _list_all_fields(body: Body, kind: MergeType) -> FieldSet:
    return add_declared_parents(list_fields(body, kind), kind)
