"""Plan how a cluster's owner moves a CRD's stored objects to a version that the new CRD has, and loses nothing."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from driftcheck.apiserver import nodes
from driftcheck.apiserver.admit import format_keys, read_back, update, version_of
from driftcheck.differ.replacement import STORED_VERSION_DROPPED, recorded_versions
from driftcheck.errors import join_names
from driftcheck.model import Deployer, ShellCommand
from driftcheck.normalizer.definition import Crd
from driftcheck.normalizer.resource import Origin, Resource
from driftcheck.rollout.deployers import DeploySettings
from driftcheck.rollout.migration_commands import MigrationCommands
from driftcheck.rollout.migration_losses import Loss, compare_schemas, find_in_object, list_paths
from driftcheck.rules.rule import Violation

_MOST_OBJECTS = 10
_ASK_THE_CLUSTER = "driftcheck diff kube: CHART --stored kube:"


@dataclass(frozen=True)
class StorageMigration:
    """What to do before the upgrade. The commands are one script: each runs only if the one before it succeeded."""

    text: str
    """It leads up to the commands, if there are any."""
    commands: tuple[ShellCommand, ...] = ()
    target: str | None = None
    """The version that the commands leave the objects stored in. None if they only look for what is in the way."""


class StoredObjects(NamedTuple):
    """The objects of one CRD that the user gave."""

    resources: tuple[Resource, ...] = ()
    is_listed: bool = False
    """The cluster was asked for them, so that an empty list means that there are none."""


class _Risk(NamedTuple):
    """What the objects that are stored in one version can lose."""

    version: str
    loss: Loss
    shown_by: str | None
    """A served version through which those objects can be read whole."""


def plan_migration(old: Crd, new: Crd, install: DeploySettings, stored: StoredObjects) -> StorageMigration:
    """Give the script that migrates the objects where it loses nothing, and otherwise say what is in the way."""
    served = nodes.served_versions(old.spec)
    preferred = (nodes.storage_version(old.spec), nodes.storage_version(new.spec), *served)
    targets = (name for name in dict.fromkeys(preferred) if name in served and name in new.spec["versions"])
    risks_by_target = {name: list(_find_risks(old, new, name)) for name in targets}
    if not risks_by_target or old.name.startswith("-"):
        return StorageMigration(
            "To migrate, first upgrade to a release that serves both that version and one of the new CRD's."
        )
    target, risks = min(risks_by_target.items(), key=lambda item: bool(item[1]))
    commands = MigrationCommands(old, install.kubectl())
    if hidden := [risk for risk in risks if risk.shown_by is None]:
        return StorageMigration(_explain_unserved(old, target, hidden))
    finders = tuple(commands.find(str(risk.shown_by), risk.loss) for risk in risks)
    if losers := _name_losses(stored, risks):
        return StorageMigration(_explain_losses(old, target, losers), finders)
    if refused := _name_refusals(old, target, stored, install):
        return StorageMigration(
            f"They cannot be migrated yet, as {target} refuses {join_names(refused, _MOST_OBJECTS)}. Correct those "
            "objects, and run driftcheck again for the migration."
        )
    if risks and not _were_read(stored, risks):
        text = (
            f"{_explain_risks(old, target, risks)} Once no object has them, {_ASK_THE_CLUSTER} prints the migration. "
            "This lists the objects that do:"
        )
        return StorageMigration(text, finders)
    script = tuple(_script(commands, target, risks))
    return StorageMigration(_introduce_script(old, new, target, risks, install), script, target)


def _possibly_stored(crd: Crd) -> list[str]:
    """List the versions that objects may be stored in. Without the cluster's record, that is any of them."""
    recorded = recorded_versions(crd)
    storage = nodes.storage_version(crd.spec)
    return [name for name in crd.spec["versions"] if not recorded or name in recorded or name == storage]


def _find_risks(old: Crd, new: Crd, target: str) -> Iterator[_Risk]:
    """Compare each stored version with the schemas that prune its objects, in the rewrite and after the upgrade."""
    destinations = [nodes.root_schema(crd.spec, target) for crd in (old, new)]
    if (storage := nodes.storage_version(new.spec)) and not nodes.has_webhook(new.spec):
        destinations.append(nodes.root_schema(new.spec, storage))
    for version in _possibly_stored(old):
        if version != target and (loss := compare_schemas(nodes.root_schema(old.spec, version), destinations)):
            yield _Risk(version, loss, _version_that_shows(old, version))


def _version_that_shows(crd: Crd, version: str) -> str | None:
    """Return a served version through which all of a stored version's fields can be read, if there is one."""
    served, schema = nodes.served_versions(crd.spec), nodes.root_schema(crd.spec, version)
    if version in served:
        return version
    if nodes.has_webhook(crd.spec):
        return None
    return next((name for name in served if not compare_schemas(schema, [nodes.root_schema(crd.spec, name)])), None)


def _were_read(stored: StoredObjects, risks: list[_Risk]) -> bool:
    """Tell whether the given objects could show the fields. A dump made through a version that lacks them cannot."""
    versions = {version_of(each.body) for each in stored.resources if each.origin is not Origin.BASE}
    return stored.is_listed or any(risk.shown_by in versions for risk in risks)


def _name_losses(stored: StoredObjects, risks: list[_Risk]) -> dict[str, list[str]]:
    """Find the given objects that would lose something, each with its fields."""
    paths: dict[str, list[str]] = {}
    for resource in stored.resources:
        for risk in risks:
            if version_of(resource.body) in (risk.version, risk.shown_by):
                paths.setdefault(resource.label, []).extend(find_in_object(risk.loss, resource.body))
    return {label: list(dict.fromkeys(found)) for label, found in paths.items() if found}


def _name_refusals(old: Crd, target: str, stored: StoredObjects, install: DeploySettings) -> list[str]:
    """Find the given objects that the server would not write again. What a webhook makes of one is not known."""
    refused = []
    for resource in stored.resources if not nodes.has_webhook(old.spec) else ():
        if (seen := read_back(resource.body, old.spec, target).stored) is None:
            continue
        if refusals := update(seen, resource.body, old.spec, kube=install.kube).refusals:
            reasons = (f"{format_keys(each.keys)} {each.discreet or each.reason}" for each in refusals)
            refused.append(f"{resource.label} ({join_names(reasons, 3)})")
    return refused


def _script(commands: MigrationCommands, target: str, risks: list[_Risk]) -> Iterator[ShellCommand]:
    """List the steps. Nothing in the cluster changes until the objects are saved and all checks have passed."""
    old = commands.crd
    served = nodes.served_versions(old.spec)
    whole = [name if name in served else target for name in _possibly_stored(old)]
    yield from map(commands.save, dict.fromkeys([*whole, *(str(risk.shown_by) for risk in risks)]))
    # The objects that were read may not be all, and may have changed since.
    yield from (commands.stop_if_found(str(risk.shown_by), risk.loss) for risk in risks)
    yield commands.rewrite(target, "--dry-run=server")
    if target != nodes.storage_version(old.spec):
        yield commands.switch_storage(target)
    yield commands.wait_for_storage(target)
    yield commands.rewrite(target)
    yield commands.forget_other_versions(target)


def _introduce_script(old: Crd, new: Crd, target: str, risks: list[_Risk], install: DeploySettings) -> str:
    sentences = []
    if risks:
        sentences += [_explain_risks(old, target, risks), "The script stops if an object sets one."]
    elif nodes.has_webhook(old.spec):
        sentences.append("The conversion webhook must be running, and decides what the objects become.")
    if target != nodes.storage_version(old.spec):
        if install.deployer is not Deployer.HELM:
            sentences.append("Suspend the sync until the upgrade, or it may undo the change of storage version.")
        elif new.placement != "crds":
            sentences.append("After the migration, Helm 4's upgrade needs --force-conflicts.")
    sentences.append(
        f"To migrate the objects to {target}, run this before the upgrade. It first saves them in the working "
        "directory, secrets included:"
    )
    return " ".join(sentences)


def _explain_risks(old: Crd, target: str, risks: list[_Risk]) -> str:
    paths = join_names(dict.fromkeys(path for risk in risks for path in list_paths(risk.loss)))
    unless = ", unless the conversion webhook carries them over" if nodes.has_webhook(old.spec) else ""
    return f"Moving to {target} would erase these fields{unless}: {paths}."


def _explain_losses(old: Crd, target: str, losers: dict[str, list[str]]) -> str:
    objects = join_names((f"{label} ({join_names(paths)})" for label, paths in losers.items()), _MOST_OBJECTS)
    if nodes.has_webhook(old.spec):
        return (
            f"{target} lacks fields of {objects}, and driftcheck cannot tell whether the conversion webhook carries "
            "them over. Follow the project's own migration guide. This lists all such fields:"
        )
    has_status = any(path.startswith(".status") for paths in losers.values() for path in paths)
    how = " (.status takes kubectl edit --subresource=status, with the controller stopped)" if has_status else ""
    return (
        f"Do not migrate yet: moving to {target} would erase fields of {objects}. Replace or remove those fields{how}, "
        "and run driftcheck again for the migration. This lists all that are left:"
    )


def _explain_unserved(old: Crd, target: str, hidden: list[_Risk]) -> str:
    versions = join_names(risk.version for risk in hidden)
    return (
        f"{_explain_risks(old, target, hidden)} Objects that are stored as {versions} may have them, and no served "
        f"version shows them. If the cluster's status.storedVersions lists {versions}, set served: true for it in the "
        f"installed CRD. Then {_ASK_THE_CLUSTER} says how to go on."
    )


def add_migration(
    violation: Violation, old: Crd, new: Crd, install: DeploySettings, stored: StoredObjects, *, is_for_owner: bool
) -> Violation:
    """Add the way out to a violation about a dropped storage version, and return any other as it is.

    With `is_for_owner`, the reader runs the cluster and cannot change the chart.
    """
    if violation.rule is not STORED_VERSION_DROPPED:
        return violation
    migration = plan_migration(old, new, install, stored)
    author = "" if is_for_owner else "Keep it in the CRD until users have migrated. "
    return violation._replace(message=f"{violation.message} {author}{migration.text}", commands=migration.commands)
