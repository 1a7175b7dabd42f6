"""Decides which of an upgrade's changes are errors: those with a victim, whether known or plausible."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from driftcheck.differ.victims import weigh_change
from driftcheck.errors import CheckError
from driftcheck.inputs.example_tree import ExampleReader
from driftcheck.inputs.load import CheckInputs
from driftcheck.linter.crds import find_refusals
from driftcheck.linter.lists import LIST_KEY_INVALID
from driftcheck.model import Unchecked
from driftcheck.normalizer.definition import Crd
from driftcheck.normalizer.resource import Resource
from driftcheck.objects.examples import ObjectHarm, find_causes, try_examples
from driftcheck.objects.harm import OBJECT_PRUNED, OBJECT_RATCHETED, OBJECT_REJECTED
from driftcheck.rollout.rollout import LocatedViolation
from driftcheck.rules.rule import ChecklistSection, DiffContext, Violation
from driftcheck.versions import KubeVersion

_FIRST_WITH_CEL = (1, 25)


class WeighedChanges(NamedTuple):
    """An upgrade's violations with their final severities, and what could not be looked at for them."""

    violations: list[LocatedViolation]
    unchecked: list[Unchecked]


def weigh_upgrade(
    found: list[LocatedViolation],
    old_refusals: dict[str, str],
    about_objects: Iterable[Violation],
    inputs: CheckInputs,
    context: DiffContext,
    read_examples: ExampleReader | None,
) -> WeighedChanges:
    """Make warnings of the errors that have no plausible victim, unless an object or an example is harmed.

    `old_refusals` has the answers of `find_old_refusal`, by the CRD's name.
    """
    changes = [violation for violation, _ in found]
    harmed = {index for harm in _list_harms(about_objects) for index in find_causes(harm, changes)}
    failing = {change.crd for change in changes if _is_breaking(change)} & inputs.old.keys()
    refusals = {name: old_refusals[name] for name in sorted(failing) if name in old_refusals}
    advice = "The old CRD cannot be installed, so a cluster has an earlier one or none. Run diff from that version."
    unchecked = [Unchecked("upgrade", name, advice) for name in refusals]
    kinds = sorted(filter(None, (inputs.old[name].kind for name in failing - refusals.keys())))
    try:
        examples = _match_examples(read_examples(kinds), changes, inputs) if kinds and read_examples else {}
    except CheckError as error:
        examples = {}
        unchecked.append(Unchecked("examples", "", f"The project's own examples were not tried: {error}"))
    weighed: list[LocatedViolation] = []
    for index, (change, copy) in enumerate(found):
        if index in harmed or index in examples or not _is_breaking(change):
            change = change._replace(harmed_examples=tuple(examples.get(index, ())))
        elif change.crd in refusals:
            change = _excuse_for_refused_crd(change, refusals[change.crd])
        elif isinstance(copy, Crd) and change.crd in inputs.old:
            change = weigh_change(change, inputs.old[change.crd], copy, context)
        weighed.append((change, copy))
    return WeighedChanges(weighed, unchecked)


def _is_breaking(violation: Violation) -> bool:
    """Tell whether a violation is an error that comes of comparing the versions, and not of the new one alone."""
    is_comparison = violation.rule.line in (ChecklistSection.COMPARISON, ChecklistSection.UPGRADE)
    return is_comparison and violation.severity == "error"


def _list_harms(about_objects: Iterable[Violation]) -> set[ObjectHarm]:
    """Return the distinct harms to the user's objects. One that could not be created again is harmed too."""
    return {
        ObjectHarm(each.crd, each.version, each.steps or (), is_loss=each.rule is OBJECT_PRUNED)
        for each in about_objects
        if each.rule in (OBJECT_PRUNED, OBJECT_REJECTED, OBJECT_RATCHETED)
    }


def _match_examples(
    examples: Iterable[Resource], changes: Sequence[Violation], inputs: CheckInputs
) -> dict[int, dict[str, None]]:
    """Return the places of the project's examples that each change harms, by the change's index."""
    places: dict[int, dict[str, None]] = {}
    causes: dict[ObjectHarm, list[int]] = {}
    for example, harm in try_examples(examples, inputs.old, inputs.new):
        if harm not in causes:
            causes[harm] = find_causes(harm, changes)
        for index in causes[harm]:
            places.setdefault(index, {})[f"{example.document.file}:{example.document.line + 1}"] = None
    return places


def find_old_refusal(old: Crd, new: Crd | None, changes: Iterable[Violation], kube: KubeVersion) -> str | None:
    """Return the id of a rule for which no cluster can hold the old CRD, if one of its changes breaks it.

    A cluster keeps what an earlier Kubernetes let in, so the refusal must not be a newer one's alone.
    """
    if not any(map(_is_breaking, changes)) or old.is_legacy or old.body.get("status", {}).get("storedVersions"):
        return None

    def list_refusals(version: KubeVersion) -> Iterator[str]:
        found = find_refusals(old, version, known=new)
        return (each.rule.id for each in found if each.effect == "invalid" and each.rule is not LIST_KEY_INVALID)

    now = set(list_refusals(kube))
    return min(now.intersection(list_refusals(_FIRST_WITH_CEL)), default=None) if now else None


def _excuse_for_refused_crd(change: Violation, rule: str) -> Violation:
    lead = f"The server refuses the old CRD ({rule}), so this matters only if an earlier version was like it here."
    return change._replace(message=f"{lead} {change.message}").with_severity("warning")
