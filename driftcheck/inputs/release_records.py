"""Reads the records of a cluster's Helm releases from their Secrets."""

import json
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
    """Set if the Secrets could not be listed at all."""

    @property
    def unchecked(self) -> tuple[Unchecked, ...]:
        """All of the gaps."""
        return (self.unlisted,) if self.unlisted else tuple(self.corrupt.values())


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
    """List Helm's release Secrets, and decode each release's current record."""
    cluster = Cluster.parse(context)
    runtime.progress.step(f"reading Helm's records from {cluster}")
    try:
        listed = cluster.list_objects(
            runtime, "secrets", _RECORDS_IN_A_PAGE, selector=_CURRENT_RECORDS, namespace=namespace
        )
    except ProgramError as error:
        return ReleaseRecords({}, {}, _describe_refusal(error, namespace))
    revisions: dict[HelmReleaseId, list[dict[str, Any]]] = {}
    for secret in (json.loads(data) for _, data in listed):
        metadata = secret["metadata"]
        release = HelmReleaseId(metadata["namespace"], metadata["labels"].get("name", metadata["name"]))
        revisions.setdefault(release, []).append(secret)
    found = ReleaseRecords({}, {})
    for release, secrets in sorted(revisions.items()):
        if (secret := _pick_current(secrets)) is None:
            continue
        try:
            record = decode_record(secret)
        except CorruptRecordError as error:
            found.corrupt[release] = describe_corrupt_record(release, error)
        else:
            # Flux can keep a record in another namespace than the release's own.
            found.records[record.release] = record
    return found


def _describe_refusal(error: ProgramError, namespace: str | None) -> Unchecked:
    if "(Forbidden)" in str(error):
        cause = f"you may not list Secrets in {namespace or 'all namespaces'}. Ask for that right"
    else:
        cause = f"{error}. Run again once kubectl can list Secrets"
    return Unchecked("record", "", f"Helm's release records were not read: {cause}.")


def describe_corrupt_record(release: HelmReleaseId, error: CorruptRecordError) -> Unchecked:
    """Make the gap for a record that cannot be read."""
    detail = (
        f"Helm's record of the release {release} was not read: {error}. See whether helm get manifest "
        f"{release.name} --namespace {release.namespace} can read it."
    )
    return Unchecked("record", "", detail)


def _pick_current(secrets: list[dict[str, Any]]) -> dict[str, Any] | None:
    """Pick the revision that Helm upgrades from: the last one that was deployed, or else the last of all.

    A release that was uninstalled with `--keep-history` has none.
    """
    newest_first = sorted(secrets, key=_get_revision, reverse=True)
    if _get_status(newest_first[0]) == "uninstalled":
        return None
    return next((each for each in newest_first if _get_status(each) == "deployed"), newest_first[0])


def _get_revision(secret: dict[str, Any]) -> int:
    label = secret["metadata"]["labels"].get("version", "")
    return int(label) if label.isdecimal() else 0


def _get_status(secret: dict[str, Any]) -> str:
    return str(secret["metadata"]["labels"].get("status"))
