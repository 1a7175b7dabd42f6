"""--prove for objects: the findings' witnesses, and the user's own."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

from driftcheck.apiserver import nodes
from driftcheck.apiserver.admit import keys_text, steps_of, version_of
from driftcheck.apiserver.unknown import is_known
from driftcheck.crd.definition import Crd
from driftcheck.crd.resource import Resource
from driftcheck.model import Finding, Steps
from driftcheck.pipeline.deployment import crds_for_objects
from driftcheck.pipeline.examination import Observed
from driftcheck.pipeline.findings import finding_of
from driftcheck.pipeline.load import Bundles
from driftcheck.pipeline.locate import Locator
from driftcheck.prove.client import Client
from driftcheck.prove.trials import Outcome, Trial, run_trials
from driftcheck.prove.verdicts import pruned, strongest, verdict
from driftcheck.rules.charts.upgrade import stale_crds
from driftcheck.rules.objects.attempts import Attempt, attempts
from driftcheck.rules.objects.harm import OBJECT_PRUNED, OBJECT_REJECTED
from driftcheck.rules.rule import Claim

_Run = tuple[Trial, Outcome]
_Key = TypeVar("_Key")


def tried(server: Client, bundles: Bundles, found: Observed, locator: Locator, *, runs_cel: bool) -> Observed:
    sendable, held_back = users_attempts(bundles)
    witnessed = [(index, trial) for index, each in enumerate(found.findings) for trial in _witnessed(each, bundles)]
    own = list(_users_trials(sendable, bundles, found.findings))
    on_stale = list(_on_stale_crds(sendable, bundles))
    outcomes = iter(run_trials(server, [trial for _, trial in (*witnessed, *own, *on_stale)]))
    by_finding, by_attempt, stale_runs = (_grouped(trials, outcomes) for trials in (witnessed, own, on_stale))
    by_object: dict[tuple[str, str], list[_Run]] = {}
    for attempt, runs in (*by_attempt.items(), *stale_runs.items()):
        by_object.setdefault(_key(attempt), []).extend(runs)
    findings = [
        judged(each, by_object.get((each.crd, each.object), []) if each.object else by_finding.get(index, []))
        for index, each in enumerate(found.findings)
    ]
    known = {(finding.crd, finding.object) for finding in findings if finding.severity == "error"}
    for attempt, runs in by_attempt.items():
        if _key(attempt) not in known:
            findings += _unforeseen(attempt, *runs[0], locator)
    # What --prove was recommended for has now been done.
    is_done = runs_cel and not held_back
    unchecked = [each for each in found.unchecked if not (is_done and each.what == "cel" and "--prove" in each.detail)]
    return replace(found, findings=tuple(findings), unchecked=tuple(unchecked))


def users_attempts(bundles: Bundles) -> tuple[list[Attempt], int]:
    """Those that can be sent, and the number of those with a value that is only known in the user's cluster."""
    made = attempts(bundles.manifests, bundles.stored, [*bundles.old.values(), *bundles.new.values()])
    sendable = [attempt for attempt in made if is_known(attempt.sent) and is_known(attempt.held)]
    return sendable, len(made) - len(sendable)


def loss_finding(resource: Resource, crd: Crd, keys: Steps, words: str, locator: Locator) -> Finding:
    version = version_of(resource.body)
    schema = nodes.root_schema(crd.spec, version) if version in crd.spec["versions"] else None
    message = f"{resource.label} loses {keys_text(keys)}: {words}"
    claim = Claim(OBJECT_PRUNED, message, steps_of(keys, schema), crd=crd.name, version=version, keys=keys)
    return finding_of(claim, locator.in_object(resource, claim), proof="confirmed", object=resource.label)


def _grouped(trials: list[tuple[_Key, Trial]], outcomes: Iterator[Outcome]) -> dict[_Key, list[_Run]]:
    runs: dict[_Key, list[_Run]] = {}
    for key, trial in trials:
        runs.setdefault(key, []).append((trial, next(outcomes)))
    return runs


def _key(attempt: Attempt) -> tuple[str, str]:
    return attempt.crd, attempt.subject.label


def _witnessed(finding: Finding, bundles: Bundles) -> list[Trial]:
    """A finding may be about any of the candidate's copies of a CRD."""
    if not (finding.witness or finding.stored_witness) or finding.crd not in bundles.old:
        return []
    copies: Sequence[Crd | None] = bundles.candidate.by_name.get(finding.crd) or [None]
    return [Trial(bundles.old[finding.crd], copy, finding.witness, finding.stored_witness) for copy in copies]


def _on_stale_crds(sendable: list[Attempt], bundles: Bundles) -> Iterator[tuple[Attempt, Trial]]:
    """Where an upgrade does not send a CRD, a manifest for the new one meets the old one."""
    upgrade = bundles.course.upgrade
    stale = stale_crds(upgrade, bundles.course.first.chart) if upgrade else {}
    for attempt in sendable:
        if attempt.manifest and attempt.crd in stale:
            yield attempt, _trial(attempt._replace(stored=None), bundles, stale, bundles.old)


def _users_trials(
    sendable: list[Attempt], bundles: Bundles, findings: tuple[Finding, ...]
) -> Iterator[tuple[Attempt, Trial]]:
    """An object with no manifest is written back. That may be refused, so one that is to lose a field is read too."""
    old, new = bundles.old, crds_for_objects(bundles)
    losing = {(each.crd, each.object) for each in findings if each.effect == "pruned"}
    for attempt in sendable:
        trial = _trial(attempt, bundles, old, new)
        if attempt.manifest or _key(attempt) in losing:
            yield attempt, trial
        if not attempt.manifest:
            yield attempt, trial._replace(sent=trial.stored)


def _trial(attempt: Attempt, bundles: Bundles, old: dict[str, Crd], new: dict[str, Crd]) -> Trial:
    return Trial(
        old.get(attempt.crd),
        new.get(attempt.crd),
        attempt.sent and dict(attempt.sent),  # An unchanged manifest is still sent, not read and written back.
        attempt.held,
        is_witness=False,
        writes_status=attempt.holds_status,
        is_private=not attempt.subject.text or bundles.stored.is_complete,
    )


def judged(finding: Finding, runs: list[_Run]) -> Finding:
    if not runs or finding.effect not in ("pruned", "rejected"):
        return finding
    proof, words = strongest([verdict(finding.effect, *run) for run in runs])
    before = runs[0][1].before
    if finding.object is None and before and before.stored is None:
        finding = replace(finding, witness=None, stored_witness=None)  # One that the reference refuses shows nothing.
    return replace(finding, proof=proof, proof_detail=words)


def _unforeseen(attempt: Attempt, trial: Trial, outcome: Outcome, locator: Locator) -> Iterator[Finding]:
    resource = attempt.subject
    proof, words = verdict("rejected", trial, outcome)
    if proof == "confirmed":
        message = f"{resource.label} is refused: {words}"
        claim = Claim(OBJECT_REJECTED, message, crd=attempt.crd, version=version_of(resource.body))
        yield finding_of(claim, locator.in_object(resource, claim), proof="confirmed", object=resource.label)
    elif proof == "refuted" and trial.old:
        for keys in pruned(trial, outcome):
            yield loss_finding(resource, trial.old, keys, "the server keeps it only with the reference.", locator)
