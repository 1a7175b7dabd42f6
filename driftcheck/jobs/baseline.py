"""--base: count only the findings that are new since a git ref."""

import contextlib
import os
from dataclasses import replace
from pathlib import Path

from driftcheck.config import Target
from driftcheck.errors import CheckError
from driftcheck.fetch.git import checkout, git, local_commit
from driftcheck.jobs.compare import run_target
from driftcheck.jobs.run import in_parallel
from driftcheck.jobs.settings import Settings
from driftcheck.model import Result, signature
from driftcheck.net.session import Session
from driftcheck.values import count


def without_known(session: Session, targets: list[Target], results: list[Result], settings: Settings) -> list[Result]:
    ref = settings.base or ""
    by_target = {id(target): result for target, result in zip(targets, results, strict=True)}

    def subtract(target: Target) -> Result:
        result = by_target[id(target)]
        if result.status == "error":
            return result
        earlier = _at(session, target, ref)
        if earlier == target:
            return replace(
                result, notes=(*result.notes, "--base has no effect: none of this target's sources is local.")
            )
        before = run_target(session, earlier, result.command, Settings(prove=settings.prove))
        if before.status == "error":
            return replace(
                result,
                notes=(
                    *result.notes,
                    f"Every finding counts as new: the target did not exist at {ref}, or could not be checked there.",
                ),
            )
        known = set(map(signature, before.findings))
        new = tuple(finding for finding in result.findings if signature(finding) not in known)
        old = len(result.active("error", "warning")) - len(replace(result, findings=new).active("error", "warning"))
        return replace(
            result,
            findings=new,
            notes=result.notes + (f"Not counted: {count(old, 'finding')} that {ref} has too.",) * bool(old),
        )

    return in_parallel(session, targets, subtract)


def _at(session: Session, target: Target, ref: str) -> Target:
    """The target with its paths leading into a checkout of the ref."""
    local = [
        source.location for source in (target.chart, *target.release) if source.kind == "local" and source.is_on_disk
    ]
    start = next((path if os.path.isdir(path) else os.path.dirname(path) or "." for path in local), ".")
    top = _top(".") or _top(start)
    if top is None:
        raise CheckError(f"--base {ref} needs a git checkout, and this is not one.")
    earlier = session.once(("base", top, ref), lambda: _checkout(session, top, ref))

    def relocate(path: str) -> str:
        real = Path(path).resolve()
        return str(earlier / real.relative_to(top)) if real.is_relative_to(top) else path

    moved = target.moved(relocate)
    # A git source names its own ref, which the shallow checkout may not have.
    chart, *release = (
        old if old.kind == "git" else new
        for old, new in zip((target.chart, *target.release), (moved.chart, *moved.release), strict=True)
    )
    return replace(moved, chart=chart, release=tuple(release), previous=target.previous)


def _top(directory: str) -> Path | None:
    try:
        return Path(git(directory, "rev-parse", "--show-toplevel")).resolve()
    except CheckError:
        return None


def _checkout(session: Session, top: Path, ref: str) -> Path:
    commit = local_commit(top, ref) or local_commit(top, f"origin/{ref}")
    if commit is None:
        raise CheckError(
            f"--base {ref} is not a commit in this checkout. Fetch it first; in a workflow, check out with "
            "fetch-depth: 0."
        )
    # What the base gained after the branch left it is no part of this change. A shallow clone cannot tell.
    with contextlib.suppress(CheckError):
        commit = git(top, "merge-base", commit, "HEAD")
    return checkout(session, Path(git(top, "rev-parse", "--absolute-git-dir")).as_uri(), commit, None)
