"""Build formulas about the fields and entries of a value, as a reader finds them once its defaults are filled in."""

from collections.abc import Callable

from driftcheck.apiserver import nodes
from driftcheck.apiserver.cel.tree import Call, Expr, ListOf
from driftcheck.apiserver.coerce import apply_defaults
from driftcheck.apiserver.readings import find_differences
from driftcheck.model import Schema
from driftcheck.values import canonical_json
from driftcheck.witness.solver import formulas
from driftcheck.witness.solver.formulas import (
    DEFINED,
    FALSE,
    KEY,
    NULL,
    STORED,
    TRUE,
    WRITTEN,
    Formula,
    ValuePath,
    any_of,
    at_least,
    both,
    either,
    fact,
    negate,
)
from driftcheck.witness.solver.scalars import ENUM, SIZE, TYPE
from driftcheck.witness.solver.terms import ConditionList, KnownValue, ValuePlace, build_constant, literal, subject_of

Cases = list[tuple[Formula, Expr]]
"""What a value is, under conditions that exclude each other. Where none holds, there is no value."""
Member = Callable[[Expr | None, Expr], Formula]
"""A condition on an entry, given its key if it is a map's, and its value."""

_TEXT: Schema = {"type": "string"}


def build_place(path: ValuePath, writer: Schema, reader: Schema) -> ValuePlace:
    """Build the term for the value at a path, marked if the reader reads it differently than the writer."""
    return ValuePlace("other" if any(find_differences(writer, reader)) else "", path, writer, reader)


def node_below(node: Schema, step: str | int) -> Schema | None:
    """Return the schema node one step down a path, or None if the value there is dropped."""
    if isinstance(step, str):
        return nodes.child(node, step)
    if step == KEY:
        return _TEXT
    return nodes.undeclared_schema(node) if node.get("type") == "object" else nodes.items(node)


def step_into(parent: ValuePlace, step: str | int) -> ValuePlace | None:
    """Return the place one step below, or None if either schema drops what stands there."""
    if step not in parent.below:
        parent.below[step] = _build_below(parent, step)
    return parent.below[step]


def _build_below(parent: ValuePlace, step: str | int) -> ValuePlace | None:
    """Return the place one step below another, or None if no value can stand there."""
    writer, reader = node_below(parent.writer, step), node_below(parent.reader, step)
    if writer is None or reader is None or writer is nodes.FORBIDDEN:
        return None
    path = (*parent.path, step)
    return build_place(path, writer, reader) if parent.name else ValuePlace("", path, writer, reader)


def is_kind(value: ValuePlace, *kinds: str) -> Formula:
    """Build the formula that the value is of one of these kinds."""
    possible = nodes.kinds(value.writer)
    if possible <= set(kinds):
        return TRUE
    return any_of(fact(TYPE, value.path, kind) for kind in kinds if kind in possible)


def opaque_fact(value: Expr, about: object) -> Formula:
    """Build a statement that the search cannot look into, and can only tell from others."""
    return fact(DEFINED, Call("@unknown", (value, literal(canonical_json(about)))))


def field_cases(parent: ValuePlace | KnownValue, name: str) -> Cases:
    """Return the cases of a field's value: as it is written, or as its default."""
    node = nodes.child(parent.reader, name)
    if node is None:
        return []
    if isinstance(parent, KnownValue):
        value = parent.value.get(name) if isinstance(parent.value, dict) else None
        return [] if value is None else [(TRUE, build_constant(value, node))]
    found = step_into(parent, name)
    default = nodes.fields(parent.reader).get(name, {}).get("default")
    if found is None:
        return [] if default is None else [(TRUE, build_constant(apply_defaults(default, node), node))]
    written, null = fact(WRITTEN, found.path), _is_written_null(found)
    filled_in = nodes.fields(parent.writer).get(name, {}).get("default")
    if parent.path[0] == STORED and filled_in is not None:
        default = apply_defaults(filled_in, found.writer)  # It has become part of the stored object.
    if default is None:
        return [(written, found)]
    is_unset = both(negate(written), negate(null) if "nullable" in node else TRUE)
    return [(is_unset, build_constant(apply_defaults(default, node), node)), (written, found)]


def _is_written_null(value: ValuePlace) -> Formula:
    return fact(NULL, value.path) if "nullable" in value.writer else FALSE


def is_null(parent: ValuePlace | KnownValue, name: str) -> Formula:
    """Build the formula that the reader finds an explicit null in the field."""
    if isinstance(parent, KnownValue):
        return TRUE if isinstance(parent.value, dict) and parent.value.get(name, 0) is None else FALSE
    found = step_into(parent, name)
    return _is_written_null(found) if found and "nullable" in found.reader else FALSE


def has(parent: ValuePlace | KnownValue, name: str) -> Formula:
    """Build the formula for CEL's has(), to which a null is not there."""
    cases = field_cases(parent, name)
    if len(cases) == 2 and is_null(parent, name) is FALSE:
        return TRUE
    return any_of(condition for condition, _ in cases)


def has_fixed_fields(holder: ValuePlace) -> bool:
    """Tell whether the value is an object that can have only the fields that its writer declares."""
    return holder.writer.get("type") == "object" and nodes.undeclared_schema(holder.writer) is None


def list_members(holder: Expr) -> list[tuple[Formula, Expr | None, Expr]] | None:
    """Return each entry with its condition, key and value, or None if they cannot be listed."""
    if isinstance(holder, ConditionList):
        return [(condition, None, outcome) for condition, outcome in holder.outcomes]
    if isinstance(holder, ListOf) and not holder.optional:
        return [(TRUE, None, item) for item in holder.items]
    if isinstance(holder, KnownValue) and isinstance(holder.value, list):
        return [(TRUE, None, build_constant(item, nodes.items(holder.reader))) for item in holder.value]
    if isinstance(holder, KnownValue) and isinstance(holder.value, dict):
        names = list(holder.value)
    elif isinstance(holder, ValuePlace) and has_fixed_fields(holder):
        names = list(nodes.fields(holder.writer) | nodes.defaults(holder.reader))
    else:
        return None
    return [(condition, literal(name), value) for name in names for condition, value in field_cases(holder, name)]


def is_countable(holder: Expr, *, with_nulls: bool = True) -> bool:
    """Tell whether `count` can speak of all the entries. It knows of none that is null, or that the writer declares."""
    if list_members(holder) is not None:
        return True
    if not isinstance(holder, ValuePlace) or holder.writer.get("type") not in ("array", "object"):
        return False
    entry = step_into(holder, 0)
    return entry is not None and not nodes.fields(holder.writer) and not (with_nulls and "nullable" in entry.writer)


def count(number: int, holder: Expr, meets: Member) -> Formula:
    """Build the formula that at least so many entries meet the condition."""
    if (listed := list_members(holder)) is not None:
        return at_least(number, (both(condition, meets(key, value)) for condition, key, value in listed))
    assert isinstance(holder, ValuePlace)
    is_map = holder.writer.get("type") == "object"

    def condition(entry: int) -> Formula:
        value = step_into(holder, entry)
        key = ValuePlace("", (*holder.path, entry, KEY), _TEXT, _TEXT) if is_map else None
        return FALSE if value is None else meets(key, value)

    return formulas.count_entries(number, holder.path, condition)


def every(holder: Expr, meets: Member) -> Formula:
    """Build the formula that every entry meets the condition."""
    return negate(count(1, holder, lambda key, value: negate(meets(key, value))))


def size_at_least(value: ValuePlace, size: int) -> Formula:
    """Build the formula that a string, list or object has at least this size."""
    if size <= 0:
        return TRUE
    if value.writer.get("type") != "object":
        return fact(SIZE, value.path, size)
    if nodes.undeclared_schema(value.writer) is None:
        names = nodes.fields(value.writer) | nodes.defaults(value.reader)
        return at_least(size, (either(has(value, name), is_null(value, name)) for name in names))
    is_as_written = not nodes.defaults(value.reader) and nodes.undeclared_schema(value.reader) is not None
    return fact(SIZE, value.path, size) if is_as_written else opaque_fact(value, size)


def is_one_of(term: Expr, values: list[object]) -> Formula:
    """Build the formula that the term equals one of these values."""
    whole = (int(value) if isinstance(value, float) and value.is_integer() else value for value in values)
    return fact(ENUM, subject_of(term), frozenset(map(canonical_json, whole))) if values else FALSE
