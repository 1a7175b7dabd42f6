"""Show where two long values differ, such as defaults, patterns or rules."""

import itertools
import sys
from typing import Any

from driftcheck.apiserver.admit import format_keys
from driftcheck.differ.changes import find_changed_keys
from driftcheck.errors import join_names
from driftcheck.values import quote_value


def quote_excerpts(old: Any, new: Any, width: int = 70) -> tuple[str, str]:
    """Quote two values for a message. If they are too long for it, quote the part where they begin to differ."""
    texts = quote_value(old, sys.maxsize), quote_value(new, sys.maxsize)
    alike = len(list(itertools.takewhile(lambda pair: pair[0] == pair[1], zip(*texts, strict=False))))
    start = max(0, min(alike - width // 3, max(map(len, texts)) - width))

    def excerpt(text: str) -> str:
        return ("..." if start else "") + text[start : start + width] + ("..." if len(text) > start + width else "")

    return excerpt(texts[0]), excerpt(texts[1])


def describe_differences(old: Any, new: Any) -> str:
    """Return a sentence with the paths at which two values differ, if they are too long to quote whole."""
    is_cut = any(quote_value(value).endswith("...") for value in (old, new))
    if not is_cut or type(old) is not type(new) or not isinstance(old, dict | list):
        return ""
    paths = sorted(map(format_keys, find_changed_keys(old, new)))
    return f" They differ at {join_names(paths, 5)}."
