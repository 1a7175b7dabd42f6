"""A target's `bump`: raises the version of a chart that `sync` changes."""

import contextlib

from driftcheck import versions
from driftcheck.config.target import Bump
from driftcheck.helm.chart_yaml import read_chart_yaml
from driftcheck.runtime.files import boundary_of, read_file
from driftcheck.runtime.git import Repository
from driftcheck.runtime.programs import ProgramError, Programs
from driftcheck.sync.draft import ChartDraft
from driftcheck.sync.edit.chart_versions import set_version
from driftcheck.sync.edit.text import UnsafeEditError


def raise_chart_version(programs: Programs, draft: ChartDraft, bump: Bump) -> str | None:
    """Plan a higher version in Chart.yaml. Return a note if the chart has only a placeholder for one.

    The step is taken from the last commit, so that several targets or runs raise the version once.
    """
    chart = read_chart_yaml(draft.files)
    current = chart.version
    if current is None or (parsed := versions.parse(current)) is None:
        raise UnsafeEditError(f"its version {current!r} is not one that bump can raise")
    if versions.is_placeholder(current):
        return f"The chart's version {current} is a placeholder, so bump leaves it as it is."
    committed = read_chart_yaml({"Chart.yaml": _read_committed(programs, draft)})
    part = _measure_step(committed.app_version, chart.app_version) if bump == "follow" else bump
    raised = (versions.parse(committed.version or "") or parsed).next_version(part)
    if raised > parsed:
        prefix = "v" if current.startswith("v") else ""
        draft.change({"Chart.yaml": set_version(draft.files["Chart.yaml"], "version", f"{prefix}{raised}")})
    return None


def _read_committed(programs: Programs, draft: ChartDraft) -> bytes:
    """Return Chart.yaml as the last commit has it or, where git does not have it, as it is on disk."""
    file = (draft.directory / "Chart.yaml").resolve()
    if (boundary_of(file.parent) / ".git").exists():
        with contextlib.suppress(ProgramError):
            return Repository(programs, file.parent).read_file_at("HEAD", f"./{file.name}")
    return read_file(file)


def _measure_step(before: str | None, after: str | None) -> str:
    """Name the highest part in which two app versions differ. Without such a step, it is the patch."""
    old, new = (versions.parse(versions.split_tag(text or "")[1]) for text in (before, after))
    if old is None or new is None:
        return "patch"
    return "major" if old.major != new.major else "minor" if old.minor != new.minor else "patch"
