"""--base: count only the findings that are new since a git ref."""

import os
from pathlib import Path

from driftcheck.errors import CheckError
from driftcheck.pipeline.examination import Examination
from driftcheck.rules.registry import signature
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.git import Repository
from driftcheck.targets.target import Target
from driftcheck.values import count


def target_at(runtime: Runtime, target: Target, ref: str) -> Target:
    """The target with its paths leading into a checkout of the commit at which the branch left the ref."""
    paths = [source.path for source in (target.chart, *target.release) if source.path]
    start = next((path if os.path.isdir(path) else os.path.dirname(path) or "." for path in paths), ".")
    top = Repository(runtime.programs, ".").top() or Repository(runtime.programs, start).top()
    if top is None:
        raise CheckError(f"--base {ref} needs a git checkout, and this is not one.")
    repository = Repository(runtime.programs, top, offline=runtime.offline)
    earlier = runtime.memo.once(("base", top, ref), lambda: repository.copy_at(repository.merge_base(ref)))

    def relocate(path: str) -> str:
        real = Path(path).resolve()
        return str(earlier / real.relative_to(top)) if real.is_relative_to(top) else path

    # A git source names its own ref, which the shallow checkout may not have.
    return target.moved(relocate, lambda source: source.path is not None and source is not target.previous)


def without_known(current: Examination, before: Examination, ref: str) -> Examination:
    if before.error:
        return current.noting(
            f"Every finding counts as new: the target did not exist at {ref}, or could not be checked there."
        )
    known = set(map(signature, before.findings))
    new = current.observing(findings=tuple(finding for finding in current.findings if signature(finding) not in known))
    if old := len(current.active("error", "warning")) - len(new.active("error", "warning")):
        return new.noting(f"Not counted: {count(old, 'finding')} that {ref} has too.")
    return new
