"""--base: count only the findings that are new since a git ref."""

import contextlib
import os
from pathlib import Path

from driftcheck.errors import CheckError
from driftcheck.helm.chart_yaml import read_chart_yaml
from driftcheck.pipeline.examination import Examination
from driftcheck.rules.registry import signature
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.files import read_file
from driftcheck.runtime.git import Repository
from driftcheck.runtime.merge_base import MergeBase, UnknownRefError, find_merge_base
from driftcheck.targets.target import Target
from driftcheck.values import count


def target_at(runtime: Runtime, target: Target, ref: str) -> Target:
    """Return the target as it was where the branch left `ref`. Each path is looked up in the checkout that holds it."""
    here = _top_of(runtime, Path.cwd())
    charts_top = _top_of(runtime, Path(target.chart.path)) if target.chart.path else None

    def relocate(path: str) -> str:
        real = Path(path).resolve()
        top = _top_of(runtime, real)
        if top is None:
            return path
        try:
            earlier = _files_at_base(runtime, top, ref, here)
        except UnknownRefError:
            if top in (here, charts_top):
                raise
            return path  # A checkout of another project, which this branch does not change.
        then = earlier / real.relative_to(top)
        if path == target.chart.path and not then.exists():
            then = _find_moved_chart(real, top, earlier) or then
        return str(then)

    # A git source names its own ref, which the shallow checkout may not have.
    moved = target.moved(relocate, lambda source: source.path is not None and source is not target.previous)
    if here is None and moved == target:
        raise CheckError(f"--base {ref} needs a git checkout, and this is not one.")
    return moved


def _top_of(runtime: Runtime, path: Path) -> Path | None:
    real = path.resolve()
    directory = next(each for each in (real, *real.parents) if os.path.isdir(each))
    return runtime.memo.once(("top", directory), Repository(runtime.programs, directory).top)


def _files_at_base(runtime: Runtime, top: Path, ref: str, here: Path | None) -> Path:
    def check_out() -> Path:
        base = _base_of(runtime, top, ref, here)
        return base.repository.copy_at(base.commit) if base else runtime.workspace.scratch()

    return runtime.memo.once(("base files", top, ref), check_out)


def _base_of(runtime: Runtime, top: Path, ref: str, here: Path | None) -> MergeBase | None:
    """Find a checkout's base. For a submodule of the working directory's, that is the commit which its base records."""
    repository = Repository(runtime.programs, top, offline=runtime.offline)
    is_nested = here is not None and here in top.parents
    parent = repository.git("rev-parse", "--show-superproject-working-tree") if is_nested else ""
    if not parent:
        return runtime.memo.once(("base", top, ref), lambda: find_merge_base(runtime, repository, ref))
    outer = _base_of(runtime, Path(parent).resolve(), ref, here)
    name = top.relative_to(Path(parent).resolve()).as_posix()
    entry = outer.repository.git("ls-tree", outer.commit, "--", f":(literal){name}").split() if outer else []
    if entry[1:2] != ["commit"]:
        return None
    if repository.commit(entry[2]) is None:
        raise CheckError(
            f"--base {ref} has the submodule {name} at {entry[2][:12]}, which its clone lacks. Run git fetch origin "
            f"{entry[2]} in {top}; in a workflow, check out with fetch-depth: 0."
        )
    return MergeBase(repository, entry[2])


def _find_moved_chart(chart: Path, top: Path, earlier: Path) -> Path | None:
    """Find the one chart at the base that has this chart's name and is no longer in its place."""
    name = _chart_name(chart if chart.name == "Chart.yaml" else chart / "Chart.yaml")
    gone = [file for file in earlier.rglob("Chart.yaml") if not (top / file.relative_to(earlier)).exists()]
    found = [file.parent for file in gone if name and not file.is_symlink() and _chart_name(file) == name]
    return found[0] if len(found) == 1 else None


def _chart_name(file: Path) -> str | None:
    with contextlib.suppress(CheckError):
        return read_chart_yaml({"Chart.yaml": read_file(file)})[0]
    return None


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
