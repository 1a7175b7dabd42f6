"""Open a repository's working tree, and the same files as they were at the base."""

import filecmp
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple, Self

from driftcheck.config.environment import Environment
from driftcheck.errors import CheckError, NotFoundError, join_names
from driftcheck.fetcher.tree import FileTree, is_below
from driftcheck.manifests.private_values import PrivateValues
from driftcheck.manifests.texts import is_prose
from driftcheck.manifests.units import ClusterScope
from driftcheck.model import Location
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.files import boundary_of
from driftcheck.runtime.git import Repository
from driftcheck.runtime.http import Http
from driftcheck.runtime.merge_base import find_merge_base

_MOST_READ_SINGLY = 24
_PLAIN_MODES = ("100644", "100755", "000000")
_SUBMODULE_MODE = "160000"


class MissingPart(NamedTuple):
    """Files that the repository has, and its working tree lacks."""

    names: frozenset[str]
    detail: str


@dataclass(frozen=True)
class Checkout:
    """The directory that the user gave, in its working tree and, if there is one, its git repository."""

    tree: FileTree
    given: str
    """The directory as the user wrote it."""
    directory: str
    """Its name in the tree."""
    repository: Repository | None = None
    untracked: tuple[str, ...] = ()
    takes_any_file: bool = True
    """False where hidden files, and those that are not named as YAML or JSON, count only if something lists them."""
    environments: tuple[Environment, ...] = ()
    """Those that the config declares, with their paths as names in the tree."""

    def with_environments(self, environments: Iterable[Environment]) -> Self:
        """Return the checkout with these environments, whose paths start at the working directory."""

        def name_in_tree(path: str) -> str:
            if not (real := Path(path).resolve()).is_relative_to(self.tree.top):
                raise CheckError(f"An [[environment]] names {path}, which is outside the checkout.")
            return "/".join(real.relative_to(self.tree.top).parts)

        return replace(self, environments=tuple(each.relocated(name_in_tree) for each in environments))

    def find_environment(self, home: ClusterScope) -> Environment | None:
        """Return the declared environment that something is deployed to, if any."""
        return next((each for each in self.environments if each.name == home.cluster), None)

    def list_files(self, tree: FileTree) -> list[str]:
        """Return the files below the directory, in the working tree or in the tree of another commit."""
        start = len(self.directory) + bool(self.directory)
        names = tree.files_under(self.directory)
        return names if self.takes_any_file else [name for name in names if "/." not in f"/{name[start:]}"]

    def with_local_path(self, location: Location) -> Location:
        """Return a location with its path from the working directory, if the file is still there."""
        if not self.tree.is_file(location.file):
            return replace(location, path=None)
        path, here = self.tree.top / location.file, Path.cwd().resolve()
        return replace(location, path=(path.relative_to(here) if path.is_relative_to(here) else path).as_posix())

    @cached_property
    def remotes(self) -> tuple[str, ...]:
        """The URLs of the repository's remotes."""
        lines = self.repository.git.remote(verbose=True).splitlines() if self.repository else []
        return tuple(line.split()[1] for line in lines if len(line.split()) > 1)

    @cached_property
    def missing_parts(self) -> list[MissingPart]:
        """The submodules below the directory that are not checked out, and what a sparse checkout leaves out."""
        listed = self.repository.git.ls_files(stage=True, t=True, z=True).split("\0") if self.repository else []
        parts, sparse = [], []
        for entry, _, name in (line.partition("\t") for line in listed if line):
            status, mode, *_ = entry.split()
            if not is_below(name, self.directory):
                continue
            if mode == _SUBMODULE_MODE and not self.tree.files_under(name):
                advice = "Run git submodule update --init; in a workflow, check out with submodules: recursive."
                parts.append(MissingPart(frozenset([name]), f"The submodule {name} is not checked out. {advice}"))
            elif status == "S" and not is_prose(name) and not os.path.lexists(self.tree.top / name):
                sparse.append(name)
        if sparse:
            advice = "Run git sparse-checkout disable; in a workflow, check out without sparse-checkout."
            lack = f"This sparse checkout lacks {join_names(sparse, 3)}. {advice}"
            parts.append(MissingPart(frozenset(sparse), lack))
        return parts

    def find_missing_part(self, name: str) -> MissingPart | None:
        """Return the missing part that a file or submodule belongs to, if any."""
        return next((part for part in self.missing_parts if name in part.names), None)

    def at_base(self, http: Http, ref: str) -> tuple[FileTree, list[str]]:
        """Return the tree at the commit where the branch left the ref, and the files that differ now."""
        if self.repository is None:
            raise CheckError(f"--base {ref} needs a git checkout, and {self.given} is not in one.")
        repository, commit = find_merge_base(http, self.repository, ref)
        raw = repository.git.diff(commit, "--", raw=True, z=True, no_renames=True, no_abbrev=True, no_relative=True)
        fields = raw.split("\0")
        entries = {name: line.lstrip(":").split() for line, name in zip(fields[::2], fields[1::2], strict=False)}
        changed = sorted({*entries, *self.untracked})
        # What the working tree lacks is left out of the base too, where it would seem to have been deleted.
        missing = dict.fromkeys(name for part in self.missing_parts for name in part.names)
        is_plain = all(mode in _PLAIN_MODES for entry in entries.values() for mode in entry[:2])
        if len(entries) > _MOST_READ_SINGLY or not is_plain:
            base = FileTree(repository.copy_at(commit), missing, on_read=self.tree.on_read)
            inner = (each for name, entry in entries.items() for each in self._list_changes_behind(base, name, entry))
            return base, sorted({*changed, *inner})
        earlier: dict[str, bytes | None] = dict.fromkeys(changed)
        for name, (mode, *_) in entries.items():
            earlier[name] = repository.read_file_at(commit, name) if int(mode) and name not in missing else None
        return self.tree.with_replaced(earlier), changed

    def _list_changes_behind(self, base: FileTree, name: str, entry: list[str]) -> Iterator[str]:
        """Yield the files that a changed link or submodule leads to. `entry` is its line of `git diff --raw`."""
        if all(mode in _PLAIN_MODES for mode in entry[:2]):
            return
        if entry[0] == _SUBMODULE_MODE and self.tree.files_under(name) and not base.files_under(name):
            raise CheckError(
                f"The submodule {name} lacks its earlier commit {entry[2][:12]}. Run git fetch origin {entry[2]} in "
                "it; in a workflow, check out with fetch-depth: 0."
            )
        for tree in (base, self.tree):
            if (real := tree.real(name)) is not None:
                files = [real] if tree.is_file(real) else tree.files_under(real)
                yield from (each for each in files if real != name or not _is_same_file(base, self.tree, each))


def _is_same_file(first: FileTree, second: FileTree, name: str) -> bool:
    paths = [tree.top / name for tree in (first, second)]
    is_comparable = all(path.is_file() and not path.is_symlink() for path in paths)
    return is_comparable and filecmp.cmp(paths[0], paths[1], shallow=False)


def open_directory(path: str) -> Checkout:
    """Open a directory without git. Every file below it counts, even those that git ignores."""
    if not os.path.isdir(path):
        raise NotFoundError(f"{path} is not a directory. Give the repository, or a directory in it.")
    top = boundary_of(Path(path))
    return Checkout(FileTree(top), path, "/".join(Path(path).resolve().relative_to(top).parts))


def open_checkout(runtime: Runtime, path: str) -> Checkout:
    """Open the repository that contains `path`. Files that git ignores are left out, because no deployer sees them."""
    plain = open_directory(path)
    top = plain.tree.top
    if not (top / ".git").exists():
        return plain
    repository = Repository(runtime.programs, top, offline=runtime.offline)
    list_untracked = partial(repository.git.ls_files, z=True, others=True, exclude_standard=True)
    ignored = frozenset(list_untracked(ignored=True, directory=True).split("\0"))
    untracked = tuple(name for name in list_untracked().split("\0") if name and not name.endswith("/"))
    tree = FileTree(top, ignored=ignored, on_read=PrivateValues(runtime.secrets, repository, ignored).protect)
    return Checkout(tree, path, plain.directory, repository, untracked)
