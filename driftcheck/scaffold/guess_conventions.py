"""Proposes `bump`, `after_sync` and `[pull_request]` from what a repository shows of its maintainers' habits."""

import json
import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from driftcheck import versions
from driftcheck.helm.chart_yaml import read_chart_yaml
from driftcheck.runtime.files import boundary_of, read_file
from driftcheck.runtime.git import Repository
from driftcheck.runtime.programs import ProgramError, Programs
from driftcheck.values import decode

_RECENT_COMMITS = 20
_CONVENTIONAL = re.compile(r"(build|chore|ci|docs|feat|fix|perf|refactor|test)(\([^)]*\))?!?: ")
_BUILD_FILES = ("Makefile", "hack/*.sh", "scripts/*.sh", ".github/workflows/*.y*ml")
_CALL = re.compile(r"helm[-_]docs(?:_bin)?[)}\"]*(\s.*)", re.I)
_DEFAULT_PAGE_MARKS = ("![Version: ", "| Key | Type | Default | Description |")
# These shape the README, and name no path that depends on where helm-docs was started.
_STYLE_FLAGS = re.compile(
    r"(?<!\S)(--skip-version-footer|--ignore-non-descriptions|--document-dependency-values"
    r"|(?:--sort-values-order|--badge-style|-s|-b)[= ][a-z-]+)(?![\w-])"
)


def propose_sync_keys(programs: Programs, chart: Path, start: Path, *, follows_release: bool) -> Iterator[str]:
    """Yield a target's lines for `sync`. `follows_release` says that the chart packages another project's releases."""
    _, version, app_version, *_ = read_chart_yaml({"Chart.yaml": read_file(chart / "Chart.yaml")})
    if versions.parse(version or "") and not versions.is_placeholder(version or ""):
        changes = _read_log(programs, chart, "%H", ".")
        raises = _read_log(programs, chart, "%H", "Chart.yaml", G="^version:")
        # A chart beside its operator is often numbered only at a release.
        if follows_release or (len(changes) > 1 and len(set(changes) & set(raises)) > len(changes) * 0.7):
            bump = "follow" if versions.parse(app_version or "") else "patch"
            yield f'bump = "{bump}"  # guessed: sync raises the chart\'s version when it changes the chart'
    if command := _find_docs_command(chart, start):
        yield f"after_sync = [{json.dumps(command, ensure_ascii=False)}]  # guessed: the README is made by helm-docs"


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


def _find_docs_command(chart: Path, start: Path) -> list[str] | None:
    """Return the helm-docs command for one chart, with the project's own flags, if helm-docs made its README."""
    readme = decode(read_file(chart / "README.md")) if (chart / "README.md").is_file() else ""
    top, template = boundary_of(chart), chart / "README.md.gotmpl"
    texts = [decode(read_file(file)) for name in _BUILD_FILES for file in sorted(top.glob(name)) if file.is_file()]
    calls = [found[1] for text in texts for found in _CALL.finditer(text.replace("\\\n", " "))]
    flags = next(filter(None, map(_STYLE_FLAGS.findall, calls)), [])
    has_footer = "using [helm-docs" in readme
    is_default_page = bool(calls) and all(mark in readme for mark in _DEFAULT_PAGE_MARKS)
    # helm-docs overwrites a README, so one that people write must not be taken for its work.
    if not readme or not (template.is_file() or has_footer or is_default_page):
        return None
    would_add_footer = not template.is_file() or b"helm-docs.versionFooter" in read_file(template)
    if would_add_footer and not has_footer and "--skip-version-footer" not in flags:
        flags.append("--skip-version-footer")
    root = Path(os.path.relpath(chart, start)).as_posix()
    return ["helm-docs", "--chart-search-root", root, *shlex.split(" ".join(flags))]
