"""Check the chart's own custom resources, and whether their kinds are served when their turn comes."""

from collections.abc import Iterator

from driftcheck.apiserver import nodes
from driftcheck.apiserver.admit import version_of
from driftcheck.model import Unchecked
from driftcheck.normalizer.definition import Crd, CrdSet, is_crd
from driftcheck.normalizer.rendering import ChartObject
from driftcheck.normalizer.resource import Resource
from driftcheck.objects.kinds import check_unknown_kind
from driftcheck.rollout.refusals import APPLY_BY_HAND, SentObject, check_sent_object
from driftcheck.rollout.rollout import LocatedViolation, Moment, Phase, Rollout
from driftcheck.rollout.upgrade import KEEP_FIRST
from driftcheck.rules.rule import Rule, Violation

CHART_OBJECT_UNSERVED = Rule.stopping_install(
    "chart-object-unserved",
    "The chart has an object of a kind or version that is not served yet. Helm checks that before it sends any "
    "template or hook. It is a warning where that depends on timing, or on another chart.",
    "Ship the CRD in `crds/` or in an earlier chart, or render the object only once `.Capabilities` has its kind.",
)
_CRDS_OWN_GROUP = "apiextensions.k8s.io"


def check_own_objects(rollout: Rollout, old: CrdSet | None, undecided: list[Unchecked]) -> Iterator[LocatedViolation]:
    """Report the chart's custom resources that are not served or are refused. `undecided` collects rules not run."""
    for group in sorted({crd.group for crd in (*rollout.chart.crds, *(rollout.before or {}).values())}):
        earlier = {rollout.identity(each): each for each in _objects_in_group(old, group) if _was_sent(rollout, each)}
        seen: set[object] = set()
        for found in _objects_in_group(rollout.chart, group):
            identity = rollout.identity(found)
            for at in rollout.moments(found):
                sending = SentObject(found, earlier.get(identity), is_repeat=(identity, found.placement) in seen)
                yield from ((violation, found.location) for violation in _check_object(rollout, sending, at, undecided))
            seen.add((identity, found.placement))
    for found in _objects_in_group(rollout.chart, _CRDS_OWN_GROUP):
        if not is_crd(found.document) and any(rollout.moments(found)):
            resource = Resource(found.document)
            message = f"{rollout.name} fails at the chart's {resource.label}: the kind is CustomResourceDefinition."
            yield Violation(CHART_OBJECT_UNSERVED, message, None, None, resource.label), found.location


def _objects_in_group(chart: CrdSet | None, group: str) -> list[ChartObject]:
    return chart.rendering.objects(group) if chart and chart.rendering else []


def _was_sent(rollout: Rollout, found: ChartObject) -> bool:
    """Tell whether a first install sends this object."""
    return any(Rollout(rollout.chart, rollout.install).moments(found))


def _check_object(rollout: Rollout, sending: SentObject, at: Moment, undecided: list[Unchecked]) -> Iterator[Violation]:
    """Check one object against the CRDs that the cluster serves at the moment when it is sent."""
    resource = Resource(sending.found.document)
    if not rollout.ways.uses_helm:
        # Argo CD sends the CRDs of crds/ and of the templates first, and waits for them.
        ready = at = Moment(Phase.POST_HOOKS) if at.phase in (Phase.CRDS, Phase.TEMPLATES) else at
    else:
        # Helm waits for crds/ once, when it has sent all of it.
        ready = Moment(Phase.CRDS if at.phase is Phase.CRDS else Phase.RENDER)
    crd = _find_serving_crd(resource, rollout.crds_before(Moment(at.phase, at.order + (at.phase is Phase.TEMPLATES))))
    if crd and _find_serving_crd(resource, rollout.crds_before(ready)):
        yield from check_sent_object(rollout, sending, crd, undecided)
    elif crd and sending.found.placement == "hook":
        yield _report_too_soon(rollout, resource, crd, at)
    elif not rollout.install.declares(resource) or resource.find_crd_name(rollout.chart.crds):
        yield _report_unserved(rollout, resource, at)


def _find_serving_crd(resource: Resource, crds: dict[str, Crd]) -> Crd | None:
    crd = crds.get(resource.find_crd_name(crds.values()) or "")
    return crd if crd and version_of(resource.body) in nodes.served_versions(crd.spec) else None


def _report_too_soon(rollout: Rollout, resource: Resource, crd: Crd, at: Moment) -> Violation:
    """Build the violation for a hook sent just after its CRD.

    Helm 4 waits for a CRD that is a hook; Helm 3 does not.
    """
    message = (
        f" at the chart's {resource.label}, which is sent moments after its CRD. Make it a plain template, with the "
        "CRD in crds/."
    )
    violation = Violation(CHART_OBJECT_UNSERVED, message, None, None, resource.label, crd=crd.name)
    if any(sent.phase is at.phase for sent in rollout.moments(crd)):
        return rollout.under_helm(3, violation)
    return violation._replace(message=f"{rollout.name} can fail{message}").as_hazard()


def _report_unserved(rollout: Rollout, resource: Resource, at: Moment) -> Violation:
    """Build the violation for an object whose kind or version is not served, with the likely cause."""
    shipped = {name: copies[0] for name, copies in rollout.chart.by_name.items()}
    name = resource.find_crd_name((*shipped.values(), *rollout.present.values()))
    version, coming = version_of(resource.body), _find_serving_crd(resource, shipped)
    violation = Violation(CHART_OBJECT_UNSERVED, "", None, None, resource.label, crd=name or "")
    fails = f"{rollout.name} fails at the chart's {resource.label}"
    slip = None if name else check_unknown_kind(resource, shipped.values())[0]
    if slip:
        cause = f"no CRD has that kind. Did you mean {shipped[slip.crd].kind}?"
    elif name is None and not rollout.install.is_live:
        message = f"{fails}, unless another chart has installed its CRD: this one has no {resource.kind}."
        return violation._replace(message=message).as_hazard()
    elif coming is None:
        cause = f"no CRD serves {resource.kind} in {version}. Correct its apiVersion and kind, or install that CRD."
    elif coming.placement == "crds" and at.phase is Phase.CRDS:
        cause = "it is in crds/, where Helm does not wait for its CRD. Move it to the templates."
    elif coming.placement == "crds" and rollout.is_upgrade:
        cause = f"only the CRD in the new crds/ serves {resource.kind} in {version}. {APPLY_BY_HAND}"
    else:
        cause = (
            f"{resource.kind} is not served in {version} until {coming.document.file} is applied, which is too late. "
            "Ship the CRD first, in crds/ or in a chart of its own."
        )
        if coming.placement == "templates":
            cause += f" {KEEP_FIRST}"
    return violation._replace(message=f"{fails}: {cause}")
