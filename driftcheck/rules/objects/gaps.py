"""What could not be checked about the user's objects, said once for each cause."""

from collections.abc import Iterator

from driftcheck.apiserver import nodes
from driftcheck.apiserver.admit import keys_text, steps_of, version_of
from driftcheck.apiserver.refusal import shown_rule
from driftcheck.apiserver.unknown import READS_UNKNOWN, unknown_places
from driftcheck.crd.definition import Crd
from driftcheck.errors import listing
from driftcheck.model import Schema, Steps, Unchecked
from driftcheck.rules.objects.answers import Answer
from driftcheck.rules.objects.attempts import Attempt

_HARMLESS = {"type", "description", "title", "default", "example", "nullable", nodes.PRESERVE, nodes.RULES}


class Gaps:
    def __init__(self) -> None:
        self._labels: dict[tuple[Unchecked, str], dict[str, None]] = {}

    def add(self, attempt: Attempt, crd: Crd, answer: Answer) -> None:
        for what, subject, advice in _gaps(attempt, crd, answer):
            self._labels.setdefault((Unchecked(what, crd.name, subject), advice), {})[attempt.subject.label] = None

    def unchecked(self) -> Iterator[Unchecked]:
        for (entry, advice), labels in self._labels.items():
            yield Unchecked(entry.what, entry.crd, f"{entry.detail} {listing(labels)}: {advice}")


def _gaps(attempt: Attempt, crd: Crd, answer: Answer) -> Iterator[tuple[str, str, str]]:
    """Each has its kind, and the words before and after the objects' names."""
    if answer.needs_webhook:
        advice = "only the conversion webhook can change its version. Give --stored the object in the version in use."
        yield "conversion", "Reading back and updating were not tried for", advice
    for not_run in answer.admission.unchecked:
        subject = f"The rule {shown_rule(not_run.rule)} was not run on"
        if not_run.why == READS_UNKNOWN:
            yield "value", subject, f"{not_run.why}. Try it there with kubectl apply --dry-run=server."
        else:
            yield "cel", subject, f"{not_run.why}. --prove runs it."
    body = attempt.subject.body
    for keys in unknown_places(body):
        if version_of(body) in crd.spec["versions"] and _can_be_refused(
            keys, nodes.root_schema(crd.spec, version_of(body))
        ):
            advice = "its value is only known in the cluster. Try it there with kubectl apply --dry-run=server."
            yield "value", f"{keys_text(keys)} was not checked in", advice


def _can_be_refused(keys: Steps, schema: Schema) -> bool:
    node = nodes.descend(schema, steps_of(keys, schema))
    return node is not None and (node.get("type", "string") != "string" or not node.keys() <= _HARMLESS)
