"""Work out what an apply makes of a stored object, given who owns its fields, and whose fields it overwrites."""

from collections.abc import Iterator

from driftcheck.apiserver import nodes
from driftcheck.apiserver.admit import Body, ErasedField, Spec, has_status, version_of
from driftcheck.apiserver.apply.applier import ServerSideApplier
from driftcheck.apiserver.apply.merge import find_changed_fields, merge
from driftcheck.apiserver.apply.merge_types import MergeType, check_mergeable
from driftcheck.apiserver.apply.ownership import (
    FieldPath,
    FieldSet,
    Manager,
    add_declared_parents,
    list_fields,
    locate_field,
    remove_fields,
    widen_to_atomic,
)
from driftcheck.apiserver.refusal import Refusal, RefusalKind
from driftcheck.values import omit_keys


class VersionMismatchError(Exception):
    """The object does not fit a version in which one of its writers wrote, so the server cannot compare it there."""

    def __init__(self, refusals: list[Refusal]) -> None:
        self.refusals = refusals


class MergedObject:
    """A manifest merged into the stored object, less the fields that only its applier owned and no longer sets."""

    def __init__(
        self, manifest: Body, live: Body, managers: list[Manager], applier: ServerSideApplier, spec: Spec
    ) -> None:
        """Merge the manifest, and leave the outcome in `result`. Raises VersionMismatchError."""
        self._live, self._spec, self._version = live, spec, version_of(manifest)
        previous = next((each for each in managers if each.applies and each.name == applier.manager), None)
        self._others = [each for each in managers if each is not previous]
        kind = self._type_in(self._version)
        self._applied = Manager(applier.manager, self._version, list_fields(manifest, kind))
        for manager in managers:
            self._convert(live, self._version, manager.version)
        self.result: Body = merge(live, manifest, kind)
        is_one_version = all(manager.version == self._version for manager in managers)
        if previous and previous.fields and not (is_one_version and previous.fields <= self._applied.fields):
            self.result = self._remove_released(self.result, previous)
        for manager in self._others:
            self._convert(self.result, self._version, manager.version)
        if not previous or _outside_head(previous.fields) != _outside_head(self._applied.fields):
            # The server rewrites managedFields, which a rule that compares the whole object notices.
            metadata = omit_keys(self.result.get("metadata", {}), "managedFields")
            self.result = self.result | {"metadata": metadata}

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

    def _remove_released(self, merged: Body, previous: Manager) -> Body:
        """Remove the fields that the applier set last time, unless it or another writer still owns them.

        Like the server, this removes them all, and then puts back what is owned, one version after the other.
        """
        self._convert(merged, self._version, previous.version)
        kind, current = self._type_in(previous.version), previous.version
        released = add_declared_parents(self._fields_of(previous), kind)
        rest = remove_fields(merged, kind, released)
        owners = (self._applied, *self._others)
        for version in sorted({each.version for each in owners}, key=lambda name: (name != previous.version, name)):
            self._convert(merged, current, version)
            self._convert(rest, current, version)
            other, current = self._type_in(version), version
            owned = frozenset().union(*(self._fields_of(each) for each in owners if each.version == version))
            missing = _list_all_fields(merged, other) - _list_all_fields(rest, other)
            rest = remove_fields(merged, other, missing - add_declared_parents(owned, other))
        self._convert(rest, current, previous.version)
        missing = _list_all_fields(merged, kind) - _list_all_fields(rest, kind)
        result: Body = remove_fields(merged, kind, missing & released)
        self._convert(result, previous.version, self._version)
        return result

    def _convert(self, body: Body, source: str, target: str) -> None:
        """Raise VersionMismatchError if the server cannot take the object from one version to the other."""
        if source == target or nodes.has_webhook(self._spec):
            return
        place = f"in {target}, in which managedFields say that the object is also written"
        if faults := list(check_mergeable(body, self._type_in(target), allows_repeats=True)):
            refusals = [Refusal(fault.keys, f"{fault.reason} {place}", fault=RefusalKind.STORED) for fault in faults]
            raise VersionMismatchError(refusals)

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
