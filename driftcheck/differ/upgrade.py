"""What only an upgrade can break: the server's checks on replacing a CRD, and Helm's handling of it."""

import re
import shlex
from collections.abc import Iterator

from driftcheck.model import Claim
from driftcheck.normalize.crd import KEEP, Crd
from driftcheck.schema import nodes
from driftcheck.values import same, show

APPLY_CRDS = "kubectl apply --server-side --force-conflicts -f"


def upgrade_claims(old: Crd | None, new: Crd | None, *, between_charts: bool) -> list[Claim]:
    present = new or old
    assert present is not None
    claims = list(_helm(old, new, present.name)) if between_charts else []
    if old and new:
        claims += _server(old, new)
    return [claim._replace(crd=present.name) for claim in claims]


def _server(old: Crd, new: Crd) -> Iterator[Claim]:
    status = old.document.body.get("status")
    if old.has_spec_of(new) and not status:
        return
    recorded = [name for name in old.body.get("status", {}).get("storedVersions", []) if name in old.spec["versions"]]
    for name in dict.fromkeys([*recorded, nodes.storage_version(old.spec)]):
        if name is not None and name not in new.spec["versions"]:
            message = (
                f"The upgrade is refused: objects were stored as {name}, which the new CRD lacks. Keep it (served: "
                "false "
                "will do) until they are migrated and it is removed from status.storedVersions."
            )
            yield Claim("stored-version-dropped", message, None, name, version=name)
    for keys in (("scope",), ("group",), ("names", "kind"), ("names", "plural")):
        before, after = ((crd.spec["names"] if len(keys) > 1 else crd.spec).get(keys[-1]) for crd in (old, new))
        if before != after:
            message = (
                f"The upgrade is refused: spec.{'.'.join(keys)} cannot change from {show(before)} to {show(after)}. "
                "Restore it, or publish a CRD with another name."
            )
            yield Claim("immutable-field-changed", message, None, before, after, keys=("spec", *keys))


def _helm(old: Crd | None, new: Crd | None, name: str) -> Iterator[Claim]:
    before, after = (crd.placement if crd else None for crd in (old, new))
    if old and before == "templates" and after != "templates" and old.annotations.get(KEEP) != "keep":
        where = {None: "is gone", "crds": "moved to crds/", "hook": "became a hook"}[after]
        message = (
            f"helm upgrade deletes this CRD and all its objects: it was a template and {where}. Publish a chart that "
            f"annotates it {KEEP}: keep first, or run: kubectl annotate crd {_argument(name)} {KEEP}=keep"
        )
        yield Claim("crd-deleted-on-upgrade", message, None, before, after)
    elif before in ("crds", "hook") and after == "templates":
        message = (
            "helm upgrade stops at this CRD, which moved into the templates but is not owned by the release. Run: "
            f"kubectl label crd {_argument(name)} app.kubernetes.io/managed-by=Helm --overwrite && kubectl annotate "
            "crd "
            f"{_argument(name)} meta.helm.sh/release-name=RELEASE meta.helm.sh/release-namespace=NAMESPACE --overwrite"
        )
        yield Claim("crd-needs-adoption", message, None, before, after)
    elif new and after == "crds" and not (old and (old.has_spec_of(new) or same(old.spec, new.spec))):
        message = (
            f"helm upgrade never {'updates' if old else 'creates'} this CRD, because it is in crds/. Unpack the new "
            f"chart and run: {APPLY_CRDS} {_argument(new.document.file)}"
        )
        yield Claim("crds-not-upgraded", message, None, before, after)


def _argument(text: str) -> str:
    """People paste these commands into a shell."""
    return shlex.quote(re.sub(r"^-", "./-", text))
