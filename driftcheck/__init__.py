"""Says what the Kubernetes API server will do to users' objects when two copies of a CRD differ.

The `fetcher` gets both copies, the `normalizer` makes them canonical, and the `differ` compares them. The `engine` runs
those three for every command. The names in `__all__` are the whole public API, and every submodule is private.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from driftcheck.api import check, diff, lint
    from driftcheck.model import Cause, ChecklistItem, Finding, Location, Remedy, Report, Result, Side, Unchecked

    __version__: str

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
    """Import the public names on first use, so that the command line is ready for Ctrl-C before it imports much."""
    if name == "__version__":
        return importlib.import_module("driftcheck.model").VERSION
    if name not in __all__:
        raise AttributeError(f"module 'driftcheck' has no attribute {name!r}")
    return getattr(importlib.import_module("driftcheck.api" if name.islower() else "driftcheck.model"), name)
