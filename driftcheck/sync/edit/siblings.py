"""Choose the chart's CRD that a missing one is modelled on, and the value that switches the new one on."""

import re
from collections import Counter
from typing import NamedTuple

from driftcheck.helm.included_files import list_subcharts
from driftcheck.normalizer.definition import Crd
from driftcheck.normalizer.documents import Chunk
from driftcheck.normalizer.outline import parse_outline
from driftcheck.sync.edit.crd_locations import ChartFiles, find_crd_file
from driftcheck.sync.edit.naming import Renamer
from driftcheck.sync.edit.text import ACTION_BODY, ChartText, UnsafeEditError
from driftcheck.sync.edit.wanted import has_webhook

VALUE = re.compile(r"\.Values((?:\.\w+)+)")


class Sibling(NamedTuple):
    """A CRD of the chart that serves as the model for a new one."""

    crd: Crd
    text: ChartText
    conditions: tuple[str, ...]
    """Those that the new CRD would be under."""
    has_own_switch: bool


def choose_sibling(files: ChartFiles, new: Crd, shipped: list[Crd]) -> Sibling:
    """Choose the CRD to model a new one on.

    It is of the same API group where there is one, is under the conditions that most have, and has a webhook if the new
    one needs it.
    """
    found, refusal = [], None
    for crd in shipped:
        try:
            found.append((crd, find_crd_file(files, crd)))
        except UnsafeEditError as error:
            refusal = refusal or error
    near = [(crd, text) for crd, text in found if crd.group == new.group]
    if not near and (not found or any(crd.group == new.group for crd in shipped)):
        raise UnsafeEditError(f"it cannot be modelled on the chart's other CRDs, where {refusal}")
    sharers = Counter(conditions_of(text, crd) for crd, text in {crd.name: (crd, text) for crd, text in found}.values())
    siblings = [_as_sibling(crd, text, new, sharers) for crd, text in near or found]
    usual = _usual_conditions(siblings)
    usual_ones = (sibling for sibling in siblings if sibling.conditions == usual)
    return max(usual_ones, key=lambda each: (has_webhook(each.crd) == has_webhook(new), each.crd.name < new.name))


def conditions_of(text: ChartText, crd: Crd) -> tuple[str, ...]:
    """Return the template conditions around a CRD, without the trim markers, which do not change what they decide."""
    line = next(text.definitions.places(crd.name)).line
    return tuple(ACTION_BODY.sub(r"{{ \1 }}", each.action) for each in text.conditions(line))


def add_switch(files: ChartFiles, sibling: Sibling, new: Crd) -> ChartFiles:
    """Add the new CRD's own switch to the values files, as a copy of the sibling's. Return those files."""
    rename, subcharts = Renamer(sibling.crd, new), list_subcharts(sibling.crd.document.file)
    changed: ChartFiles = {}
    for path in VALUE.findall(" ".join(conditions_of(sibling.text, sibling.crd))):
        keys = path.split(".")[1:]
        own = next((index + 1 for index, key in enumerate(keys) if rename.mentions_old(key)), 0)
        for depth in range(len(subcharts) + 1 if own else 0):
            name = "".join(f"charts/{subchart}/" for subchart in subcharts[:depth]) + "values.yaml"
            if name in files:
                text = ChartText(name, (files | changed)[name], is_template=False)
                changed[name] = _duplicate_entry(text, (*subcharts[depth:], *keys[:own]), rename)
    return changed


def _duplicate_entry(text: ChartText, keys: tuple[str, ...], rename: Renamer) -> bytes:
    """Return a values file with a renamed copy of the entry at `keys`, unless it has that already."""
    top = parse_outline(Chunk(text.plain, 0))
    parent = top and top.find(keys[:-1])
    if not parent or keys[-1] not in parent.children or rename(keys[-1]) in parent.children:
        return text.to_bytes(text.lines)
    span = parent.children[keys[-1]]
    if not parent.is_block:
        raise UnsafeEditError(
            f"it needs a switch of its own beside {'.'.join(keys)}, at {text.file_line(span.line)}. Add that"
        )
    start, stop = span.line, text.end_of(span)
    while start and text.is_comment(start - 1) and rename.mentions_old(text.lines[start - 1]):
        start -= 1
    around = (*text.lines[max(start - 1, 0) : start], *text.lines[stop : stop + 1])
    gap = [line for line in around if not line.strip()][:1]
    return text.to_bytes([*text.lines[:stop], *gap, *map(rename, text.lines[start:stop]), *text.lines[stop:]])


def rename_values(line: str, rename: Renamer) -> str:
    """Apply `rename` to each `.Values` path in a line."""
    return VALUE.sub(lambda value: rename(value[0]), line)


def _as_sibling(crd: Crd, text: ChartText, new: Crd, sharers: Counter[tuple[str, ...]]) -> Sibling:
    """Describe a CRD as a model. It has its own switch if its conditions name it, and no other CRD shares them."""
    conditions, rename = conditions_of(text, crd), Renamer(crd, new)
    is_named = any(map(rename.mentions_old, VALUE.findall(" ".join(conditions))))
    if is_named and sharers[conditions] == 1:
        return Sibling(crd, text, tuple(rename_values(each, rename) for each in conditions), True)
    return Sibling(crd, text, conditions, False)


def _usual_conditions(siblings: list[Sibling]) -> tuple[str, ...]:
    """Return the conditions that most siblings are under, or else those that all others add to."""
    counts = Counter({(each.crd.name, each.conditions): each.conditions for each in siblings}.values())
    (usual, number), *_ = counts.most_common(1)
    fewest = min(counts, key=lambda conditions: len(" ".join(conditions)))
    values = {conditions: set(VALUE.findall(" ".join(conditions))) for conditions in counts}
    if number * 2 > counts.total():
        return usual
    if all(values[fewest] <= others for others in values.values()):
        return fewest
    places = {each.conditions: each for each in siblings}
    named = " and ".join(f"{each.text.name} has {' '.join(each.conditions)}" for each in list(places.values())[:2])
    raise UnsafeEditError(f"it is not clear which condition it belongs under: {named}. Add it by hand")
