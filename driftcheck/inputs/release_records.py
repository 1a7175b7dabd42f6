"""Reads the records of a cluster's Helm releases from their Secrets or ConfigMaps."""

import json
import os
from typing import Any, NamedTuple

from driftcheck.fetcher.cluster import Cluster
from driftcheck.helm.given_values import public_texts, values_in_file
from driftcheck.helm.release_record import CorruptRecordError, ReleaseRecord, decode_record
from driftcheck.model import Unchecked
from driftcheck.normalizer.definition import HelmReleaseId
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.programs import ProgramError
from driftcheck.runtime.secret_values import SecretValues

_CURRENT_RECORDS = "owner=helm,status!=superseded"
_RECORDS_IN_A_PAGE = 20  # Each can be a megabyte.


class ReleaseRecords(NamedTuple):
    """The record that each release's next upgrade starts from, and what could not be read."""

    records: dict[HelmReleaseId, ReleaseRecord]
    corrupt: dict[HelmReleaseId, Unchecked]
    unlisted: Unchecked | None = None
    """Set if a place that may hold records could not be listed."""

    @property
    def unchecked(self) -> tuple[Unchecked, ...]:
        """All of the gaps."""
        return tuple(filter(None, (self.unlisted, *self.corrupt.values())))

    def lacks(self, release: HelmReleaseId) -> bool:
        """Tell whether all the records were listed, and none is this release's."""
        return not (self.unlisted or release in self.records or release in self.corrupt)


def read_release_records(runtime: Runtime, context: str, namespace: str | None = None) -> ReleaseRecords:
    """Read the Helm releases of one namespace, or of all. A record that is forbidden or corrupt is a gap.

    Call `protect_values` on a record before anything from its values or its manifest goes into a report.
    """
    return runtime.memo.once(("release records", context, namespace), lambda: _read(runtime, context, namespace))


def protect_values(secrets: SecretValues, record: ReleaseRecord) -> None:
    """Tell the run that a release's values are secret, as is what its templates made of them."""
    values = json.dumps(record.values).encode()
    secrets.add(values_in_file(values))
    secrets.add_public(lambda: [str(record.release).encode(), *public_texts(record.files)])
    secrets.add_render([values], lambda: record.manifest + record.hooks)


def _read(runtime: Runtime, context: str, namespace: str | None) -> ReleaseRecords:
    """List the Secrets and ConfigMaps that hold Helm's records, and decode each release's current one."""
    cluster = Cluster.parse(context)
    runtime.progress.step(f"reading Helm's records from {cluster}")
    driver = os.environ.get("HELM_DRIVER", "")
    # A release that was installed under both drivers is upgraded from the one in use, so that is read last.
    stores = ("Secrets", "ConfigMaps") if driver in ("configmap", "configmaps") else ("ConfigMaps", "Secrets")
    revisions: dict[HelmReleaseId, list[dict[str, Any]]] = {}
    refusals: dict[str, ProgramError] = {}
    for store in stores:
        try:
            revisions |= _list_revisions(runtime, cluster, store, namespace)
        except ProgramError as error:
            refusals[store] = error
    found = ReleaseRecords({}, {}, _describe_unlisted(refusals, driver, namespace))
    for release, holders in sorted(revisions.items()):
        if (holder := _pick_current(holders)) is None:
            continue
        try:
            record = decode_record(holder)
        except CorruptRecordError as error:
            found.corrupt[release] = describe_corrupt_record(release, error)
        else:
            # Flux can keep a record in another namespace than the release's own.
            found.records[record.release] = record
    return found


def _list_revisions(
    runtime: Runtime, cluster: Cluster, store: str, namespace: str | None
) -> dict[HelmReleaseId, list[dict[str, Any]]]:
    """List the Secrets or the ConfigMaps of each release, less those of its superseded revisions."""
    listed = cluster.list_objects(
        runtime, store.lower(), _RECORDS_IN_A_PAGE, selector=_CURRENT_RECORDS, namespace=namespace
    )
    revisions: dict[HelmReleaseId, list[dict[str, Any]]] = {}
    for name, data in listed:
        # Somebody else's ConfigMap can have the label owner=helm too.
        if store == "Secrets" or name.startswith("sh.helm.release."):
            holder = json.loads(data)
            release = HelmReleaseId(holder["metadata"]["namespace"], holder["metadata"]["labels"].get("name", name))
            revisions.setdefault(release, []).append(holder)
    return revisions


def _describe_unlisted(refusals: dict[str, ProgramError], driver: str, namespace: str | None) -> Unchecked | None:
    """Make the gap for the places that may hold records and were not read, if there are any."""
    stores = " or ".join(sorted(refusals, reverse=True))
    if driver == "sql":
        cause = "HELM_DRIVER is sql, and driftcheck reads only those in Secrets and ConfigMaps"
    elif failure := next((error for error in refusals.values() if "(Forbidden)" not in str(error)), None):
        cause = f"{failure}. Run again once kubectl can list {stores}"
    elif refusals:
        cause = f"you may not list {stores} in {namespace or 'all namespaces'}. Ask for that right"
    else:
        return None
    return Unchecked("record", "", f"Helm's release records were not read: {cause}.")


def describe_missing_record(release: HelmReleaseId, crd: str = "") -> Unchecked:
    """Make the gap for a release that is known to be installed, but has no record in the cluster."""
    detail = (
        f"Helm's record of the release {release} is in no Secret or ConfigMap. It was deleted, or Helm keeps its "
        "records in SQL, which driftcheck cannot read."
    )
    return Unchecked("record", crd, detail)


def describe_corrupt_record(release: HelmReleaseId, error: CorruptRecordError) -> Unchecked:
    """Make the gap for a record that cannot be read."""
    detail = (
        f"Helm's record of the release {release} was not read: {error}. See whether helm get manifest "
        f"{release.name} --namespace {release.namespace} can read it."
    )
    return Unchecked("record", "", detail)


def _pick_current(holders: list[dict[str, Any]]) -> dict[str, Any] | None:
    """Pick the revision that Helm upgrades from: the last one that was deployed, or else the last of all.

    A release that was uninstalled with `--keep-history` has none.
    """
    newest_first = sorted(holders, key=_get_revision, reverse=True)
    if _get_status(newest_first[0]) == "uninstalled":
        return None
    return next((each for each in newest_first if _get_status(each) == "deployed"), newest_first[0])


def _get_revision(holder: dict[str, Any]) -> int:
    label = holder["metadata"]["labels"].get("version", "")
    return int(label) if label.isdecimal() else 0


def _get_status(holder: dict[str, Any]) -> str:
    return str(holder["metadata"]["labels"].get("status"))
