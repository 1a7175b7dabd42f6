"""A file, directory or archive on disk, standard input, and files held in memory."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from driftcheck.runtime.context import Runtime
from driftcheck.runtime.files import KUSTOMIZATIONS, Files, boundary_of, read_file
from driftcheck.runtime.stdin import standard_input
from driftcheck.sources.content import Content, from_files
from driftcheck.sources.directory import from_path
from driftcheck.sources.one_file import from_bytes
from driftcheck.sources.source import Source, stem
from driftcheck.sources.tags import Place, stamped


class _Here(Source):
    @classmethod
    def _split(cls, text: str, signs: str = "") -> Self:
        location, _, selector = (text, "", "") if os.path.exists(text) else text.partition("#")
        return cls(os.path.expanduser(location) or ".", None, selector or None)

    @property
    def is_remote(self) -> bool:
        return False


class LocalPath(_Here):
    @property
    def name(self) -> str:
        return stem(self.location if self.selector else os.path.abspath(self.location))

    @property
    def path(self) -> str:
        return self.location

    def moved(self, relocate: Callable[[str], str]) -> Self:
        return replace(self, location=relocate(self.location))

    def _fetch(self, runtime: Runtime, app_version: str | None) -> Content:
        path = Path(self.location)
        if path.name in ("Chart.yaml", *KUSTOMIZATIONS) and os.path.isfile(path):
            path = path.parent
        if os.path.isdir(path):
            content = from_path(runtime, path, self.selector)
            return stamped(content, lambda: _place(runtime, Path(content.root or path)))
        # A pipe can be read only once.
        data = read_file(path) if os.path.isfile(path) else runtime.memo.once(("pipe", path), lambda: read_file(path))
        content = from_bytes(runtime, path.as_posix(), data, self.selector)
        return content if data.startswith((b"\x1f\x8b", b"PK")) or content.read_chart else replace(content, root=".")


def _place(runtime: Runtime, directory: Path) -> Place:
    from driftcheck.runtime.git import Repository

    if not (boundary_of(directory) / ".git").exists():
        return Place([], [], [])
    repository = Repository(runtime.programs, directory, offline=True)
    if repository.commit("HEAD") is None:
        return Place([], [], [])
    exact = repository.tags("--points-at=HEAD")
    return Place(repository.tags(), repository.tags("--merged=HEAD"), [] if repository.has_changes() else exact)


class StandardInput(_Here):
    @property
    def name(self) -> str:
        return "stdin"

    def _fetch(self, runtime: Runtime, app_version: str | None) -> Content:
        return from_bytes(runtime, "stdin", standard_input(runtime.memo), self.selector)


@dataclass(frozen=True)
class InMemory(_Here):
    """Files that are on no disk, such as a chart with its repair applied. The location only names them."""

    files: Files = field(default_factory=dict, hash=False)

    def _fetch(self, runtime: Runtime, app_version: str | None) -> Content:
        return from_files(runtime.cache, self.files)
