"""Finds the commands that make a chart's README with helm-docs. Each guess is tried on the README that is there."""

import difflib
import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from driftcheck.errors import CheckError
from driftcheck.runtime.files import boundary_of, read_file
from driftcheck.runtime.programs import Programs
from driftcheck.scaffold.generated import BUILD_SCRIPTS
from driftcheck.values import decode, pluralize

_BUILD_FILES = (*BUILD_SCRIPTS, ".github/workflows/*.y*ml", ".pre-commit-config.yaml")
_CALL = re.compile(r"helm[-_]docs(?:_bin|_img|_image|:[\w.]+)?[)}\"]*(\s.*)", re.I)
_PINNED_VERSION = re.compile(r"helm[-_]docs(?:_version *[?:]?[=:] *|[:@ ])\"?v?(\d+\.\d+\.\d+)", re.I)
_DEFAULT_PAGE_MARKS = ("![Version: ", "| Key | Type | Default | Description |")
_NO_FOOTER = "--skip-version-footer"
# These shape the README, and name no path that depends on where helm-docs was started.
_STYLE_FLAGS = re.compile(
    rf"(?<!\S)({_NO_FOOTER}|--ignore-non-descriptions|--document-dependency-values"
    r"|(?:--sort-values-order|--badge-style|-s|-b)[= ][a-z-]+)(?![\w-])"
)
_MOST_TRIES = 4


class ReadmeRecipe(NamedTuple):
    """The commands that make a chart's README."""

    commands: list[list[str]]
    doubt: str | None = None
    """What to tell the user, if they do not give back the README as it is today."""


def guess_readme_recipe(programs: Programs, chart: Path, start: Path) -> ReadmeRecipe | None:
    """Return the commands to run from `start`, or None if helm-docs did not make this chart's README."""
    readme = decode(read_file(chart / "README.md")) if (chart / "README.md").is_file() else ""
    files = (file for name in _BUILD_FILES for file in sorted(boundary_of(chart).glob(name)) if file.is_file())
    scripts = "\n".join(decode(read_file(file)) for file in files).replace("\\\n", " ")
    is_default_page = bool(_CALL.search(scripts)) and all(mark in readme for mark in _DEFAULT_PAGE_MARKS)
    # helm-docs overwrites a README, so one that people write must not be taken for its work.
    if not readme or not ((chart / "README.md.gotmpl").is_file() or _has_footer(readme) or is_default_page):
        return None
    root = Path(os.path.relpath(chart, start)).as_posix()
    command = ["helm-docs", "--chart-search-root", root]
    choices = list(dict.fromkeys(_list_flag_choices(chart, readme, scripts)))[:_MOST_TRIES]
    changed_lines = {}
    for flags in choices:
        try:
            page = _print_page(programs, chart, flags)
        except CheckError:
            continue
        if not page:
            continue  # It passes over a chart without values.yaml.
        if page == readme:
            return ReadmeRecipe([[*command, *flags]])
        # Built by `go install`, helm-docs knows no version, and writes an empty line in place of its footer.
        if page + "\n" == readme and _NO_FOOTER in flags:
            return ReadmeRecipe([[*command, *flags], ["sh", "-c", f"echo >> {shlex.quote(f'{root}/README.md')}"]])
        changed_lines[flags] = _count_changed_lines(readme, page)
    if not changed_lines:
        return ReadmeRecipe([[*command, *choices[0]]], "helm-docs gave no README here, so check after_sync yourself.")
    flags = min(changed_lines, key=changed_lines.__getitem__)
    return ReadmeRecipe([[*command, *flags]], _describe_difference(changed_lines[flags], f"{readme}\n{scripts}"))


def _has_footer(readme: str) -> bool:
    return "using [helm-docs" in readme


def _list_flag_choices(chart: Path, readme: str, scripts: str) -> Iterator[tuple[str, ...]]:
    """Yield the flags of each of the project's own calls, and then the two orders in which values can be listed."""
    template = chart / "README.md.gotmpl"
    would_add_footer = not template.is_file() or b"helm-docs.versionFooter" in read_file(template)
    footer = [_NO_FOOTER] if would_add_footer and not _has_footer(readme) else []
    called = filter(None, map(_STYLE_FLAGS.findall, _CALL.findall(scripts)))
    for flags in (*called, [], ["--sort-values-order=file"]):
        yield tuple(" ".join(dict.fromkeys([*flags, *footer])).split())


def _print_page(programs: Programs, chart: Path, flags: tuple[str, ...]) -> str:
    """Return the README that helm-docs would write with these flags."""
    arguments = ["--dry-run", "--chart-search-root=.", "--chart-to-generate=.", *flags]
    return decode(programs.run("helm-docs", arguments, directory=chart, is_bounded=True))


def _count_changed_lines(before: str, after: str) -> int:
    edits = difflib.SequenceMatcher(None, before.split("\n"), after.split("\n")).get_opcodes()
    return sum(max(end - start, last - first) for kind, start, end, first, last in edits if kind != "equal")


def _describe_difference(changed_lines: int, texts: str) -> str:
    """Say that the README would change for no reason of sync's. `texts` may name the project's helm-docs."""
    pinned = _PINNED_VERSION.search(texts)
    version = f"helm-docs {pinned[1]}" if pinned else "helm-docs"
    return (
        f"after_sync would change {pluralize(changed_lines, 'line')} of today's README. Unless that is out of date, "
        f"put the project's {version} on PATH wherever sync runs, or give after_sync the project's own command."
    )
