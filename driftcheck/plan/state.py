"""A model of what a cluster holds between two upgrades."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from driftcheck.apiserver import nodes
from driftcheck.apiserver.admit import version_of
from driftcheck.differ.replacement import recorded_versions
from driftcheck.normalizer.definition import Crd, CrdSet
from driftcheck.normalizer.rendering import Rendering
from driftcheck.normalizer.resource import Resource, ResourceSet
from driftcheck.rollout.deployers import DeploySettings


@dataclass(frozen=True, eq=False, kw_only=True)
class ClusterState:
    """The release, its CRDs and the user's objects, as the steps and upgrades so far have left them."""

    version: str | None
    """The installed chart's version, if it is known."""
    install: DeploySettings
    crds: Mapping[str, Crd]
    """The release's CRDs, each with its `status.storedVersions`."""
    neighbours: Mapping[str, Crd]
    rendering: Rendering | None
    """What Helm's record of the release holds."""
    manifests: ResourceSet
    stored: ResourceSet
    recorded: tuple[Resource, ...]
    """The objects in the records of other Helm releases."""
    known: frozenset[str]
    """The CRDs whose objects the user gave, so that a change which harms none of them is harmless."""
    unsure_history: frozenset[str]
    """The CRDs whose `storedVersions` were not read from a cluster, and may have more entries."""

    @property
    def crd_set(self) -> CrdSet:
        """The release as the old side of a check."""
        return CrdSet(list(self.crds.values()), self.rendering)

    @property
    def shape(self) -> object:
        """A key that is equal for states from which the same versions can be reached."""
        crds = frozenset(
            (name, crd.placement, *map(frozenset, (nodes.served_versions(crd.spec), recorded_versions(crd))))
            for name, crd in self.crds.items()
        )
        groups = {crd.group for crd in self.crds.values()}
        own = [each for group in groups for each in self.rendering.objects(group)] if self.rendering else []
        return crds, frozenset((str(each.document.body.get("kind")), version_of(each.document.body)) for each in own)

    def with_crds(self, crds: Iterable[Crd]) -> Self:
        """Return the state after these CRDs were written. Each adds its storage version to those of its forerunner."""
        written = {}
        for crd in crds:
            earlier = self.crds.get(crd.name) or self.neighbours.get(crd.name)
            if (
                earlier
                and earlier.has_spec_of(crd)
                and (owners := earlier.body.get("metadata", {}).get("managedFields"))
            ):
                # A write that changes nothing takes nothing from the other owners.
                crd = edit_crd(crd, metadata=crd.body["metadata"] | {"managedFields": owners})
            written[crd.name] = crd if crd is earlier else with_stored_versions(crd, recorded_versions(earlier or crd))
        neighbours = {name: crd for name, crd in self.neighbours.items() if name not in written}
        return replace(self, crds={**self.crds, **written}, neighbours=neighbours)

    def without_objects(self, crd: str, labels: Iterable[str]) -> Self:
        """Return the state after the user has edited some objects of a CRD, whose content is then no longer known."""
        edited = set(labels)
        if not edited:
            return self

        def drop(objects: ResourceSet) -> ResourceSet:
            return replace(objects, resources=tuple(each for each in objects.resources if each.label not in edited))

        return replace(self, manifests=drop(self.manifests), stored=drop(self.stored), known=self.known - {crd})


def list_objects(objects: Iterable[Resource], crd: Crd) -> list[Resource]:
    """List those of the objects that belong to a CRD."""
    return [each for each in objects if each.find_crd_name([crd])]


def edit_objects(objects: ResourceSet, crd: Crd, edit: Callable[[Resource], Resource]) -> ResourceSet:
    """Return the objects, with those of one CRD passed through `edit`."""
    edited = tuple(edit(each) if each.find_crd_name([crd]) else each for each in objects.resources)
    return replace(objects, resources=edited)


def in_version(resource: Resource, version: str) -> Resource:
    """Return an object with another API version, and the same fields."""
    return with_keys(resource, apiVersion=f"{resource.group}/{version}")


def with_keys(resource: Resource, **keys: Any) -> Resource:
    """Return an object with these top-level keys replaced."""
    return replace(resource, document=resource.document._replace(body=resource.body | keys))


def edit_crd(crd: Crd, **keys: Any) -> Crd:
    """Return a CRD with these top-level keys replaced."""
    return replace(crd, document=crd.document._replace(body=crd.body | keys))


def with_stored_versions(crd: Crd, versions: Iterable[str]) -> Crd:
    """Return a CRD whose `status.storedVersions` has these versions and its storage version."""
    stored = dict.fromkeys(filter(None, (*versions, nodes.storage_version(crd.spec))))
    return edit_crd(crd, status={"storedVersions": list(stored)})


def stored_only_as(crd: Crd, version: str) -> Crd:
    """Return a CRD as a migration of its objects to this version leaves it."""
    versions = [each | {"storage": each.get("name") == version} for each in crd.body["spec"]["versions"]]
    return edit_crd(crd, spec=crd.body["spec"] | {"versions": versions}, status={"storedVersions": [version]})
