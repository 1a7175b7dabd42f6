"""Checks that the edits change a chart's render only as intended, with each switch of the edited files on and off."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from driftcheck.apiserver.admit import value_at
from driftcheck.config.target import ChartValues
from driftcheck.errors import CheckError
from driftcheck.fetcher.local import InMemorySource
from driftcheck.helm import render
from driftcheck.helm.included_files import list_subcharts
from driftcheck.inputs.fetch import FetchedSide, fetch_side
from driftcheck.inputs.load import read_crd_set
from driftcheck.inputs.request import CheckRequest
from driftcheck.normalizer.definition import Crd, CrdSet
from driftcheck.normalizer.documents import DocumentReader, ParseCache, find_kinds
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.files import Files
from driftcheck.sync.draft import ChartDraft
from driftcheck.sync.edit.naming import Renamer
from driftcheck.sync.edit.siblings import VALUE
from driftcheck.sync.edit.wanted import versions_by_name
from driftcheck.values import decode, find_unequal_values

_CONDITION = re.compile(r"\{\{-?\s*(?:else\s+)?if\b[^}]*\}\}")


class AddedCrd(NamedTuple):
    """How a CRD was added: the CRD that it was modelled on, and whether it got a switch of its own."""

    sibling: str
    has_own_switch: bool


@dataclass
class IntendedEdits:
    """Which CRDs were edited and which were added, by name."""

    edited: set[str] = field(default_factory=set)
    added: dict[str, AddedCrd] = field(default_factory=dict)


class _RenderSummary(NamedTuple):
    """What one render of a chart holds."""

    crds: CrdSet
    others: Counter[tuple[str, str]]
    """The other objects, by file and kind. Their text may be random, as a certificate's is."""


def find_surprises(
    runtime: Runtime, draft: ChartDraft, request: CheckRequest, intent: IntendedEdits, specs: ParseCache
) -> Iterator[str]:
    """Render the chart before and after the edits, and describe each difference that was not intended."""
    # Another appVersion may render other objects, which is not the edits' doing.
    before = draft.content.files() | {"Chart.yaml": draft.files["Chart.yaml"]}
    charts = [InMemorySource(str(draft.on_disk), files=files) for files in (before, draft.files)]

    def start_renders(*switch: str) -> list[FetchedSide]:
        values = request.target.values.extended(ChartValues(set=switch))
        return [fetch_side(runtime, request, chart, values=values) for chart in charts]

    usual = [_summarize_render(side, specs) for side in start_renders()]
    yield from _compare_renders(usual, usual, intent, "")
    for switch in _find_switches(draft.files, draft.changed_files, request.target.values):
        old, new = start_renders(switch)
        try:
            renders = [_summarize_render(old, specs)]
        except CheckError:
            continue  # The chart never worked with this value.
        try:
            renders.append(_summarize_render(new, specs))
        except CheckError as error:
            yield f"with --set {switch}, the edited chart fails. {str(error).rstrip('.')}"
            return
        yield from (f"with --set {switch}, {each}" for each in _compare_renders(renders, usual, intent, switch))


def _summarize_render(side: FetchedSide, specs: ParseCache) -> _RenderSummary:
    crds = read_crd_set(side, specs, may_be_empty=True)
    pieces = render.split_render(side.output() if side.output else b"", side.content.unpacked_files())
    kinds = ((piece.file, kind) for piece in pieces for kind in find_kinds(decode(piece.data)))
    return _RenderSummary(crds, Counter(each for each in kinds if each[1] != "CustomResourceDefinition"))


def _find_switches(files: Files, changed: Files, given: ChartValues) -> list[str]:
    """List each value that a condition in a changed file tests, set to the opposite of what it is."""
    found: dict[str, None] = {}
    for name, data in changed.items():
        subcharts = list_subcharts(name)
        for path in VALUE.findall(" ".join(_CONDITION.findall(decode(data)))):
            keys = (*subcharts, *path.split(".")[1:])
            default = _find_default(files, keys, len(subcharts))
            is_given = any(keys[-1] in each for each in given.set) or bool(given.files)
            if default is None or isinstance(default, bool):
                states = (True, False) if is_given else (not default,)
                found |= {f"{'.'.join(keys)}={str(state).lower()}": None for state in states}
    return list(found)


def _find_default(files: Files, keys: tuple[str, ...], depth: int) -> Any:
    """Return a value's default. A parent chart's wins over its subchart's."""
    for level in range(depth + 1):
        name = "".join(f"charts/{subchart}/" for subchart in keys[:level]) + "values.yaml"
        for document in DocumentReader().file(name, files.get(name, b"")):
            if isinstance(value := value_at(document.body, keys[level:]), bool | int | float | str | list | dict):
                return value
    return None


def _compare_renders(
    renders: list[_RenderSummary], usual: list[_RenderSummary], intent: IntendedEdits, switch: str
) -> Iterator[str]:
    """Describe how two renders differ beyond the intended edits."""
    before, after = renders
    for file, kind in (before.others - after.others) + (after.others - before.others):
        yield f"{file} would render another number of {kind} objects"
    for name in before.crds.placements.keys() | after.crds.placements.keys() | intent.added.keys():
        old, new = (each.crds.placements.get(name, []) for each in renders)
        if name in intent.added and not old:
            yield from _check_added_crd(name, before.crds, after.crds, usual[1].crds, intent.added[name], switch)
        elif len(old) != len(new):
            yield f"{(old or new)[0].document.file} would render {name} {len(new)} times, and not {len(old)}"
        else:
            for pair in zip(old, new, strict=True):
                yield from _check_existing_crd(pair, usual, is_edited=name in intent.edited)


def _check_added_crd(
    name: str, before: CrdSet, after: CrdSet, usual: CrdSet, addition: AddedCrd, switch: str
) -> Iterator[str]:
    """Check that a new CRD is rendered whenever its sibling is, unless each has its own switch."""
    new, sibling = usual.first(name), usual.first(addition.sibling)
    if new is None or sibling is None:
        return  # It was added to another target's chart.
    expected = len(before.placements.get(sibling.name, []))
    if addition.has_own_switch and Renamer(new, sibling).mentions_old(switch):
        return
    if addition.has_own_switch and Renamer(sibling, new).mentions_old(switch):
        expected = len(usual.placements[name])
    if len(after.placements.get(name, [])) != expected:
        yield f"the new {name} in {new.document.file} would not be switched as {sibling.name} is"


def _check_existing_crd(pair: tuple[Crd, Crd], usual: list[_RenderSummary], *, is_edited: bool) -> Iterator[str]:
    """Check that a CRD changed only if it was edited, and that a switch changes its spec only where it did before."""
    old, new = pair
    file = new.document.file
    repeated = {keys[-1] for keys, _ in new.document.duplicate_keys}
    repeated -= {keys[-1] for keys, _ in old.document.duplicate_keys}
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
        known = [keys for keys, _ in find_unequal_values(_read_spec(usual_old), _read_spec(old))]
        for keys, _ in find_unequal_values(_read_spec(usual_new), _read_spec(new)):
            if not any(keys[: len(each)] == each or each[: len(keys)] == keys for each in known):
                yield f"{file} would have another spec.{'.'.join(map(str, keys))} in {new.name}"


def _read_spec(crd: Crd) -> Any:
    spec = crd.document.body.get("spec")
    return spec | {"versions": versions_by_name(spec)} if isinstance(spec, dict) else spec
