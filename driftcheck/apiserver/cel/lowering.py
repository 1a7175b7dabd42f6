"""Rewrite ("lower") a rule in Kubernetes' CEL into one that the CEL library can run.

The library knows no schema, and lets nobody overload its operators. So the tree is written out again, with each value's
schema followed along: that says where a text is a time, and where `==` and `+` are a set's.
"""

import json
from collections.abc import Iterable
from typing import NamedTuple

from driftcheck.apiserver import nodes
from driftcheck.apiserver.cel.library.containers import keep_list_types
from driftcheck.apiserver.cel.library.table import FUNCTIONS, RETURN_OPTIONALS
from driftcheck.apiserver.cel.names import unescape
from driftcheck.apiserver.cel.tree import Call, Expr, Has, ListOf, Literal, Macro, MapOf, Name, Select
from driftcheck.apiserver.cel.values import CannotRunError, Reads
from driftcheck.model import Schema

BRIDGE = "driftcheck"
"""The one function through which the library calls ours: `driftcheck(name, [arguments])`."""
OLD = "driftcheck_old"
"""The variable that holds `oldSelf` in a list, or is empty."""
PLAIN_OLD = "driftcheck_plain_old"
"""The same under `optionalOldSelf`, where the server gives plain JSON: a set is then a list, and a time a text."""

# Stand-ins for the schema of a value that is not part of the object.
_ANY: Schema = {}
_SCALAR: Schema = {"type": "boolean"}
_QUANTITY: Schema = {"type": "string", "format": "quantity"}
_OPTIONAL = "optional"
_TIMES = {"date": "timestamp", "date-time": "timestamp", "duration": "duration"}

_PRECEDENCE = {"_||_": 2, "_&&_": 3, "_+_": 5, "_-_": 5, "_*_": 6, "_/_": 6, "_%_": 6}
_PRECEDENCE |= dict.fromkeys(("_==_", "_!=_", "_<_", "_<=_", "_>_", "_>=_", "@in"), 4)
_TERNARY, _UNARY, _MEMBER = 1, 7, 8
_NAMESPACES = {"sets", "lists", "strings", "optional", "format", "ip"}
_ON_SCALARS = frozenset(
    {"size", "type", "string", "bytes", "contains", "startsWith", "endsWith", "lowerAscii", "upperAscii"}
    | {"split", "trim", "strings.quote", "lists.range", "hasValue", "getFullYear"}
    | {"getMonth", "getDate", "getDayOfMonth", "getDayOfWeek", "getDayOfYear", "getHours", "getMinutes", "getSeconds"}
    | {"getMilliseconds"}
)
"""The library's own functions that neither read an object's fields nor return an object."""
_ON_ANYTHING = frozenset(
    {"dyn", "format", "distinct", "flatten", "sets.contains", "sets.equivalent", "sets.intersects"}
    | {"optional.ofNonZeroValue", "optional.unwrap", "unwrapOpt"}
)


class LoweredRule(NamedTuple):
    """A rule's text for the CEL library, and the fields that it reads."""

    text: str
    reads: Reads


class _Code(NamedTuple):
    """A piece of rewritten CEL, with the schema of its value and the precedence of its outermost operator."""

    text: str
    node: Schema = _SCALAR
    precedence: int = _MEMBER

    def within(self, precedence: int = _MEMBER) -> str:
        """Return the text, in parentheses only if it binds more loosely. The library's parser takes little nesting."""
        return self.text if self.precedence >= precedence else f"({self.text})"


_Scope = dict[str, _Code]


def lower_rule(rule: Expr, node: Schema, *, is_old_optional: bool) -> LoweredRule:
    """Rewrite a rule at a schema node into text that the CEL library can run."""
    old = _Code(f"{PLAIN_OLD}[?0]", {_OPTIONAL: _ANY}) if is_old_optional else _Code(f"{OLD}[0]", node)
    writer = _RuleWriter()
    text = writer.code(rule, {"self": _Code("self", node), "oldSelf": old}).text
    return LoweredRule(text, None if writer.reads_all else writer.reads)


class _RuleWriter:
    """A writer of rewritten CEL, which records the fields that the rule reads."""

    def __init__(self) -> None:
        self.reads: dict[str, bool] = {}
        self.reads_all = False

    def code(self, expr: Expr, scope: _Scope) -> _Code:
        """Rewrite one expression."""
        match expr:
            case Literal():
                return _write_literal(expr)
            case Name(name):
                return _convert_times(scope.get(name, _Code(name)))
            case Select(Select(Name("google"), "protobuf"), name):
                return _Code(f"google.protobuf.{name}")
            case Select(operand, field):
                return _convert_times(self._write_select(self.code(operand, scope), field))
            case Call("_?._", (operand, Literal(value=str(field)))):
                return _convert_times(self._write_select(self.code(operand, scope), field, "?"))
            case Has(operand, field):
                return _Code(f"has({self._write_select(self.code(operand, scope), field, is_read=False).text})")
            case ListOf(items, optional):
                codes = [self.code(item, scope) for item in items]
                written = ("?" * (at in optional) + code.text for at, code in enumerate(codes))
                return _Code(f"[{', '.join(written)}]", _list_schema(_first_known(codes, optional)))
            case MapOf(keys, values, optional):
                codes = [self.code(value, scope) for value in values]
                written = (
                    f"{'?' * (at in optional)}{self.code(key, scope).text}: {codes[at].text}"
                    for at, key in enumerate(keys)
                )
                return _Code(f"{{{', '.join(written)}}}", {"additionalProperties": _first_known(codes, optional)})
            case Macro():
                return self._write_macro(expr, scope)
            case Call(function, args, Name(prefix)) if prefix in _NAMESPACES and prefix not in scope:
                arguments = [self.code(arg, scope) for arg in args]
                return self._write_call(f"{prefix}.{function}", arguments, is_method=False)
        operands = [self.code(arg, scope) for arg in (expr.target, *expr.args) if arg]
        if expr.function in _PRECEDENCE:
            return self._write_operator(expr.function, *operands)
        return self._write_call(expr.function, operands, is_method=expr.target is not None)

    def _write_select(self, operand: _Code, field: str, mark: str = "", *, is_read: bool = True) -> _Code:
        holder = operand.node.get(_OPTIONAL, operand.node)
        name = field if type(holder.get("additionalProperties")) is dict else unescape(field)
        self.reads[name] = is_read or self.reads.get(name, False)
        node = nodes.child(holder, name) or _ANY
        is_optional = mark or _OPTIONAL in operand.node
        return _Code(f"{operand.within()}.{mark}`{name}`", {_OPTIONAL: node} if is_optional else node)

    def _note_comparison(self, *sides: Schema) -> None:
        """Record that the rule may read any field, if it compares whole objects."""
        self.reads_all |= not any(map(_is_flat, sides))

    def _write_operator(self, operator: str, left: _Code, right: _Code) -> _Code:
        if operator in ("_==_", "_!=_"):
            self._note_comparison(left.node, right.node)
            if equal := _special_equality(left, right):
                return equal if operator == "_==_" else _Code(f"!{equal.text}", precedence=_UNARY)
        elif operator == "@in":
            self._note_comparison(left.node, right.node)
            if unordered := keep_list_types(right.node.get("items", _ANY)):
                return _call_bridge("@in", left, right, _write_schema(unordered))
        elif operator == "_+_" and nodes.LIST_TYPE in left.node:
            self.reads |= dict.fromkeys(left.node.get(nodes.LIST_KEYS, ()), True)
            if "format" not in left.node.get("items", _ANY) or not _time_function(left.node["items"]):
                return _call_bridge("@union", left, right, _write_schema(keep_list_types(left.node)), node=left.node)
        level = _PRECEDENCE[operator]
        text = f"{left.within(level)} {operator.strip('_@')} {right.within(level + (level > 3))}"
        if operator in ("_+_", "_-_") and (first := _time_function(left.node)):
            return _Code(text, _time_node("duration" if first == _time_function(right.node) else "timestamp"), level)
        if operator == "_+_" and not _is_scalar(left.node):
            return _Code(text, _list_schema(_item_schema(left.node) or _item_schema(right.node)), level)
        return _Code(text, precedence=level)

    def _write_call(self, function: str, args: list[_Code], *, is_method: bool) -> _Code:
        match function, args:
            case (("!_" | "-_"), [operand]):
                return _Code(function[0] + operand.within(), precedence=_UNARY)
            case "_?_:_", [test, then, otherwise]:
                text = f"{test.within(_TERNARY + 1)} ? {then.within(_TERNARY + 1)} : {otherwise.text}"
                return _Code(text, _first_known([then, otherwise]), _TERNARY)
            case (("_[_]" | "_[?_]"), [holder, index]):
                item = _item_schema(holder.node.get(_OPTIONAL, holder.node))
                mark = "?" if function == "_[?_]" else ""
                is_optional = mark or _OPTIONAL in holder.node
                found = f"{holder.within()}[{mark}{index.text}]"
                return _convert_times(_Code(found, {_OPTIONAL: item} if is_optional else item))
            case (("min" | "max"), [items]):
                order = ".sort()" if function == "min" else ".sort().reverse()"
                return _Code(f"{items.within()}{order}[0]", _item_schema(items.node))
            case "isSorted", [items]:
                return _Code(f"[{items.text}].all(items, items == items.sort())")
            case "sum", [items] if _time_function(_item_schema(items.node)):
                zero = _Code(f"{items.within(_PRECEDENCE['_+_'])} + [duration('0s')]")
                return _Code(f"duration({_call_bridge('sum', zero).text})", _item_schema(items.node))
            case (("duration" | "timestamp"), [value]):
                return _Code(f"{function}({_call_bridge(f'@{function}', value).text})", _time_node(function))
            case (("int" | "getMilliseconds"), [value]) if _time_function(value.node) == "duration":
                return _call_bridge("@nanoseconds" if function == "int" else "@milliseconds", value)
            case "string", [value] if _time_function(value.node) == "timestamp":
                raise CannotRunError("it prints a time, whose zone the CEL library does not keep")
            case "format", [text, values]:
                args = [text, _call_bridge("@printable", values, node=values.node)]
            case (("int" | "uint" | "double"), [value]):
                is_text = value.node.get("type") == "string" or nodes.INT_OR_STRING in value.node
                is_text = is_text and not _time_function(value.node)
                return _Code(f"{function}({_call_bridge('@unpadded', value).text if is_text else value.text})")
            case "ip", [cidr] if is_method:
                return _call_bridge("@addressOf", cidr)
            case (("indexOf" | "lastIndexOf"), [_, wanted, *_]):
                self._note_comparison(wanted.node)
        if function in RETURN_OPTIONALS:
            return _Code(f"{_call_bridge(function, *args).text}[?0]", {_OPTIONAL: _SCALAR})
        if function in FUNCTIONS:
            return _call_bridge(function, *args, node=_QUANTITY if function in ("quantity", "add", "sub") else _SCALAR)
        self.reads_all |= function in _ON_ANYTHING and not all(_is_flat(arg.node) for arg in args)
        receiver = f"{args[0].within()}." if is_method else ""
        return _Code(f"{receiver}{function}({_join_args(args[is_method:])})", _result_schema(function, args))

    def _write_macro(self, macro: Macro, scope: _Scope) -> _Code:
        target = self.code(macro.target, scope)
        if macro.name in ("optMap", "optFlatMap"):
            bound = [target.node.get(_OPTIONAL, _ANY)]
        elif len(macro.variables) == 2:
            bound = [_SCALAR, _item_schema(target.node)]
        else:
            bound = [{"type": "string"} if "additionalProperties" in target.node else _item_schema(target.node)]
        inner = scope | {name: _Code(name, node) for name, node in zip(macro.variables, bound, strict=True)}
        *tests, body = (self.code(arg, inner) for arg in macro.args)

        def written(name: str, last: str) -> str:
            return f"{target.within()}.{name}({', '.join([*macro.variables, *(test.text for test in tests), last])})"

        if macro.name in ("transformMap", "transformMapEntry"):  # The library expands these, but cannot run them.
            is_entry = macro.name == "transformMapEntry"
            entries = written("transformList", body.text if is_entry else f"{{{macro.variables[0]}: {body.text}}}")
            node = body.node if is_entry else {"additionalProperties": body.node}
            return _call_bridge("@merged", _Code(entries), node=node)
        results = {
            **dict.fromkeys(("map", "transformList"), _list_schema(body.node)),
            **dict.fromkeys(("filter", "sortBy"), _list_schema(bound[0])),
            "optMap": {_OPTIONAL: body.node},
            "optFlatMap": body.node,
        }
        return _Code(written(macro.name, body.text), results.get(macro.name, _SCALAR))


def _result_schema(function: str, args: list[_Code]) -> Schema:
    """Return the schema of the result of one of the library's own functions."""
    first = args[0].node if args else _ANY
    match function:
        case "value" | "orValue":
            return first.get(_OPTIONAL) or _first_known(args[1:])
        case "or" | "dyn":
            return first
        case "optional.of" | "optional.ofNonZeroValue" | "optional.none":
            return {_OPTIONAL: first}
        case "first" | "last":
            return {_OPTIONAL: _item_schema(first)}
        case "slice" | "sort" | "reverse" | "distinct":
            return _list_schema(_item_schema(first))
        case "split":
            return _list_schema({"type": "string"})
    if function not in _ON_SCALARS | _ON_ANYTHING:
        raise CannotRunError(f"driftcheck does not know the function {function}")
    return _SCALAR if function in _ON_SCALARS else _ANY


def _special_equality(left: _Code, right: _Code) -> _Code | None:
    """Rewrite `==` on quantities, sets and list maps. Return None where the library's own is right."""
    if left.node is _QUANTITY:
        return _Code(f"({_call_bridge('compareTo', left, right).text} == 0)")
    if _OPTIONAL in left.node:
        left, right = (_Code(f"[?{side.text}]", _list_schema(left.node[_OPTIONAL])) for side in (left, right))
    unordered = keep_list_types(left.node)
    return _call_bridge("@equal", left, right, _write_schema(unordered)) if unordered else None


def _convert_times(code: _Code) -> _Code:
    """Turn the text of a time into the time, also in a list or an optional. Doing it twice does no harm."""
    if function := _time_function(code.node):
        return _Code(f"{function}({code.text})", code.node)
    for key, macro in (("items", "map"), (_OPTIONAL, "optMap")):
        if key in code.node and (inner := _convert_times(_Code("time", code.node[key])).text) != "time":
            return _Code(f"{code.within()}.{macro}(time, {inner})", code.node)
    return code


def _time_function(node: Schema) -> str | None:
    """Return `timestamp` or `duration` if CEL converts the node's text with that function, or None."""
    return _TIMES.get(node.get("format", "")) if node.get("type") == "string" else None


def _time_node(function: str) -> Schema:
    """Return the schema of a `timestamp` or a `duration`."""
    return {"type": "string", "format": "date-time" if function == "timestamp" else function}


def _call_bridge(function: str, *args: _Code, node: Schema = _SCALAR) -> _Code:
    """Write a call to one of the functions that are implemented in Python. `node` is the schema of its result."""
    return _Code(f"{BRIDGE}('{function}', [{_join_args(args)}])", node)


def _join_args(args: Iterable[_Code]) -> str:
    return ", ".join(arg.text for arg in args)


def _write_schema(node: Schema) -> _Code:
    """Write a schema as a string literal that holds its JSON."""
    return _write_literal(Literal("string", json.dumps(node)))


def _write_literal(literal: Literal) -> _Code:
    value = literal.value
    if isinstance(value, bytes):
        return _Code("b'" + "".join(f"\\x{byte:02x}" for byte in value) + "'")
    text = json.dumps(value, ensure_ascii=False) + ("u" if literal.kind == "uint" else "")
    return _Code(text, precedence=_UNARY if text.startswith("-") else _MEMBER)


def _list_schema(item: Schema) -> Schema:
    return {"type": "array", "items": item}


def _item_schema(node: Schema) -> Schema:
    """Return the schema of a list's items, or of a map's values."""
    item = node.get("items", node.get("additionalProperties"))
    return item if type(item) is dict else _ANY


def _first_known(codes: list[_Code], optional: frozenset[int] = frozenset()) -> Schema:
    """Return the first schema that is known among these pieces of code."""
    found = (code.node.get(_OPTIONAL, _ANY) if at in optional else code.node for at, code in enumerate(codes))
    return next((node for node in found if node), _ANY)


def _is_scalar(node: Schema) -> bool:
    return nodes.INT_OR_STRING in node or node.get("type") in ("string", "integer", "number", "boolean")


def _is_flat(node: Schema) -> bool:
    """Tell whether a value of this schema holds no object."""
    inner = node.get(_OPTIONAL) or _item_schema(node)
    return _is_flat(inner) if inner else _is_scalar(node)
