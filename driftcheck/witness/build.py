"""Build a witness: the smallest whole object that the reference accepts and the candidate refuses or prunes."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from driftcheck.apiserver import nodes
from driftcheck.apiserver.admit import Body, Spec, read_back, to_storage, value_at, version_of
from driftcheck.model import ITEMS, VALUES, Schema, Steps
from driftcheck.values import json_equal, walk_value
from driftcheck.witness import samples
from driftcheck.witness.effort import SearchBudget
from driftcheck.witness.replay import Witness, find_new_refusals, simulate_create, simulate_label, store_whole
from driftcheck.witness.samples import Sampler

if TYPE_CHECKING:
    from driftcheck.witness.solver.schema_solver import SchemaSolver

WitnessRequest = Literal["create", "read", "label"]
"""What shows the harm: creating the object, reading it back, or labelling it through the preferred version."""

_MOST_TRIES = 24
_NAME = "witness"


class WitnessGoal(NamedTuple):
    """What a witness is to show, and where."""

    effect: str
    version: str | None
    steps: Steps
    examples: tuple[Any, ...]
    """Values that may show it at that place."""
    check: Schema | None = None
    """What the value at that place must fail."""
    request: WitnessRequest = "create"
    found: Witness | None = None
    """A witness that the rule has at hand."""


def build_witness(
    aim: WitnessGoal, reference: Spec, candidate: Spec | None, budget: SearchBudget | None = None
) -> Witness | None:
    """Find objects that show the goal's effect when put through both canonical specs, or return None."""
    if aim.found:
        return aim.found
    served = nodes.served_versions(reference)
    versions = [aim.version] if aim.version in served and aim.request == "create" else served
    budget = budget or SearchBudget()
    hunts = [_WitnessSearch(aim, reference, candidate, version, budget) for version in versions]
    # Guessing costs less, and is enough unless a rule or a junctor above the place has a say.
    found = next(filter(None, map(_WitnessSearch.find_by_guessing, hunts)), None)
    if found is None and budget.spare > 0:
        found = next(filter(None, map(_WitnessSearch.find_by_solving, hunts)), None)
    return found


class _WitnessSearch:
    """The search for a witness in one version of a CRD."""

    def __init__(
        self, aim: WitnessGoal, reference: Spec, candidate: Spec | None, version: str, budget: SearchBudget
    ) -> None:
        self._aim, self._reference, self._candidate, self._version = aim, reference, candidate, version
        self._budget = budget
        self._old = nodes.root_schema(reference, version)
        self._new = nodes.root_schema(candidate, version) if candidate and version in candidate["versions"] else {}

    def find_by_guessing(self) -> Witness | None:
        """Look for a witness among small sample objects."""
        sampler, aim, old, new = Sampler(self._budget), self._aim, self._old, self._new
        group, kind = self._reference.get("group"), self._reference["names"].get("kind")
        for body in itertools.islice(_build_along(sampler, aim.steps, old, new, aim.examples), _MOST_TRIES):
            if not isinstance(body, dict) or not isinstance(body.get("metadata", {}), dict):
                continue
            metadata = {"name": _pick_name(sampler, old, new)} | body.get("metadata", {})
            whole = {"apiVersion": f"{group}/{self._version}", "kind": kind, "metadata": metadata}
            whole |= {key: value for key, value in body.items() if key not in whole}
            if "spec" not in whole and not aim.steps and not aim.examples:
                whole.update(("spec", value) for value in sampler.best(nodes.child(old, "spec") or nodes.FORBIDDEN))
            if witness := self._try_object(whole):
                return witness
        return None

    def find_by_solving(self) -> Witness | None:
        """Look for a witness with the solver, which also takes CEL rules and junctors into account."""
        from driftcheck.witness.solver.schema_solver import require_keywords  # noqa: PLC0415

        aim = self._aim

        def judge(stored: Body | None, body: Body) -> Witness | None:
            if stored and self._candidate and aim.effect == "rejected":
                refusals = find_new_refusals(Witness(stored, body), self._reference, self._candidate)
                return Witness(stored, body) if any(_is_near(one.keys, aim.steps) for one in refusals) else None
            changed = (_with_value(body, aim.steps, example) for example in aim.examples[:_MOST_TRIES] if aim.steps)
            return next(filter(None, map(self._try_object, (body, *changed))), None)

        for solver in self._list_solvers():
            condition = require_keywords(aim.check or nodes.FORBIDDEN)
            if witness := solver.find_counterexample(aim.steps, condition, judge).witness:
                return witness
            self._budget.spare -= solver.last_work
        return None

    def _list_solvers(self) -> list[SchemaSolver]:
        """Return the solvers to ask in turn. Goals of one kind share them, as each translates the whole schema."""
        from driftcheck.witness.solver.schema_solver import SchemaSolver  # noqa: PLC0415

        aim = self._aim
        is_read_by_new = aim.check is not None and aim.effect == "rejected"
        is_in_status = aim.steps[:1] == ("status",)
        specs = self._reference, self._candidate
        key = ("solvers", *map(id, specs), self._version, aim.effect, is_read_by_new, is_in_status)
        if key not in self._budget.answers:
            reader = self._new if is_read_by_new else self._old
            made = [SchemaSolver(specs[0], self._version, reader, self._budget, also) for also in self._extra_schemas()]
            self._budget.answers[key] = made, specs  # Holding the specs keeps their ids from being used again.
        solvers: list[SchemaSolver] = self._budget.answers[key][0]
        return solvers

    def _extra_schemas(self) -> Iterator[Schema | None]:
        """Yield each further schema that the witness may have to pass, or None for no other.

        The candidate must accept what it is to prune, and the create that comes before a write to the status.
        """
        yield self._new if self._aim.effect == "pruned" else None
        if self._aim.effect == "rejected" and self._aim.steps[:1] == ("status",):
            yield self._new | {"properties": self._new.get("properties", {}) | {"status": nodes.ANYTHING}}

    def _try_object(self, body: Body) -> Witness | None:
        """Return the object as a witness if it shows the goal's effect, or None."""
        aim, candidate = self._aim, self._candidate
        in_etcd = store_whole(body, self._reference)
        self._budget.values_left -= sum(1 for _ in walk_value(in_etcd or body))
        # Where every request is refused, any that the reference takes will do.
        is_about_all = aim.effect == "rejected" and not aim.steps and not aim.check
        if in_etcd is None and not (is_about_all and simulate_create(body, self._reference).stored):
            return None
        if candidate is None:
            return Witness(None, body) if aim.effect == "rejected" else None
        if aim.request != "create":
            return self._try_stored_object(body, in_etcd, candidate) if in_etcd else None
        after = simulate_create(body, candidate, made_for=self._reference)
        if aim.effect == "rejected":
            is_shown = any(_is_near(refusal.keys, aim.steps) for refusal in after.refusals)
        else:
            is_shown = self._loses_field(body, after.stored)
        return Witness(None, body) if is_shown else None

    def _try_stored_object(self, body: Body, in_etcd: Body, candidate: Spec) -> Witness | None:
        """Return a witness if the stored object loses the field when it is read back, or labelled and then read."""
        sent = None
        if self._aim.request == "label":
            labelling = simulate_label(in_etcd, candidate)
            if labelling is None or labelling.answer.stored is None:
                return None
            sent, in_etcd = labelling.sent, to_storage(labelling.answer.stored, candidate)
        is_served = version_of(body) in nodes.served_versions(candidate)
        seen = read_back(in_etcd, candidate, version_of(body if is_served or sent is None else sent)).stored
        return Witness(body, sent) if self._loses_field(body, seen) else None

    def _loses_field(self, body: Body, stored: Body | None) -> bool:
        """Tell whether the stored object lacks something that was sent at the goal's place."""
        return stored is not None and any(_is_near(keys, self._aim.steps) for keys in _find_lost_values(body, stored))


def _find_lost_values(sent: Any, stored: Any, keys: Steps = ()) -> Iterator[Steps]:
    """Yield the highest places at which what was sent is gone. A default may stand there instead."""
    if isinstance(sent, dict | list) and type(sent) is type(stored):
        for key, value in sent.items() if isinstance(sent, dict) else enumerate(sent):
            yield from _find_lost_values(value, value_at(stored, (key,)), (*keys, key))
    elif not json_equal(sent, stored):
        yield keys


def _with_value(value: Any, steps: Steps, example: Any) -> Any:
    """Return a copy that has the example wherever the value had something at that place."""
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
    """Tell whether one place is the other, or lies below it."""
    return all(not isinstance(step, str) or key == step for key, step in zip(keys, steps, strict=False))


def _pick_name(sampler: Sampler, old: Schema, new: Schema) -> str:
    """Pick an object name that both schemas accept, if there is one."""
    field = nodes.descend(old, ("metadata", "name")) or {}
    other = nodes.descend(new, ("metadata", "name")) or {}
    if samples.fits(_NAME, field) and samples.fits(_NAME, other):
        return _NAME
    return str(next(iter(sampler.best(field, other)), _NAME))


def _build_along(sampler: Sampler, steps: Steps, old: Schema, new: Schema, examples: tuple[Any, ...]) -> Iterator[Any]:
    """Yield values for `old` that have something at `steps`, and all that must stand beside it."""
    if not steps:
        yield from examples or _sample_leaves(sampler, old, new)
        return
    step, inner = steps[0], nodes.child(old, steps[0])
    if inner is None:
        return
    for value in _build_along(sampler, steps[1:], inner, nodes.child(new, step) or {}, examples):
        if step == ITEMS:
            yield sampler.build_list(old, max(old.get("minItems", 0), new.get("minItems", 0)), [value], new)
        else:
            key = nodes.pick_undeclared_key(old, new) if step == VALUES else str(step)
            options = sampler.minimal_objects(old, new, {key: value})
            passing = (item for item in itertools.islice(options, 64) if _passes_junctors(item, old))
            yield from itertools.islice(passing, 2)


def _passes_junctors(value: dict[str, Any], node: Schema) -> bool:
    return not samples.branches(node) or samples.fits(value, node)


def _sample_leaves(sampler: Sampler, old: Schema, new: Schema) -> Iterator[Any]:
    """Yield values for the end of the path. Filled lists and maps come first, as they show more than empty ones."""
    if old.get("type") == "array":
        yield sampler.build_list(old, max(old.get("minItems", 0), 1))
    elif type(old.get("additionalProperties")) is dict:
        yield from itertools.islice(_build_along(sampler, (VALUES,), old, new, ()), 1)
    yield from itertools.islice(sampler.samples(old, new), 4)
