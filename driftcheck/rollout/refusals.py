"""Find why one of the chart's own custom resources is refused, where its kind is served."""

from collections.abc import Iterator
from typing import NamedTuple

from driftcheck.apiserver import nodes
from driftcheck.apiserver.admit import (
    Admission,
    admit,
    format_keys,
    to_schema_steps,
    to_storage,
    update,
    value_at,
    version_of,
)
from driftcheck.apiserver.apply.applier import HELM
from driftcheck.apiserver.apply.merge_types import MergeType
from driftcheck.apiserver.apply.ownership import Manager, list_fields
from driftcheck.apiserver.apply.request import apply_new, apply_over
from driftcheck.apiserver.coerce import prune
from driftcheck.apiserver.refusal import RefusalKind, shorten_rule
from driftcheck.model import Steps, Unchecked
from driftcheck.normalizer.definition import Crd
from driftcheck.normalizer.rendering import ChartObject
from driftcheck.normalizer.resource import Resource
from driftcheck.rollout.rollout import Rollout
from driftcheck.rules.rule import Rule, Violation

CHART_OBJECT_REFUSED = Rule.stopping_install(
    "chart-object-refused",
    "One of the chart's own objects is refused by the CRD that it meets, or is there already. Helm 4 also refuses a "
    "null, and a field that the CRD lacks, which Helm 3 lets the server drop.",
    "Mend the object, the values that it is made from, or the CRD.",
)
_TAKE_OVER = (
    "Upgrade with --take-ownership. That takes over every object of the chart, so first switch off any that another "
    "release owns."
)
APPLY_BY_HAND = "Apply the new CRD by hand, when and as its crds-not-upgraded warning says."


class SentObject(NamedTuple):
    """One of the chart's objects as it is sent, with what came before it."""

    found: ChartObject
    earlier: ChartObject | None
    """The same object, as the old chart installed it."""
    is_repeat: bool
    """The chart has it twice."""


def check_sent_object(
    rollout: Rollout, sending: SentObject, crd: Crd, undecided: list[Unchecked]
) -> Iterator[Violation]:
    """Report why the deployer or the CRD refuses one of the chart's objects, or drops its fields."""
    resource = Resource(sending.found.document)
    version = version_of(resource.body)
    schema = nodes.root_schema(crd.spec, version)

    def build_violation(keys: Steps, fault: str, cure: str) -> Violation:
        if keys and _is_stale(rollout, crd):
            cure = f"It meets the old CRD. {APPLY_BY_HAND}"
        message = f" at the chart's {resource.label}: {fault}. {cure}".rstrip()
        steps = to_schema_steps(keys, schema) if keys else None
        return Violation(CHART_OBJECT_REFUSED, message, steps, resource.label, crd=crd.name, version=version)

    if rollout.ways.uses_helm and sending.found.placement == "templates":
        if not isinstance(value_at(resource.body, ("metadata", "name")), str):
            yield rollout.as_failure(build_violation((), "Helm needs its name", "Give it one."))
            return
        if sending.earlier and _is_unowned(sending.earlier) and not rollout.ways.adopts:
            yield rollout.as_failure(build_violation((), "the old chart made it, but not as a template", _TAKE_OVER))
        if sending.is_repeat and not sending.earlier:
            yield rollout.under_helm(3, build_violation((), "it is made twice", "Remove one."))
    before, admission = _simulate_sending(rollout, sending, crd)
    refused_before = {each.keys for each in before.refusals} if before else set()
    for refusal in admission.refusals:
        fault = f"{format_keys(refusal.keys)} {refusal.reason}" if refusal.keys else refusal.reason
        advice = "Mend the values, the object or the CRD."
        refused = rollout.as_failure(build_violation(refusal.keys, fault.removesuffix("."), advice))
        # The old chart cannot have been installed with these values, so they are not the user's.
        yield refused.as_hazard() if refusal.keys in refused_before else refused
    for not_run in admission.unchecked:
        detail = f"The rule {shorten_rule(not_run.rule)} was not run on the chart's {resource.label}: {not_run.why}."
        undecided.append(Unchecked("cel", crd.name, f"{detail} --prove runs it."))
    if admission.refusals:
        return
    unapplied = _simulate_applying(rollout, sending, crd, before).refusals
    for refusal in unapplied:
        fault = f"{format_keys(refusal.keys)} {refusal.reason}" if refusal.keys else refusal.reason
        if refusal.fault is RefusalKind.UNDECLARED:
            lacking = f"the CRD has no field {format_keys(refusal.keys)}"
            violation = build_violation(refusal.keys, lacking, "Where it passes, the field is dropped. Remove it.")
            # Argo CD's client-side apply does not fail, but the lost field deserves its warning.
            yield from list(rollout.when_server_side(violation)) or [rollout.under_helm(4, violation)]
        else:
            yield from rollout.when_server_side(build_violation(refusal.keys, fault, ""))
    dropped: list[Steps] = []
    prune(resource.body, schema, dropped)
    for keys in dropped:
        if value_at(resource.body, keys) is not None and all(keys != refusal.keys for refusal in unapplied):
            lost = build_violation(keys, f"the CRD has no field {format_keys(keys)}", "Remove it, or declare it.")
            yield lost._replace(message=f"{rollout.name} drops a field{lost.message}").as_hazard()


def _is_stale(rollout: Rollout, crd: Crd) -> bool:
    """Tell whether the cluster keeps an old CRD, because the chart's changed copy is not sent."""
    shipped = rollout.chart.first(crd.name)
    return crd.name not in rollout.sent and shipped is not None and not shipped.has_spec_of(crd)


def _is_unowned(earlier: ChartObject) -> bool:
    """Tell whether the old chart's object is still there, without the release's ownership marks."""
    policy = value_at(earlier.document.body, ("metadata", "annotations", "helm.sh/hook-delete-policy"))
    return earlier.placement != "templates" and "hook-succeeded" not in str(policy)


def _simulate_sending(rollout: Rollout, sending: SentObject, crd: Crd) -> tuple[Admission | None, Admission]:
    """Return the server's responses to the old chart's object and to this one, an update unless it is a hook.

    Helm deletes a hook before it sends it again.
    """
    body, installed = sending.found.document.body, rollout.present.get(crd.name)
    before = admit(sending.earlier.document.body, installed.spec) if sending.earlier and installed else None
    if before and before.stored and installed and sending.found.placement == "templates":
        return before, update(body, to_storage(before.stored, installed.spec), crd.spec, kube=rollout.install.kube)
    return before, admit(body, crd.spec, kube=rollout.install.kube)


def _simulate_applying(rollout: Rollout, sending: SentObject, crd: Crd, before: Admission | None) -> Admission:
    """Return the server's response to a server-side apply of the object, over the old chart's if that stays."""
    body, installed, kube = sending.found.document.body, rollout.present.get(crd.name), rollout.install.kube
    if not isinstance(value_at(body, ("metadata", "name")), str):
        return Admission(201, body, [], [])  # What has only a generateName is created, and not applied.
    if not (before and before.stored and installed and sending.earlier and sending.found.placement == "templates"):
        return apply_new(body, crd.spec, kube)
    earlier = sending.earlier.document.body
    fields = list_fields(earlier, MergeType.of_version(installed.spec, version_of(earlier)))
    owner = Manager(HELM.manager, version_of(body), fields)
    return apply_over(body, to_storage(before.stored, installed.spec), [owner], HELM, crd.spec, kube)
