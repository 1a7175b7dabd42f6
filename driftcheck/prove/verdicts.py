"""Decide whether the server's two answers confirm or refute a finding."""

from collections.abc import Iterator
from typing import Any

from driftcheck.apiserver.admit import MISSING, find_lost_keys, format_keys, value_at, version_of
from driftcheck.errors import join_names
from driftcheck.model import Proof, Steps
from driftcheck.prove.objects import NOT_SENT
from driftcheck.prove.trials import Trial, TrialOutcome
from driftcheck.values import json_equal, omit_keys

Verdict = tuple[Proof, str]
_ORDER = ("confirmed", "unproven", "refuted")


def judge_trial(effect: str, trial: Trial, outcome: TrialOutcome) -> Verdict:
    """Say whether a trial confirms the effect, refutes it or proves nothing, and why.

    `effect` is pruned or rejected.
    """
    before, after = outcome
    if effect == "rejected" and after.blames_stored and before and not before.blames_stored:
        return "confirmed", after.words  # The reference may well refuse a manifest that was mended for the candidate.
    if before is not None and before.stored is None:
        return "unproven", f"With the reference: {before.words}"
    if after.stored is None:
        refusals = (400, 404, 409, 422, 500) if trial.applier else (400, 404, 422)
        return ("confirmed" if effect == "rejected" and after.code in refusals else "unproven"), after.words
    if effect == "rejected":
        return "refuted", f"The server accepts the {'update' if trial.stored else 'object'}."
    if gone := find_pruned(trial, outcome):
        how = "Read back" if trial.stored else "Stored"
        return "confirmed", f"{how} without {join_names(map(format_keys, gone), 3)}. {after.words}".strip()
    return "refuted", "The server keeps the same fields."


def strongest_verdict(verdicts: list[Verdict]) -> Verdict:
    """Combine the verdicts of several trials. One is enough to confirm a finding, and it takes all to refute it."""
    return min(verdicts, key=lambda each: _ORDER.index(each[0]))


def find_pruned(trial: Trial, outcome: TrialOutcome) -> list[Steps]:
    """Return the paths in the trial's objects that the candidate loses and the reference keeps."""
    kept = outcome.before.stored if outcome.before else None
    stored, sent = trial.stored or {}, trial.sent or {}
    if sent and version_of(sent) == version_of(stored) and not (trial.applier and kept):
        # What an update leaves out is meant to go. Without a status, it says nothing of that.
        stored = {} if "status" in sent else {key: value for key, value in stored.items() if key == "status"}
    bodies = (stored, sent)
    return list(dict.fromkeys(keys for body in bodies for keys in find_lost_paths(body, outcome.after.stored, kept)))


def find_lost_paths(body: dict[str, Any], after: Any, before: dict[str, Any] | None) -> list[Steps]:
    """Return the paths of `body` that `after` lacks or has reset, and that `before` has if it is given."""
    gone = [
        keys
        for keys in find_lost_keys(body, after)
        if (before is None or value_at(before, keys) is not MISSING)
        and not (keys[0] == "metadata" and keys[-1] in NOT_SENT)
    ]
    content = omit_keys(body, "apiVersion", "metadata")
    return [*gone, *_find_reset_values(content, after, before, ())]


def _find_reset_values(value: Any, after: Any, before: Any, keys: Steps) -> Iterator[Steps]:
    """Yield the paths whose value `before` kept and `after` changed. A dropped field comes back as its default."""
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _find_reset_values(item, value_at(after, (key,)), value_at(before, (key,)), (*keys, key))
    elif MISSING not in (after, before) and json_equal(value, before) and not json_equal(value, after):
        yield keys
