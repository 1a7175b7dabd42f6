"""The source's regular expressions mean the same on every Python that driftcheck supports."""

import ast
import re
from pathlib import Path
from re import _parser

import driftcheck


def list_strings(path):
    """Yield a file's string literals. A placeholder in an f-string stands as one letter."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.JoinedStr):
            yield "".join(part.value if isinstance(part, ast.Constant) else "x" for part in node.values)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str | bytes):
            yield node.value


def list_possessive_bodies(tree):
    """Yield what each possessive quantifier in a parsed pattern repeats."""
    if isinstance(tree, tuple) and tree and tree[0] is _parser.POSSESSIVE_REPEAT:
        yield tree[1][2]
    if isinstance(tree, tuple | list | _parser.SubPattern):
        for part in tree:
            yield from list_possessive_bodies(part)


def has_unsafe_repeat(pattern):
    try:
        bodies = list_possessive_bodies(_parser.parse(pattern))
    except re.error:
        return False
    return any(body.getwidth() != (1, 1) and [op for op, _ in body] != [_parser.ATOMIC_GROUP] for body in bodies)


def test_a_group_that_is_repeated_possessively_is_atomic():
    """Before Python 3.11.5, as in Debian 12, `(?:ab?c)*+` keeps a half-matched last turn. `(?>ab?c)*+` does not."""
    assert has_unsafe_repeat("(?:ab?c)*+") and not has_unsafe_repeat("(?>ab?c)*+")
    possessive = re.compile(r"[*+?}]\+")
    files = (path for path in Path(driftcheck.__file__).parent.rglob("*.py") if possessive.search(path.read_text()))
    patterns = ((path.name, text) for path in files for text in list_strings(path) if possessive.search(str(text)))
    assert [(name, text) for name, text in patterns if has_unsafe_repeat(text)] == []
