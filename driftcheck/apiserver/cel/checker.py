"""The type of each part of a rule, worked out as the server does."""

from __future__ import annotations

from dataclasses import dataclass

from driftcheck.apiserver.cel import declarations
from driftcheck.apiserver.cel.declarations import Environment, Overload
from driftcheck.apiserver.cel.names import RESERVED, escape
from driftcheck.apiserver.cel.schema_types import Declared
from driftcheck.apiserver.cel.tree import Call, Expr, Has, ListOf, Literal, Macro, MapOf, Name, Select
from driftcheck.apiserver.cel.types import BOOL, DYN, INT, Type, UndecidedError, Unifier, wider
from driftcheck.errors import nearest
from driftcheck.model import path_text

_TYPE_NAMES = {
    **{name: Type(name) for name in ("bool", "int", "uint", "double", "string", "bytes", "null_type", "type")},
    **{name: Type(name.rpartition(".")[2].lower()) for name in ("duration", "google.protobuf.Duration")},
    **{name: Type(name.rpartition(".")[2].lower()) for name in ("timestamp", "google.protobuf.Timestamp")},
    "list": Type("list", (DYN,)),
    "map": Type("map", (DYN, DYN)),
}
_LIBRARY_TYPES = {"optional_type": 28, "net.IP": 30, "net.CIDR": 30}
_KEY_TYPES = ("string", "int", "uint", "bool", "double")
_OPERATORS = {"_[_]": "indexing", "_[?_]": "indexing", "_?_:_": "?:", "@in": "in", "@sortBy": "sortBy()"}
_STEPS_FOR_EACH_CHARACTER = 60

Scope = dict[str, Type]


class CompileError(Exception):
    """The server refuses the expression. The message says why, in a phrase."""


@dataclass(slots=True)
class Typed:
    expr: Expr
    type: Type
    parts: tuple[Typed, ...] = ()
    """In the order of `tree.children`, without the namespace of a function such as `sets.contains`."""
    function: str = ""
    overloads: tuple[Overload, ...] = ()
    """All that may apply. There are several only where a type is dyn."""


class Checker:
    def __init__(self, node: Declared, environment: Environment, characters: int) -> None:
        self._environment, self._functions = environment, declarations.functions(environment)
        self._types = Unifier(_STEPS_FOR_EACH_CHARACTER * (characters + 100))
        self._objects: dict[str, Declared] = {}
        self._self = self._type_of(node)

    def check(self, expr: Expr, *, is_old_optional: bool) -> list[Typed]:
        """Every part of the expression, with the whole first. Raises CompileError or UndecidedError."""
        old = Type("optional", (self._self,)) if is_old_optional else self._self
        found = [self._check(expr, {"self": self._self, "oldSelf": old})]
        for typed in found:
            typed.type = self._types.resolved(typed.type, unbound=DYN)
            found += typed.parts
        return found

    def _check(self, expr: Expr, scope: Scope) -> Typed:
        match expr:
            case Literal():
                return Typed(expr, Type(expr.kind))
            case Name() | Select() if known := self._named(_dotted(expr), scope):
                return Typed(Name(_dotted(expr)), known)
            case Name():
                if expr.name in ("google", "kubernetes"):
                    raise UndecidedError("it names a type that driftcheck does not know")
                raise CompileError(f"{expr.name} is not a variable.{nearest(expr.name, scope, 0.7)}")
            case Select() | Has():
                operand = self._check(expr.operand, scope)
                selected = self._selected(operand.type, expr.field)
                return Typed(expr, BOOL if isinstance(expr, Has) else selected, (operand,))
            case Call("_?._", (inner, Literal(value=str(field)) as name)):
                self._need(declarations.OPTIONALS_SINCE, "the syntax .?")
                parts = self._check(inner, scope), self._check(name, scope)
                selected = self._selected(parts[0].type, field)
                return Typed(expr, selected if selected.name == "optional" else Type("optional", (selected,)), parts)
            case Call():
                return self._call(expr, scope)
            case Macro():
                return self._macro(expr, scope)
            case ListOf():
                items = tuple(self._check(item, scope) for item in expr.items)
                return Typed(expr, Type("list", (self._common(items, expr.optional),)), items)
            case MapOf():
                keys, values = (tuple(self._check(each, scope) for each in side) for side in (expr.keys, expr.values))
                kind = Type("map", (self._common(keys, frozenset()), self._common(values, expr.optional)))
                return Typed(expr, kind, keys + values)

    def _named(self, name: str, scope: Scope) -> Type | None:
        if name in scope:
            return scope[name]
        if name in _LIBRARY_TYPES and self._environment.has(_LIBRARY_TYPES[name]):
            return Type("type", (Type(name),))
        return Type("type", (_TYPE_NAMES[name],)) if name in _TYPE_NAMES else None

    def _selected(self, operand: Type, field: str) -> Type:
        operand = self._types.resolved(operand)
        if operand.name == "optional":
            return Type("optional", (self._field(operand.params[0], field),))
        return self._field(operand, field)

    def _field(self, operand: Type, field: str) -> Type:
        if operand.name == "map":
            return operand.params[1]
        if operand.is_open:
            self._types.fit((DYN,), (operand,))
            return DYN
        if operand.name not in self._objects:
            raise CompileError(f"a value of type {operand} has no field {field}")
        node = self._objects[operand.name]
        is_keyword = field in RESERVED and self._environment.has(declarations.KEYWORD_FIELDS_SINCE)
        child = node.field(f"__{field}__" if is_keyword else field)
        if not child:
            raise CompileError(_why_no_field(node, field))
        return self._type_of(child)

    def _type_of(self, node: Declared) -> Type:
        inner = node
        while inner.element:
            inner = inner.element
        assert node.type and inner.type
        if inner.type.name.startswith("object"):
            self._objects[inner.type.name] = inner
        return node.type

    def _call(self, call: Call, scope: Scope) -> Typed:
        name, target = call.function.removeprefix("."), call.target
        if target and (qualified := f"{_dotted(target)}.{name}") in self._functions:
            name, target = qualified, None
        if name not in self._functions:
            if self._environment.kube > declarations.NEWEST_KNOWN:
                raise UndecidedError(f"driftcheck does not know whether this Kubernetes has {name}()")
            prefix = f"{target.name}." if isinstance(target, Name) and target.name not in scope else ""
            hint = nearest(prefix + name, self._functions, 0.8)
            raise CompileError(f"there is no function {prefix}{name}().{hint}")
        parts = tuple(self._check(part, scope) for part in ((target, *call.args) if target else call.args))
        result, overloads = self._applied(name, tuple(part.type for part in parts), is_method=target is not None)
        if name in ("_[_]", "_[?_]") and not (parts[1].type.is_open or parts[1].type.name in _KEY_TYPES):
            raise UndecidedError(f"it indexes by a value of type {parts[1].type}")
        if name == "_[_]" and call.args[0] == ListOf(()):
            raise UndecidedError("it indexes an empty list")
        return Typed(call, result, parts, name, overloads)

    def _applied(self, name: str, given: tuple[Type, ...], *, is_method: bool) -> tuple[Type, tuple[Overload, ...]]:
        fitting: dict[Overload, Type] = {}
        for overload in self._functions[name]:
            if overload.is_method == is_method and len(overload.params) == len(given):
                fresh: dict[str, Type] = {}
                if self._types.fit(given, tuple(self._types.renamed(param, fresh) for param in overload.params)):
                    fitting[overload] = self._types.resolved(self._types.renamed(overload.result, fresh))
        if not fitting:
            shown = _OPERATORS.get(name) or (name.strip("_") if "_" in (name[0], name[-1]) else f"{name}()")
            kinds = [str(self._types.resolved(kind)) for kind in given]
            on = f" on {kinds.pop(0)}" if is_method else ""
            raise CompileError(f"{shown} cannot be used{on} with {' and '.join(kinds) or 'no arguments'}")
        results = set(fitting.values())
        return results.pop() if len(results) == 1 else DYN, tuple(fitting)

    def _macro(self, macro: Macro, scope: Scope) -> Typed:
        name, count = macro.name, len(macro.variables)
        self._need(declarations.macro_since(name, count), f"{name}(){' with two variables' if count == 2 else ''}")
        target = self._check(macro.target, scope)
        bound = dict(zip(macro.variables, self._variables(macro, target.type), strict=True))
        args = tuple(self._check(arg, scope | bound) for arg in macro.args)
        is_test = name in ("all", "exists", "exists_one", "existsOne", "filter")
        for test in args if is_test else args[:-1]:
            if not self._types.fit((test.type,), (BOOL,)):
                raise CompileError(f"{name}() needs a condition, not a value of type {test.type}")
        return Typed(macro, self._made_by(name, target.type, bound[macro.variables[0]], args[-1].type), (target, *args))

    def _variables(self, macro: Macro, target: Type) -> tuple[Type, ...]:
        target = self._types.resolved(target)
        if macro.name in ("optMap", "optFlatMap"):
            return (self._inside(target, "optional", f"{macro.name}()")[0],)
        if target.is_open:
            self._types.fit((DYN,), (target,))
            return (DYN,) * len(macro.variables)
        if target.name == "map":
            return target.params[: len(macro.variables)]
        if target.name != "list":
            raise CompileError(f"{macro.name}() needs a list or a map, not a value of type {target}")
        return (INT, *target.params)[-len(macro.variables) :]

    def _made_by(self, macro: str, target: Type, variable: Type, body: Type) -> Type:
        match macro:
            case "filter":
                return Type("list", (variable,))
            case "map" | "transformList":
                return Type("list", (body,))
            case "transformMap":
                return Type("map", (variable, body))
            case "transformMapEntry":
                return Type("map", self._inside(body, "map", "transformMapEntry()"))
            case "optMap":
                return Type("optional", (body,))
            case "optFlatMap":
                inner = self._inside(body, "optional", "optFlatMap()")
                return DYN if body == DYN else Type("optional", inner)
            case "sortBy":
                return self._applied("@sortBy", (target, Type("list", (body,))), is_method=True)[0]
        return BOOL

    def _inside(self, given: Type, wanted: str, user: str) -> tuple[Type, ...]:
        inner = tuple(self._types.variable() for _ in range(2 if wanted == "map" else 1))
        if not self._types.fit((given,), (Type(wanted, inner),)):
            raise CompileError(f"{user} needs a value of type {wanted}, not {self._types.resolved(given)}")
        return tuple(map(self._types.resolved, inner))

    def _common(self, items: tuple[Typed, ...], optional: frozenset[int]) -> Type:
        """The type of the items of a list or map that is written out."""
        common = None
        for index, item in enumerate(items):
            kind = item.type
            if index in optional:
                self._need(declarations.OPTIONALS_SINCE, "an item marked ?")
                if kind.name != "optional" and kind != DYN:
                    raise CompileError(f"an item marked ? must be an optional, not of type {kind}")
                kind = kind.params[0] if kind.params else DYN
            common = kind if not common else wider(common, kind) if self._types.fit((common,), (kind,)) else DYN
        return common or self._types.variable()

    def _need(self, minor: int, feature: str) -> None:
        if not self._environment.has(minor):
            raise CompileError(f"{feature} is not known")


def _dotted(expr: Expr) -> str:
    """`a.b.c` as one name, which may be that of a type or of a function's namespace."""
    if isinstance(expr, Select):
        return f"{_dotted(expr.operand)}.{expr.field}"
    return expr.name.removeprefix(".") if isinstance(expr, Name) else "?"


def _why_no_field(node: Declared, field: str) -> str:
    place = path_text(node.steps) if node.steps else "the root"
    if field in node.properties and escape(field) not in (field, None):
        return f"the field {field} must be written {escape(field)}"
    if field in node.properties:
        return f"rules cannot see the field {field} of {place}, because it or its items have no type"
    if node.steps[-1:] == ("metadata",) and node.properties.keys() == {"name", "generateName"}:
        return f"rules can see only name and generateName in {place}, not {field}"
    return f"{place} has no field {field}.{nearest(field, filter(None, map(escape, node.properties)), 0.7)}"
