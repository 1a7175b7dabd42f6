"""Try the user's own objects: their manifests, and what their cluster stores."""

from collections.abc import Iterator
from typing import NamedTuple

from driftcheck.model import Unchecked
from driftcheck.normalizer.definition import Crd
from driftcheck.normalizer.resource import Origin, Resource, ResourceSet
from driftcheck.objects.attempts import Attempt, plan_attempts
from driftcheck.objects.gaps import UncheckedObjects
from driftcheck.objects.harm import ObjectComparison
from driftcheck.objects.kinds import check_unknown_kind
from driftcheck.rules.rule import DiffContext, Rule, Violation
from driftcheck.values import pluralize

MANIFESTS_UNMATCHED = Rule(
    "manifests-unmatched",
    "hazard",
    "No object in `--manifests` or `--stored` belongs to these CRDs, so none was tried.",
    "Point it at rendered custom resources.",
)


class ObjectResults(NamedTuple):
    """The violations, gaps and notes from trying the user's objects, and how many were tried."""

    violations: list[tuple[Violation, Resource | None]]
    unchecked: list[Unchecked]
    notes: list[str]
    number: int = 0


def check_object(
    resource: Resource, old: Crd | None, new: Crd | None, context: DiffContext, stored: Resource | None = None
) -> Iterator[Violation]:
    """Report what the candidate does to one object, sent as a create or as an update of `stored`."""
    return ObjectComparison(Attempt("", resource, stored), old, new, context, blames_edits=False).find_violations()


def try_objects(
    manifests: ResourceSet, stored: ResourceSet, old: dict[str, Crd], new: dict[str, Crd], context: DiffContext
) -> ObjectResults:
    """Try every manifest and stored object on the old and the new CRDs."""
    if not manifests.resources and not stored.resources:
        return ObjectResults([], [], [])
    crds = [*old.values(), *new.values()]
    made = plan_attempts(manifests, stored, crds)
    tried, gaps, broken = ObjectResults([], [], [], len(made)), UncheckedObjects(), []
    for attempt in made:
        before, after = old.get(attempt.crd), new.get(attempt.crd)
        comparison = ObjectComparison(attempt, before, after, context, blames_edits=stored.is_complete)
        tried.violations.extend((violation, attempt.subject) for violation in comparison.find_violations())
        if reason := next(comparison.refused_by_both(), None):
            broken.append(f"{attempt.subject.label}: {reason}")
        if after and comparison.after:
            gaps.add(attempt, after, comparison.after)
    tried.unchecked.extend(gaps.unchecked())
    matched = {attempt.manifest for attempt in made}
    for resource in (resource for resource in manifests.resources if resource not in matched):
        violation, unchecked = check_unknown_kind(resource, crds)
        tried.violations.extend([(violation, resource)] if violation else ())
        tried.unchecked.extend([unchecked] if unchecked else ())
    if not stored.is_complete:
        tried.violations.extend((violation, None) for violation in _check_unmatched(made, manifests, stored))
        tried.notes.extend(_summarize_attempts(made, broken, context))
    return tried


def _check_unmatched(made: list[Attempt], manifests: ResourceSet, stored: ResourceSet) -> Iterator[Violation]:
    """Report a `--manifests` or `--stored` in which no object belongs to these CRDs."""
    message = "No object in {} belongs to these CRDs, so none was tried."
    if manifests.resources and not any(attempt.manifest for attempt in made):
        yield Violation(MANIFESTS_UNMATCHED, message.format("--manifests"))
    if any(resource.origin is Origin.FILE for resource in stored.resources) and not any(each.stored for each in made):
        yield Violation(MANIFESTS_UNMATCHED, message.format("--stored"))


def _summarize_attempts(made: list[Attempt], broken: list[str], context: DiffContext) -> Iterator[str]:
    """Yield the notes that say how many objects were tried, and which both sides refuse."""
    sent = [attempt for attempt in made if attempt.manifest]
    if sent:
        updates = sum(attempt.stored is not None for attempt in sent)
        detail = f", {updates} as {'an update' if updates == 1 else 'updates'}" if updates else ""
        yield f"Tried {pluralize(len(sent), 'object')} from --manifests{detail}."
    if len(made) > len(sent):
        yield f"Read back {pluralize(len(made) - len(sent), 'object')} from --stored."
    if broken:
        example = broken[0] if len(broken) == 1 else f"{broken[0]}; and {pluralize(len(broken) - 1, 'other object')}"
        yield f"Refused by {context.old} too, so not counted: {example}."
