"""Read one chart's entries from a repository's index.yaml, which can be tens of megabytes."""

import re
from collections.abc import Iterator
from typing import Any

import yaml

from driftcheck import limits
from driftcheck.errors import CheckError, NotFoundError, did_you_mean, join_names
from driftcheck.helm.chart_yaml import read_as_text, text_entries
from driftcheck.values import list_at

_FIELDS = ("version", "appVersion", "digest")
_END_OF_BLOCK = re.compile(rb"\n {0,2}[^\s#-]")


def read_entries(data: bytes, chart: str) -> list[dict[str, str]]:
    """Return the version, appVersion, digest and first URL of each usable entry for a chart."""
    found = []
    for item in _read_by_slicing(data, chart) or _read_by_streaming(data, chart):
        fields = {key: value for key, value in text_entries(item).items() if key in _FIELDS}
        urls = list_at(item, "urls") if fields else []
        if "version" in fields and urls and isinstance(urls[0], str):
            found.append(fields | {"url": urls[0]})
    return found


def _read_by_slicing(data: bytes, chart: str) -> list[Any]:
    """Cut out the chart's block and parse only that. This works for the layout that helm writes; else it returns []."""
    top = re.search(rb"(?:^|\n)entries:\r?\n", data[:4096])
    heading = re.compile(rb"\n  " + re.escape(chart.encode()) + rb":\r?\n(?=  - |    - )")
    start = top and heading.search(data, top.end() - 1)
    if start is None:
        return []
    end = _END_OF_BLOCK.search(data, start.end())
    try:
        return list_at(read_as_text("index.yaml", data[start.start() : end.start() if end else len(data)]), chart)
    except CheckError:
        return []  # It may use an anchor from elsewhere in the file.


def _read_by_streaming(data: bytes, chart: str) -> list[Any]:
    """Find the chart's entries in an index of any layout, without building those of the other charts."""
    # libyaml reads JSON too, except for its escapes of characters beyond the first plane.
    if data[:64].lstrip().startswith(b"{"):
        data = re.sub(rb"\\u[dD][89a-fA-F]\w\w", b"?", data)
    events: Iterator[Any] = iter(yaml.CBaseLoader(data).get_event, None)
    names: list[str] = []
    try:
        first = next((event for event in events if isinstance(event, yaml.NodeEvent)), None)
        for key, value in _mapping_items(events, first):
            if key != "entries":
                _read_value(events, value, is_kept=False)
                continue
            for name, block in _mapping_items(events, value):
                found = _read_value(events, block, is_kept=name == chart)
                if name == chart:
                    return list_at(found)
                names.append(name)
            raise NotFoundError(
                f"the repository has no chart {chart}.{did_you_mean(chart, names)} It has: {join_names(names)}."
            )
    except (yaml.YAMLError, UnicodeError) as error:
        raise CheckError(
            f"its index.yaml cannot be read: {' '.join(str(error).split())}. Check the repository's address."
        ) from None
    raise CheckError(
        "its index.yaml has no entries. Check that the address, without its last segment, is a Helm repository."
    )


def _mapping_items(events: Iterator[Any], start: Any) -> Iterator[tuple[str, Any]]:
    """Yield a mapping's keys, each with the event that starts its value."""
    if isinstance(start, yaml.MappingStartEvent):
        while not isinstance(key := next(events), yaml.MappingEndEvent):
            yield str(_read_value(events, key, is_kept=isinstance(key, yaml.ScalarEvent))), next(events)


def _read_value(events: Iterator[Any], start: Any, *, is_kept: bool, levels: int = 3) -> Any:
    """Build a value from parser events, down to an entry's list of URLs. What is deeper, or not kept, is skipped."""
    if not isinstance(start, yaml.CollectionStartEvent):
        return getattr(start, "value", None)
    if is_kept and levels and isinstance(start, yaml.MappingStartEvent):
        entries = _mapping_items(events, start)
        return {key: _read_value(events, event, is_kept=key == "urls", levels=levels - 1) for key, event in entries}
    if is_kept and levels:
        items = []
        while not isinstance(event := next(events), yaml.SequenceEndEvent):
            items.append(_read_value(events, event, is_kept=True, levels=levels - 1))
            if len(items) > limits.FILES:
                raise CheckError(f"its index.yaml lists more than the limit of {limits.FILES:,} versions.")
        return items
    depth = 1
    while depth:
        event = next(events)
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > limits.NESTING:
            raise CheckError(f"its index.yaml nests deeper than the limit of {limits.NESTING} levels.")
    return None
