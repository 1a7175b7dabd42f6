"""Rules about x-kubernetes-validations. CEL is compared as text, clause by clause, and never run."""

import re
from collections.abc import Iterator

from driftcheck.differ.site import Site
from driftcheck.model import Claim, Schema
from driftcheck.schema import nodes
from driftcheck.values import show

_TOKEN = re.compile(
    r"""[rR](?:"[^"]*"|'[^']*')|\"{3}.*?\"{3}|'{3}.*?'{3}|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
    r"|//[^\n]*|&&|\|\||[<>=!]=|[\w.]+|\S",
    re.S,
)
_BOUND = re.compile(r"(self|size \( self \)|self\.size \( \)) ([<>])(=?) (- )?(\d{1,15}(?:\.\d+)?)")
_SIZE_UNITS = {"string": "Length", "array": "Items"}

Clause = tuple[str, str]
"""Its tokens, and when it runs."""


def validation_rules(site: Site) -> Iterator[Claim]:
    old, new = _clauses(site.old), _clauses(site.new)
    # A clause that runs always covers one that runs only on update.
    added = [text for (clause, when), text in new.items() if not old.keys() & {(clause, when), (clause, "always")}]
    removed = [text for (clause, when), text in old.items() if not new.keys() & {(clause, when), (clause, "always")}]
    sides = site.sides
    if added and removed:
        message = (
            f"Objects may be refused, but that cannot be decided: {sides.new} has the CEL rule {show(added[0])} "
            f"where {sides.old} has {show(removed[0])}."
        )
        yield site.claim("cel-changed", message, nodes.RULES)
    elif added:
        message = f"Objects that break the CEL rule {show(added[0])} are refused: {sides.old} does not ask for that."
        yield site.claim("cel-narrowed", message, nodes.RULES)
    elif removed:
        message = f"More objects are accepted: {sides.new} does not enforce the CEL rule {show(removed[0])}."
        yield site.claim("cel-widened", message, nodes.RULES)


def bounds(node: Schema) -> Iterator[tuple[str, float, bool]]:
    """Clauses such as `self <= 5`, as the keyword, its value, and whether it is exclusive."""
    for (clause, when), _ in _all_clauses(node):
        if bound := _as_bound(clause, when, node):
            yield bound


def _clauses(node: Schema) -> dict[Clause, str]:
    return {clause: text for clause, text in _all_clauses(node) if clause[0] != "true" and not _as_bound(*clause, node)}


def _all_clauses(node: Schema) -> Iterator[tuple[Clause, str]]:
    for rule in node.get(nodes.RULES, ()):
        text = rule.get("rule", "")
        tokens = [_one_quote(token) for token in _TOKEN.findall(text) if not token.startswith("//")]
        is_transition = any(token.partition(".")[0] == "oldSelf" for token in tokens)
        when = "update" if is_transition and "optionalOldSelf" not in rule else "always"
        for clause in _conjuncts(tokens):
            yield (" ".join(clause), when), text.strip()


def _one_quote(token: str) -> str:
    return f"'{token[1:-1]}'" if re.fullmatch(r""""[^"'\\]*\"""", token) else token


def _conjuncts(tokens: list[str]) -> list[list[str]]:
    parts: list[list[str]] = [[]]
    depth = 0
    for token in tokens:
        depth += (token in ("(", "[", "{")) - (token in (")", "]", "}"))
        if depth == 0 and token in ("||", "?"):
            return [tokens]
        if depth == 0 and token == "&&":
            parts.append([])
        else:
            parts[-1].append(token)
    return parts


def _as_bound(clause: str, when: str, node: Schema) -> tuple[str, float, bool] | None:
    match = _BOUND.fullmatch(clause)
    if not match or when != "always":
        return None
    side, is_exclusive = "max" if match[2] == "<" else "min", not match[3]
    number = float(match[5]) * (-1 if match[4] else 1)
    value = int(number) if number.is_integer() else number
    if match[1] == "self":
        return (f"{side}imum", value, is_exclusive) if node.get("type") in ("integer", "number") else None
    if node.get("type") not in _SIZE_UNITS or "format" in node or not isinstance(value, int):
        return None
    return side + _SIZE_UNITS[node["type"]], value + is_exclusive * (1 if side == "min" else -1), False
