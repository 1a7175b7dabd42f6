"""Try the project's own example objects, and match the harm to any object with the change that causes it."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from driftcheck.apiserver import nodes
from driftcheck.apiserver.admit import admit, to_schema_steps, value_at, version_of
from driftcheck.model import Steps
from driftcheck.normalizer.definition import Crd
from driftcheck.normalizer.resource import Resource
from driftcheck.rules.rule import Violation


class ObjectHarm(NamedTuple):
    """A field that an object loses, or a place at which it is refused."""

    crd: str
    version: str | None
    steps: Steps | None
    """None where its kind or version is not served."""
    is_loss: bool
    is_by_cel: bool | None = None
    """Whether a CEL rule refuses it, if that is known."""


def try_examples(
    examples: Iterable[Resource], old: dict[str, Crd], new: dict[str, Crd]
) -> Iterator[tuple[Resource, ObjectHarm]]:
    """Yield what the new CRDs do to each example that its old CRD accepts whole."""
    for example in examples:
        name = example.find_crd_name(old.values())
        if name is None:
            continue
        before = admit(example.body, old[name].spec)
        if before.stored is not None and not _list_losses(example, before.dropped):
            yield from ((example, harm) for harm in _find_harms(example, old[name], new.get(name)))


def find_causes(harm: ObjectHarm, changes: Sequence[Violation]) -> list[int]:
    """Return the indexes of the changes that explain a harm: the nearest ones at or above its place."""
    depths = {index: len(change.steps or ()) for index, change in enumerate(changes) if _could_cause(change, harm)}
    deepest = max(depths.values(), default=0)
    nearest = [index for index, depth in depths.items() if depth == deepest]
    # A change of a keyword has a `check`, and a change of a CEL rule has none.
    return [index for index in nearest if (changes[index].check is None) == harm.is_by_cel] or nearest


def _could_cause(change: Violation, harm: ObjectHarm) -> bool:
    """Tell whether a change of the CRD is at or above the place where an example is harmed, with the same effect."""
    if change.crd != harm.crd or change.effect not in (("pruned",) if harm.is_loss else ("rejected", "unknown")):
        return False
    if harm.is_loss:  # The storage version prunes too, whichever version the object is in.
        return (harm.steps or ())[: len(change.steps or ())] == (change.steps or ())
    if change.version not in (None, harm.version):
        return False
    if harm.steps is None or change.steps is None:
        return harm.steps is change.steps
    return harm.steps[: len(change.steps)] == change.steps


def _find_harms(example: Resource, old: Crd, new: Crd | None) -> Iterator[ObjectHarm]:
    version = version_of(example.body)
    after = admit(example.body, new.spec, made_for=old.spec) if new else None
    if after is None or after.code == 404:
        yield ObjectHarm(old.name, version, None, is_loss=False)
        return
    schema = nodes.root_schema(old.spec, version)
    for keys in _list_losses(example, after.dropped):
        yield ObjectHarm(old.name, version, to_schema_steps(keys, schema), is_loss=True)
    for refusal in after.refusals:
        steps = to_schema_steps(refusal.keys, schema)
        yield ObjectHarm(old.name, version, steps, is_loss=False, is_by_cel=refusal.rule is not None)


def _list_losses(example: Resource, dropped: list[Steps]) -> list[Steps]:
    """Return the dropped fields that held a value. A null is how people write "not set"."""
    return [keys for keys in dropped if value_at(example.body, keys) is not None]
