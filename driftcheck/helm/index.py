"""One chart's entries from a repository's index.yaml, which can be tens of megabytes."""

import re
from collections.abc import Iterator
from typing import Any

import yaml

from driftcheck import limits
from driftcheck.errors import CheckError, NotFoundError, listing, nearest
from driftcheck.helm.chart_yaml import listed, read_as_text, texts

_FIELDS = ("version", "appVersion", "digest")
_END_OF_BLOCK = re.compile(rb"\n {0,2}[^\s#-]")


def entries(data: bytes, chart: str) -> list[dict[str, str]]:
    """Each usable entry's version, appVersion, digest and first URL."""
    found = []
    for item in _sliced(data, chart) or _streamed(data, chart):
        fields = {key: value for key, value in texts(item).items() if key in _FIELDS}
        urls = listed(item, "urls") if fields else []
        if "version" in fields and urls and isinstance(urls[0], str):
            found.append(fields | {"url": urls[0]})
    return found


def _sliced(data: bytes, chart: str) -> list[Any]:
    """In the layout that helm writes, a chart's block can be cut out without parsing the others."""
    top = re.search(rb"(?:^|\n)entries:\r?\n", data[:4096])
    start = (
        re.compile(rb"\n  " + re.escape(chart.encode()) + rb":\r?\n(?=  - |    - )").search(data, top.end() - 1)
        if top
        else None
    )
    if start is None:
        return []
    end = _END_OF_BLOCK.search(data, start.end())
    try:
        return listed(read_as_text("index.yaml", data[start.start() : end.start() if end else len(data)]), chart)
    except CheckError:
        return []  # It may use an anchor from elsewhere in the file.


def _streamed(data: bytes, chart: str) -> list[Any]:
    # libyaml reads JSON too, except for its escapes of characters beyond the first plane.
    events = _events(re.sub(rb"\\u[dD][89a-fA-F]\w\w", b"?", data) if data[:64].lstrip().startswith(b"{") else data)
    names: list[str] = []
    try:
        first = next((event for event in events if isinstance(event, yaml.NodeEvent)), None)
        for key, value in _pairs(events, first):
            if key != "entries":
                _value(events, value, is_kept=False)
                continue
            for name, block in _pairs(events, value):
                found = _value(events, block, is_kept=name == chart)
                if name == chart:
                    return found if isinstance(found, list) else []
                names.append(name)
            raise NotFoundError(
                f"the repository has no chart {chart}.{nearest(chart, names)} It has: {listing(names)}."
            )
    except (yaml.YAMLError, UnicodeError) as error:
        raise CheckError(
            f"its index.yaml cannot be read: {' '.join(str(error).split())}. Check the repository's address."
        ) from None
    raise CheckError(
        "its index.yaml has no entries. Check that the address, without its last segment, is a Helm repository."
    )


def _events(data: bytes) -> Iterator[Any]:
    return iter(yaml.CBaseLoader(data).get_event, None)


def _pairs(events: Iterator[Any], start: Any) -> Iterator[tuple[str, Any]]:
    """A mapping's keys, each with the event that starts its value."""
    if isinstance(start, yaml.MappingStartEvent):
        while not isinstance(key := next(events), yaml.MappingEndEvent):
            yield str(_value(events, key, is_kept=isinstance(key, yaml.ScalarEvent))), next(events)


def _value(events: Iterator[Any], start: Any, *, is_kept: bool, levels: int = 3) -> Any:
    """A value down to an entry's list of URLs. What is deeper, or not kept, is passed over."""
    if not isinstance(start, yaml.CollectionStartEvent):
        return getattr(start, "value", None)
    if is_kept and levels and isinstance(start, yaml.MappingStartEvent):
        return {
            key: _value(events, event, is_kept=key == "urls", levels=levels - 1) for key, event in _pairs(events, start)
        }
    if is_kept and levels:
        items = []
        while not isinstance(event := next(events), yaml.SequenceEndEvent):
            items.append(_value(events, event, is_kept=True, levels=levels - 1))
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
