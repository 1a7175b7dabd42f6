"""Parse a rule's text into a tree. The CEL library parses; the field numbers are those of cel.expr's syntax.proto."""

from __future__ import annotations

import re
import struct
from functools import cache, lru_cache

from cel_expr_python import cel  # type: ignore[import-untyped, unused-ignore]

from driftcheck.apiserver.cel.tree import Call, Expr, Has, ListOf, Literal, Macro, MapOf, Name, Select
from driftcheck.apiserver.cel.wire import ProtoMessage

LONGEST_RULE = 100_000
"""In characters. The server's parser has the same limit."""
_DEEPEST = 100
_VARIABLES = {
    **{(name, 2): 1 for name in ("all", "exists", "exists_one", "map", "filter", "sortBy")},
    ("map", 3): 1,
    **{(name, 3): 2 for name in ("all", "exists", "exists_one", "existsOne")},
    **{(name, count): 2 for name in ("transformList", "transformMap", "transformMapEntry") for count in (3, 4)},
}
"""How many variables a macro binds, by its name and number of arguments."""


class UnreadableRuleError(Exception):
    """driftcheck cannot parse this rule. The message says why, in a phrase."""


class MalformedRuleError(UnreadableRuleError):
    """The rule has a syntax error, so the server cannot parse it either."""


def parse(rule: str) -> Expr:
    """Parse a rule into its tree, which is cached. Raises UnreadableRuleError."""
    found = _parse_cached(rule)
    if isinstance(found, UnreadableRuleError):
        raise type(found)(*found.args)
    return found


@lru_cache(maxsize=20_000)
def _parse_cached(rule: str) -> Expr | UnreadableRuleError:
    """Return the rule's tree or its error, so that both are cached."""
    if len(rule) > LONGEST_RULE:
        return MalformedRuleError(f"it has {len(rule):,} characters, and the limit is {LONGEST_RULE:,}")
    try:
        serialized = _build_parser().compile(rule.encode(errors="replace").decode(), disable_check=True).serialize()
        return _read_expr(ProtoMessage(serialized).inner(2).inner(2), 0)
    except RuntimeError as error:
        return _translate_error(str(error))
    except UnreadableRuleError as error:
        return error


@cache
def _build_parser() -> cel.Env:
    # Without its macros the library leaves them as calls, which are easier to read than what they expand to.
    return cel.NewEnv(config=cel.NewEnvConfigFromYaml("{stdlib: {disable_macros: true}, extensions: [name: optional]}"))


def _translate_error(message: str) -> UnreadableRuleError:
    """Turn the CEL library's error message into the matching exception."""
    if "recursion limit" in message.partition("\n")[0]:
        return UnreadableRuleError("it is nested over 32 deep, which is more than driftcheck's CEL parser takes")
    found = re.search(r"<input>:(\d+):(\d+): (?:Syntax error: )?(.*?)(?: \[INVALID_ARGUMENT\])?$", message, re.M)
    if not found:
        return UnreadableRuleError(message.partition("\n")[0][:200])
    line = "" if found[1] == "1" else f"line {found[1]}, "
    return MalformedRuleError(f"{found[3][:200]} ({line}column {found[2]})")


def _read_expr(message: ProtoMessage, depth: int) -> Expr:
    """Convert a protobuf expression to a tree."""
    if depth > _DEEPEST:
        raise UnreadableRuleError(f"it is nested over {_DEEPEST} deep")

    def below(inner: ProtoMessage) -> Expr:
        return _read_expr(inner, depth + 1)

    kind = max(message.chunks)
    node = message.inner(kind)
    match kind:
        case 3:
            return _read_literal(node)
        case 4:
            return Name(node.text(1))
        case 5:
            return Select(below(node.inner(1)), node.text(2))
        case 6:
            target = below(node.inner(1)) if 1 in node.chunks else None
            return _build_call(node.text(2), tuple(map(below, node.repeated(3))), target)
        case 7:
            return ListOf(tuple(map(below, node.repeated(1))), frozenset(node.packed(2)))
        case 8 if node.text(1):
            raise UnreadableRuleError(f"it builds a {node.text(1)[:80]} message")
        case 8:
            entries = node.repeated(2)
            keys, values = (tuple(below(entry.inner(field)) for entry in entries) for field in (3, 4))
            return MapOf(keys, values, frozenset(at for at, entry in enumerate(entries) if entry.numbers.get(5)))
    return _build_binding(node.text(3), below(node.inner(4)), below(node.inner(7)))


def _read_literal(node: ProtoMessage) -> Literal:
    [field] = [*node.numbers, *node.chunks]
    number = node.numbers.get(field, 0)
    match field:
        case 2:
            return Literal("bool", bool(number))
        case 3:
            return Literal("int", number - (number >> 63 << 64))
        case 4:
            return Literal("uint", number)
        case 5:
            return Literal("double", struct.unpack("<d", node.raw(field))[0])
        case 6:
            return Literal("string", node.text(field))
        case 7:
            return Literal("bytes", node.raw(field))
    return Literal("null_type", None)


def _build_call(function: str, args: tuple[Expr, ...], target: Expr | None) -> Expr:
    """Build the node for a call, which may be has() or a macro."""
    match function, args, target:
        case "has", (Select(operand, field),), None:
            return Has(operand, field)
        case "has", (_,), None:
            raise MalformedRuleError("has() takes a field, as in has(self.name)")
        case "_?_:_", (_, Call("optional.of", (Macro("@bind") as bound,)), _), None:
            return _restore_macro("optMap", bound)
        case "_?_:_", (_, Macro("@bind") as bound, _), None:
            return _restore_macro("optFlatMap", bound)
    count = _VARIABLES.get((function, len(args)))
    if target is None or count is None:
        return Call(function, args, target)
    variables = tuple(arg.name for arg in args[:count] if isinstance(arg, Name))
    if len(set(variables)) < count:
        raise MalformedRuleError(f"{function}() must start with {'a name' if count == 1 else 'two different names'}")
    return Macro(function, target, variables, args[count:])


def _build_binding(variable: str, value: Expr, body: Expr) -> Expr:
    """Build the node for a binding that the library made.

    It expands optMap and optFlatMap whatever it is told: to a ?: around a binding, inside another.
    """
    if variable == "@target" and isinstance(body, Macro):
        return Macro(body.name, value, body.variables, body.args)
    return Macro("@bind", value, (variable,), (body,))


def _restore_macro(name: str, bound: Macro) -> Macro:
    """Rebuild the optMap or optFlatMap that the library expanded."""
    assert isinstance(bound.target, Call) and bound.target.target  # It is `optional.value()`.
    return Macro(name, bound.target.target, bound.variables, bound.args)
