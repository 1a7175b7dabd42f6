"""Gathers the findings and gaps of one release, or of the CRDs that no release accounts for."""

from collections.abc import Iterable, Iterator, Sequence

from driftcheck.audit.cluster import LiveCluster
from driftcheck.audit.cures import plan_live_migration
from driftcheck.audit.releases import InstalledChart
from driftcheck.inputs.findings import make_finding
from driftcheck.model import Finding, Unchecked
from driftcheck.rollout import live_hazards
from driftcheck.rules.rule import Violation

_NO_SERVICES = "Whether its conversion webhook has a Service: they could not be listed. Ask for the right to list them."


def check_release(
    release: InstalledChart, cluster: LiveCluster, releases: Sequence[InstalledChart]
) -> Iterator[Finding | Unchecked]:
    """Yield how the live CRDs differ from a release's, and what stands in the way of its next upgrade."""
    live = [name for name in release.crds if name in cluster.outlines]
    violations = [violation for shipped in release.crds.values() for violation in shipped.violations]
    for name in release.crds:
        if len(claims := [each.name for each in releases if name in each.crds]) > 1:
            violations.append(live_hazards.report_claims(name, claims))
    for (name, version), number in release.objects.items():
        violations += live_hazards.check_recorded_version(cluster.outlines[name], version, number)
    violations += _check_uninstall(release, live, cluster)
    yield from map(make_finding, violations)
    yield from check_live_crds(live, cluster)


def check_live_crds(names: Iterable[str], cluster: LiveCluster) -> Iterator[Finding | Unchecked]:
    """Yield the hazards that live CRDs and their objects hold, whichever chart they came from."""
    for name in names:
        outline = cluster.outlines[name]
        if live_hazards.list_old_stored_versions(outline):
            whole = cluster.read_crd(name)
            migration = plan_live_migration(whole, whole, cluster)
            yield make_finding(live_hazards.report_old_stored_versions(whole, migration))
        if service := live_hazards.find_webhook_service(outline):
            if cluster.services is None:
                yield Unchecked("service", name, _NO_SERVICES)
            elif service not in cluster.services:
                yield make_finding(live_hazards.report_missing_service(outline))
        objects = cluster.read_objects(name)
        if isinstance(objects, Unchecked):
            yield objects
            continue
        for resource in objects:
            for violation in live_hazards.check_written_versions(resource, outline):
                yield make_finding(violation, object=resource.label)


def _check_uninstall(release: InstalledChart, live: list[str], cluster: LiveCluster) -> Iterator[Violation]:
    of_helm = live if release.helm_id else ()
    deleted = [name for name in of_helm if live_hazards.is_deleted_on_uninstall(release.crds[name].crd)]
    listings = ((name, cluster.read_objects(name)) for name in deleted)
    counts = {name: None if isinstance(objects, Unchecked) else len(objects) for name, objects in listings}
    return live_hazards.report_uninstall(counts)
