"""Evaluate HCL expressions as far as they can be known. Whatever is not understood is unknown, and never a guess."""

import operator
import textwrap
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from hcl2.utils import process_escape_sequences
from lark import Token

from driftcheck.errors import CheckError
from driftcheck.manifests.terraform import functions
from driftcheck.manifests.terraform.functions import UNKNOWN, has_unknown, to_bool, to_text
from driftcheck.manifests.terraform.syntax import Node, parse_template, source_text, subtrees
from driftcheck.values import walk_value

Names = Mapping[str, Any]
"""The value of each name that an expression can use, such as `var`."""

_MOST_WORK = 5_000_000
_LITERALS = {"true": True, "false": False, "null": None}
_COMPARISONS = {"==": operator.eq, "!=": operator.ne, "<": operator.lt, ">": operator.gt}
_COMPARISONS |= {"<=": operator.le, ">=": operator.ge}
_NOT_KNOWN = (CheckError, TypeError, ValueError, LookupError, AttributeError, StopIteration)


class TooComplexError(Exception):
    """A configuration's values are larger than the limit."""


class Evaluator:
    """Evaluates the expressions of one configuration, within a limit on the work."""

    def __init__(self, read_file: Callable[[str], str]) -> None:
        self._read_file, self._work = read_file, 0

    def evaluate(self, node: Node, names: Names) -> Any:
        """Return an expression's value, which may be `UNKNOWN` or have that inside."""
        try:
            return self._evaluate(node, names)
        except _NOT_KNOWN:
            return UNKNOWN

    def _evaluate(self, node: Node, names: Names) -> Any:
        """Evaluate an expression, and raise LookupError where it names a key that is not there."""
        self._spend(1)
        parts = subtrees(node)
        match node.data:
            case "expr_term" | "interpolation":
                return self._evaluate(parts[0], names)
            case "identifier":
                return names.get(source_text(node), UNKNOWN)
            case "literal_value":
                return _LITERALS[source_text(node)]
            case "int_lit":
                return int(source_text(node))
            case "float_lit":
                return float(source_text(node))
            case "string":
                return self._fill_string([part.children[0] for part in parts], names)
            case "heredoc_template" | "heredoc_template_trim":
                body = "".join(source_text(node).splitlines(keepends=True)[1:-1])
                return self._evaluate(parse_template(textwrap.dedent(body) if "trim" in node.data else body), names)
            case "tuple":
                return [self.evaluate(part, names) for part in parts]
            case "object":
                pairs = map(subtrees, parts)
                return {self._name_key(key, names): self.evaluate(value, names) for key, value in pairs}
            case "get_attr_expr_term" | "index_expr_term":
                return self._select(self._evaluate(parts[0], names), parts[1], names)
            case "conditional":
                return self._evaluate(parts[1 if to_bool(self.evaluate(parts[0], names)) else 2], names)
            case "unary_op" if node.children[0] == "!":
                return not to_bool(self.evaluate(parts[0], names))
            case "unary_op":
                return -self.evaluate(parts[0], names)
            case "binary_op":
                sign, right = subtrees(parts[1])
                return _combine(source_text(sign), self.evaluate(parts[0], names), self.evaluate(right, names))
            case "for_tuple_expr" | "for_object_expr":
                return self._loop(node, names)
            case "function_call":
                return self._count(self._call(node, names))
        return UNKNOWN

    def _name_key(self, key: Node, names: Names) -> str:
        """Return an object's key. A bare name stands for itself."""
        text = source_text(key)
        return text if text.replace("-", "_").isidentifier() else to_text(self.evaluate(subtrees(key)[0], names))

    def _select(self, holder: Any, selector: Node, names: Names) -> Any:
        """Apply `.name`, `.0` or `[expression]` to a value."""
        is_computed = selector.data == "braces_index"
        key = self.evaluate(subtrees(selector)[0], names) if is_computed else source_text(selector).lstrip(".")
        if isinstance(holder, str) or has_unknown(key):
            return UNKNOWN
        value = holder[int(key) if isinstance(holder, list) else to_text(key)]
        # A module's locals are worked out when they are first used.
        return self._count(value() if callable(value) else value)

    def _call(self, node: Node, names: Names) -> Any:
        """Evaluate a call of one of Terraform's functions."""
        name, *rest = subtrees(node)
        function, arguments = source_text(name), subtrees(rest[0]) if rest else []
        if function == "try":
            return self._try_each(arguments, names)
        values = [self.evaluate(argument, names) for argument in arguments]
        if rest and "..." in rest[0].children:
            values[-1:] = values[-1] if isinstance(values[-1], list) else [UNKNOWN]
        if function == "file":
            return self._read_file(values[0])
        if function == "templatefile":
            return self._evaluate(parse_template(self._read_file(values[0])), values[1])
        if function in functions.STRUCTURAL:
            return functions.STRUCTURAL[function](*values)
        is_exact = function in functions.EXACT and not has_unknown(values)
        return functions.EXACT[function](*values) if is_exact else UNKNOWN

    def _try_each(self, choices: list[Node], names: Names) -> Any:
        """Return the first choice that names nothing missing. Any other failure may be ours, and so is unknown."""
        for choice in choices:
            try:
                return self._evaluate(choice, names)
            except LookupError:
                continue
        return UNKNOWN

    def _loop(self, node: Node, names: Names) -> Any:
        """Evaluate a `for` expression."""
        if "..." in node.children:
            return UNKNOWN
        intro, *results = subtrees(node)
        condition = subtrees(results.pop())[0] if results[-1].data == "for_cond" else None
        bindings = self._bind_each(intro, names)
        rounds = [each for each in bindings if not condition or to_bool(self.evaluate(condition, each))]
        if node.data == "for_tuple_expr":
            return [self.evaluate(results[0], each) for each in rounds]
        return {to_text(self.evaluate(results[0], each)): self.evaluate(results[1], each) for each in rounds}

    def _bind_each(self, intro: Node, names: Names) -> Iterator[Names]:
        """Yield the names for each round of `for KEY, VALUE in COLLECTION`."""
        *variables, collection = subtrees(intro)
        value = self.evaluate(collection, names)
        for pair in enumerate(value) if isinstance(value, list) else sorted(value.items()):
            self._spend(1)
            yield {**names, **dict(zip(map(source_text, variables), pair[-len(variables) :], strict=True))}

    def _fill_string(self, parts: list[Node | Token], names: Names) -> Any:
        """Evaluate a quoted string. One that is a single interpolation has that value's own type."""
        if len(parts) == 1 and not isinstance(parts[0], Token):
            return self._evaluate(parts[0], names)
        return "".join(self._fill_parts(parts, names))

    def _fill_parts(self, parts: list[Node | Token], names: Names) -> Iterator[str]:
        """Yield the pieces of a string template, with its interpolations, conditions and loops evaluated."""
        remaining = iter(parts)
        for part in remaining:
            if isinstance(part, Token):
                yield self._count(process_escape_sequences(part) if part.type == "STRING_CHARS" else part[1:])
            elif part.data == "interpolation":
                yield to_text(self.evaluate(part, names))
            elif part.data == "template_if_start":
                branches = _take_branches(remaining)
                yield from self._fill_parts(branches[not to_bool(self.evaluate(subtrees(part)[0], names))], names)
            else:
                body = _take_branches(remaining)[0]
                for each in self._bind_each(part, names):
                    yield from self._fill_parts(body, each)

    def _count(self, value: Any) -> Any:
        """Count a value's size as work, since values that refer to each other can double at every step."""
        for each in walk_value(value):
            self._spend(1 + len(each) // 8 if isinstance(each, str) else 1)
        return value

    def _spend(self, work: int) -> None:
        self._work += work
        if self._work > _MOST_WORK:
            raise TooComplexError


def _combine(sign: str, left: Any, right: Any) -> Any:
    """Apply a logical operator or a comparison. Arithmetic is left unknown."""
    if sign in ("&&", "||"):
        deciding = sign == "||"
        if left is deciding or right is deciding:
            return deciding
        return to_bool(left) if to_bool(left) == to_bool(right) else deciding
    return _COMPARISONS[sign](left, right) if sign in _COMPARISONS and not has_unknown([left, right]) else UNKNOWN


def _take_branches(parts: Iterator[Node | Token]) -> tuple[list[Node | Token], list[Node | Token]]:
    """Take the parts up to the end of the open directive: those before its `else`, and those after."""
    branches: tuple[list[Node | Token], list[Node | Token]] = ([], [])
    depth, current = 0, branches[0]
    for part in parts:
        kind = "" if isinstance(part, Token) else str(part.data)
        depth += kind.endswith("_start") - kind.startswith("template_end")
        if depth < 0:
            break
        if kind == "template_else" and not depth:
            current = branches[1]
        else:
            current.append(part)
    return branches
