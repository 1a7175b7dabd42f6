"""Work out which of the user's objects is sent to which CRD, and over which stored object."""

import json
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple

from driftcheck.apiserver.admit import Body, value_at
from driftcheck.apiserver.apply.applier import KNOWN_APPLIERS, ServerSideApplier
from driftcheck.apiserver.apply.ownership import read_managers
from driftcheck.normalizer.definition import Crd
from driftcheck.normalizer.resource import Origin, Resource, ResourceSet
from driftcheck.values import json_equal, omit_keys

LAST_APPLIED = ("metadata", "annotations", "kubectl.kubernetes.io/last-applied-configuration")


class Attempt(NamedTuple):
    """A create, an update or, with no manifest, a stored object that is read back and written unchanged."""

    crd: str
    manifest: Resource | None
    stored: Resource | None

    @property
    def subject(self) -> Resource:
        """The object that findings name."""
        subject = self.manifest or self.stored
        assert subject
        return subject

    @property
    def held(self) -> Body | None:
        """The stored object's body, if there is one."""
        return self.stored.body if self.stored else None

    @property
    def applier(self) -> ServerSideApplier | None:
        """The program that applies the manifest server-side: its deployer, or one that `managedFields` name."""
        if self.manifest is None:
            return None
        declared = self.manifest.applier
        names = [manager.name for manager in read_managers(self.held or {}) if manager.applies]
        if (declared and declared.manager in names) or isinstance(value_at(self.held, LAST_APPLIED), str):
            return declared
        return next((KNOWN_APPLIERS[name] for name in names if name in KNOWN_APPLIERS), declared)

    @property
    def knows_owners(self) -> bool:
        """Whether it is known who owns the stored fields. A file may have been exported without `managedFields`."""
        stored = self.stored
        return stored is not None and (stored.origin is not Origin.FILE or bool(read_managers(stored.body)))

    @property
    def sent(self) -> Body | None:
        """The body that is sent.

        Where `kubectl apply` made the stored object, it keeps the fields that others added.
        """
        if self.manifest is None:
            return None
        if self.applier and self.knows_owners:
            return self.manifest.body
        record = value_at(self.held, LAST_APPLIED)
        if self.held and isinstance(record, str) and self.held["apiVersion"] == self.manifest.body["apiVersion"]:
            with suppress(ValueError, RecursionError):
                kept = omit_keys(self.held, "status")
                kept["metadata"] = omit_keys(kept["metadata"], "managedFields")
                return dict(_merge_as_kubectl(self.manifest.body, json.loads(record), kept))
        return self.manifest.body

    @property
    def holds_status(self) -> bool:
        """Whether the stored object's `.status` is real. That of a manifest in git never reached the cluster."""
        return self.stored is not None and self.stored.origin is not Origin.BASE

    @property
    def writes_status(self) -> bool:
        """Whether `.status` is then written to its subresource. No deployer that applies server-side does so."""
        return self.holds_status and "status" in self.subject.body and not self.applier


def plan_attempts(manifests: ResourceSet, stored: ResourceSet, crds: Iterable[Crd]) -> list[Attempt]:
    """Return an attempt for each manifest of these CRDs, and for each stored object that no manifest replaces."""
    by_kind = {(crd.group, crd.kind): crd for crd in reversed(list(crds))}

    def with_keys(objects: ResourceSet) -> Iterable[tuple[tuple[str, str, str], Resource]]:
        for resource in objects.resources:
            if crd := by_kind.get((resource.group, resource.kind)):
                yield (crd.name, *_namespace_and_name(resource, crd)), resource

    twins: dict[tuple[str, str, str], list[Resource]] = {}
    for key, resource in with_keys(stored):
        twins.setdefault(key, []).append(resource)
    made, replaced = [], set()
    for key, manifest in with_keys(manifests):
        made.append(Attempt(key[0], manifest, _pick_stored_copy(manifest, twins.get(key, [])) if key[2] else None))
        replaced.add(key)
    for key, copies in twins.items():
        if key not in replaced or not key[2]:
            # A manifest that is gone since the base takes its object with it.
            made += (Attempt(key[0], None, copy) for copy in copies if copy.origin is not Origin.BASE)
    return made


def _namespace_and_name(resource: Resource, crd: Crd) -> tuple[str, str]:
    namespace, name = (value_at(resource.body, ("metadata", key)) for key in ("namespace", "name"))
    is_in_namespace = isinstance(namespace, str) and namespace and crd.spec.get("scope") != "Cluster"
    return namespace if is_in_namespace else "default", name if isinstance(name, str) else ""


def _pick_stored_copy(manifest: Resource, copies: list[Resource]) -> Resource | None:
    """Pick the stored copy that a manifest replaces. A repository can hold an object once for each cluster."""
    if len(copies) > 1:
        copies = [copy for copy in copies if copy.origin is not Origin.BASE] or copies
        copies = [copy for copy in copies if copy.document.file == manifest.document.file] or copies
        copies = [copy for copy in copies if json_equal(copy.body, manifest.body)] or copies
    return copies[0] if copies else None


def _merge_as_kubectl(manifest: Any, last_applied: Any, stored: Any) -> Any:
    """Merge as `kubectl apply` does for a custom resource: replace lists, and remove only the fields that it
    once set.
    """
    if not isinstance(manifest, dict) or not isinstance(stored, dict):
        return manifest
    earlier = last_applied if isinstance(last_applied, dict) else {}
    kept = {name: value for name, value in stored.items() if name not in earlier}
    merged = {name: _merge_as_kubectl(value, earlier.get(name), stored.get(name)) for name, value in manifest.items()}
    return kept | merged
