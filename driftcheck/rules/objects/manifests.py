"""What happens to the user's own objects."""

from collections.abc import Iterator
from typing import NamedTuple

from driftcheck.apiserver import nodes
from driftcheck.apiserver.admit import MISSING, admit, keys_text, steps_of, value_at, version_of
from driftcheck.apiserver.witness import meets_rules
from driftcheck.crd.definition import Crd
from driftcheck.crd.resource import Objects, Resource
from driftcheck.model import Steps, Unchecked
from driftcheck.rules.drift.site import Terms
from driftcheck.rules.objects.kinds import unknown_kind
from driftcheck.rules.rule import Claim, Rule
from driftcheck.values import count

OBJECT_PRUNED = Rule(
    "object-pruned",
    "pruned",
    "A field of an object in `--manifests` is dropped by the candidate, and not by the reference.",
    "Mend the CRD, or the field's name in the manifest.",
)
OBJECT_REJECTED = Rule(
    "object-rejected",
    "rejected",
    "An object in `--manifests` is refused by the candidate, and not for that reason by the reference.",
    "Mend the CRD or the manifest.",
)


def object_claims(resource: Resource, old: Crd | None, new: Crd | None, terms: Terms) -> Iterator[Claim]:
    """Each field that the candidate drops or refuses, and the reference does not. `keys` lead into the object."""
    body, crd = resource.body, new or old
    assert crd is not None
    version = version_of(body)
    schema = nodes.root_schema(crd.spec, version) if version in crd.spec["versions"] else None
    before = admit(body, old.spec) if old else None

    def claim(rule: Rule, keys: Steps, what: str) -> Claim:
        message = f"{resource.label} {what}."
        steps = steps_of(keys, schema) if keys else None
        return Claim(rule, message, steps, crd=crd.name, version=version, keys=keys)

    if new is None:
        if before and before.stored is not None:
            yield claim(OBJECT_REJECTED, (), f"is refused: {terms.new} lacks its CRD")
        return
    after = admit(body, new.spec, made_for=old.spec if old else None)
    for refusal in after.refusals:
        if not before or refusal not in before.refusals:
            subject = keys_text(refusal.keys) + " " if refusal.keys else ""
            yield claim(OBJECT_REJECTED, refusal.keys, f"is refused: {subject}{refusal.reason}")
    for keys in after.dropped:
        value = value_at(body, keys)
        was_dropped = before is not None and any(keys[: len(other)] == other for other in before.dropped)
        # A null is how people write "not set", so losing one matters only where the reference keeps it.
        if not was_dropped and value is not MISSING and (value is not None or (before and before.stored)):
            yield claim(OBJECT_PRUNED, keys, f"loses {keys_text(keys)}: {terms.new} does not keep it")


MANIFESTS_UNMATCHED = Rule(
    "manifests-unmatched",
    "hazard",
    "No object in `--manifests` belongs to these CRDs, so none was tried.",
    "Point it at rendered custom resources.",
)


class Tried(NamedTuple):
    claims: list[tuple[Claim, Resource | None]]
    unchecked: list[Unchecked]
    notes: list[str]
    number: int = 0


def try_objects(manifests: Objects, stored: Objects, old: dict[str, Crd], new: dict[str, Crd], terms: Terms) -> Tried:
    tried, number, crds = Tried([], [], []), 0, [*old.values(), *new.values()]
    for resource in manifests.resources:
        if name := resource.crd_among(crds):
            number += 1
            tried.claims.extend(
                (claim, resource) for claim in object_claims(resource, old.get(name), new.get(name), terms)
            )
            if name in new:
                tried.unchecked.extend(_rules_not_run(resource, new[name]))
            continue
        claim, unchecked = unknown_kind(resource, crds)
        tried.claims.extend([(claim, resource)] if claim else ())
        tried.unchecked.extend([unchecked] if unchecked else ())
    if number:
        tried.notes.append(f"Tried {count(number, 'object')} from --manifests.")
    elif manifests.resources:
        message = "No object in --manifests belongs to these CRDs, so none was tried."
        tried.claims.append((Claim(MANIFESTS_UNMATCHED, message), None))
    return tried._replace(number=number)


def _rules_not_run(resource: Resource, crd: Crd) -> Iterator[Unchecked]:
    version = version_of(resource.body)
    if version in crd.spec["versions"] and meets_rules(resource.body, nodes.root_schema(crd.spec, version)):
        yield Unchecked("cel", crd.name, "Its CEL rules were not run on your objects. --prove runs them.")
