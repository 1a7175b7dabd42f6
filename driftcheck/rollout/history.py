"""Early warnings about what an upgrade depends on in a cluster's past, and about the way back from it."""

from collections.abc import Iterator

from driftcheck.apiserver import nodes
from driftcheck.differ.replacement import recorded_versions
from driftcheck.errors import join_names
from driftcheck.model import Deployer
from driftcheck.normalizer.definition import KEEP, Crd
from driftcheck.rollout.deployers import DeploySettings, safe_argument
from driftcheck.rollout.rollout import Rollout
from driftcheck.rules.rule import Rule, Violation

REMOVED_VERSION_MAY_BE_STORED = Rule(
    "removed-version-may-be-stored",
    "hazard",
    "A version that was served, but not stored, is gone. A cluster that stored objects in it under an earlier release "
    "still lists it in `status.storedVersions`, and refuses the new CRD.",
    "Run the message's command on each cluster. `driftcheck diff kube: CHART` reads the list, and says how to go on.",
)
ROLLBACK_REFUSED = Rule(
    "rollback-refused",
    "hazard",
    "An upgrade stores a version that the old CRD lacks. The server records that at once, and from then on refuses the "
    "old CRD.",
    "Serve a version for one release before storing it. Users should back up their objects, and switch off automatic "
    "rollback for this upgrade.",
    folds_under="CRDs that cannot be rolled back",
)
ROLLBACK_DELETES_CRD = Rule(
    "rollback-deletes-crd",
    "hazard",
    "An upgrade adds a CRD to the templates without the keep policy, so Helm's rollback deletes it with all its "
    "objects. It is a warning where the deployer rolls back by itself or the CRD exists already, and otherwise a note.",
    "Give the CRD `helm.sh/resource-policy: keep`.",
)

_MOST_NAMES = 3


def check_removed_versions(old: Crd, new: Crd, install: DeploySettings) -> Iterator[Violation]:
    """Warn of removed versions that a cluster may once have stored. A live CRD says whether it did."""
    old, new = old.without_schemas, new.without_schemas
    if recorded_versions(old):
        return
    storage = nodes.storage_version(old.spec)
    for version in nodes.served_versions(old.spec):
        if version != storage and version not in new.spec["versions"] and storage in new.spec["versions"]:
            message = f"A cluster that ever stored {version} refuses this CRD, which lacks it. This must not list it:"
            command = install.kubectl("get", "crd", safe_argument(old.name), "-o", "jsonpath={.status.storedVersions}")
            violation = Violation(REMOVED_VERSION_MAY_BE_STORED, message, None, version, crd=new.name, version=version)
            yield violation._replace(commands=(command,))


def check_rollback(rollout: Rollout, notes: list[str]) -> Iterator[Violation]:
    """Warn of an upgrade that cannot be undone, or whose rollback deletes a CRD. The milder cases go to `notes`."""
    install = rollout.install
    by_itself = ", which the deployer does by itself if the upgrade fails," if install.options.rolls_back else ""
    one_way = dict(_find_new_storage(rollout))
    if one_way and rollout.chart.rendering is None and install.deployer is Deployer.HELM:
        notes.append(
            f"This upgrade cannot be rolled back: it stores a version of {join_names(one_way, _MOST_NAMES)} that the "
            "old CRD lacks."
        )
    else:
        for name, storage in one_way.items():
            message = f"A rollback{by_itself} is refused: this upgrade stores {storage}, which the old CRD lacks."
            yield Violation(ROLLBACK_REFUSED, message, None, None, storage, crd=name)
    if added := list(_find_added_templates(rollout)):
        message = (
            f"A rollback{by_itself} deletes {join_names(added, _MOST_NAMES)} with all objects: new in the templates, "
            f"and without {KEEP}: keep."
        )
        if by_itself or any(name in rollout.present for name in added):
            yield Violation(ROLLBACK_DELETES_CRD, message, None, None, added, crd=added[0] if len(added) == 1 else "")
        else:
            notes.append(message)


def _find_new_storage(rollout: Rollout) -> Iterator[tuple[str, str]]:
    """Yield each CRD that a rollback sends again, and whose new storage version the old copy lacks."""
    for name, old in (rollout.before or {}).items():
        new = rollout.after.get(name)
        is_sent_back = old.placement in ("templates", None) or (old.placement == "crds" and rollout.ways.updates_crds)
        if new is None or not is_sent_back or old.has_spec_of(new):
            continue
        before, after = old.without_schemas.spec, new.without_schemas.spec
        storage = nodes.storage_version(after)
        # Where the old storage version goes too, the upgrade itself is refused.
        if storage and storage not in before["versions"] and nodes.storage_version(before) in after["versions"]:
            yield name, storage


def _find_added_templates(rollout: Rollout) -> Iterator[str]:
    """Yield the CRDs that only the new release's manifest holds, and that Helm may delete."""
    for name, crd in rollout.after.items() if rollout.ways.uses_helm else ():
        if name not in rollout.sent or crd.placement != "templates" or crd.annotations.get(KEEP) == "keep":
            continue
        installed = rollout.present.get(name)
        # Where Helm does not adopt a CRD, the commands that hand it over also give it the keep policy.
        if installed is None or (
            rollout.ways.adopts and installed.placement != "templates" and installed.annotations.get(KEEP) != "keep"
        ):
            yield name
