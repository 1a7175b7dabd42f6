"""Read a repository's text files, and replace versions in them so that every other byte stays."""

import codecs
import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from driftcheck.errors import CheckError, NotFoundError
from driftcheck.fetcher.tree import FileTree
from driftcheck.manifests.checkout import Checkout, open_checkout
from driftcheck.manifests.texts import is_named_as_data, is_prose
from driftcheck.model import Unchecked
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.files import KUSTOMIZATIONS
from driftcheck.values import decode

_UTF_16 = {codecs.BOM_UTF16_LE: ("utf-16-le", "surrogatepass"), codecs.BOM_UTF16_BE: ("utf-16-be", "surrogatepass")}


class Edit(NamedTuple):
    """One version in a file's text, and what replaces it."""

    offset: int
    old: str
    new: str


class EditScope(NamedTuple):
    """A whole repository, and the file or directory in it that may be changed."""

    checkout: Checkout
    scope: str

    def may_change(self, name: str) -> bool:
        """Return whether a file is, or lies below, the path that the user gave."""
        return not self.scope or f"{name}/".startswith(f"{self.scope}/")

    def show(self, name: str) -> str:
        """Return a file's path from the working directory."""
        return os.path.relpath(self.checkout.tree.top / name, Path.cwd().resolve()).replace(os.sep, "/")


def open_workspace(runtime: Runtime, path: str) -> EditScope:
    """Open the whole repository around a path, since pins and patches may lie outside that path."""
    if not (os.path.isfile(path) or os.path.isdir(path)):
        raise NotFoundError(f"{path} is not a file or a directory. Check the path.")
    real = Path(path).resolve()
    checkout = open_checkout(runtime, str(real if real.is_dir() else real.parent))
    top = checkout.tree.top
    is_built = any(map(checkout.tree.is_file, (*KUSTOMIZATIONS, "Chart.yaml")))
    if real.is_file() and not (checkout.repository or is_built):
        # A lone file may lie in a home directory, which has nothing to do with it.
        others = (name + end for name in os.listdir(top) if name != real.name for end in ("", "/"))
        checkout = replace(checkout, tree=FileTree(top, ignored=frozenset(others)))
    return EditScope(replace(checkout, given=path, directory=""), "/".join(real.relative_to(top).parts))


def read_texts(workspace: EditScope) -> tuple[dict[str, str], list[Unchecked]]:
    """Return the exact text of each file that is not prose or binary, and a gap for each that cannot be read."""
    tree = workspace.checkout.tree
    texts, gaps = {}, []
    for name in tree.files_under(""):
        if not is_named_as_data(name) and (is_prose(name) or "\0" in decode(tree.peek(name))):
            continue
        try:
            data = tree.read(name)
            text = data.decode(*_find_encoding(data))
            if "\0" in text:
                raise CheckError("it is encrypted, or is neither UTF-8 nor UTF-16 with a byte order mark.")
            texts[tree.resolve_path("", name)] = text
        except (CheckError, UnicodeError) as error:
            if is_named_as_data(name) and workspace.may_change(name):
                gaps.append(Unchecked("file", "", f"{workspace.show(name)}: {error}", blocking=True))
    if workspace.scope and not any(map(workspace.may_change, texts)) and not gaps:
        raise NotFoundError(f"{workspace.checkout.given} has no manifests, or git ignores them. Check the path.")
    missing = (part for part in workspace.checkout.missing_parts if any(map(workspace.may_change, part.names)))
    return texts, [*gaps, *(Unchecked("file", "", part.detail, blocking=True) for part in missing)]


def apply_edits(data: bytes, edits: Iterable[Edit]) -> bytes:
    """Replace versions in a file, which keeps its encoding, its byte order mark and its line ends."""
    encoding = _find_encoding(data)
    text, parts, position = data.decode(*encoding), [], 0
    for edit in sorted(edits):
        parts += [text[position : edit.offset], edit.new]
        position = edit.offset + len(edit.old)
    return "".join((*parts, text[position:])).encode(*encoding)


def _find_encoding(data: bytes) -> tuple[str, str]:
    """Return the codec that kubectl reads a file with, and an error handler that gives the same bytes back."""
    return _UTF_16.get(data[:2], ("utf-8", "surrogateescape"))
