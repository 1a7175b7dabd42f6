"""What the Kubernetes API server will do to users' objects when two copies of a CRD differ.

The names in `__all__` are the whole public API. Every submodule is private.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TypedDict, Unpack

from driftcheck.model import VERSION, Cause, ChecklistItem, FailOn, Finding, Location, Report, Result, Side

__version__ = VERSION
__all__ = ["Cause", "ChecklistItem", "Finding", "Location", "Report", "Result", "Side", "check", "diff", "lint"]

_Text = str | os.PathLike[str]


class _Options(TypedDict, total=False):
    set: Sequence[str]
    values: Sequence[_Text]
    manifests: Sequence[_Text]
    api_versions: Sequence[str]
    kube_version: str
    fail_on: FailOn
    offline: bool


def check(release: _Text | Sequence[_Text], chart: _Text, **options: Unpack[_Options]) -> Report:
    """Drift between a release and a chart. What cannot be checked is a result with the status `error`."""
    from driftcheck.jobs.api import call

    return call("check", release, chart, options)


def diff(old: _Text, new: _Text, **options: Unpack[_Options]) -> Report:
    """The same comparison for an upgrade, with what only an upgrade can break."""
    from driftcheck.jobs.api import call

    return call("diff", old, new, options)


def lint(source: _Text, **options: Unpack[_Options]) -> Report:
    """Whether one side will install, and which traps it holds."""
    from driftcheck.jobs.api import call

    return call("lint", (), source, options)
