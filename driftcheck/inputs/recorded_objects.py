"""Gathers what a cluster's Helm releases hold of the kinds that an upgrade stops serving in some version."""

from dataclasses import replace

from driftcheck.helm.release_record import CorruptRecordError, ReleaseRecord
from driftcheck.inputs.release_records import describe_corrupt_record, describe_missing_record, read_release_records
from driftcheck.normalizer.definition import Crd, HelmReleaseId
from driftcheck.normalizer.resource import Origin, Resource
from driftcheck.rollout.deployers import DeploySettings
from driftcheck.rollout.records import RecordedObjects
from driftcheck.runtime.context import Runtime


def read_recorded_objects(
    runtime: Runtime, install: DeploySettings, chart_name: str | None, crds: list[Crd]
) -> RecordedObjects:
    """Read the objects of these CRDs from the releases' manifests.

    Helm reads the upgraded release's own manifest before it sends anything, so only `crds/` can come too soon for that.
    """
    sent_first = [crd for crd in crds if crd.placement == "crds" and install.ways.updates_crds]
    found = read_release_records(runtime, install.context)
    resources: list[Resource] = []
    releases, unchecked = set(found.records), list(found.unchecked)
    if install.is_live and install.ways.uses_helm and install.release_name and install.namespace:
        # If the upgraded release's own record is elsewhere, so are the others'.
        upgraded = HelmReleaseId(install.namespace, install.release_name)
        unchecked += [describe_missing_record(upgraded)] if found.lacks(upgraded) else []
    for release, record in found.records.items():
        wanted = sent_first if _is_upgraded(record, install, chart_name) else crds
        try:
            documents = [each for group in sorted({crd.group for crd in wanted}) for each in record.find_objects(group)]
        except CorruptRecordError as error:
            releases.remove(release)
            unchecked.append(describe_corrupt_record(release, error))
        else:
            held = (Resource(document, Origin.CLUSTER, release=str(release)) for document in documents)
            resources += (each for each in held if each.find_crd_name(wanted))
    gaps = tuple(replace(gap, crd=crds[0].name if len(crds) == 1 else "") for gap in unchecked)
    return RecordedObjects(tuple(resources), frozenset(releases), gaps)


def _is_upgraded(record: ReleaseRecord, install: DeploySettings, chart_name: str | None) -> bool:
    """Tell whether a record is of the release that is upgraded: by its name if known, or else by its chart."""
    if install.release_name:
        return install.release_name == record.release.name and install.namespace in (None, record.release.namespace)
    return record.chart_metadata.get("name") == chart_name
