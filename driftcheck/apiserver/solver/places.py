"""The parts of a value, as a reader finds them once its defaults are filled in."""

from collections.abc import Callable

from driftcheck.apiserver import nodes
from driftcheck.apiserver.cel.tree import Call, Expr, ListOf
from driftcheck.apiserver.coerce import apply_defaults
from driftcheck.apiserver.readings import differences
from driftcheck.apiserver.solver import formulas
from driftcheck.apiserver.solver.formulas import (
    DEFINED,
    FALSE,
    KEY,
    NULL,
    STORED,
    TRUE,
    WRITTEN,
    Formula,
    Path,
    any_of,
    at_least,
    both,
    either,
    fact,
    negated,
)
from driftcheck.apiserver.solver.scalars import ENUM, SIZE, TYPE
from driftcheck.apiserver.solver.terms import Known, Place, known, literal, subject_of
from driftcheck.model import Schema
from driftcheck.values import identity

Cases = list[tuple[Formula, Expr]]
"""What a value is, under conditions that exclude each other. Where none holds, there is no value."""
Member = Callable[[Expr | None, Expr], Formula]
"""A condition on an entry, given its key if it is a map's, and its value."""

_TEXT: Schema = {"type": "string"}


def place(path: Path, writer: Schema, reader: Schema) -> Place:
    return Place("other" if any(differences(writer, reader)) else "", path, writer, reader)


def below(node: Schema, step: str | int) -> Schema | None:
    """The node for one step of a path."""
    if isinstance(step, str):
        return nodes.child(node, step)
    if step == KEY:
        return _TEXT
    return nodes.others(node) if node.get("type") == "object" else nodes.items(node)


def step_into(parent: Place, step: str | int) -> Place | None:
    """None where either schema drops what stands there."""
    writer, reader = below(parent.writer, step), below(parent.reader, step)
    if writer is None or reader is None or writer is nodes.FORBIDDEN:
        return None
    return (
        place((*parent.path, step), writer, reader) if parent.name else Place("", (*parent.path, step), writer, reader)
    )


def is_kind(value: Place, *kinds: str) -> Formula:
    possible = nodes.kinds(value.writer)
    if possible <= set(kinds):
        return TRUE
    return any_of(fact(TYPE, value.path, kind) for kind in kinds if kind in possible)


def unknown(value: Expr, about: object) -> Formula:
    """A statement that the search can only tell from others."""
    return fact(DEFINED, Call("@unknown", (value, literal(identity(about)))))


def field(parent: Place | Known, name: str) -> Cases:
    node = nodes.child(parent.reader, name)
    if node is None:
        return []
    if isinstance(parent, Known):
        value = parent.value.get(name) if isinstance(parent.value, dict) else None
        return [] if value is None else [(TRUE, known(value, node))]
    found = step_into(parent, name)
    default = nodes.fields(parent.reader).get(name, {}).get("default")
    if found is None:
        return [] if default is None else [(TRUE, known(apply_defaults(default, node), node))]
    written, null = fact(WRITTEN, found.path), _written_null(found)
    filled_in = nodes.fields(parent.writer).get(name, {}).get("default")
    if parent.path[0] == STORED and filled_in is not None:
        default = apply_defaults(filled_in, found.writer)  # It has become part of the stored object.
    if default is None:
        return [(written, found)]
    is_unset = both(negated(written), negated(null) if "nullable" in node else TRUE)
    return [(is_unset, known(apply_defaults(default, node), node)), (written, found)]


def _written_null(value: Place) -> Formula:
    return fact(NULL, value.path) if "nullable" in value.writer else FALSE


def is_null(parent: Place | Known, name: str) -> Formula:
    if isinstance(parent, Known):
        return TRUE if isinstance(parent.value, dict) and parent.value.get(name, 0) is None else FALSE
    found = step_into(parent, name)
    return _written_null(found) if found and "nullable" in found.reader else FALSE


def has(parent: Place | Known, name: str) -> Formula:
    """As CEL has it, to which a null is not there."""
    cases = field(parent, name)
    if len(cases) == 2 and is_null(parent, name) is FALSE:
        return TRUE
    return any_of(condition for condition, _ in cases)


def has_fixed_fields(holder: Place) -> bool:
    return holder.writer.get("type") == "object" and nodes.others(holder.writer) is None


def members(holder: Expr) -> list[tuple[Formula, Expr | None, Expr]] | None:
    """Each entry with its condition, key and value, where they can be listed."""
    if isinstance(holder, ListOf) and not holder.optional:
        return [(TRUE, None, item) for item in holder.items]
    if isinstance(holder, Known) and isinstance(holder.value, list):
        return [(TRUE, None, known(item, nodes.items(holder.reader))) for item in holder.value]
    if isinstance(holder, Known) and isinstance(holder.value, dict):
        names = list(holder.value)
    elif isinstance(holder, Place) and has_fixed_fields(holder):
        names = list(nodes.fields(holder.writer) | nodes.defaults(holder.reader))
    else:
        return None
    return [(condition, literal(name), value) for name in names for condition, value in field(holder, name)]


def is_countable(holder: Expr, *, with_nulls: bool = True) -> bool:
    """Whether `count` can speak of all its entries. It knows of none that is null, or that the writer declares."""
    if members(holder) is not None:
        return True
    if not isinstance(holder, Place) or holder.writer.get("type") not in ("array", "object"):
        return False
    entry = step_into(holder, 0)
    return entry is not None and not nodes.fields(holder.writer) and not (with_nulls and "nullable" in entry.writer)


def count(number: int, holder: Expr, meets: Member) -> Formula:
    """That at least so many entries meet the condition."""
    if (listed := members(holder)) is not None:
        return at_least(number, (both(condition, meets(key, value)) for condition, key, value in listed))
    assert isinstance(holder, Place)
    is_map = holder.writer.get("type") == "object"

    def condition(entry: int) -> Formula:
        value = step_into(holder, entry)
        key = Place("", (*holder.path, entry, KEY), _TEXT, _TEXT) if is_map else None
        return FALSE if value is None else meets(key, value)

    return formulas.entries(number, holder.path, condition)


def every(holder: Expr, meets: Member) -> Formula:
    return negated(count(1, holder, lambda key, value: negated(meets(key, value))))


def size_at_least(value: Place, size: int) -> Formula:
    if size <= 0:
        return TRUE
    if value.writer.get("type") != "object":
        return fact(SIZE, value.path, size)
    if nodes.others(value.writer) is None:
        names = nodes.fields(value.writer) | nodes.defaults(value.reader)
        return at_least(size, (either(has(value, name), is_null(value, name)) for name in names))
    is_as_written = not nodes.defaults(value.reader) and nodes.others(value.reader) is not None
    return fact(SIZE, value.path, size) if is_as_written else unknown(value, size)


def is_one_of(term: Expr, values: list[object]) -> Formula:
    whole = (int(value) if isinstance(value, float) and value.is_integer() else value for value in values)
    return fact(ENUM, subject_of(term), frozenset(map(identity, whole))) if values else FALSE
