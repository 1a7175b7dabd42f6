"""What the Kubernetes API server will do to users' objects when two copies of a CRD differ.

The names in `__all__` are the whole public API. Every submodule is private.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import TypedDict, Unpack

from driftcheck.model import (
    VERSION,
    Cause,
    ChecklistItem,
    Command,
    FailOn,
    Finding,
    Location,
    Remedy,
    Report,
    Result,
    Side,
    Unchecked,
)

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

_Text = str | os.PathLike[str]


class _Options(TypedDict, total=False):
    set: Sequence[str]
    values: Sequence[_Text]
    manifests: Sequence[_Text]
    stored: Sequence[_Text]
    deployer: str
    namespace: str
    release_name: str
    api_versions: Sequence[str]
    kube_version: str
    fail_on: FailOn
    offline: bool


def check(release: _Text | Sequence[_Text], chart: _Text, **options: Unpack[_Options]) -> Report:
    """Drift between a release and a chart. What cannot be checked is a result with the status `error`."""
    from driftcheck.engine import commands

    releases, candidate = api._as_texts(release), os.fspath(chart)
    if not releases:
        raise ValueError("check() needs something to compare with")
    return api._run(
        Command.CHECK,
        options,
        lambda runtime, given: commands.run_check(runtime, replace(given, release=releases, chart=candidate)),
    )


def diff(old: _Text, new: _Text, **options: Unpack[_Options]) -> Report:
    """The same comparison for an upgrade, with what only an upgrade can break."""
    from driftcheck.engine import commands

    return api._run(
        Command.DIFF, options, lambda runtime, given: commands.run_diff(runtime, given, os.fspath(old), os.fspath(new))
    )


def lint(source: _Text, **options: Unpack[_Options]) -> Report:
    """Whether one side will install, and which traps it holds."""
    from driftcheck.engine import commands

    return api._run(Command.LINT, options, lambda runtime, given: commands.run_lint(runtime, given, os.fspath(source)))
