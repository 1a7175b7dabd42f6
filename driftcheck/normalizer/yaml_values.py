"""Parse one YAML document into plain values, from libyaml's events and under Kubernetes' rules."""

from collections.abc import Callable
from typing import Any, NamedTuple

import yaml
from yaml import AliasEvent, DocumentEndEvent, MappingStartEvent, ScalarEvent, SequenceStartEvent

from driftcheck import limits
from driftcheck.model import Steps
from driftcheck.normalizer import scalars

_NO_KEY: Any = object()
_MERGE: Any = object()
_MOST_DUPLICATES = 100
"""Repeated keys at the top are all kept, because each may start another object."""
_STANDARD_TAG = "tag:yaml.org,2002:"
_MERGE_TAGS = (f"{_STANDARD_TAG}merge", "!")
_MERGE_NEEDS = "<< needs a mapping, or a list of mappings that is written in place"

OTHER_LINE_ENDS = "\r\x85\u2028\u2029"
"""libyaml starts a line after each of these. Editors and git do not."""
TOO_DEEP = f"it nests deeper than the limit of {limits.NESTING} levels"
TOO_MANY = f"it holds more than the limit of {limits.NODES:,} values, with aliases expanded; {limits.HOW_TO_RAISE}"


class YamlError(Exception):
    """A document cannot be parsed, or is over a limit."""

    def __init__(self, problem: str, line: int) -> None:
        super().__init__(problem)
        self.line = line
        """From 0, within the document."""


class ParsedYaml(NamedTuple):
    """A document's value, with its size and its repeated keys."""

    value: Any
    nodes: int
    duplicate_keys: list[tuple[Steps, int]]
    """Each repeated key with its line."""
    height: int = 0
    has_anchors: bool = False
    ignored_from: int | None = None
    """The line at which the document ends, if more follows. kubectl ignores the rest."""


def parse(
    text: str,
    most_nodes: int = limits.NODES,
    resolve: Callable[[str], Any] = scalars.resolve,
    given: dict[str, ParsedYaml] | None = None,
) -> ParsedYaml:
    """Parse one YAML document. Raises YamlError.

    `resolve` gives a plain scalar its value. An alias may name one of `given`, which is then taken out of it.
    """
    try:
        return _build_value(yaml.CBaseLoader(text.encode()), most_nodes, resolve, given or {})
    except yaml.MarkedYAMLError as error:
        problem = " ".join(filter(None, (error.problem, error.context)))
        problem = TOO_DEEP if "nesting depth" in problem else problem  # Newer libyaml has a limit of its own.
        raise YamlError(problem, error.problem_mark.line if error.problem_mark else 0) from None
    except yaml.reader.ReaderError as error:
        raise YamlError(error.reason, text.encode().count(b"\n", 0, error.position)) from None
    except UnicodeDecodeError:
        raise YamlError("a tag holds an escape that is not UTF-8", 0) from None


def _build_value(
    parser: Any, most_nodes: int, resolve: Callable[[str], Any], given: dict[str, ParsedYaml]
) -> ParsedYaml:
    """Build the document's value from the parser's events."""
    # One flat loop with local names: most of a check's own time is spent here.
    next_event = parser.get_event
    next_event()
    if not isinstance(next_event(), yaml.DocumentStartEvent):
        return ParsedYaml(None, 0, [])
    top: list[Any] = []
    current: Any = top
    key = _NO_KEY
    stack: list[tuple[Any, Any, str | None, int, int]] = []
    open_anchors: dict[str, int] = {}
    anchors: dict[str, tuple[Any, int, int]] = {}
    plain: dict[str, Any] = {}
    merged: set[tuple[int, str]] = set()
    duplicates: list[tuple[Steps, int]] = []
    nodes = deepest = 0
    try:
        while True:
            event = next_event()
            kind = type(event)
            if kind is ScalarEvent:
                nodes += 1
                value = event.value
                is_merge = value == "<<" and key is _NO_KEY and type(current) is dict and _can_merge(event)
                if event.tag is not None:
                    if event.tag.startswith(_STANDARD_TAG):
                        value = scalars.resolve_tagged(event.tag.removeprefix(_STANDARD_TAG), value)
                elif not event.style:
                    if value in plain:
                        value = plain[value]
                    else:
                        plain[value] = value = resolve(value)
                if event.anchor:
                    anchors[event.anchor] = (value, 1, 0)
                    open_anchors.pop(event.anchor, None)
                if is_merge:
                    key = _MERGE
                    continue
            elif kind is MappingStartEvent or kind is SequenceStartEvent:
                stack.append((current, key, event.anchor, nodes, deepest))
                deepest = len(stack)
                if deepest > limits.NESTING:
                    raise ValueError(TOO_DEEP)
                if event.anchor:
                    anchors.pop(event.anchor, None)
                    open_anchors[event.anchor] = deepest
                nodes += 1
                current, key = {} if kind is MappingStartEvent else [], _NO_KEY
                continue
            elif kind is AliasEvent:
                if event.anchor in given:
                    value, size, _, height, *_ = given.pop(event.anchor)
                elif event.anchor in anchors:
                    value, size, height = anchors[event.anchor]
                else:
                    raise ValueError(f"the alias *{event.anchor} has no complete anchor before it")
                if key is _MERGE and type(value) is list:
                    raise ValueError(_MERGE_NEEDS)
                nodes += size
                deepest = max(deepest, len(stack) + height)
                if deepest > limits.NESTING:
                    raise ValueError(TOO_DEEP)
            elif kind is DocumentEndEvent:
                return ParsedYaml(top[0], nodes, duplicates, deepest, bool(anchors), _line_of_rest(parser, event))
            else:
                value = current
                current, key, anchor, nodes_before, deepest_before = stack.pop()
                # An anchor of the same name inside this value came later, and so it stands.
                if anchor and open_anchors.get(anchor) == len(stack) + 1:
                    del open_anchors[anchor]
                    anchors[anchor] = (value, nodes - nodes_before, deepest - len(stack))
                if deepest_before > deepest:
                    deepest = deepest_before
            if nodes > most_nodes:
                raise ValueError(TOO_MANY)

            if type(current) is list:
                current.append(value)
            elif key is _NO_KEY:
                key = value if type(value) is str else scalars.key_text(value)
                if key in current and (id(current), key) not in merged:  # noqa: SIM102
                    if len(duplicates) < _MOST_DUPLICATES or len(stack) == 1:
                        duplicates.append(((*_stack_keys(stack), key), event.start_mark.line))
            elif key is _MERGE:
                merged.update((id(current), name) for name in _apply_merge_key(current, value))
                key = _NO_KEY
            else:
                current[key] = value
                key = _NO_KEY
    except ValueError as error:
        raise YamlError(str(error), event.start_mark.line) from None


def _stack_keys(stack: list[Any]) -> Steps:
    """Return the keys that lead to the container that is being built."""
    return tuple(len(parent) if type(parent) is list else str(key) for parent, key, *_ in stack[1:])


def _can_merge(event: Any) -> bool:
    """Tell whether a `<<` is a merge key. A quoted one is ordinary text, unless its tag says otherwise."""
    return event.tag in _MERGE_TAGS or (event.tag is None and not event.style)


def _line_of_rest(parser: Any, end: Any) -> int | None:
    """Return the line on which the document ended, if anything but comments follows it."""
    try:
        if isinstance(parser.get_event(), yaml.StreamEndEvent):
            return None
    except yaml.MarkedYAMLError:
        pass
    return int(end.end_mark.line)


def _apply_merge_key(target: dict[str, Any], value: Any) -> list[str]:
    """Merge the value of `<<` into a mapping and return its keys. Unlike in YAML 1.1, they replace earlier ones."""
    sources = value if isinstance(value, list) else [value]
    if not all(isinstance(source, dict) for source in sources):
        raise ValueError(_MERGE_NEEDS)
    for source in reversed(sources):
        target.update(source)
    return [name for source in sources for name in source]
