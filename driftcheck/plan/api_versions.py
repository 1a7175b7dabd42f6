"""The steps that take manifests and stored objects off an API version before an upgrade retires it."""

from dataclasses import replace

from driftcheck.apiserver import nodes
from driftcheck.apiserver.admit import admit, format_keys, read_back, update, version_of
from driftcheck.differ.replacement import recorded_versions
from driftcheck.errors import join_names
from driftcheck.model import Deployer, ShellCommand
from driftcheck.normalizer.definition import Crd
from driftcheck.normalizer.resource import Origin, Resource
from driftcheck.objects.writers import find_helm_owner, find_writers
from driftcheck.plan.commands import stop_if_stored_otherwise
from driftcheck.plan.draft import HopDraft
from driftcheck.plan.model import Step
from driftcheck.plan.state import (
    ClusterState,
    edit_crd,
    edit_objects,
    in_version,
    list_objects,
    stored_only_as,
    with_keys,
    with_stored_versions,
)
from driftcheck.rollout.migration import StorageMigration, StoredObjects, plan_migration
from driftcheck.rollout.migration_losses import compare_schemas, find_in_object, list_paths
from driftcheck.rollout.records import list_retired_versions, pick_shared_version
from driftcheck.versions import KubeVersion

_MOST_OBJECTS = 10


def move_manifests(
    draft: HopDraft, new_crds: dict[str, Crd], wanted: dict[str, Crd], migrate: tuple[ShellCommand, ...]
) -> None:
    """Add the step that moves manifests off the versions which the upgrade stops serving.

    `migrate` are the commands that edit the user's files.
    """
    details: list[str] = []
    can_use_migrate = False
    for name, new in new_crds.items():
        old = draft.state.crds.get(name)
        if old is None or not (retired := list_retired_versions(old, new)):
            continue
        if name in wanted and (kept := set(retired) & set(nodes.served_versions(wanted[name].spec))):
            draft.drawbacks.append(f"{name}: It does not serve {join_names(sorted(kept))}, which the wanted one does.")
            draft.is_faulty = True
        users = _name_users(draft.state, old, retired)
        target = pick_shared_version(old, new)
        if target is None:
            _report_gap_in_service(draft, old, new, retired)
        elif users or name not in draft.state.known:
            details.append(f"{old.kind}: from {join_names(retired)} to {target}.")
            details += [f"  In use by {join_names(users, _MOST_OBJECTS)}."] if users else []
            manifests = list_objects(draft.state.manifests.resources, old)
            can_use_migrate |= any(version_of(each.body) in retired for each in manifests)
        if target:
            details += _follow_move(draft, old, retired, target)
    if details:
        text = (
            f"Move your manifests, and the charts that hold such objects, off the API versions that {draft.version} "
            "does not serve. Deploy that before you go on. driftcheck migrate edits the files"
        )
        commands = migrate if can_use_migrate else ()
        draft.steps.append(Step(f"{text}{':' if commands else '.'}", commands, tuple(details)))


def _report_gap_in_service(draft: HopDraft, old: Crd, new: Crd, retired: list[str]) -> None:
    """Note that no version is served on both sides of the upgrade, so that nothing can move ahead of it."""
    served = join_names(nodes.served_versions(new.spec))
    reason = f"{old.name}: It serves {served} in place of {join_names(retired)}, with no version in common."
    held = [each for each in list_objects(draft.state.recorded, old) if version_of(each.body) in retired]
    if held:
        releases = join_names(dict.fromkeys(each.release for each in held))
        draft.obstacles.append(f"{reason} Helm could then never upgrade {releases}.")
        return
    draft.drawbacks.append(reason)
    draft.interrupts_service = True
    text = (
        f"Rewrite your {old.kind} manifests for {served}, and deploy them: {join_names(retired)} is no longer served. "
        "They could not move earlier."
    )
    draft.after.append(Step(text))
    caution = f"Make sure that no other Helm release holds a {old.kind}: Helm could never upgrade that release again."
    draft.steps.append(Step(caution))


def _name_users(state: ClusterState, crd: Crd, retired: list[str]) -> list[str]:
    """Name the given objects and the other Helm releases that are written in one of the retired versions."""

    def is_written_so(stored: Resource) -> bool:
        owner = find_helm_owner(stored)
        if owner and owner.name == state.install.release_name:
            return False  # The chart moves its own objects.
        written = {writer.version for writer in find_writers(stored)}
        if not written and stored.origin is not Origin.CLUSTER:
            written = {version_of(stored.body)}
        return bool(written & set(retired))

    manifests = list_objects(state.manifests.resources, crd)
    users = [each.label for each in manifests if version_of(each.body) in retired]
    users += (each.label for each in list_objects(state.stored.resources, crd) if is_written_so(each))
    held = (each for each in list_objects(state.recorded, crd) if version_of(each.body) in retired)
    return list(dict.fromkeys((*users, *(f"the Helm release {each.release}" for each in held))))


def _follow_move(draft: HopDraft, crd: Crd, retired: list[str], target: str) -> list[str]:
    """Move the model's objects to `target`, and describe the manifests that need more than a new apiVersion."""
    state = draft.state

    def move(resource: Resource) -> Resource:
        return in_version(resource, target) if version_of(resource.body) in retired else resource

    def deploy_again(stored: Resource) -> Resource:
        names = {writer.name for writer in find_writers(stored) if writer.version in retired}
        metadata = stored.body.get("metadata")
        if not (names and isinstance(metadata, dict) and isinstance(metadata.get("managedFields"), list)):
            return stored
        moved = {"apiVersion": f"{crd.group}/{target}"}
        entries = [
            each | moved if isinstance(each, dict) and each.get("manager") in names else each
            for each in metadata["managedFields"]
        ]
        return with_keys(stored, metadata=metadata | {"managedFields": entries})

    in_the_way = {}
    for manifest in list_objects(state.manifests.resources, crd):
        if version_of(manifest.body) in retired:
            answer = admit(move(manifest).body, crd.spec, kube=state.install.kube)
            if places := [*answer.dropped, *(each.keys for each in answer.refusals)]:
                in_the_way[manifest.label] = join_names(dict.fromkeys(map(format_keys, places)))
    draft.state = replace(
        state,
        manifests=edit_objects(state.manifests, crd, move),
        stored=edit_objects(state.stored, crd, deploy_again),
        recorded=tuple(move(each) if each.find_crd_name([crd]) else each for each in state.recorded),
    ).without_objects(crd.name, in_the_way)
    return [
        f"  Rewrite {label} by hand: {target} does not take {paths} as it is." for label, paths in in_the_way.items()
    ]


def migrate_storage(draft: HopDraft, new: Crd, wanted: Crd | None) -> bool:
    """Add the step that rewrites a CRD's objects, if one of their stored versions goes.

    Return whether that step changes the installed CRD's storage version.
    """
    old = draft.state.crds[new.name]
    served = nodes.served_versions(new.spec)
    # A version that goes later must be left now, while its objects can still be read whole.
    staying = [
        name
        for name in new.spec["versions"]
        if name in served or name == nodes.storage_version(new.spec) or not wanted or name in wanted.spec["versions"]
    ]
    leaving = [name for name in recorded_versions(old) if name not in staying]
    if not leaving:
        return False
    versions = [each for each in new.body["spec"]["versions"] if each.get("name") in staying]
    migration = _plan_guarded_migration(draft.state, old, edit_crd(new, spec=new.body["spec"] | {"versions": versions}))
    if migration.target is None:
        if dropped := [name for name in leaving if name not in new.spec["versions"]]:
            has_shared = set(nodes.served_versions(old.spec)) & set(staying)
            why = migration.text if has_shared else "The installed CRD serves no version to migrate them to."
            draft.obstacles.append(f"{new.name}: Objects are stored as {join_names(dropped)}, which it lacks. {why}")
            draft.is_faulty |= bool(wanted and set(dropped) <= wanted.spec["versions"].keys())
        return False
    target = migration.target
    _add_migration_steps(draft, old, new, leaving, target, migration.commands)
    state = draft.state
    draft.state = replace(
        state,
        crds={**state.crds, old.name: stored_only_as(old, target)},
        stored=edit_objects(state.stored, old, lambda each: in_version(each, target)),
        unsure_history=state.unsure_history - {old.name},
    )
    return target != nodes.storage_version(old.spec)


def _plan_guarded_migration(state: ClusterState, old: Crd, new: Crd) -> StorageMigration:
    """Plan a migration for objects that are not known yet. Its script looks at them, and stops before any loss."""
    unseen = StoredObjects(is_listed=True)
    if old.name not in state.unsure_history:
        return plan_migration(old, new, state.install, unseen)
    migration = plan_migration(with_stored_versions(old, old.spec["versions"]), new, state.install, unseen)
    if migration.target:
        return migration
    # That is unsafe only for a history which the cluster may not have, so the script asks the cluster.
    migration = plan_migration(old, new, state.install, unseen)
    guard = stop_if_stored_otherwise(state.install, old.name, recorded_versions(old))
    return replace(migration, commands=(guard, *migration.commands))


def _add_migration_steps(
    draft: HopDraft, old: Crd, new: Crd, leaving: list[str], target: str, script: tuple[ShellCommand, ...]
) -> None:
    """Add the migration's script, and before it a step for the given objects at which that script would stop."""
    destinations = [nodes.root_schema(crd.spec, target) for crd in (old, new)]
    losses = {
        name: loss
        for name in recorded_versions(old)
        if (loss := compare_schemas(nodes.root_schema(old.spec, name), destinations))
    }
    in_the_way = {}
    for resource in list_objects(draft.state.stored.resources, old):
        loss = losses.get(version_of(resource.body))
        if paths := list(find_in_object(loss, resource.body)) if loss else []:
            in_the_way[resource.label] = join_names(dict.fromkeys(paths))
        elif refused := _find_refused_paths(resource, old, target, draft.state.install.kube):
            in_the_way[resource.label] = join_names(refused)
    has_webhook = nodes.has_webhook(old.spec)
    if in_the_way:
        text = f"Correct the fields of these objects that {target} lacks or refuses."
        if has_webhook:
            text += " The conversion webhook may carry them over, but was not asked: see the project's own guide."
        draft.steps.append(Step(text, details=tuple(f"{label}: {paths}" for label, paths in in_the_way.items())))
        draft.state = draft.state.without_objects(old.name, in_the_way)
    sentences = [f"Rewrite the stored {old.kind} objects from {join_names(leaving)} to {target}."]
    if paths := [path for loss in losses.values() for path in list_paths(loss)]:
        sentences.append(
            f"The script stops if one has a field that {target} lacks: {join_names(dict.fromkeys(paths))}."
        )
    if has_webhook:
        sentences.append("The conversion webhook must be running.")
    if draft.state.install.deployer is not Deployer.HELM and target != nodes.storage_version(old.spec):
        sentences.append("Suspend the sync until the upgrade, or it may undo the change of storage version.")
    sentences.append("It first saves the objects in the working directory, secrets included:")
    draft.steps.append(Step(" ".join(sentences), script))


def _find_refused_paths(resource: Resource, crd: Crd, target: str, kube: KubeVersion) -> list[str]:
    """List the fields for which the server would not write an object again as `target`. A webhook is not asked."""
    seen = None if nodes.has_webhook(crd.spec) else read_back(resource.body, crd.spec, target).stored
    refusals = update(seen, resource.body, crd.spec, kube=kube).refusals if seen else []
    return list(dict.fromkeys(format_keys(each.keys) for each in refusals))
