"""The programs that apply manifests server-side."""

from typing import NamedTuple


class ServerSideApplier(NamedTuple):
    """A program that applies objects server-side."""

    manager: str
    """Its name in `managedFields`."""
    forces: bool
    """It takes a field that another writer owns. Otherwise the server refuses the apply as a conflict."""


FLUX = ServerSideApplier("kustomize-controller", forces=True)
FLUX_HELM = ServerSideApplier("helm-controller", forces=True)
ARGO_CD = ServerSideApplier("argocd-controller", forces=True)
HELM = ServerSideApplier("helm", forces=False)
KUBECTL = ServerSideApplier("kubectl", forces=False)

KNOWN_APPLIERS = {applier.manager: applier for applier in (FLUX, FLUX_HELM, ARGO_CD, HELM, KUBECTL)}
