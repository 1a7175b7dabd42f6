"""What the server's two answers say about a finding."""

from collections.abc import Iterator
from typing import Any

from driftcheck.apiserver.admit import MISSING, keys_text, lost, value_at, version_of
from driftcheck.errors import listing
from driftcheck.model import Proof, Steps
from driftcheck.prove.objects import NOT_SENT
from driftcheck.prove.trials import Outcome, Trial
from driftcheck.values import same

Verdict = tuple[Proof, str]
_ORDER = ("confirmed", "unproven", "refuted")


def verdict(effect: str, trial: Trial, outcome: Outcome) -> Verdict:
    """`effect` is pruned or rejected."""
    before, after = outcome
    if before is not None and before.stored is None:
        return "unproven", f"With the reference: {before.words}"
    if after.stored is None:
        return ("confirmed" if effect == "rejected" and after.code in (400, 404, 422) else "unproven"), after.words
    if effect == "rejected":
        return "refuted", f"The server accepts the {'update' if trial.stored else 'object'}."
    if gone := pruned(trial, outcome):
        how = "Read back" if trial.stored else "Stored"
        return "confirmed", f"{how} without {listing(map(keys_text, gone), 3)}. {after.words}".strip()
    return "refuted", "The server keeps the same fields."


def strongest(verdicts: list[Verdict]) -> Verdict:
    """One trial is enough to confirm a finding. It takes all to refute it."""
    return min(verdicts, key=lambda each: _ORDER.index(each[0]))


def pruned(trial: Trial, outcome: Outcome) -> list[Steps]:
    """The places of the trial's objects that the candidate loses and the reference keeps."""
    kept = outcome.before.stored if outcome.before else None
    stored, sent = trial.stored or {}, trial.sent or {}
    if sent and version_of(sent) == version_of(stored):
        # What an update leaves out is meant to go. Without a status, it says nothing of that.
        stored = {} if "status" in sent else {key: value for key, value in stored.items() if key == "status"}
    bodies = (stored, sent)
    return list(dict.fromkeys(keys for body in bodies for keys in missing(body, outcome.after.stored, kept)))


def missing(body: dict[str, Any], after: Any, before: dict[str, Any] | None) -> list[Steps]:
    """The places of `body` that `after` lacks, and `before` has if it is given."""
    gone = [
        keys
        for keys in lost(body, after)
        if (before is None or value_at(before, keys) is not MISSING)
        and not (keys[0] == "metadata" and keys[-1] in NOT_SENT)
    ]
    content = {key: value for key, value in body.items() if key not in ("apiVersion", "metadata")}
    return [*gone, *_replaced(content, after, before, ())]


def _replaced(value: Any, after: Any, before: Any, keys: Steps) -> Iterator[Steps]:
    """A field that is dropped comes back as its default, if it has one."""
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _replaced(item, value_at(after, (key,)), value_at(before, (key,)), (*keys, key))
    elif MISSING not in (after, before) and same(value, before) and not same(value, after):
        yield keys
