"""The step for the changes of an upgrade that harm objects."""

from collections.abc import Iterator

from driftcheck.apiserver import nodes
from driftcheck.differ.crds import compare
from driftcheck.differ.replacement import recorded_versions
from driftcheck.model import ShellCommand, format_path, join_message
from driftcheck.normalizer.definition import Crd
from driftcheck.plan.draft import HopDraft
from driftcheck.plan.model import Step
from driftcheck.rollout.migration_commands import MigrationCommands
from driftcheck.rollout.migration_losses import compare_schemas
from driftcheck.rules.rule import DiffContext, Violation

Harm = tuple[Violation, str | None]
"""A violation, with the label of the user's object that it is about, if any."""


def describe_violation(violation: Violation, label: str | None = None) -> str:
    """Write a violation as one line, with its object or its place in a CRD."""
    if label:
        return join_message(label, violation.message)
    place = " ".join(filter(None, (violation.crd, violation.version, format_path(violation.steps))))
    return f"{place}: {violation.message}" if place else violation.message


def add_harm_step(draft: HopDraft, harms: list[Harm], new: dict[str, Crd], at_risk: set[str]) -> None:
    """Add the step that has the user mend objects. Its commands stop while a CRD in `at_risk` would lose a field."""
    state = draft.state
    guards = tuple(
        command
        for name in sorted(at_risk & state.crds.keys() & new.keys())
        for command in _guard_fields(MigrationCommands(state.crds[name], state.install.kubectl()), new[name])
    )
    if not (harms or guards):
        return
    if any(label for _, label in harms):
        text = f"Correct the objects and manifests that {draft.version} would harm."
    elif harms:
        text = f"Make sure that no object or manifest relies on what {draft.version} changes."
    else:
        text = f"Make sure that no stored object has a field that {draft.version} drops."
    if guards:
        text += " This stops, and names them, while stored objects would lose a field:"
    worst_first = sorted(harms, key=lambda harm: (not harm[1], harm[0].effect != "pruned"))
    details = dict.fromkeys(describe_violation(*harm) for harm in worst_first)
    draft.steps.append(Step(text, guards, tuple(details)))
    for crd in {violation.crd for violation, _ in harms}:
        labels = (label for violation, label in harms if label and violation.crd == crd)
        draft.state = draft.state.without_objects(crd, labels)


def _guard_fields(commands: MigrationCommands, new: Crd) -> Iterator[ShellCommand]:
    """Yield the commands that fail if an object has a field which the new CRD prunes on a read or on the next write."""
    old = commands.crd
    served = nodes.served_versions(old.spec)
    for version in (name for name in recorded_versions(old) if name in served):
        converted = () if nodes.has_webhook(new.spec) else (nodes.storage_version(new.spec),)
        kept = [nodes.root_schema(new.spec, name) for name in (version, *converted) if name in new.spec["versions"]]
        if loss := compare_schemas(nodes.root_schema(old.spec, version), kept):
            yield commands.stop_if_found(version, loss)


def list_needless_harms(
    harms: list[Harm], old: dict[str, Crd], wanted: dict[str, Crd], context: DiffContext
) -> list[Harm]:
    """List the harms that the wanted version does not do, as when one release drops a field by mistake."""
    names = {violation.crd for violation, _ in harms} & old.keys() & wanted.keys()
    lasting = {
        name: [
            each
            for each in compare(old[name], wanted[name], context)
            if each.effect in ("pruned", "rejected", "unknown")
        ]
        for name in names
    }

    def is_needless(harm: Violation) -> bool:
        if harm.crd not in names or harm.steps is None or harm.effect not in ("pruned", "rejected"):
            return False
        spec = wanted[harm.crd].spec
        if harm.version in nodes.served_versions(spec):
            return not any(_is_same_place(harm, each) for each in lasting[harm.crd])
        storage = nodes.storage_version(spec)
        is_kept = storage is not None and nodes.descend(nodes.root_schema(spec, storage), harm.steps) is not None
        return harm.effect == "pruned" and is_kept

    return [harm for harm in harms if is_needless(harm[0])]


def _is_same_place(one: Violation, other: Violation) -> bool:
    """Tell whether two violations are about one field, or one is about a part of the other's."""
    is_on_path = all(left == right for left, right in zip(one.steps or (), other.steps or (), strict=False))
    return other.version in (None, one.version) and is_on_path
