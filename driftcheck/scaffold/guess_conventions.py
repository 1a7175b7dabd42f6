"""Proposes `bump` and `[pull_request]` from what a repository shows of its maintainers' habits."""

import re
from pathlib import Path

from driftcheck import versions
from driftcheck.helm.chart_yaml import read_chart_yaml
from driftcheck.runtime.files import read_file
from driftcheck.runtime.git import Repository
from driftcheck.runtime.programs import ProgramError, Programs

_RECENT_COMMITS = 20
_CONVENTIONAL = re.compile(r"(build|chore|ci|docs|feat|fix|perf|refactor|test)(\([^)]*\))?!?: ")


def propose_bump(programs: Programs, chart: Path, *, follows_release: bool) -> str | None:
    """Return a target's `bump`, if it needs one. `follows_release` says that the chart packages another project."""
    metadata = read_chart_yaml({"Chart.yaml": read_file(chart / "Chart.yaml")})
    if not versions.parse(metadata.version or "") or versions.is_placeholder(metadata.version or ""):
        return None
    changes = _read_log(programs, chart, "%H", ".")
    raises = _read_log(programs, chart, "%H", "Chart.yaml", G="^version:")
    # A chart beside its operator is often numbered only at a release.
    if follows_release or (len(changes) > 1 and len(set(changes) & set(raises)) > len(changes) * 0.7):
        return "follow" if versions.parse(metadata.app_version or "") else "patch"
    return None


def propose_pull_request(programs: Programs, start: Path) -> list[str]:
    """Return the lines of a `[pull_request]` table, or none if the recent commits show no convention."""
    messages = _read_log(programs, start, "%B", ".")
    lines = []
    if sum(bool(_CONVENTIONAL.match(text)) for text in messages) > len(messages) / 2:
        lines.append('title = "chore({target}): sync the CRDs"  # guessed: most commits have such a prefix')
    if sum(bool(re.search(r"^Signed-off-by: ", text, re.M)) for text in messages) > len(messages) / 2:
        lines.append("signoff = true  # guessed: most commits are signed off")
    return ["[pull_request]", *lines] if lines else []


def _read_log(programs: Programs, directory: Path, form: str, path: str, **options: str) -> list[str]:
    """Return something of each recent commit that touched a path. Outside a checkout there are none."""
    try:
        git = Repository(programs, directory, offline=True).git
        text = git.log("--", path, format=form, max_count=_RECENT_COMMITS, no_merges=True, z=True, **options)
    except ProgramError:
        return []
    return [entry for entry in text.split("\0") if entry]
