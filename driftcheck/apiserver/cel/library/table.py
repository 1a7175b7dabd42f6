"""Every function by its name in a rule. A method's receiver is its first argument."""

from collections.abc import Callable
from typing import Any

from driftcheck.apiserver.cel.library import addresses, amounts, containers, named_formats, text, urls

FUNCTIONS: dict[str, Callable[..., Any]] = {
    **addresses.FUNCTIONS,
    **amounts.FUNCTIONS,
    **containers.FUNCTIONS,
    **named_formats.FUNCTIONS,
    **text.FUNCTIONS,
    **urls.FUNCTIONS,
}
RETURN_OPTIONALS = frozenset({"format.named", "validate"})
"""These return a list of one value or none."""
