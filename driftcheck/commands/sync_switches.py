"""Whether the edits change the render only as intended, with each switch of the edited files on and off."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from driftcheck.apiserver.admit import value_at
from driftcheck.commands.sync_draft import Draft
from driftcheck.crd.definition import Bundle, Crd
from driftcheck.crd.documents import Reader, Specs, kinds_in
from driftcheck.errors import CheckError
from driftcheck.helm import render
from driftcheck.mend.holders import owner_of
from driftcheck.mend.naming import Renamer
from driftcheck.mend.siblings import VALUE
from driftcheck.mend.wanted import by_name
from driftcheck.model import Steps
from driftcheck.pipeline.load import bundle_from
from driftcheck.pipeline.request import Request
from driftcheck.pipeline.resolve import Fetched, fetched
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.files import Files
from driftcheck.sources.local import InMemory
from driftcheck.targets.target import Values
from driftcheck.values import decode, same

_CONDITION = re.compile(r"\{\{-?\s*(?:else\s+)?if\b[^}]*\}\}")


class Addition(NamedTuple):
    sibling: str
    has_own_switch: bool


@dataclass
class Intent:
    """What was done to which CRD, by name."""

    edited: set[str] = field(default_factory=set)
    added: dict[str, Addition] = field(default_factory=dict)


class _Render(NamedTuple):
    crds: Bundle
    others: Counter[tuple[str, str]]
    """The other objects, by file and kind. Their text may be random, as a certificate's is."""


def surprises(runtime: Runtime, draft: Draft, request: Request, intent: Intent, specs: Specs) -> Iterator[str]:
    # Another appVersion may render other objects, which is not the edits' doing.
    before = draft.content.files() | {"Chart.yaml": draft.files["Chart.yaml"]}
    charts = [InMemory(str(draft.on_disk), files=files) for files in (before, draft.files)]

    def started(*switch: str) -> list[Fetched]:
        values = request.target.values.extended(Values(set=switch))
        return [fetched(runtime, request, chart, values=values) for chart in charts]

    usual = [_read(side, specs) for side in started()]
    yield from _unintended(usual, usual, intent, "")
    for switch in _switches(draft.files, draft.changed, request.target.values):
        old, new = started(switch)
        try:
            renders = [_read(old, specs)]
        except CheckError:
            continue  # The chart never worked with this value.
        try:
            renders.append(_read(new, specs))
        except CheckError as error:
            yield f"with --set {switch}, the edited chart fails. {str(error).rstrip('.')}"
            return
        yield from (f"with --set {switch}, {each}" for each in _unintended(renders, usual, intent, switch))


def _read(side: Fetched, specs: Specs) -> _Render:
    crds = bundle_from(side, specs, may_be_empty=True)
    pieces = render.pieces(side.output() if side.output else b"", side.content.spread())
    kinds = ((piece.file, kind) for piece in pieces for kind in kinds_in(decode(piece.data)))
    return _Render(crds, Counter(each for each in kinds if each[1] != "CustomResourceDefinition"))


def _switches(files: Files, changed: Files, given: Values) -> list[str]:
    """Each value that a condition in a changed file tests, set to what it is not."""
    found: dict[str, None] = {}
    for name, data in changed.items():
        owner = owner_of(name)
        subcharts = tuple(re.findall(r"charts/([^/]+)/", owner))
        for path in VALUE.findall(" ".join(_CONDITION.findall(decode(data)))):
            keys = (*subcharts, *path.split(".")[1:])
            default = _default(files, keys, len(subcharts))
            is_given = any(keys[-1] in each for each in given.set) or bool(given.files)
            if default is None or isinstance(default, bool):
                states = (True, False) if is_given else (not default,)
                found |= {f"{'.'.join(keys)}={str(state).lower()}": None for state in states}
    return list(found)


def _default(files: Files, keys: tuple[str, ...], depth: int) -> Any:
    """A parent chart's value wins over its subchart's."""
    for level in range(depth + 1):
        name = "".join(f"charts/{subchart}/" for subchart in keys[:level]) + "values.yaml"
        for document in Reader().file(name, files.get(name, b"")):
            if isinstance(value := value_at(document.body, keys[level:]), bool | int | float | str | list | dict):
                return value
    return None


def _unintended(renders: list[_Render], usual: list[_Render], intent: Intent, switch: str) -> Iterator[str]:
    before, after = renders
    for file, kind in (before.others - after.others) + (after.others - before.others):
        yield f"{file} would render another number of {kind} objects"
    for name in before.crds.placements.keys() | after.crds.placements.keys() | intent.added.keys():
        old, new = (each.crds.placements.get(name, []) for each in renders)
        if name in intent.added and not old:
            yield from _misplaced(name, before.crds, after.crds, usual[1].crds, intent.added[name], switch)
        elif len(old) != len(new):
            yield f"{(old or new)[0].document.file} would render {name} {len(new)} times, and not {len(old)}"
        else:
            for pair in zip(old, new, strict=True):
                yield from _altered(pair, usual, is_edited=name in intent.edited)


def _misplaced(
    name: str, before: Bundle, after: Bundle, usual: Bundle, addition: Addition, switch: str
) -> Iterator[str]:
    """A new CRD is there whenever its sibling is, unless each has its own switch."""
    new, sibling = usual.first(name), usual.first(addition.sibling)
    if new is None or sibling is None:
        return  # It was added to another target's chart.
    expected = len(before.placements.get(sibling.name, []))
    if addition.has_own_switch and Renamer(new, sibling).is_in(switch):
        return
    if addition.has_own_switch and Renamer(sibling, new).is_in(switch):
        expected = len(usual.placements[name])
    if len(after.placements.get(name, [])) != expected:
        yield f"the new {name} in {new.document.file} would not be switched as {sibling.name} is"


def _altered(pair: tuple[Crd, Crd], usual: list[_Render], *, is_edited: bool) -> Iterator[str]:
    old, new = pair
    file = new.document.file
    repeated = {keys[-1] for keys, _ in new.document.duplicate_keys} - {
        keys[-1] for keys, _ in old.document.duplicate_keys
    }
    if repeated:
        yield f"{file} would have the key {min(map(str, repeated))} twice in {new.name}"
    if old.has_spec_of(new):
        return
    if not is_edited:
        yield f"{file} would change {new.name} too"
        return
    # A switch may change a spec, but only where it did before.
    usual_old, usual_new = (
        next((crd for crd in each.crds.placements.get(new.name, []) if crd.document.file == file), None)
        for each in usual
    )
    if usual_old and usual_new:
        known = list(_differences(_spec(usual_old), _spec(old), ()))
        for keys in _differences(_spec(usual_new), _spec(new), ()):
            if not any(keys[: len(each)] == each or each[: len(keys)] == keys for each in known):
                yield f"{file} would have another spec.{'.'.join(map(str, keys))} in {new.name}"


def _spec(crd: Crd) -> Any:
    spec = crd.document.body.get("spec")
    return spec | {"versions": by_name(spec)} if isinstance(spec, dict) else spec


def _differences(left: Any, right: Any, keys: Steps) -> Iterator[Steps]:
    if same(left, right):
        return
    if not (isinstance(left, dict) and isinstance(right, dict)):
        yield keys
        return
    for key in left | right:
        yield from _differences(left.get(key), right.get(key), (*keys, key))
