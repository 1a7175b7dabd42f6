"""Rules that only `diff` and `checklist` apply."""

from driftcheck.rules.rule import Rule

UPGRADE = (
    Rule(
        "crd-deleted-on-upgrade",
        "deleted",
        "A CRD left the chart's templates, even if only for `crds/`. Helm deletes it, and Kubernetes then deletes "
        "all its objects.",
        "Ship `helm.sh/resource-policy: keep` on it in an earlier chart.",
    ),
    Rule(
        "stored-version-dropped",
        "invalid",
        "The new CRD lacks the old storage version, or one in the cluster's `status.storedVersions`.",
        "Keep the version with `served: false` until its objects are migrated.",
    ),
    Rule(
        "immutable-field-changed",
        "invalid",
        "The scope, kind, plural or group of an installed CRD cannot change.",
        "Restore it, or publish a CRD with another name.",
    ),
    Rule(
        "crd-needs-adoption",
        "hazard",
        "A CRD moved into the templates. Helm refuses to take over an object that lacks its ownership marks.",
        "Put the message's command in the upgrade notes.",
    ),
    Rule(
        "crds-not-upgraded",
        "hazard",
        "A CRD in `crds/` is new or changed, and `helm upgrade` never reads that directory.",
        "Put the message's command in the upgrade notes.",
    ),
)
