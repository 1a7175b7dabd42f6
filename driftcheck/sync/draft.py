"""A chart directory as it would be with the changes that are planned so far."""

import os
import posixpath
from functools import cached_property
from pathlib import Path

from driftcheck.errors import CheckError
from driftcheck.fetcher.local import InMemorySource
from driftcheck.fetcher.source import Source
from driftcheck.helm.chart_yaml import read_chart_yaml
from driftcheck.helm.included_files import match_rendered_name
from driftcheck.runtime.changes import FileChange, FileChanges
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.files import Files, boundary_of, files_below
from driftcheck.sync.edit.text import UnsafeEditError


class ChartDraft:
    """A chart's files with the planned changes.

    Drafts share their `changes`, since targets can share a chart, and charts a linked file.
    """

    def __init__(self, runtime: Runtime, chart: Source, changes: FileChanges) -> None:
        location = chart.path or ""
        if not os.path.isdir(location) and os.path.basename(location) != "Chart.yaml":
            raise CheckError(f"{chart} is not a directory. sync edits a chart's source; unpack or clone it first.")
        self.content = chart.fetch(runtime)
        if self.content.chart is None or self.content.root is None:
            raise CheckError(f"{chart} has no Chart.yaml. Give the chart's own directory.")
        self.on_disk, self.directory, self._changes = chart, Path(self.content.root), changes

    @property
    def files(self) -> Files:
        files = dict(self.content.files())
        for name, path in self._paths.items():
            if path in self._changes:
                files[name] = self._changes[path].after
        new = {path: change.after for path, change in self._changes.items() if change.before is None}
        # Through a link, one directory can be several of the chart's.
        for folder in {posixpath.dirname(name) for name in self._paths} if new else ():
            real = self._resolve_path(posixpath.join(folder, "-")).parent
            files |= {posixpath.join(folder, path.name): data for path, data in new.items() if path.parent == real}
        return files

    @property
    def changed_files(self) -> Files:
        before = self.content.files()
        return {name: data for name, data in self.files.items() if data != before.get(name)}

    @property
    def changed_paths(self) -> set[Path]:
        """Where the changed files really are on disk."""
        return set(map(self._resolve_path, self.changed_files))

    @property
    def source(self) -> Source:
        return InMemorySource(str(self.on_disk), files=self.files) if self.changed_files else self.on_disk

    def overlay(self, contents: dict[Path, bytes | None]) -> Files:
        """Return the chart's files as they would be with these contents, by real path. None removes a file."""
        files, own = self.files, self.directory.resolve()
        paths = {path.relative_to(own).as_posix(): path for path in contents if path.is_relative_to(own)}
        paths |= {name: self._resolve_path(name) for name in files}
        merged = {name: contents.get(path, files.get(name)) for name, path in paths.items()}
        return {name: data for name, data in merged.items() if data is not None}

    def has_on_disk(self, name: str) -> bool:
        """Tell whether a file can be edited here. That of a packed or fetched dependency cannot."""
        return any(self._paths[each].is_file() for each in match_rendered_name(self._paths, name))

    def change(self, edited: Files) -> None:
        """Plan new contents for these files. Raise for one that must not be written."""
        files, before = self.files, self.content.files()
        for name, data in edited.items():
            if data == files.get(name):
                continue
            path = self._resolve_path(name)
            if name in before and not path.is_file():
                raise UnsafeEditError(f"{name} belongs to a dependency. Mend it at its source")
            if name not in files and os.path.lexists(path):
                raise UnsafeEditError(
                    f"{name} is there already, and .helmignore leaves it out. Remove it, or that pattern"
                )
            if (
                not path.is_relative_to(boundary_of(self.directory))
                and self.directory.resolve().parent not in path.parents
            ):
                raise UnsafeEditError(f"{name} would lie outside the chart's checkout, at {path}")
            self._changes[path] = FileChange(before.get(name), data)
            if data == before.get(name):
                del self._changes[path]

    @cached_property
    def _paths(self) -> dict[str, Path]:
        return {name: self._resolve_path(name) for name in self.content.files()}

    def _resolve_path(self, name: str) -> Path:
        """Return a file's real path, following links and the dependencies that are other directories."""
        directory, prefix = self.directory, ""
        while name.startswith("charts/", len(prefix)) and "/" in (rest := name[len(prefix) + len("charts/") :]):
            subchart = rest.partition("/")[0]
            directory = self._find_subchart(subchart, directory, prefix)
            prefix += f"charts/{subchart}/"
        return Path(os.path.realpath(directory / name.removeprefix(prefix)))

    def _find_subchart(self, subchart: str, parent: Path, prefix: str) -> Path:
        if (parent / "charts" / subchart).exists():
            return parent / "charts" / subchart
        dependencies = read_chart_yaml(files_below(self.content.files(), prefix)).dependencies
        repository = next((each.get("repository", "") for each in dependencies if each.get("name") == subchart), "")
        return parent / repository.removeprefix("file://")
