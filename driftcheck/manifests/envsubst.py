"""Expand `${NAME}` in a text as `flux envsubst` does, with its subset of the shell's string functions."""

import fnmatch
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

_EXPRESSION = re.compile(r"\$\$|\$\{(#?)(\w++)((?>[^{}]|\{[^{}]*+\})*+)\}|\$\{[^\s${}]{0,40}\}?")
_MAY_BE_VALID = re.compile(r"\$\{#?\w+(?:[:=/#%^,]|$)")
_DEFAULT = re.compile(r"(?::[-=?+]|=)(.*)", re.S)
_SUBSTRING = re.compile(r": *(-?\d{1,9})(?::(\d{1,9}))?")
_REPLACEMENT = re.compile(r"(/[/#%]?)((?>\\.|[^/\\])++)/(.*)", re.S)
_TRIM = re.compile(r"(##?|%%?)(.*)", re.S)


@dataclass
class Expansion:
    """Expands texts with one set of variables, and records what they used."""

    variables: Mapping[str, str]
    used: set[str] = field(default_factory=set)
    """The variables whose values went into a text."""
    undefined: dict[str, None] = field(default_factory=dict)
    """Those that are not set, and have no default. They became empty."""
    malformed: dict[str, None] = field(default_factory=dict)
    """The expressions that Flux cannot parse. They stayed as they are."""
    is_complete: bool = True
    """False once an expression stayed as it is: it is malformed, or is too involved to be worked out here."""

    def expand(self, text: str) -> str:
        return _EXPRESSION.sub(self._evaluate, text)

    def expand_defined(self, text: str) -> str:
        """Expand only the expressions that have a value, so that the others can still be found in the result."""

        def evaluate(expression: re.Match[str]) -> str:
            trial = Expansion(self.variables)
            value = trial.expand(expression[0])
            return expression[0] if trial.undefined or expression[0] == "$$" else value

        return _EXPRESSION.sub(evaluate, text)

    def _evaluate(self, expression: re.Match[str]) -> str:
        if expression[0] == "$$":
            return "$"
        length_sign, name, function = expression.groups()
        value = self.variables.get(name, "")
        if name and (default := _DEFAULT.fullmatch(function)):
            self.used.update([name] if value else [])
            return value or self.expand(default[1])
        result = _apply_function(value, self.expand(function)) if name else None
        if result is None:
            self.is_complete = False
            if not _MAY_BE_VALID.match(expression[0]):
                self.malformed[expression[0]] = None
            return expression[0]
        if name in self.variables:
            self.used.add(name)
        else:
            self.undefined[name] = None
        return str(len(value.encode())) if length_sign else result


def _apply_function(value: str, function: str) -> str | None:
    """Apply what follows a variable's name to its value. Return None if that is no function of Flux's."""
    cases = {
        "": value,
        "^": value[:1].upper() + value[1:],
        "^^": value.upper(),
        ",": value[:1].lower() + value[1:],
        ",,": value.lower(),
    }
    if function in cases:
        return cases[function]
    if found := _SUBSTRING.fullmatch(function):
        return value[int(found[1]) :][: int(found[2]) if found[2] else None]
    if found := _REPLACEMENT.fullmatch(function):
        return _replace(value, found[1], found[2].replace("\\/", "/"), found[3].replace("\\/", "/"))
    if found := _TRIM.fullmatch(function):
        return _trim(value, found[1], found[2])
    return None


def _replace(value: str, operator: str, old: str, new: str) -> str:
    if operator == "/#":
        return new + value.removeprefix(old) if value.startswith(old) else value
    if operator == "/%":
        return value.removesuffix(old) + new if value.endswith(old) else value
    return value.replace(old, new, -1 if operator == "//" else 1)


def _trim(value: str, operator: str, pattern: str) -> str:
    """Remove the start (`#`) or the end (`%`) that matches a glob: the shortest, or with two signs the longest."""
    lengths = range(1, len(value) + 1)
    for length in reversed(lengths) if len(operator) == 2 else lengths:
        part, rest = (value[:length], value[length:]) if "#" in operator else (value[-length:], value[:-length])
        if fnmatch.fnmatchcase(part, pattern):
            return rest
    return value
