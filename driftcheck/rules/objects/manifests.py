"""Trying the user's own objects: their manifests, and what their cluster stores."""

from collections.abc import Iterator
from typing import NamedTuple

from driftcheck.crd.definition import Crd
from driftcheck.crd.resource import Objects, Origin, Resource
from driftcheck.model import Unchecked
from driftcheck.rules.drift.site import Terms
from driftcheck.rules.objects.attempts import Attempt, attempts
from driftcheck.rules.objects.gaps import Gaps
from driftcheck.rules.objects.harm import OBJECT_PRUNED, OBJECT_REJECTED, Comparison
from driftcheck.rules.objects.kinds import unknown_kind
from driftcheck.rules.rule import Claim, Rule
from driftcheck.values import count

__all__ = ["OBJECT_PRUNED", "OBJECT_REJECTED", "object_claims", "try_objects"]

MANIFESTS_UNMATCHED = Rule(
    "manifests-unmatched",
    "hazard",
    "No object in `--manifests` or `--stored` belongs to these CRDs, so none was tried.",
    "Point it at rendered custom resources.",
)


class Tried(NamedTuple):
    claims: list[tuple[Claim, Resource | None]]
    unchecked: list[Unchecked]
    notes: list[str]
    number: int = 0


def object_claims(
    resource: Resource, old: Crd | None, new: Crd | None, terms: Terms, stored: Resource | None = None
) -> Iterator[Claim]:
    """What the candidate does to one object, sent as a create or as an update of `stored`."""
    return Comparison(Attempt("", resource, stored), old, new, terms, blames_edits=False).claims()


def try_objects(manifests: Objects, stored: Objects, old: dict[str, Crd], new: dict[str, Crd], terms: Terms) -> Tried:
    if not manifests.resources and not stored.resources:
        return Tried([], [], [])
    crds = [*old.values(), *new.values()]
    made = attempts(manifests, stored, crds)
    tried, gaps, broken = Tried([], [], [], len(made)), Gaps(), []
    for attempt in made:
        before, after = old.get(attempt.crd), new.get(attempt.crd)
        comparison = Comparison(attempt, before, after, terms, blames_edits=stored.is_complete)
        tried.claims.extend((claim, attempt.subject) for claim in comparison.claims())
        if reason := next(comparison.refused_by_both(), None):
            broken.append(f"{attempt.subject.label}: {reason}")
        if after and comparison.after:
            gaps.add(attempt, after, comparison.after)
    tried.unchecked.extend(gaps.unchecked())
    matched = {attempt.manifest for attempt in made}
    for resource in (resource for resource in manifests.resources if resource not in matched):
        claim, unchecked = unknown_kind(resource, crds)
        tried.claims.extend([(claim, resource)] if claim else ())
        tried.unchecked.extend([unchecked] if unchecked else ())
    if not stored.is_complete:
        tried.claims.extend((claim, None) for claim in _unmatched(made, manifests, stored))
        tried.notes.extend(_notes(made, broken, terms))
    return tried


def _unmatched(made: list[Attempt], manifests: Objects, stored: Objects) -> Iterator[Claim]:
    message = "No object in {} belongs to these CRDs, so none was tried."
    if manifests.resources and not any(attempt.manifest for attempt in made):
        yield Claim(MANIFESTS_UNMATCHED, message.format("--manifests"))
    if any(resource.origin is Origin.FILE for resource in stored.resources) and not any(each.stored for each in made):
        yield Claim(MANIFESTS_UNMATCHED, message.format("--stored"))


def _notes(made: list[Attempt], broken: list[str], terms: Terms) -> Iterator[str]:
    sent = [attempt for attempt in made if attempt.manifest]
    if sent:
        updates = sum(attempt.stored is not None for attempt in sent)
        detail = f", {updates} as {'an update' if updates == 1 else 'updates'}" if updates else ""
        yield f"Tried {count(len(sent), 'object')} from --manifests{detail}."
    if len(made) > len(sent):
        yield f"Read back {count(len(made) - len(sent), 'object')} from --stored."
    if broken:
        example = broken[0] if len(broken) == 1 else f"{broken[0]}; and {count(len(broken) - 1, 'other object')}"
        yield f"Refused by {terms.old} too, so not counted: {example}."
