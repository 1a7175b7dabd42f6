"""Recognizes the files that a project generates from its chart. The chart could never differ from those."""

import posixpath
import re
from collections.abc import Iterator
from pathlib import Path

from driftcheck.runtime.files import Files
from driftcheck.values import decode

BUILD_SCRIPTS = ("Makefile", "*.mk", "*/*.mk", "*.sh", "*/*.sh", "*/Makefile")
_ASSIGNMENT = re.compile(r"^(?:export +)?(\w+) *[?:]?= *(.+)$", re.M)
_VARIABLE = re.compile(r"\$[({]?(\w+)[)}]?")
_DEEPEST_VARIABLE = 4
_WRITES = re.compile(r"(?P<source>.*)(?:(?<![\d&>])>>?|--output-dir[= ]|\| *tee )\s*(?P<target>[^\s>&]\S*)")
_COPIES = re.compile(r"(?P<source>.*\b(?:cp|rsync) .*) (?P<target>\S+)\s*$")


def has_marks_of_chart(files: Files, chart_name: str) -> bool:
    """Tell whether any of these files carries the comments or labels that rendering this chart leaves."""
    name = re.escape(chart_name).encode()
    mark = re.compile(rb"# Source: %b/(?:templates|crds|charts)/|helm\.sh/chart: [\"']?%b-v?\d" % (name, name))
    return any(mark.search(data) for data in files.values())


def is_written_from_chart(commands: list[str], path: str, chart: str) -> bool:
    """Tell whether a command reads the chart's directory and writes this path, or a file in it.

    Both paths start at the top of the repository.
    """
    reads_chart = re.compile(rf"(^|[\s/]){re.escape(chart)}([\s/]|$)")
    is_path = re.compile(rf"(^|/){re.escape(path)}(/[^/]*)?$")
    for command in commands:
        found = _WRITES.match(command) or _COPIES.match(command)
        if not found or not reads_chart.search(found["source"]) or reads_chart.search(found["target"]):
            continue
        target = posixpath.normpath(found["target"])
        if is_path.search(target) or f"/{target}".endswith(f"/{posixpath.dirname(path)}"):
            return True
    return False


def is_generator_output(commands: list[str], chart: str) -> bool:
    """Tell whether controller-gen writes the CRDs straight into the chart."""
    writes = re.compile(rf"output:crd[\w:]*=(\S*/)?{re.escape(chart)}/")
    return any(map(writes.search, commands))


def read_build_commands(top: Path) -> list[str]:
    """Return the lines of a repository's Makefiles and shell scripts, with their plain variables filled in."""
    files = [file for pattern in BUILD_SCRIPTS for file in sorted(top.glob(pattern)) if not file.is_symlink()]
    texts = {file: decode(file.read_bytes()).replace("\\\n", " ") for file in files if file.is_file()}
    # Makefiles include each other, and so share their variables.
    shared = "\n".join(text for file, text in texts.items() if file.suffix != ".sh")
    return [
        line
        for file, text in texts.items()
        for line in _fill_variables(text, dict(_ASSIGNMENT.findall(text if file.suffix == ".sh" else shared)))
    ]


def _fill_variables(text: str, variables: dict[str, str]) -> Iterator[str]:
    # A value that runs a command, such as the one that finds the repository's top, stands for that top.
    plain = {name: "." if re.search(r"\s", value.strip()) else value.strip() for name, value in variables.items()}
    for line in text.splitlines():
        filled = line
        for _ in range(_DEEPEST_VARIABLE):
            filled = _VARIABLE.sub(lambda found: plain.get(found[1], found[0]), filled)
        if not filled.lstrip().startswith("#"):
            yield re.sub(r"[\"']", "", filled)
