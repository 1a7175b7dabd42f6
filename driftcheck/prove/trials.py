"""Send the same request under the reference and under the candidate, and keep both answers."""

from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

from driftcheck.apiserver import nodes
from driftcheck.apiserver.admit import value_at, version_of
from driftcheck.crd.definition import Crd
from driftcheck.prove import definitions
from driftcheck.prove.client import Client, at_once
from driftcheck.prove.objects import Reply, Slot
from driftcheck.prove.stand_in import StandIn, stand_in


class Trial(NamedTuple):
    old: Crd | None
    new: Crd | None
    sent: dict[str, Any] | None
    """None where `stored` is only read back, and `stored` itself where what is read is written back."""
    stored: dict[str, Any] | None = None
    """What the reference holds before the candidate replaces it. `sent` is then an update, and else a create."""
    is_witness: bool = True
    """A witness counts only if the reference stores it. A user's stored object is there, whatever that says of it."""
    writes_status: bool = True
    is_private: bool = False

    @property
    def subject(self) -> dict[str, Any]:
        return self.stored or self.sent or {}

    @property
    def made_for(self) -> Crd:
        crd = self.old or self.new
        assert crd is not None
        return crd

    def stand_in(self, crd: Crd) -> StandIn:
        return stand_in(crd, version_of(self.subject), self.made_for)


class Outcome(NamedTuple):
    before: Reply | None
    after: Reply


def run_trials(server: Client, trials: list[Trial]) -> list[Outcome]:
    groups = _Groups(server)
    creates = iter(_creates(groups, [trial for trial in trials if trial.stored is None]))
    updates = iter(_updates(groups, [trial for trial in trials if trial.stored is not None]))
    groups.remove()
    return [next(creates if trial.stored is None else updates) for trial in trials]


def _relabelling(body: dict[str, Any]) -> dict[str, Any]:
    """The patch that `kubectl label` sends: the least that anyone can ask of a stored object."""
    return {"apiVersion": body.get("apiVersion"), "metadata": {"labels": {"driftcheck.invalid/tried": "true"}}}


class _Groups:
    """API groups with one stand-in each, so that many copies of a CRD can stand at once."""

    def __init__(self, server: Client) -> None:
        self._server = server
        self._names: dict[str, str] = {}
        self._taken: Counter[tuple[str, str]] = Counter()
        self._refusals: dict[str, str] = {}

    def install(self, bodies: Iterable[dict[str, Any]]) -> None:
        names = []
        for body in bodies:
            group, name = body["spec"]["group"], body["metadata"]["name"]
            answer = definitions.apply(self._server, body)
            if answer.code < 300:
                self._refusals.pop(group, None)
                self._names[group] = name
                names.append(name)
            else:
                self._refusals[group] = answer.message
        if names:
            definitions.settle(self._server, names)

    def refusal(self, group: str, crd: Crd) -> Reply | None:
        """Where the group's last stand-in was refused, the answer to every request."""
        words = self._refusals.get(group)
        return Reply(0, None, words.replace(group, crd.group)) if words else None

    def slot(self, group: str, trial: Trial) -> Slot:
        """In a namespace that has no object of this name yet."""
        key = group, str(value_at(trial.subject, ("metadata", "name")))
        self._taken[key] += 1
        return Slot(self._server, trial.made_for, group, f"n{self._taken[key]}", is_private=trial.is_private)

    def remove(self) -> None:
        definitions.remove(self._server, self._names.values())


def _creates(groups: _Groups, trials: list[Trial]) -> list[Outcome]:
    homes = {trial.stand_in(crd): definitions.new_group() for trial in trials for crd in (trial.old, trial.new) if crd}
    groups.install(copy.body_in(group) for copy, group in homes.items())

    def place(trial: Trial, crd: Crd | None) -> tuple[Trial, Crd, str, Slot]:
        group = homes[trial.stand_in(crd)] if crd else definitions.new_group()
        return trial, crd or trial.made_for, group, groups.slot(group, trial)

    def create(trial: Trial, crd: Crd, group: str, slot: Slot) -> Reply:
        body = trial.subject
        if refusal := groups.refusal(group, crd):
            return refusal
        if trial.writes_status and "status" in body:
            return slot.with_status(slot.create(body), body, crd)
        return slot.create(body, is_kept=False)

    before = iter(at_once(create, [place(trial, trial.old) for trial in trials if trial.old]))
    after = at_once(create, [place(trial, trial.new) for trial in trials])
    return [Outcome(next(before) if trial.old else None, reply) for trial, reply in zip(trials, after, strict=True)]


class _Update:
    """A stored object, twice: the request is made of one copy under the reference, and of the other afterwards."""

    def __init__(self, groups: _Groups, group: str, trial: Trial) -> None:
        self._groups, self.group, self.trial = groups, group, trial
        self._copies = groups.slot(group, trial), groups.slot(group, trial)
        self._storing = Reply(0, None, "")

    @property
    def is_stored(self) -> bool:
        return self._storing.stored is not None

    def store(self, crd: Crd | None) -> None:
        """Under this CRD, or under one that takes anything."""
        body = self.trial.subject
        if refusal := self._groups.refusal(self.group, self.trial.made_for):
            self._storing = refusal
            return
        for slot in self._copies:
            created = slot.create(body)
            self._storing = slot.with_status(created, body, crd) if crd and self.trial.writes_status else created

    def move(self) -> None:
        """To places that a write which failed half way has not taken."""
        self._copies = self._groups.slot(self.group, self.trial), self._groups.slot(self.group, self.trial)

    def under_old(self) -> Reply | None:
        return self._request(self._copies[0], self.trial.old) if self.trial.old else None

    def under_new(self) -> Reply:
        if self.trial.new is None:
            return Reply(0, None, "The candidate lacks the CRD.")
        return self._request(self._copies[1], self.trial.new)

    def _request(self, slot: Slot, crd: Crd) -> Reply:
        if not self.is_stored:
            return self._storing._replace(code=0)
        if refusal := self._groups.refusal(self.group, crd):
            return refusal
        version = self._readable_version(crd)
        if version is None:
            return Reply(0, None, "Only the conversion webhook knows what the object is in another version.")
        written = self._write(slot, crd, version)
        return written if written and written.stored is None else slot.read(version)

    def _readable_version(self, crd: Crd) -> str | None:
        version, served = version_of(self.trial.subject), nodes.served_versions(crd.spec)
        if nodes.has_webhook(crd.spec):
            return (
                version if version in served and version == version_of(self.trial.sent or self.trial.subject) else None
            )
        return served[0] if served and version not in served else version

    def _write(self, slot: Slot, crd: Crd, version: str) -> Reply | None:
        trial = self.trial
        sent = slot.read(version).stored if trial.sent is trial.stored else trial.sent
        if sent is None:
            return None
        if trial.is_witness and version_of(sent) != version_of(trial.subject):
            # A label shows this harm. The reference may not serve the label's version, so it is asked in its own.
            return slot.patch(_relabelling(trial.subject if crd is trial.old else sent))
        written = slot.replace(sent)
        return slot.with_status(written, sent, crd) if trial.writes_status else written


def _updates(groups: _Groups, trials: list[Trial]) -> list[Outcome]:
    pairs = [(trial.stand_in(trial.made_for), trial.stand_in(trial.new or trial.made_for)) for trial in trials]
    homes = {pair: definitions.new_group() for pair in pairs}
    updates = [_Update(groups, homes[pair], trial) for pair, trial in zip(pairs, trials, strict=True)]
    groups.install(old.body_in(group) for (old, _), group in homes.items())
    at_once(_Update.store, [(update, update.trial.old) for update in updates if update.trial.old])

    planted = [update for update in updates if not (update.is_stored or update.trial.is_witness)]
    opened = {update.group: update.trial.stand_in(update.trial.made_for) for update in planted}
    groups.install(old.permissive_in(group) for group, old in opened.items())
    for update in planted:
        update.move()
    at_once(_Update.store, [(update, None) for update in planted])
    groups.install(old.body_in(group) for group, old in opened.items())

    before = at_once(_Update.under_old, [(update,) for update in updates])
    groups.install(new.body_in(group) for (_, new), group in homes.items())
    return list(map(Outcome, before, at_once(_Update.under_new, [(update,) for update in updates])))
