"""Finding the commit at which a branch left its base, also in a shallow clone."""

import json
import os
import re
from pathlib import Path
from typing import NamedTuple

from driftcheck.errors import CheckError
from driftcheck.runtime.access import Access, redact
from driftcheck.runtime.git import Repository
from driftcheck.runtime.github import connect
from driftcheck.runtime.http import Http
from driftcheck.runtime.programs import ProgramError

# Most branches are short, so a little history is fetched first. To git, the last number means all of it.
_DEPTHS = (50, 1000, 2**31 - 1)


class MergeBase(NamedTuple):
    repository: Repository
    """The user's checkout, which here also sees whatever had to be fetched."""
    commit: str


class UnknownRefError(CheckError):
    """The repository has no such branch, tag or commit."""


def find_merge_base(http: Http, checkout: Repository, ref: str) -> MergeBase:
    """Find the commit at which HEAD left `ref`. What a shallow clone lacks is fetched into a copy of our own."""
    # A merge queue's run has no base_ref, so a workflow's `origin/${{ github.base_ref }}` comes out as this.
    name = (_merge_group_base() or ref) if ref == "origin/" else ref
    head, tip = checkout.commit("HEAD"), checkout.commit(name)
    if head is None or (tip is None and not checkout.is_shallow()):
        raise _unknown(checkout, ref)
    base = _common_ancestor(checkout, head, tip) if tip else None
    if tip is None or (base is None and checkout.is_shallow()):
        copy = _copy_for_fetching(http, checkout, head)
        try:
            tip = tip or _fetch_ref(copy, name)
        except ProgramError:
            raise _unknown(checkout, ref) from None
        try:
            base = _deepen_until_found(copy, head, tip)
        except ProgramError as error:
            why = "--offline forbids fetching more." if checkout.offline else redact(str(error))
            raise CheckError(
                f"--base {ref}: this shallow clone does not show where the branch left it. {why} Run git fetch "
                f"--unshallow in {checkout.directory}; in a workflow, check out with fetch-depth: 0."
            ) from None
        checkout = checkout.with_objects_of(copy)
    if base is None:
        raise CheckError(f"--base {ref} has no history in common with HEAD. Name the branch that this one left.")
    return MergeBase(checkout, base)


def _unknown(checkout: Repository, ref: str) -> UnknownRefError:
    return UnknownRefError(
        f"--base {ref} is not a commit in the checkout at {checkout.directory}. Name the branch that yours "
        "left (git branch --all lists them), or fetch it; in a workflow, check out with fetch-depth: 0."
    )


def _common_ancestor(repository: Repository, head: str, tip: str) -> str | None:
    """Return the merge base, or None if there is none or a later one could lie in history that is missing."""
    try:
        base = repository.git.merge_base(tip, head)
    except ProgramError:
        base = None
    if base in (head, tip) or not repository.is_shallow():
        return base
    # A pull request's checkout of depth 1 is a merge, which names the tip of the base as a parent.
    if any(tip in parents for parents in _cut_commits(repository, head).values()):
        return tip
    return None if base is None or _cut_commits(repository, head, tip, f"^{base}") else base


def _cut_commits(repository: Repository, *revisions: str) -> dict[str, list[str]]:
    """List the commits at which a shallow clone's history stops, each with the parents that it really has."""
    cut = {}
    for commit in repository.git.rev_list(revisions, "--", max_parents=0).split():
        header = repository.git.cat_file("commit", commit).partition("\n\n")[0]
        if parents := re.findall(r"^parent (\w+)$", header, re.M):
            cut[commit] = parents
    return cut


def _copy_for_fetching(http: Http, checkout: Repository, head: str) -> Repository:
    """Make a copy that can fetch from origin, even where a workflow's checkout kept no credentials."""
    copy, client = checkout.scratch_clone(head), connect(http)
    copy.authorize(checkout.origin(), Access(client.site, client.git_authorization))
    return copy


def _fetch_ref(copy: Repository, name: str) -> str:
    _fetch(copy, 1, re.sub(r"^(refs/remotes/)?origin/", "", name) or name)
    return copy.git.rev_parse("FETCH_HEAD^{commit}", verify=True)


def _deepen_until_found(copy: Repository, head: str, tip: str) -> str | None:
    for depth in _DEPTHS:
        if (base := _common_ancestor(copy, head, tip)) or not (cut := _cut_commits(copy, head, tip)):
            return base
        _fetch(copy, depth, *cut)
    base = _common_ancestor(copy, head, tip)
    if base is None and _cut_commits(copy, head, tip):
        raise ProgramError("Its origin is shallow too.")
    return base


def _fetch(copy: Repository, depth: int, *wanted: str) -> None:
    copy.git.fetch("--end-of-options", "origin", wanted, quiet=True, depth=depth, no_tags=True, no_auto_gc=True)


def _merge_group_base() -> str | None:
    try:
        return str(json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes())["merge_group"]["base_sha"])
    except (KeyError, OSError, TypeError, ValueError):
        return None
