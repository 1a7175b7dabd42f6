"""Check a rule's constants as the server does once the types fit: patterns, conversions and format strings."""

import re

from driftcheck.apiserver import patterns
from driftcheck.apiserver.cel.checker import TypedExpr
from driftcheck.apiserver.cel.declarations import CelEnvironment
from driftcheck.apiserver.cel.tree import ListOf, Literal, MapOf
from driftcheck.apiserver.cel.types import CelUndecidedError
from driftcheck.values import quote_value

_DECIMAL = r"(\d+(\.\d*)?|\.\d+)"
# All that Go reads, and a little more: only a text that does not match is sure to be refused.
_CONVERTIBLE = {
    "duration": rf"[-+]?(0|({_DECIMAL}(ns|us|\u00b5s|\u03bcs|ms|s|m|h))+)",
    "timestamp": r"\d{4}-(0[1-9]|1[0-2])-([0-2]\d|3[01])T[0-2]?\d:[0-5]\d:[0-5]\d([.,]\d+)?(Z|[-+]\d\d:\d\d)",
    "int": r"[-+]?\d+",
    "uint": r"\d+",
    "double": rf"(?i)[-+]?({_DECIMAL}(e[-+]?\d+)?|0x.+|inf|infinity|nan)",
    "bool": r"[01tTfF]|true|True|TRUE|false|False|FALSE",
}
_PRINTABLE = ("list", "map", "int", "uint", "double", "bool", "string", "timestamp", "bytes", "duration", "type")
_FORMAT_CLAUSES = {
    "s": (*_PRINTABLE, "null_type"),
    **dict.fromkeys("do", ("int", "uint")),
    **dict.fromkeys("fe", ("double", "string")),
    **dict.fromkeys("xX", ("int", "uint", "string", "bytes")),
    "b": ("int", "uint", "bool"),
}


def find_literal_error(typed: TypedExpr, environment: CelEnvironment, *, may_mix: bool = False) -> str | None:
    """Return the first error in the constants of the expression or its parts, or None."""
    may_mix = may_mix or typed.function == "format"
    fault = (
        _find_argument_error(typed, environment) if typed.function else None if may_mix else _find_mixed_items(typed)
    )
    for part in typed.parts:
        fault = fault or find_literal_error(part, environment, may_mix=may_mix)
    return fault


def _find_mixed_items(typed: TypedExpr) -> str | None:
    """Return the error for a list or map literal whose items differ in type, or None."""
    if not isinstance(typed.expr, ListOf | MapOf):
        return None
    first_value = len(typed.expr.keys) if isinstance(typed.expr, MapOf) else 0
    kinds = [
        part.type.params[0] if index - first_value in typed.expr.optional and part.type.params else part.type
        for index, part in enumerate(typed.parts)
    ]
    for side in (kinds[:first_value], kinds[first_value:]):
        if other := next((kind for kind in side if kind != side[0]), None):
            return f"a {typed.type.name} that is written out cannot mix {side[0]} and {other}"
    return None


def _find_argument_error(call: TypedExpr, environment: CelEnvironment) -> str | None:
    """Return the error for a constant argument that the function cannot take, or None."""
    texts = [part.expr.value if isinstance(part.expr, Literal) else None for part in call.parts]
    match call.function, texts:
        case "matches" | "find" | "findAll", [_, str(pattern), *_] if fault := patterns.find_error(pattern):
            return f"the pattern {quote_value(pattern, 40)} is not RE2 ({fault[:80]})"
        case name, [str(text)] if name in _CONVERTIBLE and not re.fullmatch(_CONVERTIBLE[name], text):
            return f"{quote_value(text, 40)} is not a valid {name}"
        case name, [None] if name in _CONVERTIBLE and _is_converted_constant(call.parts[0]):
            raise CelUndecidedError("it converts a constant twice")
        case "duration", [int()]:
            return "duration() takes a text such as '1h', not a number"
        case "format", [str(text), _] if isinstance(call.parts[1].expr, ListOf) and environment.kube >= (1, 31):
            return _find_format_error(text, call.parts[1].parts)
    return None


def _is_converted_constant(typed: TypedExpr) -> bool:
    """Tell whether it is a conversion of a constant.

    The server runs those beforehand, and refuses a rule if one fails.
    """
    is_conversion = typed.function in (*_CONVERTIBLE, "string", "bytes", "dyn")
    return is_conversion and (isinstance(typed.parts[0].expr, Literal) or _is_converted_constant(typed.parts[0]))


def _find_format_error(text: str, values: tuple[TypedExpr, ...]) -> str | None:
    """Return the error for a format string whose clauses do not fit its values, or None."""
    clauses = [found[2] for found in re.finditer(r"%(?:%|(\.\d+)?(.?))", text, re.S) if found[0] != "%%"]
    if len(clauses) != len(values):
        return f"format() has {len(clauses)} % clauses for {len(values)} values"
    for clause, value in zip(clauses, values, strict=True):
        if clause not in _FORMAT_CLAUSES or value.type.name not in ("dyn", *_FORMAT_CLAUSES[clause]):
            return f"format() cannot print a value of type {value.type} with {quote_value('%' + clause)}"
    return None
