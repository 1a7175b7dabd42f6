"""The smallest whole object that the reference accepts and the candidate damages."""

import itertools
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from driftcheck.apiserver import nodes, samples
from driftcheck.apiserver.admit import Body, Spec, persisted, read_back, value_at, version_of
from driftcheck.apiserver.effort import Budget
from driftcheck.apiserver.replay import Witness, created, held, labelled, refusals_of
from driftcheck.apiserver.samples import Sampler
from driftcheck.model import ITEMS, VALUES, Schema, Steps
from driftcheck.values import same

Request = Literal["create", "read", "label"]
"""What shows the harm: creating the object, reading it back, or labelling it through the preferred version."""

_MOST_TRIES = 24
_NAME = "witness"


class Aim(NamedTuple):
    """What a witness is to show, and where."""

    effect: str
    version: str | None
    steps: Steps
    examples: tuple[Any, ...]
    """Values that may show it at that place."""
    check: Schema | None = None
    """What the value at that place must fail."""
    request: Request = "create"
    found: Witness | None = None
    """A witness that the rule has at hand."""


def build_witness(aim: Aim, reference: Spec, candidate: Spec | None, budget: Budget | None = None) -> Witness | None:
    """Objects that show the claim when put through both canonical specs, or None."""
    if aim.found:
        return aim.found
    served = nodes.served_versions(reference)
    versions = [aim.version] if aim.version in served and aim.request == "create" else served
    budget = budget or Budget()
    hunts = [_Hunt(aim, reference, candidate, version, budget) for version in versions]
    # Guessing costs less, and is enough unless a rule or a junctor above the place has a say.
    found = next(filter(None, map(_Hunt.guessed, hunts)), None)
    if found is None and budget.hunts_left:
        budget.hunts_left -= 1
        found = next(filter(None, map(_Hunt.solved, hunts)), None)
    return found


class _Hunt:
    def __init__(self, aim: Aim, reference: Spec, candidate: Spec | None, version: str, budget: Budget) -> None:
        self._aim, self._reference, self._candidate, self._version = aim, reference, candidate, version
        self._budget = budget
        self._old = nodes.root_schema(reference, version)
        self._new = nodes.root_schema(candidate, version) if candidate and version in candidate["versions"] else {}

    def guessed(self) -> Witness | None:
        sampler, aim, old, new = Sampler(self._budget), self._aim, self._old, self._new
        group, kind = self._reference.get("group"), self._reference["names"].get("kind")
        for body in itertools.islice(_along(sampler, aim.steps, old, new, aim.examples), _MOST_TRIES):
            if not isinstance(body, dict) or not isinstance(body.get("metadata", {}), dict):
                continue
            metadata = {"name": _name(sampler, old, new)} | body.get("metadata", {})
            whole = {"apiVersion": f"{group}/{self._version}", "kind": kind, "metadata": metadata}
            whole |= {key: value for key, value in body.items() if key not in whole}
            if "spec" not in whole and not aim.steps and not aim.examples:
                whole.update(("spec", value) for value in sampler.best(nodes.child(old, "spec") or nodes.FORBIDDEN))
            if witness := self._shown_by(whole):
                return witness
        return None

    def solved(self) -> Witness | None:
        from driftcheck.apiserver.solver.inquiry import Inquiry, meeting

        aim = self._aim

        def judge(stored: Body | None, body: Body) -> Witness | None:
            if stored and self._candidate and aim.effect == "rejected":
                refusals = refusals_of(Witness(stored, body), self._reference, self._candidate)
                return Witness(stored, body) if any(_is_near(one.keys, aim.steps) for one in refusals) else None
            changed = (_with_value(body, aim.steps, example) for example in aim.examples[:_MOST_TRIES] if aim.steps)
            return next(filter(None, map(self._shown_by, (body, *changed))), None)

        reader = self._new if aim.check is not None and aim.effect == "rejected" else self._old
        for also in self._other_demands():
            inquiry = Inquiry(self._reference, self._version, reader, self._budget, also)
            if witness := inquiry.breaks(aim.steps, meeting(aim.check or nodes.FORBIDDEN), judge).witness:
                return witness
        return None

    def _other_demands(self) -> Iterator[Schema | None]:
        """The candidate must accept what it is to prune, and the create that comes before a write to the status."""
        yield self._new if self._aim.effect == "pruned" else None
        if self._aim.effect == "rejected" and self._aim.steps[:1] == ("status",):
            yield self._new | {"properties": self._new.get("properties", {}) | {"status": nodes.ANYTHING}}

    def _shown_by(self, body: Body) -> Witness | None:
        aim, candidate = self._aim, self._candidate
        in_etcd = held(body, self._reference)
        # Where every request is refused, any that the reference takes will do.
        is_about_all = aim.effect == "rejected" and not aim.steps and not aim.check
        if in_etcd is None and not (is_about_all and created(body, self._reference).stored):
            return None
        if candidate is None:
            return Witness(None, body) if aim.effect == "rejected" else None
        if aim.request != "create":
            return self._shown_when_stored(body, in_etcd, candidate) if in_etcd else None
        after = created(body, candidate, made_for=self._reference)
        if aim.effect == "rejected":
            is_shown = any(_is_near(refusal.keys, aim.steps) for refusal in after.refusals)
        else:
            is_shown = self._loses(body, after.stored)
        return Witness(None, body) if is_shown else None

    def _shown_when_stored(self, body: Body, in_etcd: Body, candidate: Spec) -> Witness | None:
        sent = None
        if self._aim.request == "label":
            labelling = labelled(in_etcd, candidate)
            if labelling is None or labelling.answer.stored is None:
                return None
            sent, in_etcd = labelling.sent, persisted(labelling.answer.stored, candidate)
        is_served = version_of(body) in nodes.served_versions(candidate)
        seen = read_back(in_etcd, candidate, version_of(body if is_served or sent is None else sent)).stored
        return Witness(body, sent) if self._loses(body, seen) else None

    def _loses(self, body: Body, stored: Body | None) -> bool:
        return stored is not None and any(_is_near(keys, self._aim.steps) for keys in _not_kept(body, stored))


def _not_kept(sent: Any, stored: Any, keys: Steps = ()) -> Iterator[Steps]:
    """The highest places at which what was sent is gone. A default may stand there instead."""
    if isinstance(sent, dict | list) and type(sent) is type(stored):
        for key, value in sent.items() if isinstance(sent, dict) else enumerate(sent):
            yield from _not_kept(value, value_at(stored, (key,)), (*keys, key))
    elif not same(sent, stored):
        yield keys


def _with_value(value: Any, steps: Steps, example: Any) -> Any:
    """A copy that has the example wherever it had something at that place."""
    if not steps:
        return example
    if isinstance(value, list):
        return [_with_value(item, steps[1:], example) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        key: _with_value(item, steps[1:], example) if steps[0] in (key, VALUES) else item for key, item in value.items()
    }


def _is_near(keys: Steps, steps: Steps) -> bool:
    """One place is the other, or lies below it."""
    return all(not isinstance(step, str) or key == step for key, step in zip(keys, steps, strict=False))


def _name(sampler: Sampler, old: Schema, new: Schema) -> str:
    field = nodes.descend(old, ("metadata", "name")) or {}
    other = nodes.descend(new, ("metadata", "name")) or {}
    if samples.fits(_NAME, field) and samples.fits(_NAME, other):
        return _NAME
    return str(next(iter(sampler.best(field, other)), _NAME))


def _along(sampler: Sampler, steps: Steps, old: Schema, new: Schema, examples: tuple[Any, ...]) -> Iterator[Any]:
    """Values for `old` with something at `steps`, and all that must stand beside it."""
    if not steps:
        yield from examples or _leaves(sampler, old, new)
        return
    step, inner = steps[0], nodes.child(old, steps[0])
    if inner is None:
        return
    for value in _along(sampler, steps[1:], inner, nodes.child(new, step) or {}, examples):
        if step == ITEMS:
            yield sampler.lists_of_size(old, max(old.get("minItems", 0), new.get("minItems", 0)), [value], new)
        else:
            options = sampler.skeletons(old, new, {nodes.other_key(old, new) if step == VALUES else str(step): value})
            yield from itertools.islice((item for item in itertools.islice(options, 64) if _holds(item, old)), 2)


def _holds(value: dict[str, Any], node: Schema) -> bool:
    return not samples.branches(node) or samples.fits(value, node)


def _leaves(sampler: Sampler, old: Schema, new: Schema) -> Iterator[Any]:
    """A value with something in it says more than an empty one."""
    if old.get("type") == "array":
        yield sampler.lists_of_size(old, max(old.get("minItems", 0), 1))
    elif type(old.get("additionalProperties")) is dict:
        yield from itertools.islice(_along(sampler, (VALUES,), old, new, ()), 1)
    yield from itertools.islice(sampler.samples(old, new), 4)
