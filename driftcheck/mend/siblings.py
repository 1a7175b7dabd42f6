"""The CRD of the chart that a missing one is modelled on, and the switch that the new one goes under."""

import re
from collections import Counter
from typing import NamedTuple

from driftcheck.crd.definition import Crd
from driftcheck.crd.documents import Chunk
from driftcheck.crd.outline import outline
from driftcheck.mend.holders import ChartFiles, owner_of, text_of
from driftcheck.mend.naming import Renamer
from driftcheck.mend.text import Text, UnsafeError
from driftcheck.mend.wanted import has_webhook

VALUE = re.compile(r"\.Values((?:\.\w+)+)")


class Sibling(NamedTuple):
    crd: Crd
    text: Text
    conditions: tuple[str, ...]
    """Those that the new CRD would be under."""
    has_own_switch: bool


def sibling_for(files: ChartFiles, new: Crd, shipped: list[Crd]) -> Sibling:
    """One of its API group where there is one, under the conditions that most have, with a webhook if it needs one."""
    found, refusal = [], None
    for crd in shipped:
        try:
            found.append((crd, text_of(files, crd)))
        except UnsafeError as error:
            refusal = refusal or error
    near = [(crd, text) for crd, text in found if crd.group == new.group]
    if not near and (not found or any(crd.group == new.group for crd in shipped)):
        raise UnsafeError(f"it cannot be modelled on the chart's other CRDs, where {refusal}")
    sharers = Counter(conditions_of(text, crd) for crd, text in {crd.name: (crd, text) for crd, text in found}.values())
    siblings = [_sibling(crd, text, new, sharers) for crd, text in near or found]
    usual = _usual_conditions(siblings)
    return max(
        (sibling for sibling in siblings if sibling.conditions == usual),
        key=lambda each: (has_webhook(each.crd) == has_webhook(new), each.crd.name < new.name),
    )


def conditions_of(text: Text, crd: Crd) -> tuple[str, ...]:
    """Without the signs that trim white space, which do not change what they decide."""
    line = next(text.definitions.places(crd.name)).line
    return tuple(re.sub(r"\{\{-?\s*(.*?)\s*-?\}\}", r"{{ \1 }}", each.action) for each in text.conditions(line))


def with_switch(files: ChartFiles, sibling: Sibling, new: Crd) -> ChartFiles:
    """The values files that need an entry for the new CRD's own switch, with a copy of the sibling's."""
    rename, owner = Renamer(sibling.crd, new), owner_of(sibling.crd.document.file)
    subcharts = re.findall(r"charts/([^/]+)/", owner)
    changed: ChartFiles = {}
    for path in VALUE.findall(" ".join(conditions_of(sibling.text, sibling.crd))):
        keys = path.split(".")[1:]
        own = next((index + 1 for index, key in enumerate(keys) if rename.is_in(key)), 0)
        for depth in range(len(subcharts) + 1 if own else 0):
            name = "".join(f"charts/{subchart}/" for subchart in subcharts[:depth]) + "values.yaml"
            if name in files:
                text = Text(name, (files | changed)[name], is_template=False)
                changed[name] = _with_entry(text, (*subcharts[depth:], *keys[:own]), rename)
    return changed


def _with_entry(text: Text, keys: tuple[str, ...], rename: Renamer) -> bytes:
    top = outline(Chunk("\n".join(line.removesuffix("\r") for line in text.lines), 0))
    parent = top and top.find(keys[:-1])
    if not parent or keys[-1] not in parent.children or rename(keys[-1]) in parent.children:
        return text.data(text.lines)
    span = parent.children[keys[-1]]
    if not parent.is_block:
        raise UnsafeError(f"it needs a switch of its own beside {'.'.join(keys)}, at {text.at(span.line)}. Add that")
    start, stop = span.line, text.stop(span)
    while start and text.is_comment(start - 1) and rename.is_in(text.lines[start - 1]):
        start -= 1
    around = (*text.lines[max(start - 1, 0) : start], *text.lines[stop : stop + 1])
    gap = [line for line in around if not line.strip()][:1]
    return text.data([*text.lines[:stop], *gap, *map(rename, text.lines[start:stop]), *text.lines[stop:]])


def renamed_values(line: str, rename: Renamer) -> str:
    return VALUE.sub(lambda value: rename(value[0]), line)


def _sibling(crd: Crd, text: Text, new: Crd, sharers: Counter[tuple[str, ...]]) -> Sibling:
    conditions, rename = conditions_of(text, crd), Renamer(crd, new)
    is_named = any(map(rename.is_in, VALUE.findall(" ".join(conditions))))
    if is_named and sharers[conditions] == 1:
        return Sibling(crd, text, tuple(renamed_values(each, rename) for each in conditions), True)
    return Sibling(crd, text, conditions, False)


def _usual_conditions(siblings: list[Sibling]) -> tuple[str, ...]:
    """Those that most are under, or else those that all others add to."""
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
    raise UnsafeError(f"it is not clear which condition it belongs under: {named}. Add it by hand")
