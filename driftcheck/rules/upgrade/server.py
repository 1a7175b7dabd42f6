"""The API server's checks on replacing a CRD."""

from collections.abc import Iterator

from driftcheck.apiserver import nodes
from driftcheck.crd.definition import Crd
from driftcheck.rules.rule import Claim, Line, Rule
from driftcheck.values import show

STORED_VERSION_DROPPED = Rule(
    "stored-version-dropped",
    "invalid",
    "The new CRD lacks the old storage version, or one in the cluster's `status.storedVersions`.",
    "Keep the version with `served: false` until its objects are migrated.",
    line=Line.UPGRADE,
)
IMMUTABLE_FIELD_CHANGED = Rule(
    "immutable-field-changed",
    "invalid",
    "The scope, kind, plural or group of an installed CRD cannot change.",
    "Restore it, or publish a CRD with another name.",
    line=Line.UPGRADE,
)


def replacement_claims(old: Crd, new: Crd) -> Iterator[Claim]:
    status = old.document.body.get("status")
    if old.has_spec_of(new) and not status:
        return
    recorded = [name for name in old.body.get("status", {}).get("storedVersions", []) if name in old.spec["versions"]]
    for name in dict.fromkeys([*recorded, nodes.storage_version(old.spec)]):
        if name is not None and name not in new.spec["versions"]:
            message = (
                f"The upgrade is refused: objects were stored as {name}, which the new CRD lacks. Keep it (served: "
                "false will do) until they are migrated and it is removed from status.storedVersions."
            )
            yield Claim(STORED_VERSION_DROPPED, message, None, name, crd=new.name, version=name)
    for keys in (("scope",), ("group",), ("names", "kind"), ("names", "plural")):
        before, after = ((crd.spec["names"] if len(keys) > 1 else crd.spec).get(keys[-1]) for crd in (old, new))
        if before != after:
            message = (
                f"The upgrade is refused: spec.{'.'.join(keys)} cannot change from {show(before)} to {show(after)}. "
                "Restore it, or publish a CRD with another name."
            )
            yield Claim(IMMUTABLE_FIELD_CHANGED, message, None, before, after, crd=new.name, keys=("spec", *keys))
