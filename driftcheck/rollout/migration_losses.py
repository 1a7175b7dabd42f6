"""Find the fields that objects would lose if they were stored in another version of their CRD."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from driftcheck.apiserver import nodes
from driftcheck.apiserver.coerce import apply_defaults
from driftcheck.model import ITEMS, VALUES, Schema, Steps, format_path
from driftcheck.values import json_equal


@dataclass(frozen=True)
class Loss:
    """What can be lost at one place in an object, and below it."""

    source: Schema
    """The schema of this place in the version that objects are stored in."""
    is_dropped: bool = False
    drops_null: bool = False
    below: dict[str | int, "Loss"] = field(default_factory=dict)
    declared: tuple[str, ...] = ()
    """The names that have a schema of their own, and so are not among the `VALUES` of `below`."""

    @property
    def default(self) -> Any:
        """The value that the server fills in. Nobody can remove it from an object, so it is not in the way."""
        return apply_defaults(self.source["default"], self.source) if "default" in self.source else None


def compare_schemas(source: Schema, destinations: list[Schema]) -> Loss | None:
    """Work out what `source` keeps and one of the destinations prunes. Return None if they all keep everything."""
    destinations = [node for node in destinations if node is not nodes.ANYTHING and not json_equal(node, source)]
    if not destinations or source is nodes.FORBIDDEN:
        return None
    schemas = [source, *destinations]
    declared = tuple(sorted({name for node in schemas for name in nodes.fields(node)}))
    steps: list[str | int] = [*declared, VALUES] if "object" in nodes.kinds(source) else []
    if "array" in nodes.kinds(source) and any("items" in node for node in schemas):
        steps.append(ITEMS)
    below = {}
    for step in steps:
        child = nodes.child(source, step)
        if child is None or child is nodes.FORBIDDEN:
            continue
        kept = [other for node in destinations if (other := nodes.child(node, step)) is not None]
        if loss := compare_schemas(child, kept) if len(kept) == len(destinations) else Loss(child, is_dropped=True):
            below[step] = loss
    drops_null = "nullable" in source and any("nullable" not in node for node in destinations)
    return Loss(source, drops_null=drops_null, below=below, declared=declared) if below or drops_null else None


def list_paths(loss: Loss, steps: Steps = ()) -> Iterator[str]:
    """List every place that can be lost, as reports write it."""
    if loss.is_dropped:
        yield format_path(steps)
    elif loss.drops_null:
        yield f"a null at {format_path(steps)}"
    for step, inner in loss.below.items():
        yield from list_paths(inner, (*steps, step))


def find_in_object(loss: Loss, value: Any, steps: Steps = ()) -> Iterator[str]:
    """List the places that one object would lose. `finder_template` asks the same of a cluster."""
    if loss.is_dropped:
        if "default" not in loss.source or not json_equal(value, loss.default):
            yield format_path(steps)
    elif value is None and loss.drops_null:
        yield format_path(steps)
    elif isinstance(value, list) and ITEMS in loss.below:
        for item in value:
            yield from find_in_object(loss.below[ITEMS], item, (*steps, ITEMS))
    elif isinstance(value, dict):
        for name, entry in value.items():
            if inner := loss.below.get(name if name in loss.declared else VALUES):
                yield from find_in_object(inner, entry, (*steps, name))


def finder_template(loss: Loss) -> str:
    """Write the Go template with which `kubectl get` prints each object and field in the way, and no value."""
    label = '{{$o := .metadata.name}}{{with .metadata.namespace}}{{$o = print . "/" $o}}{{end}}{{$p := ""}}'
    return "{{range .items}}" + label + _template(loss) + "{{end}}"


_REPORT = "{{println $o $p}}"


def _template(loss: Loss) -> str:
    """Write the part for one place. The dot is its value, `$p` its path and `$o` the object's name."""
    if loss.is_dropped:
        if "default" in loss.source:
            return _when(f'ne (printf "%#v" .) {_quote(_go_syntax(loss.default))}', _REPORT)
        return _REPORT
    text = _when('eq (printf "%T" .) "<nil>"', _REPORT) if loss.drops_null else ""
    if ITEMS in loss.below:
        items = '{{range .}}{{$p := print $p "[]"}}' + _template(loss.below[ITEMS]) + "{{end}}"
        text += _when_type(loss, "[]interface {}", items)
    names_by_part: dict[str, list[str]] = {}
    for step, inner in loss.below.items():
        if isinstance(step, str):
            names_by_part.setdefault(_template(inner), []).append(step)
    parts = [_when(_is_one_of(names), part) for part, names in names_by_part.items()]
    if VALUES in loss.below:
        others = _template(loss.below[VALUES])
        parts.append(_when(f"not ({_is_one_of(list(loss.declared))})", others) if loss.declared else others)
    if parts:
        fields = '{{range $k, $v := .}}{{$p := print $p "." $k}}' + "".join(parts) + "{{end}}"
        text += _when_type(loss, "map[string]interface {}", fields)
    return text


def _when(condition: str, part: str) -> str:
    return "{{if " + condition + "}}" + part + "{{end}}"


def _when_type(loss: Loss, go_type: str, part: str) -> str:
    """Test the value's type where the schema leaves it open, since `range` fails on a scalar."""
    return part if "type" in loss.source else _when(f'eq (printf "%T" .) {_quote(go_type)}', part)


def _is_one_of(names: list[str]) -> str:
    return "eq $k " + " ".join(map(_quote, names))


def _quote(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _go_syntax(value: Any) -> str:
    """Write a JSON value as Go's `%#v` does. Where the two differ, a default counts as being in the way."""
    if isinstance(value, dict):
        entries = (f"{_quote(name)}:{_go_syntax(value[name])}" for name in sorted(value))
        return "map[string]interface {}{" + ", ".join(entries) + "}"
    if isinstance(value, list):
        return "[]interface {}{" + ", ".join(map(_go_syntax, value)) + "}"
    return json.dumps(value, ensure_ascii=False)
