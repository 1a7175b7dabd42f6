"""Finds the git tree that holds the project's own examples, where an upgrade's old side is in git."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from driftcheck.inputs.fetch import FetchedSide, FetchedSides
from driftcheck.inputs.request import CheckRequest, UpgradeRequest
from driftcheck.model import Command
from driftcheck.runtime.files import boundary_of
from driftcheck.runtime.programs import Programs

if TYPE_CHECKING:
    from driftcheck.normalizer.resource import Resource

ExampleReader = Callable[[list[str]], Iterable["Resource"]]
"""Gives the project's own objects of these kinds."""


class ExampleTree(NamedTuple):
    """A commit of a local or remote repository."""

    location: str
    commit: str


def find_example_tree(programs: Programs, request: CheckRequest, sides: FetchedSides) -> ExampleTree | None:
    """Return the commit in which to look for examples, or None.

    A GitOps repository needs none: it has its own objects, which say more.
    """
    if not isinstance(request, UpgradeRequest) or request.command is Command.GITOPS:
        return None
    (old,) = sides.references
    if old.content.commit:
        return ExampleTree(old.source.location, old.content.commit)
    top = _find_checkout(old)
    # A checkout that holds both sides is not the old version's tree.
    if top is None or top == _find_checkout(sides.candidate):
        return None
    from driftcheck.runtime.git import Repository  # noqa: PLC0415

    commit = Repository(programs, top, offline=True).commit("HEAD")
    return ExampleTree(str(top), commit) if commit else None


def _find_checkout(side: FetchedSide) -> Path | None:
    top = boundary_of(Path(side.source.path)) if side.source.path else None
    return top if top and (top / ".git").exists() else None
