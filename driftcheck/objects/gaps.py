"""Collect what could not be checked about the user's objects, to say it once for each cause."""

from collections.abc import Iterator
from dataclasses import replace

from driftcheck.apiserver import nodes
from driftcheck.apiserver.admit import format_keys, to_schema_steps, version_of
from driftcheck.apiserver.refusal import shorten_rule
from driftcheck.apiserver.unknown import READS_UNKNOWN, find_unknown_values
from driftcheck.errors import join_names
from driftcheck.model import Schema, Steps, Unchecked, format_path
from driftcheck.normalizer.definition import Crd
from driftcheck.objects.answers import AdmissionResult
from driftcheck.objects.attempts import Attempt

_HARMLESS = {"type", "description", "title", "default", "example", "nullable", nodes.PRESERVE, nodes.RULES}


class UncheckedObjects:
    """The objects that could not be checked in full, grouped by cause."""

    def __init__(self) -> None:
        self._labels: dict[tuple[Unchecked, str], dict[str, None]] = {}

    def add(self, attempt: Attempt, crd: Crd, answer: AdmissionResult) -> None:
        """Record what could not be checked in one attempt."""
        for gap, advice in _find_gaps(attempt, crd, answer):
            self._labels.setdefault((gap, advice), {})[attempt.subject.label] = None

    def unchecked(self) -> Iterator[Unchecked]:
        """Yield one entry for each cause, which names its objects."""
        for (entry, advice), labels in self._labels.items():
            yield replace(entry, detail=f"{entry.detail} {join_names(labels)}: {advice}")


def _find_gaps(attempt: Attempt, crd: Crd, answer: AdmissionResult) -> Iterator[tuple[Unchecked, str]]:
    """Yield what was not checked in an attempt, with the words before the objects' names, and those after them."""
    body = attempt.subject.body

    schema = nodes.find_root_schema(crd.spec, version_of(body))

    def at_field(what: str, subject: str, keys: Steps) -> Unchecked:
        steps = to_schema_steps(keys, schema) if schema else keys
        return Unchecked(what, crd.name, subject, path=format_path(steps))

    if answer.needs_webhook:
        advice = "only the conversion webhook can change its version. Give --stored the object in the version in use."
        yield Unchecked("conversion", crd.name, "Reading back and updating were not tried for"), advice
    if attempt.applier and attempt.stored and not attempt.knows_owners:
        advice = "it has no managedFields. Export it with kubectl get --show-managed-fields, or give --stored kube:."
        yield Unchecked("ownership", crd.name, "Who owns which field was not checked for"), advice
    for not_run in answer.admission.unchecked:
        subject = f"The rule {shorten_rule(not_run.rule)} was not run on"
        if not_run.why == READS_UNKNOWN:
            advice = f"{not_run.why}. Try it there with kubectl apply --dry-run=server."
            yield at_field("value", subject, not_run.keys), advice
        else:
            yield at_field("cel", subject, not_run.keys), f"{not_run.why}. --prove runs it."
    for keys in find_unknown_values(body):
        if schema and can_be_refused(keys, schema):
            advice = "its value is only known in the cluster. Try it there with kubectl apply --dry-run=server."
            yield at_field("value", f"{format_keys(keys)} was not checked in", keys), advice


def can_be_refused(keys: Steps, schema: Schema) -> bool:
    """Tell whether the schema at this place could refuse some string."""
    node = nodes.descend(schema, to_schema_steps(keys, schema))
    return node is not None and (node.get("type", "string") != "string" or not node.keys() <= _HARMLESS)
