"""Run the rules about installing and upgrading a chart."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from driftcheck.model import Unchecked
from driftcheck.normalizer.definition import Crd, CrdSet
from driftcheck.rollout import collisions, crds_directory, objects, rbac, serving, size, strict, upgrade
from driftcheck.rollout.deployers import DeploySettings
from driftcheck.rollout.oldest_kube import OldestKube
from driftcheck.rollout.rollout import LocatedViolation, Rollout
from driftcheck.rollout.webhook import check_webhook_service
from driftcheck.rules.rule import Violation, without_known


class RolloutPlan(NamedTuple):
    """The installs and upgrades of a chart that a check looks at."""

    first: Rollout
    """The candidate's install on an empty cluster."""
    upgrade: Rollout | None = None
    """From the reference, where it is known how that was installed."""
    again: Rollout | None = None
    """From the first install to the same chart."""
    refusal: str | None = None
    """helm's words, where the chart renders as an install and not as an upgrade."""
    floor: Callable[[], OldestKube | None] | None = None
    """Worked out when it is needed, as that can take a render."""
    may_differ: Callable[[str], bool] | None = None
    """Set where the install was not rendered again for what `crds/` serves: whether that could change a template."""


def check_install(plan: RolloutPlan, undecided: list[Unchecked]) -> Iterator[LocatedViolation]:
    """Check a chart's first install and, as warnings, the upgrade to the same chart that may follow."""
    said = [*_check_rollout(plan.first, None, undecided), *serving.check_never_installed(plan.first, plan.again)]
    yield from said
    if plan.again and not any(violation.severity == "error" for violation, _ in said):
        yield from upgrade.check_next_deletions(plan.again)
        later = list(upgrade.check_rendering(plan.again, plan.refusal))
        later += _check_rollout(plan.again, plan.first.chart, undecided)
        yield from _as_warnings("After the install:", later, said)


def check_upgrade(plan: RolloutPlan, old: CrdSet, undecided: list[Unchecked]) -> Iterator[LocatedViolation]:
    """Check the upgrade from the old chart. What stops only a first install is a warning.

    A warning that the old chart's install has too is left out, since the upgrade did not bring it.
    """
    said: list[LocatedViolation] = []
    if rollout := plan.upgrade:
        shipped = plan.first.chart
        said += upgrade.check_rendering(rollout, plan.refusal)
        said += _check_rollout(rollout, old, undecided)
        said += upgrade.check_deletions(rollout, shipped)
        said += upgrade.check_left_behind(rollout, shipped)
        said += rbac.check_roles(old, rollout.chart)
    if not plan.first.install.is_live:
        first = _check_first_install(plan.first, undecided)
        if not rollout:
            yield from first
            return
        inherited = _find_inherited(first, old, plan.first.install)
        warned = {_identify_cause(violation) for violation, _ in inherited if violation.severity == "warning"}
        said += list(_as_warnings("On a new cluster:", first, [*said, *inherited]))
        said = [
            (each, subject) for each, subject in said if each.severity == "error" or _identify_cause(each) not in warned
        ]
    yield from said


def _find_inherited(found: list[LocatedViolation], old: CrdSet, install: DeploySettings) -> list[LocatedViolation]:
    """Return those of a first install's violations whose cause the old chart's first install has in the same way."""
    if not found or old.rendering is None:
        return []

    def identify(violation: Violation) -> object:
        return _identify_cause(violation), violation.rule.is_measurement or violation.message

    known = {identify(violation) for violation, _ in _check_first_install(Rollout(old, install), [])}
    changed = {_identify_cause(violation) for violation, _ in found if identify(violation) not in known}
    return [(violation, subject) for violation, subject in found if _identify_cause(violation) not in changed]


def _check_first_install(rollout: Rollout, undecided: list[Unchecked]) -> list[LocatedViolation]:
    return [*_check_rollout(rollout, None, undecided), *serving.check_never_installed(rollout, None)]


def _check_rollout(rollout: Rollout, old: CrdSet | None, undecided: list[Unchecked]) -> Iterator[LocatedViolation]:
    """Run the rules that apply to installs and upgrades alike."""
    yield from crds_directory.check_unusable_files(rollout)
    yield from crds_directory.check_foreign_objects(rollout)
    yield from collisions.check_collisions(rollout)
    yield from serving.check_name_clashes(rollout)
    yield from objects.check_own_objects(rollout, old, undecided)
    yield from strict.check_refused_keys(rollout)
    yield from ((violation, None) for violation in size.check_release_size(rollout))


def _as_warnings(lead: str, found: list[LocatedViolation], said: list[LocatedViolation]) -> Iterator[LocatedViolation]:
    """Yield violations of another run than the one asked about as warnings, leaving out those that `said` has too."""
    known = {_identify_cause(violation) for violation, _ in said}
    for violation, subject in found:
        if _identify_cause(violation) not in known:
            yield violation._replace(message=f"{lead} {violation.message}").as_hazard(), subject


def _identify_cause(violation: Violation) -> object:
    """Return a key that is equal for violations with the same cause in different runs."""
    # Which of two CRDs loses a name depends on the run.
    crds = frozenset({violation.crd, violation.reference if violation.rule is serving.CRD_NEVER_SERVED else None})
    return violation.rule, crds, violation.steps


def check_placements(crd_set: CrdSet, known: CrdSet | None) -> Iterator[LocatedViolation]:
    """Check each CRD for problems with where the chart puts it. Those that the `known` side has too are left out."""
    for name, copies in crd_set.by_name.items():
        for crd in copies:
            found = _check_placement(crd, crd_set)
            if found and known and (before := known.first(name)):
                found = without_known(found, _check_placement(before, known))
            yield from ((violation._replace(crd=name), crd) for violation in found)


def _check_placement(crd: Crd, crd_set: CrdSet) -> list[Violation]:
    return [*check_webhook_service(crd, crd_set.rendering), *crds_directory.check_template_text(crd)]
