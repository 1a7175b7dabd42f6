"""Runs every rule on the inputs, and lists what the rules could not look at."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from driftcheck.differ.copies import check_copies
from driftcheck.differ.crds import compare
from driftcheck.differ.replacement import check_replacement
from driftcheck.engine import deployment
from driftcheck.engine.consequences import find_consequences
from driftcheck.engine.each_crd import map_crds
from driftcheck.engine.operator_setup import compare_operator_setup
from driftcheck.errors import join_names
from driftcheck.inputs.example_tree import ExampleReader
from driftcheck.inputs.load import CheckInputs
from driftcheck.inputs.request import CheckRequest, DriftRequest, InstallRequest, UpgradeRequest
from driftcheck.linter.crds import lint_in_full
from driftcheck.linter.hazards import check_swallowed_crds
from driftcheck.linter.visit import LintResult
from driftcheck.model import Location, Unchecked
from driftcheck.normalizer.definition import Crd
from driftcheck.normalizer.resource import Resource
from driftcheck.objects.manifests import try_objects
from driftcheck.rollout.job_copies import drop_overwritten_copies
from driftcheck.rollout.rollout import LocatedViolation
from driftcheck.rules.rule import DiffContext, Violation
from driftcheck.versions import NEWEST_KNOWN_KUBE, parse_kube_version
from driftcheck.witness.effort import SearchBudget

_SIDE_NAMES = {
    DriftRequest: ("the release", "the chart"),
    UpgradeRequest: ("the old version", "the new version"),
    InstallRequest: ("", "the CRD"),
}

Subject = Crd | Resource | Location | None
"""What a violation is about: a copy of a CRD, an object or a file. None stands for the candidate's CRD of that name."""


class RuleOutcomes(NamedTuple):
    """All that the rules found in one check, and what they could not look at."""

    violations: list[tuple[Violation, Subject]]
    unchecked: list[Unchecked]
    notes: list[str]
    objects_tried: int


class _CrdOutcome(NamedTuple):
    """What comparing and linting found in one CRD."""

    about_all_copies: list[Violation]
    """That there is no copy, or that the copies conflict."""
    by_copy: list[LintResult]
    old_refusal: str | None = None


class _CrdSetOutcome(NamedTuple):
    """What comparing and linting found in all the CRDs."""

    violations: list[LocatedViolation]
    unchecked: list[Unchecked]
    old_refusals: dict[str, str]
    """For each CRD that an upgrade breaks, and whose old copy no cluster can hold, the id of the rule that says so."""


def diff_and_lint(request: CheckRequest, inputs: CheckInputs, read_examples: ExampleReader | None) -> RuleOutcomes:
    """Run the differ, the linter, the rules about charts and those about the user's objects."""
    kube = parse_kube_version(request.kube_version)
    context = DiffContext(*_SIDE_NAMES[type(request)], kube, isinstance(request, UpgradeRequest))
    objects = try_objects(inputs.manifests, inputs.stored, inputs.old, inputs.crds_for_objects, context)
    about_crds, undecided, old_refusals = _check_crds(request, inputs, context)
    deployed = list(deployment.check_deployment(request, inputs, context, undecided))
    about_crds = [
        (violation, crd) for violation, crd in about_crds if not deployment.is_superseded(violation, inputs, deployed)
    ]
    later = find_consequences(request, inputs, context)
    by_hand: list[LocatedViolation] = []
    if context.is_upgrade:
        from driftcheck.engine.by_hand import advise_manual_upgrades  # noqa: PLC0415
        from driftcheck.engine.victims import weigh_upgrade  # noqa: PLC0415

        harms = (violation for violation, _ in objects.violations)
        about_crds, unweighed = weigh_upgrade(about_crds, old_refusals, harms, inputs, context, read_examples)
        undecided += unweighed
        about_objects = (violation for violation, _ in (*objects.violations, *later.about_objects))
        by_hand += advise_manual_upgrades(request.target, inputs, (each for each, _ in about_crds), about_objects)
    about_setup, uncompared_setup = compare_operator_setup(inputs)
    made: list[tuple[Violation, Subject]] = [
        *about_crds,
        *deployed,
        *by_hand,
        *about_setup,
        *((violation, None) for violation in check_swallowed_crds(inputs.candidate)),
        *objects.violations,
        *later.about_objects,
        *later.about_crds,
        *deployment.try_on_stale_crds(inputs, context),
    ]
    unchecked = [
        *undecided,
        *uncompared_setup,
        *deployment.list_unseen(inputs),
        *objects.unchecked,
        *inputs.manifests.unchecked,
        *inputs.stored.unchecked,
        *inputs.recorded.unchecked,
    ]
    return RuleOutcomes(made, unchecked, [*_write_notes(inputs, context), *objects.notes, *later.notes], objects.number)


def _check_crds(request: CheckRequest, inputs: CheckInputs, context: DiffContext) -> _CrdSetOutcome:
    """Compare each CRD with the reference's, and lint it."""
    old, new = inputs.old, inputs.candidate.by_name

    def check(name: str, budget: SearchBudget) -> _CrdOutcome:
        return _check_crd(name, request, inputs, replace(context, budget=budget))

    names = [*sorted(old.keys() - new.keys()), *new]
    found = _CrdSetOutcome([], [], {})
    for name, outcome in zip(names, map_crds(check, names, inputs), strict=True):
        copies = new.get(name, [])
        found.violations.extend((violation, copies[-1] if copies else None) for violation in outcome.about_all_copies)
        if isinstance(request, DriftRequest) and name not in old:
            detail = "No upstream to compare with. Add the project that defines it to release."
            found.unchecked.append(Unchecked("reference", name, detail))
        for copy, result in zip(copies, outcome.by_copy, strict=True):
            found.violations.extend((violation, copy) for violation in result.violations)
            found.unchecked.extend(result.unchecked)
        if outcome.old_refusal:
            found.old_refusals[name] = outcome.old_refusal
    return found


def _check_crd(name: str, request: CheckRequest, inputs: CheckInputs, context: DiffContext) -> _CrdOutcome:
    """Do all the work on one CRD that needs its schemas, so that one process decodes them once."""
    old, new = inputs.old.get(name), inputs.new.get(name)
    if new is None:
        about_all, by_copy = compare(old, None, context), []
    else:
        counting = drop_overwritten_copies(inputs.candidate, name, inputs.install)
        about_all, by_copy = list(check_copies(counting)), _check_copies(name, counting, request, inputs, context)
    if not (old and context.is_upgrade):
        return _CrdOutcome(about_all, by_copy)
    from driftcheck.engine.victims import find_old_refusal  # noqa: PLC0415

    changes = [*about_all, *(violation for result in by_copy for violation in result.violations)]
    return _CrdOutcome(about_all, by_copy, find_old_refusal(old, new, changes, context.kube))


def _check_copies(
    name: str, counting: list[Crd], request: CheckRequest, inputs: CheckInputs, context: DiffContext
) -> list[LintResult]:
    """Compare and lint each of the candidate's copies of one CRD, and return a result for each.

    Only the `counting` copies, which no Job overwrites, are compared.
    """
    before = inputs.old.get(name)
    is_upgrade = context.is_upgrade
    results = []
    for after in inputs.candidate.by_name[name]:
        is_compared = after in counting and not (is_upgrade and _is_unchanged_spare(after, inputs))
        violations = compare(before, after, context) if inputs.reference and is_compared else []
        if before and is_upgrade:
            from driftcheck.engine.by_hand import advise_migration  # noqa: PLC0415

            refusals = check_replacement(before, after)
            violations += (advise_migration(each, before, after, request.target, inputs) for each in refusals)
        found = lint_in_full(after, context.kube, known=before, is_upgrade=is_upgrade)
        results.append(LintResult([*violations, *found.violations], found.unchecked))
    return results


def _is_unchanged_spare(crd: Crd, inputs: CheckInputs) -> bool:
    """Tell whether a copy stands beside the one in force, as it did in the old chart."""
    earlier = inputs.reference.by_name.get(crd.name, []) if inputs.reference else []
    return crd is not inputs.new[crd.name] and len(earlier) > 1 and any(map(crd.has_spec_of, earlier))


def _write_notes(inputs: CheckInputs, context: DiffContext) -> Iterator[str]:
    yield from deployment.describe_live_release(inputs)
    if context.kube > NEWEST_KNOWN_KUBE:
        asked, known = ("{}.{}".format(*kube) for kube in (context.kube, NEWEST_KNOWN_KUBE))
        yield f"Kubernetes {asked} is newer than this driftcheck knows, so it was judged as {known}."
    new = inputs.new
    if not new and not inputs.old and not inputs.candidate.has_unusable_files:
        yield "It has no CRDs, so there was nothing to compare."
    for name, crd in inputs.old.items():
        is_compared = name in new and not crd.has_spec_of(new[name])
        if is_compared and (keys := [str(keys[-1]) for keys, _, _ in crd.decoded.mistyped if keys[0] == "spec"]):
            yield (
                f"{name}: {join_names(keys)} has the wrong type in {context.old}, and was taken as not set. See "
                "driftcheck lint."
            )
