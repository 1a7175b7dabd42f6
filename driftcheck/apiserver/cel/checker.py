"""Work out the type of each part of a CEL rule, as the server's type checker does."""

from __future__ import annotations

from dataclasses import dataclass

from driftcheck.apiserver.cel import declarations
from driftcheck.apiserver.cel.declarations import CelEnvironment, Overload
from driftcheck.apiserver.cel.names import RESERVED, escape
from driftcheck.apiserver.cel.schema_types import CelNode
from driftcheck.apiserver.cel.tree import Call, Expr, Has, ListOf, Literal, Macro, MapOf, Name, Select
from driftcheck.apiserver.cel.types import BOOL, DYN, INT, CelUndecidedError, Type, Unifier, pick_wider
from driftcheck.errors import did_you_mean
from driftcheck.model import format_path
from driftcheck.versions import NEWEST_KNOWN_KUBE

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
class TypedExpr:
    """An expression with its type, its typed parts and, for a call, the overloads that fit."""

    expr: Expr
    type: Type
    parts: tuple[TypedExpr, ...] = ()
    """In the order of `tree.children`, without the namespace of a function such as `sets.contains`."""
    function: str = ""
    overloads: tuple[Overload, ...] = ()
    """All that may apply. There are several only where a type is dyn."""


class TypeChecker:
    """The type checker for an expression at one schema node."""

    def __init__(self, node: CelNode, environment: CelEnvironment, characters: int) -> None:
        self._environment, self._functions = environment, declarations.declared_functions(environment)
        self._types = Unifier(_STEPS_FOR_EACH_CHARACTER * (characters + 100))
        self._objects: dict[str, CelNode] = {}
        self._self = self._type_of(node)

    def check(self, expr: Expr, *, is_old_optional: bool) -> list[TypedExpr]:
        """Return every part of the expression with its type, the whole first.

        Raises CompileError or CelUndecidedError.
        """
        old = Type("optional", (self._self,)) if is_old_optional else self._self
        found = [self._check(expr, {"self": self._self, "oldSelf": old})]
        for typed in found:
            typed.type = self._types.substitute(typed.type, unbound=DYN)
            found += typed.parts
        return found

    def _check(self, expr: Expr, scope: Scope) -> TypedExpr:
        """Work out the type of one expression and of its parts."""
        match expr:
            case Literal():
                return TypedExpr(expr, Type(expr.kind))
            case Name() | Select() if known := self._look_up_name(_dotted_name(expr), scope):
                return TypedExpr(Name(_dotted_name(expr)), known)
            case Name():
                if expr.name in ("google", "kubernetes"):
                    raise CelUndecidedError("it names a type that driftcheck does not know")
                raise CompileError(f"{expr.name} is not a variable.{did_you_mean(expr.name, scope, 0.7)}")
            case Select() | Has():
                operand = self._check(expr.operand, scope)
                selected = self._select_type(operand.type, expr.field)
                return TypedExpr(expr, BOOL if isinstance(expr, Has) else selected, (operand,))
            case Call("_?._", (inner, Literal(value=str(field)) as name)):
                self._require_feature(declarations.OPTIONALS_SINCE, "the syntax .?")
                parts = self._check(inner, scope), self._check(name, scope)
                selected = self._select_type(parts[0].type, field)
                optional = selected if selected.name == "optional" else Type("optional", (selected,))
                return TypedExpr(expr, optional, parts)
            case Call():
                return self._check_call(expr, scope)
            case Macro():
                return self._check_macro(expr, scope)
            case ListOf():
                items = tuple(self._check(item, scope) for item in expr.items)
                return TypedExpr(expr, Type("list", (self._common_item_type(items, expr.optional),)), items)
            case MapOf():
                keys, values = (tuple(self._check(each, scope) for each in side) for side in (expr.keys, expr.values))
                key_type = self._common_item_type(keys, frozenset())
                kind = Type("map", (key_type, self._common_item_type(values, expr.optional)))
                return TypedExpr(expr, kind, keys + values)

    def _look_up_name(self, name: str, scope: Scope) -> Type | None:
        """Return the type of a variable or of a type's name, or None."""
        if name in scope:
            return scope[name]
        if name in _LIBRARY_TYPES and self._environment.has(_LIBRARY_TYPES[name]):
            return Type("type", (Type(name),))
        return Type("type", (_TYPE_NAMES[name],)) if name in _TYPE_NAMES else None

    def _select_type(self, operand: Type, field: str) -> Type:
        """Return the type of `operand.field`, which is optional if the operand is."""
        operand = self._types.substitute(operand)
        if operand.name == "optional":
            return Type("optional", (self._field_type(operand.params[0], field),))
        return self._field_type(operand, field)

    def _field_type(self, operand: Type, field: str) -> Type:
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
            raise CompileError(_explain_missing_field(node, field))
        return self._type_of(child)

    def _type_of(self, node: CelNode) -> Type:
        """Return a node's type, and remember the object in it so that its fields can be looked up."""
        inner = node
        while inner.element:
            inner = inner.element
        assert node.type and inner.type
        if inner.type.name.startswith("object"):
            self._objects[inner.type.name] = inner
        return node.type

    def _check_call(self, call: Call, scope: Scope) -> TypedExpr:
        name, target = call.function.removeprefix("."), call.target
        if target and (qualified := f"{_dotted_name(target)}.{name}") in self._functions:
            name, target = qualified, None
        if name not in self._functions:
            if self._environment.kube > NEWEST_KNOWN_KUBE:
                raise CelUndecidedError(f"driftcheck does not know whether this Kubernetes has {name}()")
            prefix = f"{target.name}." if isinstance(target, Name) and target.name not in scope else ""
            hint = did_you_mean(prefix + name, self._functions, 0.8)
            raise CompileError(f"there is no function {prefix}{name}().{hint}")
        parts = tuple(self._check(part, scope) for part in ((target, *call.args) if target else call.args))
        given = tuple(part.type for part in parts)
        result, overloads = self._resolve_overloads(name, given, is_method=target is not None)
        if name in ("_[_]", "_[?_]") and not (parts[1].type.is_open or parts[1].type.name in _KEY_TYPES):
            raise CelUndecidedError(f"it indexes by a value of type {parts[1].type}")
        if name == "_[_]" and call.args[0] == ListOf(()):
            raise CelUndecidedError("it indexes an empty list")
        return TypedExpr(call, result, parts, name, overloads)

    def _resolve_overloads(
        self, name: str, given: tuple[Type, ...], *, is_method: bool
    ) -> tuple[Type, tuple[Overload, ...]]:
        """Return the result type of a call, and the overloads that fit its arguments.

        Raises CompileError if none does.
        """
        fitting: dict[Overload, Type] = {}
        for overload in self._functions[name]:
            if overload.is_method == is_method and len(overload.params) == len(given):
                fresh: dict[str, Type] = {}
                if self._types.fit(given, tuple(self._types.instantiate(param, fresh) for param in overload.params)):
                    fitting[overload] = self._types.substitute(self._types.instantiate(overload.result, fresh))
        if not fitting:
            shown = _OPERATORS.get(name) or (name.strip("_") if "_" in (name[0], name[-1]) else f"{name}()")
            kinds = [str(self._types.substitute(kind)) for kind in given]
            on = f" on {kinds.pop(0)}" if is_method else ""
            raise CompileError(f"{shown} cannot be used{on} with {' and '.join(kinds) or 'no arguments'}")
        results = set(fitting.values())
        return results.pop() if len(results) == 1 else DYN, tuple(fitting)

    def _check_macro(self, macro: Macro, scope: Scope) -> TypedExpr:
        name, count = macro.name, len(macro.variables)
        feature = f"{name}(){' with two variables' if count == 2 else ''}"
        self._require_feature(declarations.macro_since(name, count), feature)
        target = self._check(macro.target, scope)
        bound = dict(zip(macro.variables, self._macro_variable_types(macro, target.type), strict=True))
        args = tuple(self._check(arg, scope | bound) for arg in macro.args)
        is_test = name in ("all", "exists", "exists_one", "existsOne", "filter")
        for test in args if is_test else args[:-1]:
            if not self._types.fit((test.type,), (BOOL,)):
                raise CompileError(f"{name}() needs a condition, not a value of type {test.type}")
        result = self._macro_result_type(name, target.type, bound[macro.variables[0]], args[-1].type)
        return TypedExpr(macro, result, (target, *args))

    def _macro_variable_types(self, macro: Macro, target: Type) -> tuple[Type, ...]:
        target = self._types.substitute(target)
        if macro.name in ("optMap", "optFlatMap"):
            return (self._unwrap_type(target, "optional", f"{macro.name}()")[0],)
        if target.is_open:
            self._types.fit((DYN,), (target,))
            return (DYN,) * len(macro.variables)
        if target.name == "map":
            return target.params[: len(macro.variables)]
        if target.name != "list":
            raise CompileError(f"{macro.name}() needs a list or a map, not a value of type {target}")
        return (INT, *target.params)[-len(macro.variables) :]

    def _macro_result_type(self, macro: str, target: Type, variable: Type, body: Type) -> Type:
        match macro:
            case "filter":
                return Type("list", (variable,))
            case "map" | "transformList":
                return Type("list", (body,))
            case "transformMap":
                return Type("map", (variable, body))
            case "transformMapEntry":
                return Type("map", self._unwrap_type(body, "map", "transformMapEntry()"))
            case "optMap":
                return Type("optional", (body,))
            case "optFlatMap":
                inner = self._unwrap_type(body, "optional", "optFlatMap()")
                return DYN if body == DYN else Type("optional", inner)
            case "sortBy":
                return self._resolve_overloads("@sortBy", (target, Type("list", (body,))), is_method=True)[0]
        return BOOL

    def _unwrap_type(self, given: Type, wanted: str, user: str) -> tuple[Type, ...]:
        """Return the types inside an optional or a map. Raises CompileError if `given` is not the `wanted` one."""
        inner = tuple(self._types.variable() for _ in range(2 if wanted == "map" else 1))
        if not self._types.fit((given,), (Type(wanted, inner),)):
            raise CompileError(f"{user} needs a value of type {wanted}, not {self._types.substitute(given)}")
        return tuple(map(self._types.substitute, inner))

    def _common_item_type(self, items: tuple[TypedExpr, ...], optional: frozenset[int]) -> Type:
        """Return the type of the items of a list or map literal."""
        common = None
        for index, item in enumerate(items):
            kind = item.type
            if index in optional:
                self._require_feature(declarations.OPTIONALS_SINCE, "an item marked ?")
                if kind.name != "optional" and kind != DYN:
                    raise CompileError(f"an item marked ? must be an optional, not of type {kind}")
                kind = kind.params[0] if kind.params else DYN
            common = kind if not common else pick_wider(common, kind) if self._types.fit((common,), (kind,)) else DYN
        return common or self._types.variable()

    def _require_feature(self, minor: int, feature: str) -> None:
        """Raise CompileError unless this Kubernetes allows a feature that came with version 1.`minor`."""
        if not self._environment.has(minor):
            raise CompileError(f"{feature} is not known")


def _dotted_name(expr: Expr) -> str:
    """Return `a.b.c` as one name, which may be that of a type or of a function's namespace."""
    if isinstance(expr, Select):
        return f"{_dotted_name(expr.operand)}.{expr.field}"
    return expr.name.removeprefix(".") if isinstance(expr, Name) else "?"


def _explain_missing_field(node: CelNode, field: str) -> str:
    place = format_path(node.steps) if node.steps else "the root"
    if field in node.properties and escape(field) not in (field, None):
        return f"the field {field} must be written {escape(field)}"
    if field in node.properties:
        return f"rules cannot see the field {field} of {place}, because it or its items have no type"
    if node.steps[-1:] == ("metadata",) and node.properties.keys() == {"name", "generateName"}:
        return f"rules can see only name and generateName in {place}, not {field}"
    return f"{place} has no field {field}.{did_you_mean(field, filter(None, map(escape, node.properties)), 0.7)}"
