"""The settings of a HelmRelease or a Flux Kustomization that decide what Flux deletes."""

from dataclasses import dataclass
from functools import partial

from driftcheck.normalizer.definition import KEEP
from driftcheck.normalizer.resource import Resource
from driftcheck.values import Fields, map_at, maps_at, text_at

PRUNE = "kustomize.toolkit.fluxcd.io/prune"
"""The annotation or label that, set to `disabled`, stops a Kustomization from deleting an object."""
_PRUNE_EXCLUSIONS = {
    PRUNE: "disabled",
    "kustomize.toolkit.fluxcd.io/reconcile": "disabled",
    "kustomize.toolkit.fluxcd.io/ssa": "ignore",
}


@dataclass(frozen=True, kw_only=True)
class FluxObject:
    """A HelmRelease or a Kustomization. Its contents are the objects that it applies."""

    kind: str
    namespace: str
    """Empty where it is left to whatever applies the object."""
    name: str
    is_exempt_from_pruning: bool
    prunes: bool
    """It deletes an object that leaves its contents."""
    deletes_contents: bool
    """When it is deleted itself, its contents are deleted too."""
    protects_contents: bool = False
    """A Kustomization's `commonMetadata` marks all its contents as not to be deleted."""
    depends_on: tuple[tuple[str, str], ...] = ()
    """The namespace and name of each object that is reconciled before it."""
    release_name: str = ""
    target_namespace: str = ""
    storage_namespace: str = ""
    """These three are as written, and so empty where Flux's default holds."""
    updates_renamed_chart: bool = False

    @property
    def is_helm_release(self) -> bool:
        return self.kind == "HelmRelease"

    @property
    def label(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}" if self.namespace else f"{self.kind} {self.name}"

    def is_same_object(self, other: "FluxObject") -> bool:
        """Tell whether the two are one object to the cluster. A namespace that is not written can be any."""
        is_in_same_namespace = self.namespace == other.namespace or not (self.namespace and other.namespace)
        return (self.kind, self.name) == (other.kind, other.name) and is_in_same_namespace

    def release_target(self, namespace: str) -> dict[str, str]:
        """Return what identifies the Helm release, with Flux's defaults for a HelmRelease in that namespace."""
        default_name = f"{self.target_namespace}-{self.name}" if self.target_namespace else self.name
        return {
            "target namespace": self.target_namespace or namespace,
            "storage namespace": self.storage_namespace or namespace,
            "release name": self.release_name or default_name,
        }


def read_flux_object(resource: Resource) -> FluxObject | None:
    """Read a HelmRelease or a Flux Kustomization. Return None for any other object."""
    spec = map_at(resource.body, "spec")
    is_suspended = spec.get("suspend") is True
    needed = maps_at(spec, "dependsOn")
    depends_on = tuple((text_at(each, "namespace") or resource.namespace, text_at(each, "name")) for each in needed)
    build = partial(
        FluxObject,
        kind=resource.kind,
        namespace=resource.namespace,
        name=resource.name,
        is_exempt_from_pruning=is_exempt_from_pruning(map_at(resource.body, "metadata")),
        depends_on=depends_on,
    )
    if (resource.group, resource.kind) == ("helm.toolkit.fluxcd.io", "HelmRelease"):
        return build(
            prunes=True,
            deletes_contents=not is_suspended,
            release_name=text_at(spec, "releaseName"),
            target_namespace=text_at(spec, "targetNamespace"),
            storage_namespace=text_at(spec, "storageNamespace"),
            updates_renamed_chart=text_at(spec, "upgrade", "chartNameChangeStrategy") == "InPlaceUpdate",
        )
    if (resource.group, resource.kind) == ("kustomize.toolkit.fluxcd.io", "Kustomization"):
        prunes = spec.get("prune") is True
        policy = text_at(spec, "deletionPolicy") or "MirrorPrune"
        return build(
            prunes=prunes,
            deletes_contents=not is_suspended and (prunes if policy == "MirrorPrune" else policy != "Orphan"),
            protects_contents=is_exempt_from_pruning(map_at(spec, "commonMetadata")),
        )
    return None


def is_exempt_from_pruning(metadata: Fields) -> bool:
    """Tell whether a Kustomization leaves an object with this metadata in the cluster."""
    places = ("annotations", "labels")
    return any(text_at(metadata, at, key).lower() == value for at in places for key, value in _PRUNE_EXCLUSIONS.items())


def has_keep_policy(metadata: Fields) -> bool:
    """Tell whether Helm's uninstall leaves an object with this metadata in the cluster."""
    return text_at(metadata, "annotations", KEEP).strip().lower() == "keep"
