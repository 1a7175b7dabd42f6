"""Read the files of an untrusted checkout, as they are or as they were. No name leads out of it."""

import fnmatch
import os
import posixpath
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from driftcheck.errors import CheckError, NotFoundError
from driftcheck.normalizer import scalars, yaml_values
from driftcheck.runtime.files import SizeBudget, read_file
from driftcheck.values import decode

_DEEPEST = 100
_PEEKED_BYTES = 64 * 1024


class FileTree:
    """The files of a checkout, read on demand.

    Names are relative to the top, with forward slashes. The top itself is the empty name.
    """

    def __init__(
        self,
        top: Path,
        replaced: Mapping[str, bytes | None] | None = None,
        ignored: frozenset[str] = frozenset(),
        on_read: Callable[[str, bytes], None] | None = None,
    ) -> None:
        """Open the tree at `top`.

        `replaced` holds the files that differ from those on disk, with None for one that is gone. `on_read` is given
        the real name and the bytes of each file, before anything else sees them.
        """
        self.top, self._replaced, self._ignored = top, replaced or {}, ignored
        self.on_read = on_read
        self.was_left = False
        """Whether something named a path above the top."""
        self._budget, self._start = SizeBudget(), os.path.join(top, "")
        self.real, self.is_file = cache(self._follow_links), cache(self._is_file)
        self._contents: dict[str, bytes] = {}
        self._listings: dict[str, list[str]] = {}
        self._mappings: dict[tuple[str, bool], dict[str, Any]] = {}

    def with_replaced(self, replaced: Mapping[str, bytes | None]) -> "FileTree":
        """Return the same tree with these files in place of those on disk."""
        return FileTree(self.top, replaced, self._ignored, self.on_read)

    def resolve_path(self, directory: str, reference: str) -> str:
        """Return the name that a file in `directory` means by `reference`, with links followed.

        Raise CheckError if it leaves the checkout.
        """
        name = posixpath.normpath(posixpath.join(directory, reference))
        if (
            name.isprintable()
            and not posixpath.isabs(name)
            and name.count("/") < _DEEPEST
            and (real := self.real(name)) is not None
        ):
            return real
        self.was_left = True
        raise CheckError(f"{reference} leaves the checkout, and was not read. Put a copy inside it.")

    def _follow_links(self, name: str) -> str | None:
        """Return a name with its links followed, or None if it leads out.

        Each directory is looked at once, where realpath would look again for every name.
        """
        folder, _, last = name.rpartition("/")
        if name == "." or last in ("..", ".git") or (start := self.real(folder) if folder else "") is None:
            return "" if name == "." else None
        inner = posixpath.join(start, last)
        if not os.path.islink(self._start + inner):
            return inner
        real = os.path.join(os.path.realpath(self._start + inner), "")
        parts = real.removeprefix(self._start).split(os.sep)[:-1]
        return "/".join(parts) if real.startswith(self._start) and ".git" not in parts else None

    def read(self, name: str) -> bytes:
        """Return a file's bytes, or raise NotFoundError."""
        if name not in self._contents:
            real = self.resolve_path("", name)
            if not self.is_file(real):
                raise NotFoundError(f"{name} does not exist. Check the path.")
            earlier = self._replaced.get(real)
            data = read_file(self._start + real, self._budget) if earlier is None else earlier
            if self.on_read:
                self.on_read(real, data)
            self._contents[name] = data
        return self._contents[name]

    def peek(self, name: str) -> bytes:
        """Return the start of a file, or nothing if it cannot be read. It does not count against the size limit."""
        real = self.real(name)
        if real is None or not self.is_file(real):
            return b""
        if (earlier := self._replaced.get(real)) is not None:
            return earlier[:_PEEKED_BYTES]
        try:
            with open(self._start + real, "rb") as file:
                return file.read(_PEEKED_BYTES)
        except OSError:
            return b""

    def read_mapping(self, name: str, *, as_text: bool = False) -> dict[str, Any]:
        """Parse a YAML file. The result is shared, so do not change it. `as_text` keeps an unquoted `1.10` as it is."""
        if (name, as_text) not in self._mappings:
            self._mappings[name, as_text] = parse_mapping(name, self.read(name), as_text=as_text)
        return self._mappings[name, as_text]

    def _is_file(self, name: str) -> bool:
        if name in self._replaced:
            return self._replaced[name] is not None
        return os.path.isfile(self._start + name)

    def files_under(self, directory: str) -> list[str]:
        """Return the names of all files below a directory, sorted. What is not a directory has none."""
        if directory not in self._listings:
            found = {*self._walk_disk(directory), *(name for name in self._replaced if is_below(name, directory))}
            self._listings[directory] = sorted(name for name in found if self._replaced.get(name, b"") is not None)
        return self._listings[directory]

    def glob(self, pattern: str) -> list[str]:
        """Return the files that match a glob. As in git's pathspecs, a star can match a slash."""
        stem = posixpath.dirname(pattern[: min((pattern + "*").index(sign) for sign in "*?[" if sign in pattern + "*")])
        patterns = (pattern, pattern.replace("**/", ""))
        names = self.files_under(self.resolve_path("", stem))
        return [name for name in names if any(fnmatch.fnmatchcase(name, each) for each in patterns)]

    def _walk_disk(self, directory: str) -> Iterator[str]:
        for folder, folders, files in os.walk(os.path.join(self.top, directory)):
            prefix = os.path.join(folder, "").removeprefix(self._start).replace(os.sep, "/")
            folders[:] = [name for name in folders if name != ".git" and f"{prefix}{name}/" not in self._ignored]
            yield from (prefix + name for name in files if name != ".git" and prefix + name not in self._ignored)


def is_below(name: str, directory: str) -> bool:
    """Return whether a name lies below a directory. Every name is below the top."""
    return not directory or name.startswith(directory + "/")


def parse_mapping(name: str, data: bytes, *, as_text: bool = False) -> dict[str, Any]:
    """Parse a YAML mapping. Any other document gives an empty one. `as_text` keeps every scalar as text."""
    value = parse_yaml(name, data, as_text=as_text)
    return value if isinstance(value, dict) else {}


def parse_yaml(name: str, data: bytes, *, as_text: bool = False) -> Any:
    """Parse a YAML document of any shape. `name` is for the error."""
    try:
        return yaml_values.parse(decode(data), resolve=str if as_text else scalars.resolve).value
    except yaml_values.YamlError as error:
        raise CheckError(f"{name}:{error.line + 1} cannot be read as YAML: {error}. Mend the file.") from None
