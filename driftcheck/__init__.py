"""Says what the Kubernetes API server will do to users' objects when two copies of a CRD differ.

The `fetcher` gets both copies, the `normalizer` makes them canonical, and the `differ` compares them. The `engine` runs
those three for every command. The names in `__all__` are the whole public API, and every submodule is private.
"""

import importlib
from typing import TYPE_CHECKING

from driftcheck.model import VERSION, Cause, ChecklistItem, Finding, Location, Remedy, Report, Result, Side, Unchecked

if TYPE_CHECKING:
    from driftcheck.api import check, diff, lint

__version__ = VERSION
__all__ = [
    "Cause",
    "ChecklistItem",
    "Finding",
    "Location",
    "Remedy",
    "Report",
    "Result",
    "Side",
    "Unchecked",
    "check",
    "diff",
    "lint",
]


def __getattr__(name: str) -> object:
    """Import the public functions on first use, so that the command line starts without the engine."""
    if name not in __all__:
        raise AttributeError(f"module 'driftcheck' has no attribute {name!r}")
    return getattr(importlib.import_module("driftcheck.api"), name)
