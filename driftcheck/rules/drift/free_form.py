"""Where two free-form values, such as defaults, differ."""

from typing import Any

from driftcheck.apiserver.admit import keys_text
from driftcheck.errors import listing
from driftcheck.values import show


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
