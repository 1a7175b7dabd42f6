"""Send the same request under the reference and under the candidate, and keep both answers."""

from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

from driftcheck.apiserver import nodes
from driftcheck.apiserver.admit import value_at, version_of
from driftcheck.apiserver.apply.applier import ServerSideApplier
from driftcheck.apiserver.apply.ownership import read_managers
from driftcheck.normalizer.definition import Crd
from driftcheck.prove import definitions
from driftcheck.prove.client import ApiClient, run_concurrently
from driftcheck.prove.objects import ObjectClient, ObjectReply
from driftcheck.prove.stand_in import StandIn, make_stand_in


class Trial(NamedTuple):
    """One request to make under both the old and the new CRD: a create, or an update or read of a stored object."""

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
    applier: ServerSideApplier | None = None
    """The program that applies `sent` server-side, if one does."""

    @property
    def subject(self) -> dict[str, Any]:
        """The object that the trial starts with."""
        return self.stored or self.sent or {}

    @property
    def made_for(self) -> Crd:
        """The CRD that the object was written for: the old one, if there is one."""
        crd = self.old or self.new
        assert crd is not None
        return crd

    def stand_in_for(self, crd: Crd) -> StandIn:
        """Return the stand-in for a CRD that suits this trial's object."""
        return make_stand_in(crd, version_of(self.subject), self.made_for)


class TrialOutcome(NamedTuple):
    """The server's replies to one trial: under the old CRD, if there is one, and under the new."""

    before: ObjectReply | None
    after: ObjectReply


def run_trials(server: ApiClient, trials: list[Trial]) -> list[TrialOutcome]:
    """Run the trials on the server, remove their CRDs, and return the outcomes in the same order."""
    groups = _StandInGroups(server)
    creates = iter(_run_creates(groups, [trial for trial in trials if trial.stored is None]))
    updates = iter(_run_updates(groups, [trial for trial in trials if trial.stored is not None]))
    groups.remove()
    return [next(creates if trial.stored is None else updates) for trial in trials]


def _label_patch(body: dict[str, Any]) -> dict[str, Any]:
    """Return the patch that `kubectl label` sends, which is the least that anyone can ask of a stored object."""
    return {"apiVersion": body.get("apiVersion"), "metadata": {"labels": {"driftcheck.invalid/tried": "true"}}}


class _StandInGroups:
    """API groups with one stand-in each, so that many copies of a CRD can be installed at once."""

    def __init__(self, server: ApiClient) -> None:
        self._server = server
        self._names: dict[str, str] = {}
        self._taken: Counter[tuple[str, str]] = Counter()
        self._refusals: dict[str, str] = {}

    def install(self, bodies: Iterable[dict[str, Any]]) -> None:
        """Install or replace these stand-ins, note the ones that are refused, and wait until the rest are served."""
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
            definitions.wait_until_served(self._server, names)

    def refusal(self, group: str, crd: Crd) -> ObjectReply | None:
        """Return the reply for every request to a group whose last stand-in was refused, or else None."""
        words = self._refusals.get(group)
        return ObjectReply(0, None, words.replace(group, crd.group)) if words else None

    def new_object_client(self, group: str, trial: Trial) -> ObjectClient:
        """Return a client for the trial's object, in a namespace that has no object of its name yet."""
        key = group, str(value_at(trial.subject, ("metadata", "name")))
        self._taken[key] += 1
        return ObjectClient(self._server, trial.made_for, group, f"n{self._taken[key]}", is_private=trial.is_private)

    def remove(self) -> None:
        """Delete every stand-in."""
        definitions.remove(self._server, self._names.values())


def _run_creates(groups: _StandInGroups, trials: list[Trial]) -> list[TrialOutcome]:
    """Run the trials that create an object."""
    used = (trial.stand_in_for(crd) for trial in trials for crd in (trial.old, trial.new) if crd)
    homes = {stand_in: definitions.new_group() for stand_in in used}
    groups.install(copy.body_in(group) for copy, group in homes.items())

    def prepare(trial: Trial, crd: Crd | None) -> tuple[Trial, Crd, str, ObjectClient]:
        group = homes[trial.stand_in_for(crd)] if crd else definitions.new_group()
        return trial, crd or trial.made_for, group, groups.new_object_client(group, trial)

    def create(trial: Trial, crd: Crd, group: str, slot: ObjectClient) -> ObjectReply:
        body = trial.subject
        if refusal := groups.refusal(group, crd):
            return refusal
        if trial.applier:
            return slot.apply(body, trial.applier, is_kept=False)
        if trial.writes_status and "status" in body:
            return slot.write_status(slot.create(body), body, crd)
        return slot.create(body, is_kept=False)

    before = iter(run_concurrently(create, [prepare(trial, trial.old) for trial in trials if trial.old]))
    after = run_concurrently(create, [prepare(trial, trial.new) for trial in trials])
    replies = zip(trials, after, strict=True)
    return [TrialOutcome(next(before) if trial.old else None, reply) for trial, reply in replies]


class _UpdateTrial:
    """A trial of a stored object, kept in two copies: one is tried under the old CRD, and the other under the new."""

    def __init__(self, groups: _StandInGroups, group: str, trial: Trial) -> None:
        self._groups, self.group, self.trial = groups, group, trial
        self.use_new_namespaces()
        self._storing = ObjectReply(0, None, "")

    @property
    def is_stored(self) -> bool:
        """Whether the server stored the object."""
        return self._storing.stored is not None

    def store(self, crd: Crd | None) -> None:
        """Store both copies under this CRD or, given None, under the stand-in that accepts anything."""
        body = self.trial.subject
        if refusal := self._groups.refusal(self.group, self.trial.made_for):
            self._storing = refusal
            return
        # Where the object does not say who owns its fields, its applier is taken to own them all.
        applier, has_owners = self.trial.applier, bool(read_managers(body))
        for slot in self._copies:
            created = slot.apply(body, applier) if applier and not has_owners else slot.create(body)
            self._storing = slot.write_status(created, body, crd) if crd and self.trial.writes_status else created
            if applier and has_owners and self.is_stored:
                slot.restore_owners(body)

    def use_new_namespaces(self) -> None:
        """Move both copies to namespaces that a write which failed half way has not taken."""
        self._copies = [self._groups.new_object_client(self.group, self.trial) for _ in range(2)]

    def try_old(self) -> ObjectReply | None:
        """Make the request under the old CRD, if there is one."""
        return self._request(self._copies[0], self.trial.old) if self.trial.old else None

    def try_new(self) -> ObjectReply:
        """Make the request under the new CRD."""
        if self.trial.new is None:
            return ObjectReply(0, None, "The candidate lacks the CRD.")
        return self._request(self._copies[1], self.trial.new)

    def _request(self, slot: ObjectClient, crd: Crd) -> ObjectReply:
        """Send the trial's update, if any, and read the object back. A refusal is returned as it is."""
        if not self.is_stored:
            return self._storing._replace(code=0)
        if refusal := self._groups.refusal(self.group, crd):
            return refusal
        version = self._readable_version(crd)
        if version is None:
            return ObjectReply(0, None, "Only the conversion webhook knows what the object is in another version.")
        written = self._write(slot, crd, version)
        return written if written and written.stored is None else slot.read(version)

    def _readable_version(self, crd: Crd) -> str | None:
        """Return the version to read the object in, or None if only a conversion webhook could tell what it is
        there.
        """
        version, served = version_of(self.trial.subject), nodes.served_versions(crd.spec)
        if nodes.has_webhook(crd.spec):
            is_own = version in served and version == version_of(self.trial.sent or self.trial.subject)
            return version if is_own else None
        return served[0] if served and version not in served else version

    def _write(self, slot: ObjectClient, crd: Crd, version: str) -> ObjectReply | None:
        """Send the trial's update. Return None if there is nothing to send."""
        trial = self.trial
        sent = slot.read(version).stored if trial.sent is trial.stored else trial.sent
        if sent is None:
            return None
        if trial.is_witness and version_of(sent) != version_of(trial.subject):
            # A label shows this harm. The reference may not serve the label's version, so it is asked in its own.
            return slot.patch(_label_patch(trial.subject if crd is trial.old else sent))
        if trial.applier:
            return slot.apply(sent, trial.applier)
        written = slot.replace(sent)
        return slot.write_status(written, sent, crd) if trial.writes_status else written


def _run_updates(groups: _StandInGroups, trials: list[Trial]) -> list[TrialOutcome]:
    """Run the trials of stored objects: store them, try them under the old CRDs, upgrade, and try them again."""
    pairs = [(trial.stand_in_for(trial.made_for), trial.stand_in_for(trial.new or trial.made_for)) for trial in trials]
    homes = {pair: definitions.new_group() for pair in pairs}
    updates = [_UpdateTrial(groups, homes[pair], trial) for pair, trial in zip(pairs, trials, strict=True)]
    groups.install(old.body_in(group) for (old, _), group in homes.items())
    run_concurrently(_UpdateTrial.store, [(update, update.trial.old) for update in updates if update.trial.old])

    planted = [update for update in updates if not (update.is_stored or update.trial.is_witness)]
    opened = {update.group: update.trial.stand_in_for(update.trial.made_for) for update in planted}
    groups.install(old.permissive_in(group) for group, old in opened.items())
    for update in planted:
        update.use_new_namespaces()
    run_concurrently(_UpdateTrial.store, [(update, None) for update in planted])
    groups.install(old.body_in(group) for group, old in opened.items())

    before = run_concurrently(_UpdateTrial.try_old, [(update,) for update in updates])
    groups.install(new.body_in(group) for (_, new), group in homes.items())
    return list(map(TrialOutcome, before, run_concurrently(_UpdateTrial.try_new, [(update,) for update in updates])))
