"""Says what must be done by hand around an upgrade: migrating stored objects, and applying the CRDs that Helm skips."""

from collections.abc import Iterable, Iterator

from driftcheck.config.target import Target
from driftcheck.differ.conversion import UNSERVED_VERSION_TRIMMED
from driftcheck.differ.replacement import STORED_VERSION_DROPPED
from driftcheck.inputs.load import CheckInputs
from driftcheck.model import format_path
from driftcheck.normalizer.definition import Crd
from driftcheck.rollout.manual_upgrade import ManualUpgrade, Risks
from driftcheck.rollout.migration import StoredObjects, add_migration
from driftcheck.rollout.rollout import LocatedViolation
from driftcheck.rules.rule import Violation


def advise_migration(violation: Violation, old: Crd, new: Crd, target: Target, inputs: CheckInputs) -> Violation:
    """Return a violation about replacing a CRD, with the steps that migrate its stored objects."""
    own = tuple(each for each in inputs.stored.resources if (each.group, each.kind) == (old.group, old.kind))
    is_all = bool(target.stored.contexts) and all(gap.crd != old.name for gap in inputs.stored.unchecked)
    is_for_owner = inputs.install.is_live or bool(target.stored)
    return add_migration(violation, old, new, inputs.install, StoredObjects(own, is_all), is_for_owner=is_for_owner)


def advise_manual_upgrades(
    target: Target, inputs: CheckInputs, about_crds: Iterable[Violation], about_objects: Iterable[Violation]
) -> Iterator[LocatedViolation]:
    """Report the CRDs that the upgrade does not send. A command that could lose data is left out.

    This runs last, because it depends on what the other rules found.
    """
    if inputs.plan.upgrade is None or inputs.reference is None:
        return
    read = _crds_with_objects_read(target, inputs)
    harms = [violation for violation in about_objects if violation.severity == "error" and violation.crd in read]
    unharmed = read - {violation.crd for violation in harms}
    erased: dict[str, list[str]] = {}
    refused, unmigrated = set(), set()
    for violation in (*harms, *about_crds):
        if violation.rule is STORED_VERSION_DROPPED:
            unmigrated.add(violation.crd)
        elif violation.rule is UNSERVED_VERSION_TRIMMED:
            # Reading an object does not show which version it is stored in, so no object clears this.
            erased.setdefault(violation.crd, []).append("fields of a version that is no longer served")
        elif violation.effect == "invalid":
            refused.add(violation.crd)
        elif violation.effect == "pruned" and violation.crd not in unharmed:
            erased.setdefault(violation.crd, []).append(format_path(violation.steps) or "fields")
    risks = Risks(erased, frozenset(refused), frozenset(unmigrated), bool(target.stored.contexts))
    yield from ManualUpgrade(inputs.plan.upgrade, inputs.plan.first.chart, inputs.reference, risks).violations()


def _crds_with_objects_read(target: Target, inputs: CheckInputs) -> set[str]:
    """Name the CRDs whose stored objects were all read. A repository's manifests are not all that a cluster holds."""
    stored = inputs.stored
    if target.stored.contexts:
        read = set(inputs.old)
    elif stored.is_complete:
        read = set()
    else:
        read = {resource.find_crd_name(inputs.old.values()) or "" for resource in stored.resources}
    return read - {gap.crd for gap in stored.unchecked}
