"""--prove for objects: the findings' witnesses, and the user's own."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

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


def tried(server: Client, bundles: Bundles, found: Observed, locator: Locator, *, runs_cel: bool) -> Observed:
    old, new = bundles.old, crds_for_objects(bundles)
    sendable, held_back = users_attempts(bundles)
    own = [(attempt, trial) for attempt in sendable for trial in _trials(attempt, bundles, old, new)]
    evidence = [
        *((index, trial) for index, finding in enumerate(found.findings) for trial in _witnessed(finding, bundles)),
        *((_key(attempt), trial) for attempt, trial in (*own, *_on_stale_crds(sendable, bundles))),
    ]
    runs: dict[object, list[_Run]] = {}
    outcomes = run_trials(server, [trial for _, trial in evidence])
    for (key, trial), outcome in zip(evidence, outcomes, strict=True):
        runs.setdefault(key, []).append((trial, outcome))
    findings = [
        _judged(finding, runs.get((finding.crd, finding.object) if finding.object else index, []))
        for index, finding in enumerate(found.findings)
    ]
    known = {(finding.crd, finding.object) for finding in findings if finding.severity == "error"}
    for attempt, trial in own:
        if _key(attempt) not in known:
            outcome = next(outcome for each, outcome in runs[_key(attempt)] if each is trial)
            findings += _unforeseen(attempt, trial, outcome, locator)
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
            yield attempt, _trials(attempt._replace(stored=None), bundles, stale, bundles.old)[0]


def _trials(attempt: Attempt, bundles: Bundles, old: dict[str, Crd], new: dict[str, Crd]) -> list[Trial]:
    """An object with no manifest is read back, and written back unchanged."""
    trial = Trial(
        old.get(attempt.crd),
        new.get(attempt.crd),
        attempt.sent,
        attempt.held,
        is_witness=False,
        writes_status=attempt.holds_status,
        is_private=not attempt.subject.text or bundles.stored.is_complete,
    )
    return [trial] if attempt.manifest else [trial, trial._replace(sent=trial.stored)]


def _judged(finding: Finding, runs: list[_Run]) -> Finding:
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
