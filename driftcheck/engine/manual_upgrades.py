"""The advice to apply CRDs by hand. It comes last, because it depends on what the other rules found."""

from collections.abc import Iterable, Iterator

from driftcheck.config.target import Target, names_cluster
from driftcheck.differ.conversion import UNSERVED_VERSION_TRIMMED
from driftcheck.differ.replacement import STORED_VERSION_DROPPED
from driftcheck.inputs.load import CheckInputs
from driftcheck.model import format_path
from driftcheck.rollout.manual_upgrade import ManualUpgrade, Risks
from driftcheck.rollout.rollout import LocatedViolation
from driftcheck.rules.rule import Violation


def advise_manual_upgrades(
    target: Target, bundles: CheckInputs, about_crds: Iterable[Violation], about_objects: Iterable[Violation]
) -> Iterator[LocatedViolation]:
    """Report the CRDs that the upgrade does not send. A command that could lose data is left out."""
    if bundles.plan.upgrade is None or bundles.reference is None:
        return
    read = _crds_with_objects_read(target, bundles)
    harms = [claim for claim in about_objects if claim.rule.severity == "error" and claim.crd in read]
    unharmed = read - {claim.crd for claim in harms}
    erased: dict[str, list[str]] = {}
    refused, unmigrated = set(), set()
    for claim in (*harms, *about_crds):
        if claim.rule is STORED_VERSION_DROPPED:
            unmigrated.add(claim.crd)
        elif claim.rule is UNSERVED_VERSION_TRIMMED:
            # Reading an object does not show which version it is stored in, so no object clears this.
            erased.setdefault(claim.crd, []).append("fields of a version that is no longer served")
        elif claim.rule.effect == "invalid":
            refused.add(claim.crd)
        elif claim.rule.effect == "pruned" and claim.crd not in unharmed:
            erased.setdefault(claim.crd, []).append(format_path(claim.steps) or "fields")
    risks = Risks(erased, frozenset(refused), frozenset(unmigrated))
    yield from ManualUpgrade(bundles.plan.upgrade, bundles.plan.first.chart, bundles.reference, risks).claims()


def _crds_with_objects_read(target: Target, bundles: CheckInputs) -> set[str]:
    """Name the CRDs whose stored objects were all read. A repository's manifests are not all that a cluster holds."""
    stored = bundles.stored
    if any(map(names_cluster, target.stored)):
        read = set(bundles.old)
    elif stored.is_complete:
        read = set()
    else:
        read = {resource.find_crd_name(bundles.old.values()) or "" for resource in stored.resources}
    return read - {gap.crd for gap in stored.unchecked}
