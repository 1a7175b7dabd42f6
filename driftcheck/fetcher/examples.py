"""Fetch the files of a git commit that may hold examples of a project's custom objects."""

import itertools
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from driftcheck.runtime.files import Files, read_file
from driftcheck.runtime.git import Repository

_PATTERNS = ("*.yaml", "*.yml", "*.json", "!**/vendor/**", "!**/node_modules/**")
_NO_EXAMPLE = re.compile(r"(?<![a-z])(assert|error|invalid|patch)", re.I)
"""In a file's name: it holds a fragment of an object, or one that is meant to fail."""
_LARGEST_FILE = 200_000
_MOST_FILES = 1000


def read_example_files(copy: Repository, commit: str, kinds: list[str]) -> Files:
    """Return the commit's small manifests that name one of the kinds. `copy` is an empty checkout, and is removed."""
    try:
        copy.git.sparse_checkout("set", "--no-cone", "--", *_PATTERNS)
        copy.git.checkout(commit, quiet=True, detach=True)
        return dict(itertools.islice(_search(copy.directory, kinds), _MOST_FILES))
    finally:
        shutil.rmtree(copy.directory, ignore_errors=True)


def _search(top: Path, kinds: list[str]) -> Iterator[tuple[str, bytes]]:
    """Yield each file below `top` whose text names one of the kinds."""
    names_kind = re.compile(rf"""kind["']? *: *["']?({"|".join(map(re.escape, kinds))})\b""".encode())
    for path in sorted(top.rglob("*")):
        name = path.relative_to(top).as_posix()
        if name.startswith(".git/") or path.is_symlink() or not path.is_file() or _NO_EXAMPLE.search(path.name):
            continue
        if path.stat().st_size <= _LARGEST_FILE and names_kind.search(data := read_file(path)):
            yield name, data
