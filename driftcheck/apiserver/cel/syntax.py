"""From a rule's text to its tree. The CEL library parses; the field numbers are those of cel.expr's syntax.proto."""

from __future__ import annotations

import re
import struct
from functools import cache, lru_cache

from cel_expr_python import cel  # type: ignore[import-untyped, unused-ignore]

from driftcheck.apiserver.cel.tree import Call, Expr, Has, ListOf, Literal, Macro, MapOf, Name, Select
from driftcheck.apiserver.cel.wire import Message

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


class UnreadableError(Exception):
    """There is no tree for this rule. The message says why, in a phrase."""


class MalformedError(UnreadableError):
    """The server cannot parse it either."""


def parse(rule: str) -> Expr:
    """The rule's tree, worked out once. Raises UnreadableError."""
    found = _parsed(rule)
    if isinstance(found, UnreadableError):
        raise type(found)(*found.args)
    return found


@lru_cache(maxsize=20_000)
def _parsed(rule: str) -> Expr | UnreadableError:
    if len(rule) > LONGEST_RULE:
        return MalformedError(f"it has {len(rule):,} characters, and the limit is {LONGEST_RULE:,}")
    try:
        serialized = _parser().compile(rule.encode(errors="replace").decode(), disable_check=True).serialize()
        return _expr(Message(serialized).inner(2).inner(2), 0)
    except RuntimeError as error:
        return _explained(str(error))
    except UnreadableError as error:
        return error


@cache
def _parser() -> cel.Env:
    # Without its macros the library leaves them as calls, which are easier to read than what they expand to.
    return cel.NewEnv(config=cel.NewEnvConfigFromYaml("{stdlib: {disable_macros: true}, extensions: [name: optional]}"))


def _explained(message: str) -> UnreadableError:
    if "recursion limit" in message.partition("\n")[0]:
        return UnreadableError("it is nested over 32 deep, which is more than driftcheck's CEL parser takes")
    found = re.search(r"<input>:(\d+):(\d+): (?:Syntax error: )?(.*?)(?: \[INVALID_ARGUMENT\])?$", message, re.M)
    if not found:
        return UnreadableError(message.partition("\n")[0][:200])
    line = "" if found[1] == "1" else f"line {found[1]}, "
    return MalformedError(f"{found[3][:200]} ({line}column {found[2]})")


def _expr(message: Message, depth: int) -> Expr:
    if depth > _DEEPEST:
        raise UnreadableError(f"it is nested over {_DEEPEST} deep")

    def below(inner: Message) -> Expr:
        return _expr(inner, depth + 1)

    kind = max(message.chunks)
    node = message.inner(kind)
    match kind:
        case 3:
            return _literal(node)
        case 4:
            return Name(node.text(1))
        case 5:
            return Select(below(node.inner(1)), node.text(2))
        case 6:
            target = below(node.inner(1)) if 1 in node.chunks else None
            return _call(node.text(2), tuple(map(below, node.repeated(3))), target)
        case 7:
            return ListOf(tuple(map(below, node.repeated(1))), frozenset(node.packed(2)))
        case 8 if node.text(1):
            raise UnreadableError(f"it builds a {node.text(1)[:80]} message")
        case 8:
            entries = node.repeated(2)
            keys, values = (tuple(below(entry.inner(field)) for entry in entries) for field in (3, 4))
            return MapOf(keys, values, frozenset(at for at, entry in enumerate(entries) if entry.numbers.get(5)))
    return _binding(node.text(3), below(node.inner(4)), below(node.inner(7)))


def _literal(node: Message) -> Literal:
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


def _call(function: str, args: tuple[Expr, ...], target: Expr | None) -> Expr:
    match function, args, target:
        case "has", (Select(operand, field),), None:
            return Has(operand, field)
        case "has", (_,), None:
            raise MalformedError("has() takes a field, as in has(self.name)")
        case "_?_:_", (_, Call("optional.of", (Macro("@bind") as bound,)), _), None:
            return _unexpanded("optMap", bound)
        case "_?_:_", (_, Macro("@bind") as bound, _), None:
            return _unexpanded("optFlatMap", bound)
    count = _VARIABLES.get((function, len(args)))
    if target is None or count is None:
        return Call(function, args, target)
    variables = tuple(arg.name for arg in args[:count] if isinstance(arg, Name))
    if len(set(variables)) < count:
        raise MalformedError(f"{function}() must start with {'a name' if count == 1 else 'two different names'}")
    return Macro(function, target, variables, args[count:])


def _binding(variable: str, value: Expr, body: Expr) -> Expr:
    """The library expands optMap and optFlatMap whatever it is told: to a ?: around a binding, inside another."""
    if variable == "@target" and isinstance(body, Macro):
        return Macro(body.name, value, body.variables, body.args)
    return Macro("@bind", value, (variable,), (body,))


def _unexpanded(name: str, bound: Macro) -> Macro:
    assert isinstance(bound.target, Call) and bound.target.target  # It is `optional.value()`.
    return Macro(name, bound.target.target, bound.variables, bound.args)
