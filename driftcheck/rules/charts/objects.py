"""The chart's own custom resources, sent to the CRDs that are there when their turn comes."""

from collections.abc import Iterator
from typing import Any

from driftcheck.apiserver import nodes
from driftcheck.apiserver.admit import Admission, admit, keys_text, persisted, steps_of, update, value_at, version_of
from driftcheck.apiserver.coerce import prune
from driftcheck.crd.definition import Bundle, Crd
from driftcheck.crd.rendering import ChartObject
from driftcheck.crd.resource import Resource
from driftcheck.model import Steps
from driftcheck.rules.charts.rollout import Moment, Phase, Rollout, Said, as_warning
from driftcheck.rules.rule import Claim, Line, Rule

CHART_OBJECT_UNSERVED = Rule(
    "chart-object-unserved",
    "invalid",
    "The chart has an object of a kind or version that is not served yet. Helm checks that before it sends any "
    "template or hook. It is a warning where that depends on timing, or on another chart.",
    "Ship the CRD in `crds/` or in an earlier chart, or render the object only once `.Capabilities` has its kind.",
    line=Line.INSTALL,
)
CHART_OBJECT_REFUSED = Rule(
    "chart-object-refused",
    "invalid",
    "One of the chart's own objects is refused by the CRD that it meets. Helm 4 also refuses a field that the CRD "
    "lacks, which Helm 3 lets the server drop.",
    "Mend the object, the values that it is made from, or the CRD.",
    line=Line.INSTALL,
)


def own_objects(rollout: Rollout, old: Bundle | None) -> Iterator[Said]:
    rendering = rollout.chart.rendering
    groups = {crd.group for crd in (*rollout.chart.crds, *(rollout.before or {}).values())}
    for group in sorted(groups):
        earlier = old.rendering.objects(group) if old and old.rendering else []
        # Helm deletes a hook before it creates it again.
        installed = {
            Resource(each.document).label: each.document.body for each in earlier if each.placement == "templates"
        }
        for found in rendering.objects(group) if rendering else ():
            for at in rollout.moments(found):
                yield from ((claim, found.location) for claim in _claims(rollout, found, at, installed))


def _claims(rollout: Rollout, found: ChartObject, at: Moment, installed: dict[str, Any]) -> Iterator[Claim]:
    resource = Resource(found.document)
    crd = _serving(resource, rollout.held(Moment(at.phase, at.order + (at.phase is Phase.TEMPLATES))))
    # Argo CD sends CRDs first, and waits for them.
    checked_at = min(at, Moment(Phase.RENDER))
    if crd is None or (rollout.ways.uses_helm and not _serving(resource, rollout.held(checked_at))):
        yield _unserved(rollout, resource, is_race=crd is not None and found.placement != "templates")
    else:
        yield from _refusals(rollout, resource, crd, installed.get(resource.label))


def _serving(resource: Resource, crds: dict[str, Crd]) -> Crd | None:
    crd = crds.get(resource.crd_among(crds.values()) or "")
    return crd if crd and version_of(resource.body) in nodes.served_versions(crd.spec) else None


def _unserved(rollout: Rollout, resource: Resource, *, is_race: bool) -> Claim:
    shipped = {name: copies[0] for name, copies in rollout.chart.by_name.items()}
    name = resource.crd_among((*shipped.values(), *rollout.present.values()))
    version, coming = version_of(resource.body), _serving(resource, shipped)
    claim = Claim(CHART_OBJECT_UNSERVED, "", None, None, resource.label, crd=name or "")
    fails = f"{rollout.name} fails at the chart's {resource.label}"
    if is_race:
        message = (
            f"{rollout.name} can fail at the chart's {resource.label}, which is sent moments after its CRD. Make it a "
            "plain template, with the CRD in crds/."
        )
        return as_warning(claim._replace(message=message))
    if name is None and not rollout.install.is_live:
        message = f"{fails}, unless another chart has installed its CRD: this one has no {resource.kind}."
        return as_warning(claim._replace(message=message))
    if coming is None:
        cause = f"no CRD serves {resource.kind} in {version}. Correct its apiVersion and kind, or install that CRD."
    elif coming.placement == "crds" and rollout.is_upgrade:
        cause = f"only the CRD in the new crds/ serves {resource.kind} in {version}. Apply that CRD first."
    else:
        cause = (
            f"{resource.kind} is not served in {version} until {coming.document.file} is applied, which is too late. "
            "Ship the CRD first, in crds/ or in a chart of its own."
        )
    return claim._replace(message=f"{fails}: {cause}")


def _refusals(rollout: Rollout, resource: Resource, crd: Crd, earlier: Any) -> Iterator[Claim]:
    version = version_of(resource.body)
    schema = nodes.root_schema(crd.spec, version)
    shipped = rollout.chart.first(crd.name)
    is_stale = crd.name not in rollout.sent and shipped is not None and not shipped.has_spec_of(crd)

    def claim(keys: Steps, fault: str, cure: str) -> Claim:
        cure = "It meets the old CRD: apply the new one first." if is_stale else cure
        message = f" at the chart's {resource.label}: {fault}. {cure}"
        steps = steps_of(keys, schema) if keys else None
        return Claim(CHART_OBJECT_REFUSED, message, steps, crd=crd.name, version=version)

    for refusal in _sent(resource, crd, earlier, rollout.present.get(crd.name)).refusals:
        fault = f"{keys_text(refusal.keys)} {refusal.reason}" if refusal.keys else refusal.reason
        refused = claim(refusal.keys, fault, "Mend the object or the CRD.")
        yield refused._replace(message=f"{rollout.name} fails{refused.message}")
    dropped: list[Steps] = []
    prune(resource.body, schema, dropped)
    for keys in dropped:
        if value_at(resource.body, keys) is not None:
            fault = f"the CRD has no field {keys_text(keys)}"
            yield rollout.under_helm(
                4, claim(keys, fault, "Where it passes, the field is dropped. Remove or declare it.")
            )


def _sent(resource: Resource, crd: Crd, earlier: Any, installed: Crd | None) -> Admission:
    """As an update where the old chart made the object, and else as a create."""
    stored = admit(earlier, installed.spec).stored if earlier and installed else None
    if stored and installed:
        return update(resource.body, persisted(stored, installed.spec), crd.spec)
    return admit(resource.body, crd.spec)
