"""Which of the user's objects is sent to which CRD, and over which stored object."""

import json
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple

from driftcheck.apiserver.admit import Body, value_at
from driftcheck.crd.definition import Crd
from driftcheck.crd.resource import Objects, Origin, Resource
from driftcheck.values import same

_LAST_APPLIED = ("metadata", "annotations", "kubectl.kubernetes.io/last-applied-configuration")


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
        return self.stored.body if self.stored else None

    @property
    def sent(self) -> Body | None:
        """The manifest. Where `kubectl apply` made the stored object, it keeps the fields that others added."""
        if self.manifest is None:
            return None
        record = value_at(self.held, _LAST_APPLIED)
        if self.held and isinstance(record, str) and self.held["apiVersion"] == self.manifest.body["apiVersion"]:
            with suppress(ValueError, RecursionError):
                kept = {name: value for name, value in self.held.items() if name != "status"}
                return dict(_applied(self.manifest.body, json.loads(record), kept))
        return self.manifest.body

    @property
    def holds_status(self) -> bool:
        """Whether the stored object's `.status` is real. That of a manifest in git never reached the cluster."""
        return self.stored is not None and self.stored.origin is not Origin.BASE

    @property
    def writes_status(self) -> bool:
        """Whether `.status` is then written to its subresource."""
        return self.holds_status and "status" in self.subject.body


def attempts(manifests: Objects, stored: Objects, crds: Iterable[Crd]) -> list[Attempt]:
    """One for each manifest of these CRDs, and for each stored object that no manifest replaces."""
    by_kind = {(crd.group, crd.kind): crd for crd in reversed(list(crds))}

    def identified(objects: Objects) -> Iterable[tuple[tuple[str, str, str], Resource]]:
        for resource in objects.resources:
            if crd := by_kind.get((resource.group, resource.kind)):
                yield (crd.name, *_address(resource, crd)), resource

    twins: dict[tuple[str, str, str], list[Resource]] = {}
    for key, resource in identified(stored):
        twins.setdefault(key, []).append(resource)
    made, replaced = [], set()
    for key, manifest in identified(manifests):
        made.append(Attempt(key[0], manifest, _nearest(manifest, twins.get(key, [])) if key[2] else None))
        replaced.add(key)
    for key, copies in twins.items():
        if key not in replaced or not key[2]:
            # A manifest that is gone since the base takes its object with it.
            made += (Attempt(key[0], None, copy) for copy in copies if copy.origin is not Origin.BASE)
    return made


def _address(resource: Resource, crd: Crd) -> tuple[str, str]:
    namespace, name = (value_at(resource.body, ("metadata", key)) for key in ("namespace", "name"))
    is_in_namespace = isinstance(namespace, str) and namespace and crd.spec.get("scope") != "Cluster"
    return namespace if is_in_namespace else "default", name if isinstance(name, str) else ""


def _nearest(manifest: Resource, copies: list[Resource]) -> Resource | None:
    """A repository can hold one object several times, once for each cluster."""
    if len(copies) > 1:
        copies = [copy for copy in copies if copy.document.file == manifest.document.file] or copies
        copies = [copy for copy in copies if same(copy.body, manifest.body)] or copies
    return copies[0] if copies else None


def _applied(manifest: Any, last_applied: Any, stored: Any) -> Any:
    """kubectl's merge for a custom resource: it replaces lists, and removes only the fields that it once set."""
    if not isinstance(manifest, dict) or not isinstance(stored, dict):
        return manifest
    earlier = last_applied if isinstance(last_applied, dict) else {}
    kept = {name: value for name, value in stored.items() if name not in earlier}
    return kept | {name: _applied(value, earlier.get(name), stored.get(name)) for name, value in manifest.items()}
