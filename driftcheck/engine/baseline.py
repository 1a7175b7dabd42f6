"""`--base`: counts only the findings that are new since a git ref."""

import contextlib
import os
from collections import Counter
from dataclasses import replace
from pathlib import Path

from driftcheck.catalog import signature
from driftcheck.config.loading import load_config, parse_config
from driftcheck.config.target import Target
from driftcheck.engine.check_run import CheckRun
from driftcheck.errors import CheckError
from driftcheck.helm.chart_yaml import read_chart_yaml
from driftcheck.inputs.request import CheckRequest
from driftcheck.model import Severity
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.files import read_file
from driftcheck.runtime.git import Repository
from driftcheck.runtime.memo import Memo
from driftcheck.runtime.merge_base import MergeBase, UnknownRefError, find_merge_base
from driftcheck.runtime.programs import Programs
from driftcheck.values import pluralize

_CONFIGURED = ("chart", "release", "deployer", "namespace", "release_name", "kube_version", "api_versions")


def move_to_base(runtime: Runtime, request: CheckRequest, ref: str) -> CheckRequest:
    """Return the request as it was where the branch left `ref`. Each path is looked up in the checkout that has it."""
    target = request.target
    here = _top_of(runtime.memo, runtime.programs, Path.cwd())
    charts_top = _top_of(runtime.memo, runtime.programs, Path(target.chart.path)) if target.chart.path else None

    def relocate(path: str) -> str:
        real = Path(path).resolve()
        top = _top_of(runtime.memo, runtime.programs, real)
        if top is None:
            return path
        try:
            earlier = _files_at_base(runtime, top, ref, here)
        except UnknownRefError:
            if top == (charts_top or here):
                raise
            return path  # The ref is a branch of the chart's repository, and this is another.
        then = earlier / real.relative_to(top)
        if path == target.chart.path and not then.exists():
            then = _find_moved_chart(real, top, earlier) or then
        return str(then)

    then = request
    if target.anchor:
        then = replace(request, target=_as_configured_then(target, target.anchor.file, relocate(target.anchor.file)))
    # A git source names its own ref, which the shallow checkout may not have.
    moved = then.relocated(relocate, lambda source: source.path is not None and source is not target.previous)
    if here is None and moved == request:
        raise CheckError(f"--base {ref} needs a git checkout, and this is not one.")
    return moved


def _as_configured_then(target: Target, file: str, file_at_base: str) -> Target:
    """Undo what the branch changed in the target's config, such as the release that it pins. Flags still apply."""
    try:
        now = next((each for each in load_config(file).targets if each.name == target.name), None)
        earlier = parse_config(file, read_file(file_at_base)).targets
    except CheckError:
        return target  # The base has no usable config.
    same = [each for each in earlier if each.name == target.name]
    same = same or [each for each in earlier if each.chart == target.chart]
    if now is None or len(same) != 1:
        return target
    (then,) = same
    files = then.values.files + target.values.files[len(now.values.files) :]
    values = replace(target.values, files=files, set=then.values.set + target.values.set[len(now.values.set) :])
    keys = [key for key in _CONFIGURED if getattr(target, key) == getattr(now, key)]
    return replace(target, values=values, **{key: getattr(then, key) for key in keys})


def _top_of(memo: Memo, programs: Programs, path: Path) -> Path | None:
    real = path.resolve()
    directory = next(each for each in (real, *real.parents) if os.path.isdir(each))
    return memo.once(("top", directory), Repository(programs, directory).top)


def _files_at_base(runtime: Runtime, top: Path, ref: str, here: Path | None) -> Path:
    def check_out() -> Path:
        base = _base_of(runtime, top, ref, here)
        return base.repository.copy_at(base.commit) if base else runtime.workspace.scratch()

    return runtime.memo.once(("base files", top, ref), check_out)


def _base_of(runtime: Runtime, top: Path, ref: str, here: Path | None) -> MergeBase | None:
    """Find a checkout's base. For a submodule of the working directory's, that is the commit which its base records."""
    repository = Repository(runtime.programs, top, offline=runtime.offline)
    is_nested = here is not None and here in top.parents
    parent = repository.git.rev_parse(show_superproject_working_tree=True) if is_nested else ""
    if not parent:
        return runtime.memo.once(("base", top, ref), lambda: find_merge_base(runtime.http, repository, ref))
    outer = _base_of(runtime, Path(parent).resolve(), ref, here)
    name = top.relative_to(Path(parent).resolve()).as_posix()
    entry = outer.repository.git.ls_tree(outer.commit, "--", f":(literal){name}").split() if outer else []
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
        return read_chart_yaml({"Chart.yaml": read_file(file)}).name
    return None


def drop_known_findings(current: CheckRun, before: CheckRun, ref: str) -> CheckRun:
    """Remove the findings that the base has too, and say how many they were."""
    if before.error:
        return current.add_notes(
            f"Every finding counts as new: the target did not exist at {ref}, or could not be checked there."
        )

    def count(check_run: CheckRun, *severities: Severity) -> Counter[str]:
        return Counter(signature(each) for each in check_run.findings if each.severity in severities)

    # What was only a warning at the base, and is an error now, is new.
    errors = count(current, "error") - count(before, "error")
    others = count(current, "error", "warning", "info") - count(before, "error", "warning", "info")
    kept = (each for each in current.findings if signature(each) in (errors if each.severity == "error" else others))
    new = replace(current, findings=tuple(kept))
    if current.candidate and before.candidate and current.candidate.key == before.candidate.key:
        # The branch did not touch the chart, so its change cannot be in an unread part of it.
        new = replace(new, unchecked=tuple(replace(gap, blocking=False) for gap in new.unchecked))
    if old := len(current.active("error", "warning")) - len(new.active("error", "warning")):
        return new.add_notes(f"Not counted: {pluralize(old, 'finding')} that {ref} has too.")
    return new
