"""The sources on this machine: a file, directory or archive on disk, standard input, and files held in memory."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from driftcheck.fetcher.content import FetchedContent, content_from_files
from driftcheck.fetcher.directory import content_from_path
from driftcheck.fetcher.one_file import content_from_bytes
from driftcheck.fetcher.source import Source, base_name
from driftcheck.fetcher.tags import TagPosition, with_tag_versions
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.files import KUSTOMIZATIONS, Files, boundary_of, read_file
from driftcheck.runtime.programs import Programs
from driftcheck.runtime.stdin import read_stdin


class _LocalSource(Source):
    """A source on this machine, which has no version."""

    @classmethod
    def _split(cls, text: str, signs: str = "") -> Self:
        location, _, selector = (text, "", "") if os.path.exists(text) else text.partition("#")
        return cls(os.path.expanduser(location) or ".", None, selector or None)

    @property
    def is_remote(self) -> bool:
        return False


class LocalPath(_LocalSource):
    """A file, directory or archive on disk."""

    @property
    def name(self) -> str:
        return base_name(self.location if self.selector else os.path.abspath(self.location))

    @property
    def path(self) -> str:
        return self.location

    def relocated(self, relocate: Callable[[str], str]) -> Self:
        return replace(self, location=relocate(self.location))

    def _fetch(self, runtime: Runtime, app_version: str | None) -> FetchedContent:
        path = Path(self.location)
        if path.name in ("Chart.yaml", *KUSTOMIZATIONS) and os.path.isfile(path):
            path = path.parent
        if os.path.isdir(path):
            content = content_from_path(runtime, path, self.selector)
            return with_tag_versions(content, lambda: _tag_position(runtime.programs, Path(content.root or path)))
        # A pipe can be read only once.
        data = read_file(path) if os.path.isfile(path) else runtime.memo.once(("pipe", path), lambda: read_file(path))
        content = content_from_bytes(runtime, path.as_posix(), data, self.selector)
        return content if data.startswith((b"\x1f\x8b", b"PK")) or content.read_chart else replace(content, root=".")


def _tag_position(programs: Programs, directory: Path) -> TagPosition:
    """Return where a directory's checkout stands among its git tags. With uncommitted changes it is at no tag."""
    from driftcheck.runtime.git import Repository  # noqa: PLC0415

    repository = Repository(programs, directory, offline=True)
    if not (boundary_of(directory) / ".git").exists() or repository.commit("HEAD") is None:
        return TagPosition([], [], [])
    exact = repository.tags(points_at="HEAD")
    return TagPosition(repository.tags(), repository.tags(merged="HEAD"), [] if repository.has_changes() else exact)


class StandardInput(_LocalSource):
    """The source `-`: whatever is piped in."""

    @property
    def name(self) -> str:
        return "stdin"

    def _fetch(self, runtime: Runtime, app_version: str | None) -> FetchedContent:
        return content_from_bytes(runtime, "stdin", read_stdin(runtime.memo), self.selector)


@dataclass(frozen=True)
class InMemorySource(_LocalSource):
    """Files that are on no disk, such as a chart with its repair applied. The location only names them."""

    files: Files = field(default_factory=dict, hash=False)

    def _fetch(self, runtime: Runtime, app_version: str | None) -> FetchedContent:
        return content_from_files(runtime.cache, self.files)
