"""All that is said about a side as a chart."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from driftcheck.crd.definition import Bundle, Crd
from driftcheck.model import Deployer, Unchecked
from driftcheck.rules.charts import collisions, crds_directory, objects, rbac, serving, size, strict, upgrade
from driftcheck.rules.charts.floor import Floor
from driftcheck.rules.charts.rollout import Rollout, Said, as_warning
from driftcheck.rules.charts.webhook import webhook_service
from driftcheck.rules.rule import Claim, without_known


class Course(NamedTuple):
    """The runs of the deployer that a question is about."""

    first: Rollout
    """The candidate's install on an empty cluster."""
    upgrade: Rollout | None = None
    """From the reference, where it is known how that was installed."""
    again: Rollout | None = None
    """From the first install to the same chart."""
    refusal: str | None = None
    """helm's words, where the chart renders as an install and not as an upgrade."""
    floor: Callable[[], Floor | None] | None = None
    """Worked out when it is needed, as that can take a render."""
    may_differ: Callable[[str], bool] | None = None
    """Set where the install was not rendered again for what `crds/` serves: whether that could change a template."""


def install_claims(course: Course, undecided: list[Unchecked]) -> Iterator[Said]:
    said = [*_in_any_run(course.first, None, undecided), *serving.never_installed(course.first, course.again)]
    yield from said
    if course.again and not any(claim.rule.severity == "error" for claim, _ in said):
        yield from upgrade.next_deletions(course.again)
        later = [
            *upgrade.not_rendered(course.again, course.refusal),
            *_in_any_run(course.again, course.first.chart, undecided),
        ]
        yield from _as_warnings("After the install:", later, said)


def upgrade_claims(course: Course, old: Bundle, undecided: list[Unchecked]) -> Iterator[Said]:
    """What stops only a first install is a warning."""
    said: list[Said] = []
    if rollout := course.upgrade:
        shipped = course.first.chart
        said += upgrade.not_rendered(rollout, course.refusal)
        said += _in_any_run(rollout, old, undecided)
        said += upgrade.deletions(rollout, shipped)
        said += upgrade.left_behind(rollout, shipped)
        said += rbac.roles_lacking(old, rollout.chart)
    yield from said
    if not course.first.install.is_live:
        first = [*_in_any_run(course.first, None, undecided), *serving.never_installed(course.first, None)]
        yield from _as_warnings("On a new cluster:", first, said) if rollout else first


def _in_any_run(rollout: Rollout, old: Bundle | None, undecided: list[Unchecked]) -> Iterator[Said]:
    yield from crds_directory.unusable_files(rollout)
    yield from crds_directory.foreign_objects(rollout)
    yield from collisions.collisions(rollout)
    yield from serving.name_clashes(rollout)
    yield from objects.own_objects(rollout, old, undecided)
    if rollout.install.deployer is Deployer.HELM:
        yield from strict.refused_keys(rollout)
    yield from ((claim, None) for claim in size.release_size(rollout))


def _as_warnings(lead: str, found: list[Said], said: list[Said]) -> Iterator[Said]:
    """Claims about another run than the one that was asked about, but for those that are made of both."""
    known = {_cause(claim) for claim, _ in said}
    for claim, subject in found:
        if _cause(claim) not in known:
            yield as_warning(claim._replace(message=f"{lead} {claim.message}")), subject


def _cause(claim: Claim) -> object:
    # Which of two CRDs loses a name depends on the run.
    crds = frozenset({claim.crd, claim.reference if claim.rule.id == serving.CRD_NEVER_SERVED.id else None})
    return claim.rule.id, crds, claim.steps


def traps(bundle: Bundle, known: Bundle | None) -> Iterator[Said]:
    """What is wrong with a CRD for where the chart puts it. A trap that the `known` side has too is left out."""
    for name, copies in bundle.by_name.items():
        for crd in copies:
            found = _traps_of(crd, bundle)
            if found and known and (before := known.first(name)):
                found = without_known(found, _traps_of(before, known))
            yield from ((claim._replace(crd=name), crd) for claim in found)


def _traps_of(crd: Crd, bundle: Bundle) -> list[Claim]:
    return [*webhook_service(crd, bundle.rendering), *crds_directory.template_text(crd)]
