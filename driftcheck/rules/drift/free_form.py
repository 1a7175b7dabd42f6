"""Where two long values differ, such as defaults, patterns or rules."""

import itertools
import sys
from typing import Any

from driftcheck.apiserver.admit import keys_text
from driftcheck.errors import listing
from driftcheck.values import show


def excerpts(old: Any, new: Any, width: int = 70) -> tuple[str, str]:
    """Both as a message quotes them. If they are too long for it, the part where they begin to differ."""
    texts = show(old, sys.maxsize), show(new, sys.maxsize)
    alike = len(list(itertools.takewhile(lambda pair: pair[0] == pair[1], zip(*texts, strict=False))))
    start = max(0, min(alike - width // 3, max(map(len, texts)) - width))

    def excerpt(text: str) -> str:
        return ("..." if start else "") + text[start : start + width] + ("..." if len(text) > start + width else "")

    return excerpt(texts[0]), excerpt(texts[1])


def where_they_differ(old: Any, new: Any) -> str:
    """A sentence for values too long for a message to quote whole, or nothing."""
    is_cut = any(show(value).endswith("...") for value in (old, new))
    if not is_cut or type(old) is not type(new) or not isinstance(old, dict | list):
        return ""
    from deepdiff import DeepDiff

    changes = DeepDiff(
        old, new, view="tree", zip_ordered_iterables=True, ignore_private_variables=False, threshold_to_diff_deeper=0
    )
    paths = sorted(keys_text(tuple(change.path(output_format="list"))) for kind in changes.values() for change in kind)
    return f" They differ at {listing(paths, 5)}."
