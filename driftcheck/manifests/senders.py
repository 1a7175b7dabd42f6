"""Mark an object with what sends it to the cluster: a Helm release that records it, or a deployer that applies it."""

import posixpath
from dataclasses import replace

from driftcheck.manifests.units import FLUX_DEPLOYERS, Applier, DeployUnit, Pin, UnitForm
from driftcheck.model import Deployer
from driftcheck.normalizer.rendering import HOOK
from driftcheck.normalizer.resource import Resource
from driftcheck.values import text_at


def mark_from_unit(resource: Resource, unit: DeployUnit, assumed: Deployer | None) -> Resource:
    """Mark one of a unit's objects. `assumed` is taken to deploy a unit of which the repository does not say."""
    if unit.applier is Applier.FLUX:
        return resource.deployed_by(Deployer.FLUX)
    deployer = assumed if unit.applier in (Applier.UNKNOWN, Applier.NOTHING) else unit.deployer
    if unit.form is UnitForm.CHART and deployer in (Deployer.HELM, *FLUX_DEPLOYERS):
        return _in_release(resource, unit.release.name or posixpath.basename(unit.path)) if unit.deployer else resource
    return resource if unit.release.replaces_objects else resource.deployed_by(deployer)


def mark_from_pin(resource: Resource, pin: Pin) -> Resource:
    """Mark an object that a pin's chart rendered, or that its remote files hold."""
    is_helm_release = pin.owner.is_helm_release if pin.owner else pin.deployer in (Deployer.HELM, *FLUX_DEPLOYERS)
    if is_helm_release:
        return _in_release(resource, pin.release.name or pin.name)
    return resource if pin.release.replaces_objects else resource.deployed_by(pin.deployer)


def _in_release(resource: Resource, name: str) -> Resource:
    # Helm's record of a release's manifest leaves out the hooks.
    return resource if text_at(resource.body, "metadata", "annotations", HOOK) else replace(resource, release=name)
