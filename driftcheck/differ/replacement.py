"""The API server's checks on replacing a CRD."""

from collections.abc import Iterator

from driftcheck.apiserver import nodes
from driftcheck.normalizer.definition import Crd
from driftcheck.rules.rule import Rule, Violation
from driftcheck.values import quote_value

STORED_VERSION_DROPPED = Rule.stopping_upgrade(
    "stored-version-dropped",
    "The new CRD lacks the old storage version, or one in the cluster's `status.storedVersions`.",
    "Keep the version until its objects are migrated. For a cluster's owner, the message has a script that migrates "
    "them, or names the fields that a migration would erase.",
)
IMMUTABLE_FIELD_CHANGED = Rule.stopping_upgrade(
    "immutable-field-changed",
    "The scope, kind, plural or group of an installed CRD cannot change.",
    "Restore it, or publish a CRD with another name.",
)


def check_replacement(old: Crd, new: Crd) -> Iterator[Violation]:
    """Say why the server would refuse the new CRD in place of the old one."""
    status = old.document.body.get("status")
    if old.has_spec_of(new) and not status:
        return
    old, new = old.without_schemas, new.without_schemas
    for name in dict.fromkeys([*recorded_versions(old), nodes.storage_version(old.spec)]):
        if name is not None and name not in new.spec["versions"]:
            message = f"The new CRD is refused: objects were stored as {name}, which it lacks."
            yield Violation(STORED_VERSION_DROPPED, message, None, name, crd=new.name, version=name)
    for keys in (("scope",), ("group",), ("names", "kind"), ("names", "plural")):
        before, after = ((crd.spec["names"] if len(keys) > 1 else crd.spec).get(keys[-1]) for crd in (old, new))
        if before != after:
            message = (
                f"The new CRD is refused: spec.{'.'.join(keys)} cannot change from {quote_value(before)} to "
                f"{quote_value(after)}. Restore it, or publish a CRD with another name."
            )
            yield Violation(IMMUTABLE_FIELD_CHANGED, message, None, before, after, crd=new.name, keys=("spec", *keys))


def recorded_versions(crd: Crd) -> list[str]:
    """Read `status.storedVersions`, which only a CRD from a cluster has."""
    return [name for name in crd.body.get("status", {}).get("storedVersions", []) if name in crd.spec["versions"]]
