"""Rules about Helm's record of a release. Helm builds the objects of the last manifest before it upgrades anything."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from driftcheck.apiserver import nodes
from driftcheck.apiserver.admit import version_of
from driftcheck.model import Unchecked
from driftcheck.normalizer.definition import Crd, CrdSet, HelmReleaseId
from driftcheck.normalizer.resource import Resource
from driftcheck.objects.writers import advise_moving
from driftcheck.rollout.rollout import LocatedViolation, Phase, Rollout
from driftcheck.rules.rule import Rule, Violation

RELEASE_HOLDS_UNSERVED_VERSION = Rule(
    "release-holds-unserved-version",
    "invalid",
    "The last manifest of a Helm release holds an object in a version that the new CRD does not serve. Every later "
    "upgrade of that release fails, even to a chart that has moved the object.",
    "Move the object in a change of its own, and deploy that first. Once a release is stuck, serve the version again "
    "for one upgrade.",
)


class RecordedObjects(NamedTuple):
    """What the records of a cluster's Helm releases hold of the kinds that lose a version."""

    resources: tuple[Resource, ...] = ()
    """Each has its `release`. Their content is secret."""
    releases: frozenset[HelmReleaseId] = frozenset()
    """The releases whose records were read."""
    unchecked: tuple[Unchecked, ...] = ()


def list_retired_versions(old: Crd, new: Crd) -> list[str]:
    """List the versions that the old CRD serves, and the new one does not."""
    if old.has_spec_of(new):
        return []
    before, after = (nodes.served_versions(crd.without_schemas.spec) for crd in (old, new))
    return [name for name in before if name not in after]


def pick_shared_version(old: Crd, new: Crd) -> str | None:
    """Pick the version to which objects can move before the upgrade, if both CRDs serve one."""
    shared = {name: each for name, each in new.spec["versions"].items() if name in nodes.served_versions(old.spec)}
    spec = new.spec | {"versions": shared}
    return nodes.preferred_version(spec) if nodes.served_versions(spec) else None


def check_recorded_objects(held: Iterable[Resource], old: Crd, new: Crd) -> Iterator[tuple[Violation, Resource]]:
    """Report each object that another release's manifest holds in a retired version.

    The message goes on from the object's name.
    """
    retired = list_retired_versions(old, new)
    for resource in held:
        version = version_of(resource.body)
        if version in retired and resource.find_crd_name([old]):
            message = (
                f"is {version} in the last manifest of the Helm release {resource.release}. Once that is not served, "
                f"Helm cannot upgrade the release, even to move the object. "
                f"{advise_moving(pick_shared_version(old, new))}"
            )
            violation = Violation(
                RELEASE_HOLDS_UNSERVED_VERSION, message, None, resource.release, crd=new.name, version=version
            )
            yield violation._replace(keys=("apiVersion",)), resource


def check_own_record(rollout: Rollout, old: CrdSet) -> Iterator[LocatedViolation]:
    """Report a release that is stranded by its own `crds/`, which the deployer applies before Helm reads the record."""
    if not (rollout.ways.uses_helm and old.rendering):
        return
    for name, ((at, crd), *_) in rollout.sent.items():
        installed = rollout.present.get(name)
        if at.phase is not Phase.CRDS or installed is None or not (retired := list_retired_versions(installed, crd)):
            continue
        for found in old.rendering.objects(crd.group):
            resource, version = Resource(found.document), version_of(found.document.body)
            if found.placement == "templates" and resource.kind == crd.kind and version in retired:
                message = (
                    f"{rollout.name} fails: it applies crds/ first, and Helm then cannot read the release's last "
                    f"manifest, which has {resource.label} as {version}. Upgrade once with spec.upgrade.crds: Skip, or "
                    "first to a chart that has moved the object."
                )
                yield Violation(RELEASE_HOLDS_UNSERVED_VERSION, message, crd=name, version=version), crd
                break
