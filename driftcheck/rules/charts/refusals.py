"""Why one of the chart's own custom resources is refused, where its kind is served."""

from collections.abc import Iterator
from typing import NamedTuple

from driftcheck.apiserver import nodes
from driftcheck.apiserver.admit import Admission, admit, keys_text, persisted, steps_of, update, value_at, version_of
from driftcheck.apiserver.coerce import prune
from driftcheck.apiserver.refusal import shown_rule
from driftcheck.crd.definition import Crd
from driftcheck.crd.rendering import ChartObject
from driftcheck.crd.resource import Resource
from driftcheck.model import Schema, Steps, Unchecked
from driftcheck.rules.charts.rollout import Rollout, as_warning
from driftcheck.rules.rule import Claim, Line, Rule

CHART_OBJECT_REFUSED = Rule(
    "chart-object-refused",
    "invalid",
    "One of the chart's own objects is refused by the CRD that it meets, or is there already. Helm 4 also refuses a "
    "null, and a field that the CRD lacks, which Helm 3 lets the server drop.",
    "Mend the object, the values that it is made from, or the CRD.",
    line=Line.INSTALL,
)
_TAKE_OVER = (
    "Upgrade with --take-ownership. That takes over every object of the chart, so first switch off any that another "
    "release owns."
)
APPLY_BY_HAND = "Apply the new CRD by hand, when and as its crds-not-upgraded warning says."


class Sending(NamedTuple):
    found: ChartObject
    earlier: ChartObject | None
    """The same object, as the old chart installed it."""
    is_repeat: bool
    """The chart has it twice."""


def refusals(rollout: Rollout, sending: Sending, crd: Crd, undecided: list[Unchecked]) -> Iterator[Claim]:
    resource = Resource(sending.found.document)
    version = version_of(resource.body)
    schema = nodes.root_schema(crd.spec, version)

    def claim(keys: Steps, fault: str, cure: str) -> Claim:
        if keys and _is_stale(rollout, crd):
            cure = f"It meets the old CRD. {APPLY_BY_HAND}"
        message = f" at the chart's {resource.label}: {fault}. {cure}"
        steps = steps_of(keys, schema) if keys else None
        return Claim(CHART_OBJECT_REFUSED, message, steps, resource.label, crd=crd.name, version=version)

    def under_any(claim: Claim) -> Claim:
        return claim._replace(message=f"{rollout.name} fails{claim.message}")

    if rollout.ways.uses_helm and sending.found.placement == "templates":
        if not isinstance(value_at(resource.body, ("metadata", "name")), str):
            yield under_any(claim((), "Helm needs its name", "Give it one."))
            return
        if sending.earlier and _is_unowned(sending.earlier) and not rollout.ways.adopts:
            yield under_any(claim((), "the old chart made it, but not as a template", _TAKE_OVER))
        if sending.is_repeat and not sending.earlier:
            yield rollout.under_helm(3, claim((), "it is made twice", "Remove one."))
    before, admission = _sent(rollout, sending, crd)
    refused_before = {each.keys for each in before.refusals} if before else set()
    for refusal in admission.refusals:
        fault = f"{keys_text(refusal.keys)} {refusal.reason}" if refusal.keys else refusal.reason
        refused = under_any(claim(refusal.keys, fault.removesuffix("."), "Mend the values, the object or the CRD."))
        # The old chart cannot have been installed with these values, so they are not the user's.
        yield as_warning(refused) if refusal.keys in refused_before else refused
    for not_run in admission.unchecked:
        detail = f"The rule {shown_rule(not_run.rule)} was not run on the chart's {resource.label}: {not_run.why}."
        undecided.append(Unchecked("cel", crd.name, f"{detail} --prove runs it."))
    dropped: list[Steps] = []
    prune(resource.body, schema, dropped)
    for keys in dropped if not admission.refusals else ():
        parent = nodes.descend(schema, steps_of(keys[:-1], schema)) or {}
        field = nodes.child(parent, str(keys[-1]))
        if field is not None:
            if keys[0] != "metadata" and nodes.kinds(field) != nodes.ALL_KINDS:
                yield from rollout.when_server_side(claim(keys, f"{keys_text(keys)} is null", "Leave it out."))
        elif _is_declared_strictly(keys, schema):
            lacking = f"the CRD has no field {keys_text(keys)}"
            yield rollout.under_helm(4, claim(keys, lacking, "Where it passes, the field is dropped. Remove it."))
        elif value_at(resource.body, keys) is not None:
            lost = claim(keys, f"the CRD has no field {keys_text(keys)}", "Remove it, or declare it.")
            yield as_warning(lost._replace(message=f"{rollout.name} drops a field{lost.message}"))


def _is_stale(rollout: Rollout, crd: Crd) -> bool:
    shipped = rollout.chart.first(crd.name)
    return crd.name not in rollout.sent and shipped is not None and not shipped.has_spec_of(crd)


def _is_unowned(earlier: ChartObject) -> bool:
    """Whether it is still there, with no marks of the release."""
    policy = value_at(earlier.document.body, ("metadata", "annotations", "helm.sh/hook-delete-policy"))
    return earlier.placement != "templates" and "hook-succeeded" not in str(policy)


def _is_declared_strictly(keys: Steps, schema: Schema) -> bool:
    """Server-side apply takes any field in an object that declares none, and anywhere below one that preserves."""
    steps = steps_of(keys[:-1], schema)
    above = [nodes.descend(schema, steps[:depth]) or {} for depth in range(len(steps) + 1)]
    return bool(nodes.fields(above[-1])) and not any(nodes.PRESERVE in node for node in above)


def _sent(rollout: Rollout, sending: Sending, crd: Crd) -> tuple[Admission | None, Admission]:
    """The answers to the old chart's object and to this one. That is an update, but Helm deletes a hook first."""
    body, installed = sending.found.document.body, rollout.present.get(crd.name)
    before = admit(sending.earlier.document.body, installed.spec) if sending.earlier and installed else None
    if before and before.stored and installed and sending.found.placement == "templates":
        return before, update(body, persisted(before.stored, installed.spec), crd.spec, kube=rollout.install.kube)
    return before, admit(body, crd.spec)
