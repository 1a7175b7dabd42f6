"""Parse HCL with python-hcl2, into blocks whose attributes are trees that are evaluated later."""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from lark import LarkError, Token, Tree

from driftcheck.errors import CheckError

Node = Tree[Token]

_OPENING = re.compile(r"\$\$\{|%%\{|[$%]\{")


class Block(NamedTuple):
    """A block such as `resource "helm_release" "x" { ... }`. A whole file is a block with no type."""

    type: str
    labels: tuple[str, ...]
    attributes: dict[str, Node]
    blocks: tuple["Block", ...]
    file: str
    line: int


def parse_file(name: str, text: str) -> Block:
    """Parse a file of HCL, or raise CheckError."""
    import hcl2  # It builds its parser, which only a repository with Terraform should wait for.  # noqa: PLC0415

    try:
        return _build_block("", (), subtrees(hcl2.parses_to_tree(text.replace("\r\n", "\n")))[0], name, 1)
    except (LarkError, RecursionError) as error:
        line = max(getattr(error, "line", 1), 1)
        raise CheckError(f"{name}:{line} cannot be read as HCL. Try terraform validate on it.") from None


def parse_template(text: str) -> Node:
    """Parse the text of a heredoc or a template file, as the quoted string that means the same."""
    return parse_file("a template", f'text = "{"".join(_quote_parts(text))}"').attributes["text"]


def subtrees(node: Node) -> list[Node]:
    """Return a node's children, without punctuation, line breaks and comments."""
    return [child for child in node.children if isinstance(child, Tree) and child.data != "new_line_or_comment"]


def source_text(node: Node) -> str:
    """Return a node's tokens, joined. For a name or a reference, that is how it is written."""
    return "".join(node.scan_values(lambda value: isinstance(value, Token)))


def _build_block(kind: str, labels: tuple[str, ...], body: Node, file: str, line: int) -> Block:
    attributes, blocks = {}, []
    for item in subtrees(body):
        *names, last = subtrees(item)
        first, *rest = (source_text(name).strip('"') for name in names)
        if item.data == "attribute":
            attributes[first] = last
        else:
            blocks.append(_build_block(first, tuple(rest), last, file, item.meta.line))
    return Block(kind, labels, attributes, tuple(blocks), file, line)


def _quote_parts(text: str) -> Iterator[str]:
    """Yield a template's literal parts with their quotes and line breaks escaped, and its actions as they are."""
    start = position = 0
    while opening := _OPENING.search(text, position):
        position = opening.end()
        if len(opening[0]) == 3:
            continue  # It is escaped, which the parser knows too.
        position = _find_closing_brace(text, position)
        literal, action = text[start : opening.start()], text[opening.end() : position - 1]
        yield json.dumps(literal.rstrip(" \t") if action.startswith("~") else literal, ensure_ascii=False)[1:-1]
        yield f"{opening[0]}{action.strip('~').strip()}}}"
        if action.endswith("~") and (blank := re.compile(r"[ \t]*\n?").match(text, position)):
            position = blank.end()
        start = position
    yield json.dumps(text[start:], ensure_ascii=False)[1:-1]


def _find_closing_brace(text: str, start: int) -> int:
    """Return the position after the brace that closes the one before `start`."""
    depth = 1
    for brace in re.compile(r"[{}]").finditer(text, start):
        depth += 1 if brace[0] == "{" else -1
        if not depth:
            return brace.end()
    raise CheckError("a template has an action that is not closed.")
