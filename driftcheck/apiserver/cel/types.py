"""CEL's types, and the unification that decides whether one fits another."""

from __future__ import annotations

from typing import NamedTuple


class Type(NamedTuple):
    """A CEL type, such as `int` or `list(string)`."""

    name: str
    """A name that starts with `?` is a variable, which stands for a type that is not known yet."""
    params: tuple[Type, ...] = ()

    def __str__(self) -> str:
        if self.is_variable:
            return "dyn"
        return f"{self.name}({', '.join(map(str, self.params))})" if self.params else self.name

    @property
    def is_variable(self) -> bool:
        """Whether it stands for a type that is not known yet."""
        return self.name[0] == "?"

    @property
    def is_open(self) -> bool:
        """Whether any value may turn out to be of this type."""
        return self.name == "dyn" or self.name[0] == "?"


BOOL, INT, DOUBLE = Type("bool"), Type("int"), Type("double")
STRING, BYTES, DURATION, TIMESTAMP = Type("string"), Type("bytes"), Type("duration"), Type("timestamp")
DYN, NULL = Type("dyn"), Type("null_type")
_NEVER_NULL = frozenset({"bool", "int", "uint", "double", "string", "bytes", "list", "map", "type"})


class CelUndecidedError(Exception):
    """Only a real server can tell whether the rule compiles. The message says why, in a phrase."""


class Unifier:
    """The bindings of one rule's type variables, with a limit on the work of finding them."""

    def __init__(self, most_steps: int) -> None:
        self._bound: dict[str, Type] = {}
        self._undo: list[tuple[str, Type | None]] = []
        self._made = 0
        self._steps_left = most_steps

    def variable(self) -> Type:
        """Make a new type variable."""
        self._made += 1
        return Type(f"?{self._made}")

    def instantiate(self, kind: Type, fresh: dict[str, Type]) -> Type:
        """Return a declared type with variables of its own, for one call."""
        if kind.is_variable:
            return fresh.get(kind.name) or fresh.setdefault(kind.name, self.variable())
        return Type(kind.name, tuple(self.instantiate(param, fresh) for param in kind.params)) if kind.params else kind

    def substitute(self, kind: Type, unbound: Type | None = None) -> Type:
        """Replace each bound variable in a type by its binding, and each other one by `unbound` if that is given."""
        self._count_step()
        if kind.is_variable:
            return self.substitute(self._bound[kind.name], unbound) if kind.name in self._bound else unbound or kind
        return Type(kind.name, tuple(self.substitute(param, unbound) for param in kind.params)) if kind.params else kind

    def fit(self, given: tuple[Type, ...], wanted: tuple[Type, ...]) -> bool:
        """Tell whether each type fits its partner. Variables are bound only if all do."""
        self._undo.clear()
        if all(map(self._fits, given, wanted)):
            return True
        for name, before in reversed(self._undo):
            if before:
                self._bound[name] = before
            else:
                del self._bound[name]
        return False

    def _fits(self, given: Type, wanted: Type) -> bool:
        """Tell whether one type can stand for another, and bind type variables to make it so."""
        self._count_step()
        if wanted.is_variable:
            if self._try_bind(wanted, given):
                return True
            if wanted.name in self._bound:
                return False
        if given.is_variable:
            return self._try_bind(given, wanted)
        if DYN in (given, wanted):
            return True
        if NULL in (given, wanted):
            return given.name not in _NEVER_NULL and wanted.name not in _NEVER_NULL
        return given.name == wanted.name and (given.name == "type" or all(map(self._fits, given.params, wanted.params)))

    def _try_bind(self, variable: Type, kind: Type) -> bool:
        """Bind a variable to a type, or widen its binding, and tell whether that was possible."""
        before = self._bound.get(variable.name)
        if kind in (variable, before):
            return True
        if before and not self._fits(kind, before):
            return False
        kind = pick_wider(kind, before) if before else kind
        if self._occurs(variable, kind):
            return before is not None
        self._undo.append((variable.name, self._bound.get(variable.name)))
        self._bound[variable.name] = kind
        return True

    def _occurs(self, variable: Type, kind: Type) -> bool:
        """Tell whether the variable occurs in the type."""
        self._count_step()
        inner = (self._bound[kind.name],) if kind.name in self._bound else kind.params
        return kind == variable or any(self._occurs(variable, param) for param in inner)

    def _count_step(self) -> None:
        # A short rule can double a type's size with each macro.
        self._steps_left -= 1
        if self._steps_left < 0:
            raise CelUndecidedError("its types are too large to work out")


def pick_wider(first: Type, second: Type) -> Type:
    """Return the first type if it covers the second, and otherwise the second."""
    return first if _covers(first, second) else second


def _covers(first: Type, second: Type) -> bool:
    """Tell whether the first type is at least as general as the second."""
    if first.is_open or second.is_open:
        return first.is_open
    return first.name == second.name and (first.name == "type" or all(map(_covers, first.params, second.params)))
