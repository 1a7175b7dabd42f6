"""Sends objects to the throw-away server: the findings' witnesses, and the user's own."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

from driftcheck.apiserver import nodes
from driftcheck.apiserver.admit import format_keys, to_schema_steps, version_of
from driftcheck.apiserver.apply.request import recover_manifests
from driftcheck.apiserver.unknown import is_known
from driftcheck.catalog import rule_of
from driftcheck.inputs.findings import Analysis, make_finding
from driftcheck.inputs.load import CheckInputs
from driftcheck.inputs.locate import Locator
from driftcheck.model import Finding, Steps
from driftcheck.normalizer.definition import Crd
from driftcheck.normalizer.resource import Resource
from driftcheck.objects.attempts import Attempt, plan_attempts
from driftcheck.objects.harm import OBJECT_PRUNED, OBJECT_REJECTED
from driftcheck.objects.reach import OBJECT_HARMED_BY_KUBECTL
from driftcheck.objects.writers import OBJECT_WRITTEN_IN_UNSERVED_VERSION
from driftcheck.prove.client import ApiClient
from driftcheck.prove.trials import Trial, TrialOutcome, run_trials
from driftcheck.prove.verdicts import find_pruned, judge_trial, strongest_verdict
from driftcheck.rollout.upgrade import find_stale_crds
from driftcheck.rollout.webhook import OBJECT_NEEDS_MISSING_WEBHOOK
from driftcheck.rules.rule import Violation

_Run = tuple[Trial, TrialOutcome]
_Key = TypeVar("_Key")
# A trial sends an object as it is given and without its webhook, which says nothing of these.
_BEYOND_TRIALS = (OBJECT_HARMED_BY_KUBECTL, OBJECT_NEEDS_MISSING_WEBHOOK, OBJECT_WRITTEN_IN_UNSERVED_VERSION)


def prove_with_objects(
    server: ApiClient, inputs: CheckInputs, found: Analysis, locator: Locator, *, runs_cel: bool
) -> Analysis:
    """Send the witnesses and the user's objects, mark the findings with the answers, and add the harm that no
    rule foresaw.
    """
    sendable, held_back = list_sendable(inputs)
    numbered = enumerate(found.findings)
    witnessed = [(index, trial) for index, each in numbered for trial in _plan_witness_trials(each, inputs)]
    own = list(_plan_object_trials(sendable, inputs, found.findings))
    on_stale = list(_plan_stale_trials(sendable, inputs))
    outcomes = iter(run_trials(server, [trial for _, trial in (*witnessed, *own, *on_stale)]))
    by_finding, by_attempt, stale_runs = (_pair_outcomes(trials, outcomes) for trials in (witnessed, own, on_stale))
    by_object: dict[tuple[str, str], list[_Run]] = {}
    for attempt, runs in (*by_attempt.items(), *stale_runs.items()):
        by_object.setdefault(_identify(attempt), []).extend(runs)
    findings = [
        apply_outcomes(each, by_object.get((each.crd, each.object), []) if each.object else by_finding.get(index, []))
        for index, each in enumerate(found.findings)
    ]
    known = {(finding.crd, finding.object) for finding in findings if finding.severity == "error"}
    for attempt, runs in by_attempt.items():
        if _identify(attempt) not in known:
            findings += _find_unforeseen(attempt, *runs[0], locator)
    # What --prove was recommended for has now been done.
    is_done = runs_cel and not held_back
    unchecked = [each for each in found.unchecked if not (is_done and each.what == "cel")]
    return replace(found, findings=tuple(findings), unchecked=tuple(unchecked))


def list_sendable(inputs: CheckInputs) -> tuple[list[Attempt], int]:
    """Return the user's objects that can be sent, and the number that have a value which only their cluster knows."""
    made = plan_attempts(inputs.manifests, inputs.stored, [*inputs.old.values(), *inputs.new.values()])
    sendable = [attempt for attempt in made if is_known(attempt.sent) and is_known(attempt.held)]
    return sendable, len(made) - len(sendable)


def report_loss(resource: Resource, crd: Crd, keys: Steps, words: str, locator: Locator) -> Finding:
    """Make the finding that one of the user's objects loses a field."""
    version = version_of(resource.body)
    steps = to_schema_steps(keys, nodes.find_root_schema(crd.spec, version))
    message = f"loses {format_keys(keys)}: {words}"
    violation = Violation(OBJECT_PRUNED, message, steps, crd=crd.name, version=version, keys=keys)
    return _confirm(resource, violation, locator)


def _confirm(resource: Resource, violation: Violation, locator: Locator) -> Finding:
    """Make a finding of a harm that the server did to one of the user's objects."""
    location = locator.locate_in_object(resource, violation)
    return make_finding(violation, location, proof="confirmed", object=resource.label)


def _pair_outcomes(trials: list[tuple[_Key, Trial]], outcomes: Iterator[TrialOutcome]) -> dict[_Key, list[_Run]]:
    runs: dict[_Key, list[_Run]] = {}
    for key, trial in trials:
        runs.setdefault(key, []).append((trial, next(outcomes)))
    return runs


def _identify(attempt: Attempt) -> tuple[str, str]:
    return attempt.crd, attempt.subject.label


def _plan_witness_trials(finding: Finding, inputs: CheckInputs) -> list[Trial]:
    """Make a trial of a finding's witness on each of the candidate's copies of the CRD."""
    if not (finding.witness or finding.stored_witness) or finding.crd not in inputs.old:
        return []
    copies: Sequence[Crd | None] = inputs.candidate.by_name.get(finding.crd) or [None]
    return [Trial(inputs.old[finding.crd], copy, finding.witness, finding.stored_witness) for copy in copies]


def _plan_stale_trials(sendable: list[Attempt], inputs: CheckInputs) -> Iterator[tuple[Attempt, Trial]]:
    """Try the manifests for a new CRD on the old one, where the upgrade does not send the new one."""
    upgrade = inputs.plan.upgrade
    stale = find_stale_crds(upgrade, inputs.plan.first.chart) if upgrade else {}
    for attempt in sendable:
        if attempt.manifest and attempt.crd in stale:
            yield attempt, _make_trial(attempt._replace(stored=None), inputs, stale, inputs.old)


def _plan_object_trials(
    sendable: list[Attempt], inputs: CheckInputs, findings: tuple[Finding, ...]
) -> Iterator[tuple[Attempt, Trial]]:
    """Make the trials of the user's objects.

    One with no manifest is written back; that may be refused, so one that is to lose a field is read too.
    """
    old, new = inputs.old, inputs.crds_for_objects
    losing = {(each.crd, each.object) for each in findings if each.effect == "pruned"}
    for attempt in sendable:
        trial = _make_trial(attempt, inputs, old, new)
        if attempt.manifest or _identify(attempt) in losing:
            yield attempt, trial
        if attempt.applier and attempt.stored and _identify(attempt) in losing:
            yield attempt, trial._replace(sent=None)  # The apply may be refused, and then only a read shows the loss.
        if not attempt.manifest:
            yield attempt, trial._replace(sent=trial.stored)
            for manifest, applier in recover_manifests(attempt.subject.body, trial.made_for.spec):
                yield attempt, trial._replace(sent=manifest, applier=applier)


def _make_trial(attempt: Attempt, inputs: CheckInputs, old: dict[str, Crd], new: dict[str, Crd]) -> Trial:
    return Trial(
        old.get(attempt.crd),
        new.get(attempt.crd),
        attempt.sent and dict(attempt.sent),  # An unchanged manifest is still sent, not read and written back.
        attempt.held,
        is_witness=False,
        writes_status=attempt.holds_status,
        is_private=not attempt.subject.text or inputs.stored.is_complete,
        applier=attempt.applier,
    )


def apply_outcomes(finding: Finding, runs: list[_Run]) -> Finding:
    """Mark a finding as confirmed, refuted or unproven by the server's answers."""
    if not runs or finding.effect not in ("pruned", "rejected") or rule_of(finding) in _BEYOND_TRIALS:
        return finding
    proof, words = strongest_verdict([judge_trial(finding.effect, *run) for run in runs])
    before = runs[0][1].before
    if finding.object is None and before and before.stored is None:
        finding = replace(finding, witness=None, stored_witness=None)  # One that the reference refuses shows nothing.
    return replace(finding, proof=proof, proof_detail=words)


def _find_unforeseen(attempt: Attempt, trial: Trial, outcome: TrialOutcome, locator: Locator) -> Iterator[Finding]:
    """Yield findings for an object that the server harmed although no rule said so."""
    resource = attempt.subject
    proof, words = judge_trial("rejected", trial, outcome)
    if proof == "confirmed":
        message = f"is refused: {words}"
        violation = Violation(OBJECT_REJECTED, message, crd=attempt.crd, version=version_of(resource.body))
        yield _confirm(resource, violation, locator)
    elif proof == "refuted" and trial.old:
        for keys in find_pruned(trial, outcome):
            yield report_loss(resource, trial.old, keys, "the server keeps it only with the reference.", locator)
