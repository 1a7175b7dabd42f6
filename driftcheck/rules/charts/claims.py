"""All that is said about a side as a chart."""

from collections.abc import Iterator
from typing import NamedTuple

from driftcheck.crd.definition import Bundle
from driftcheck.model import Deployer
from driftcheck.rules.charts import collisions, crds_directory, objects, rbac, serving, size, strict, upgrade
from driftcheck.rules.charts.floor import Floor
from driftcheck.rules.charts.rollout import Rollout, Said, as_warning
from driftcheck.rules.charts.webhook import webhook_service
from driftcheck.rules.rule import without_known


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
    floor: Floor | None = None


def install_claims(course: Course) -> Iterator[Said]:
    said = [*_in_any_run(course.first, None), *serving.never_installed(course.first)]
    yield from said
    if course.again and not any(claim.rule.severity == "error" for claim, _ in said):
        yield from upgrade.next_deletions(course.again)
        later = [
            *upgrade.not_rendered(course.again, course.refusal),
            *collisions.collisions(course.again),
            *objects.own_objects(course.again, course.first.chart),
        ]
        yield from _as_warnings("After the install:", later, said)


def upgrade_claims(course: Course, old: Bundle) -> Iterator[Said]:
    """What stops only a first install is a warning."""
    said: list[Said] = []
    if rollout := course.upgrade:
        shipped = course.first.chart
        said += upgrade.not_rendered(rollout, course.refusal)
        said += _in_any_run(rollout, old)
        said += upgrade.deletions(rollout, shipped)
        said += upgrade.left_behind(rollout, shipped)
        said += upgrade.not_upgraded(rollout, shipped)
        said += rbac.roles_lacking(old, rollout.chart)
    yield from said
    if not course.first.install.is_live:
        first = [*_in_any_run(course.first, None), *serving.never_installed(course.first)]
        yield from _as_warnings("On a new cluster:", first, said)


def _in_any_run(rollout: Rollout, old: Bundle | None) -> Iterator[Said]:
    yield from crds_directory.unusable_files(rollout)
    yield from collisions.collisions(rollout)
    yield from serving.name_clashes(rollout)
    yield from objects.own_objects(rollout, old)
    if rollout.install.deployer is Deployer.HELM:
        yield from strict.undeclared_keys(rollout)
    yield from ((claim, None) for claim in size.release_size(rollout, old))


def _as_warnings(lead: str, found: list[Said], said: list[Said]) -> Iterator[Said]:
    """Claims about another run than the one that was asked about, but for those that are made of both."""
    known = {(claim.rule.id, claim.crd, claim.steps) for claim, _ in said}
    for claim, subject in found:
        if (claim.rule.id, claim.crd, claim.steps) not in known:
            yield as_warning(claim._replace(message=f"{lead} {claim.message}")), subject


def traps(bundle: Bundle, known: Bundle | None) -> Iterator[Said]:
    """What is wrong with a CRD for where the chart puts it. A trap that the `known` side has too is left out."""
    for name, copies in bundle.by_name.items():
        before = known.first(name) if known else None
        shared = (
            [*webhook_service(before, known.rendering), *crds_directory.template_text(before)]
            if known and before
            else []
        )
        for crd in copies:
            found = [*webhook_service(crd, bundle.rendering), *crds_directory.template_text(crd)]
            yield from ((claim._replace(crd=name), crd) for claim in without_known(found, shared))
