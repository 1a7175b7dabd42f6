"""Rules about a running cluster as it is: what will block its next upgrade, and what an uninstall would delete."""

from collections.abc import Iterator, Mapping, Sequence

from driftcheck.apiserver import nodes
from driftcheck.apiserver.admit import value_at, version_of
from driftcheck.differ.replacement import recorded_versions
from driftcheck.errors import join_names
from driftcheck.normalizer.definition import KEEP, Crd
from driftcheck.normalizer.resource import Resource
from driftcheck.objects.reach import OBJECT_VERSION_DEPRECATED
from driftcheck.objects.writers import OBJECT_WRITTEN_IN_UNSERVED_VERSION, find_writers
from driftcheck.rollout.migration import StorageMigration
from driftcheck.rollout.records import RELEASE_HOLDS_UNSERVED_VERSION
from driftcheck.rollout.two_charts import CRD_IN_TWO_CHARTS
from driftcheck.rollout.webhook import service_address
from driftcheck.rules.rule import Rule, Violation
from driftcheck.values import pluralize

OLD_VERSION_STORED = Rule(
    "old-version-stored",
    "hazard",
    "A live CRD's `status.storedVersions` lists a version that is no longer its storage version. The server will "
    "refuse any CRD that drops that version.",
    "Migrate the stored objects. The message has a script for that, or names the fields that it would erase.",
)
RELEASE_HOLDS_DEPRECATED_VERSION = Rule(
    "release-holds-deprecated-version",
    "hazard",
    "The last manifest of a Helm release holds an object in a deprecated version. Once that version is not served, "
    "Helm cannot upgrade the release.",
    "Upgrade the release to a chart that has moved the object, while both versions are served.",
)
LIVE_WEBHOOK_SERVICE_MISSING = Rule(
    "live-webhook-service-missing",
    "hazard",
    "A live CRD converts between its versions with a webhook whose Service the cluster does not have.",
    "Restore the Service, or point the CRD at the one that runs the webhook.",
)
UNINSTALL_DELETES_CRD = Rule(
    "uninstall-deletes-crd",
    "hazard",
    "A CRD is among a release's templates and lacks `helm.sh/resource-policy: keep`, so `helm uninstall` deletes it "
    "with all its objects. It is information where there are no objects.",
    "Upgrade the release with the chart's switch that keeps its CRDs, before anybody uninstalls it.",
    is_measurement=True,
)
CURE_WITHHELD = Rule(
    "cure-withheld",
    "hazard",
    "A live CRD is not the installed chart's, but applying the chart's copy would lose data, break something else or "
    "be refused. `audit` leaves it out of the cure.",
    "Remove the obstacle that the message names, and run `driftcheck audit` again.",
)


def list_old_stored_versions(crd: Crd) -> list[str]:
    """List the versions other than the storage version in which a live CRD's objects may be stored."""
    return [name for name in recorded_versions(crd) if name != nodes.storage_version(crd.spec)]


def report_old_stored_versions(crd: Crd, migration: StorageMigration) -> Violation:
    """Report a CRD that has such versions, with the way to migrate."""
    old = list_old_stored_versions(crd)
    message = f"Objects may be stored as {join_names(old)}, so a CRD without that is refused. {migration.text}"
    return Violation(OLD_VERSION_STORED, message, None, old, crd=crd.name, commands=migration.commands)


def find_webhook_service(crd: Crd) -> str | None:
    """Return NAMESPACE/NAME of the Service that converts a CRD's objects. With one version, none is ever called."""
    return None if nodes.has_one_version(crd.spec) else service_address(crd)


def report_missing_service(crd: Crd) -> Violation:
    """Report a CRD whose webhook's Service does not exist."""
    service = find_webhook_service(crd)
    message = f"Every conversion between versions fails: the cluster has no Service {service} for the webhook."
    return Violation(LIVE_WEBHOOK_SERVICE_MISSING, message, crd=crd.name)


def report_claims(crd: str, releases: Sequence[str]) -> Violation:
    """Report a CRD that several releases ship."""
    message = (
        f"The releases {join_names(releases)} each ship this CRD. Upgrading or removing one can change it for the "
        "others. Switch it off in all but one, once the live CRD has helm.sh/resource-policy: keep."
    )
    return Violation(CRD_IN_TWO_CHARTS, message, None, list(releases), crd=crd)


def check_written_versions(resource: Resource, crd: Crd) -> Iterator[Violation]:
    """Report a stored object that is written in a deprecated or unserved version. The message goes on from its name."""
    entries = value_at(resource.body, ("metadata", "managedFields")) or ()
    removed = sorted(set(map(version_of, entries)) - crd.spec["versions"].keys())
    for version in removed:
        message = f"has managedFields in {version}, which the CRD no longer lists, so every server-side apply fails."
        yield Violation(OBJECT_WRITTEN_IN_UNSERVED_VERSION, message, crd=crd.name, version=version).as_hazard()
    for writer in find_writers(resource):
        if writer.version not in removed and (state := _describe_version(crd, writer.version)):
            rule = OBJECT_VERSION_DEPRECATED if state == "deprecated" else OBJECT_WRITTEN_IN_UNSERVED_VERSION
            verb = "is" if writer.is_current else "was"
            message = f"{verb} written by {writer.name} as {writer.version}, which is {state}. Move its manifest."
            yield Violation(rule, message, crd=crd.name, version=writer.version).as_hazard()


def check_recorded_version(crd: Crd, version: str, number: int) -> Iterator[Violation]:
    """Report that a release's last manifest holds `number` objects in a version that is deprecated or unserved."""
    state = _describe_version(crd, version)
    held = f"The release's last manifest holds {pluralize(number, 'object')} as {version}, which is {state}."
    if state == "deprecated":
        message = f"{held} Upgrade to a chart that has moved on, before that version goes."
        yield Violation(RELEASE_HOLDS_DEPRECATED_VERSION, message, crd=crd.name, version=version)
    elif state:
        message = f"{held} Helm cannot upgrade the release until the CRD serves that version again."
        yield Violation(RELEASE_HOLDS_UNSERVED_VERSION, message, crd=crd.name, version=version).as_hazard()


def is_deleted_on_uninstall(shipped: Crd) -> bool:
    """Tell whether `helm uninstall` deletes a CRD. It reads the policy in its own record, not on the live CRD."""
    return shipped.placement == "templates" and str(shipped.annotations.get(KEEP)).strip().lower() != "keep"


def report_uninstall(objects_by_crd: Mapping[str, int | None]) -> Iterator[Violation]:
    """Report each CRD that an uninstall deletes, given the number of its objects or None if that is unknown."""
    lost = pluralize(sum(filter(None, objects_by_crd.values())), "object")
    if None in objects_by_crd.values():
        lost = f"{lost}, and all those that could not be listed"
    message = f"helm uninstall would delete {pluralize(len(objects_by_crd), 'CRD')} with {lost}."
    for name, number in objects_by_crd.items():
        violation = Violation(UNINSTALL_DELETES_CRD, message, None, None, number, crd=name)
        yield violation.with_severity("info") if number == 0 else violation


def _describe_version(crd: Crd, version: str) -> str | None:
    if version not in nodes.served_versions(crd.spec):
        return "not served"
    return "deprecated" if crd.spec["versions"][version].get("deprecated") else None
