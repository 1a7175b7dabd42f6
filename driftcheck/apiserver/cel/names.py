"""Escape and unescape a property's name as Kubernetes spells it in a CEL rule."""

import re

RESERVED = frozenset(
    {"true", "false", "null", "in", "as", "break", "const", "continue", "else", "for", "function", "if", "import"}
    | {"let", "loop", "package", "namespace", "return", "var", "void", "while"}
)
_ESCAPES = {"__": "__underscores__", ".": "__dot__", "-": "__dash__", "/": "__slash__"}
_UNESCAPES = {escaped: plain for plain, escaped in _ESCAPES.items()}


def escape(name: str) -> str | None:
    """Return the property's name in a rule, or None if a rule cannot name it."""
    if name in RESERVED:
        return f"__{name}__"
    if not re.fullmatch(r"[a-zA-Z_.\-/][a-zA-Z0-9_.\-/]*", name):
        return None
    return re.sub(r"__|[.\-/]", lambda found: _ESCAPES[found[0]], name)


def unescape(field: str) -> str:
    """Return the property that a rule means by this field."""
    if field == f"__{field[2:-2]}__" and field[2:-2] in RESERVED:
        return field[2:-2]
    return re.sub("|".join(_UNESCAPES), lambda found: _UNESCAPES[found[0]], field)
