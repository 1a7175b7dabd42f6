"""Decide whether a change can touch a pin or a custom object at all. Most cannot, and pass without any parsing."""

import posixpath
import re
from collections.abc import Iterable, Iterator

from driftcheck.errors import CheckError
from driftcheck.fetcher.tree import FileTree
from driftcheck.values import decode

_SETTINGS = (".yaml", ".yml", ".gotmpl", ".tf", ".tofu", ".tfvars")
_KUBERNETES_OWN = re.compile(
    r"""^apiVersion: *["']?((apps|batch|policy|autoscaling|(networking|rbac\.authorization|storage|scheduling)"""
    r"""\.k8s\.io)/)?v\d\w*["']? *$""",
    re.M,
)
_KIND = re.compile(r"""^kind: *["']?(\w+)""", re.M)
_NAME = re.compile(r"""\bname: *["']?([\w.-]+)""")


def can_matter(head: FileTree, base: FileTree, changed: Iterable[str]) -> bool:
    """Return whether the changed files may affect a pin or a custom object.

    It is False only if the text makes that plain.
    """
    everything: list[str] = []

    def all_settings() -> list[str]:
        names = (name for name in head.files_under("") if name.endswith(_SETTINGS) and not name.startswith(".github/"))
        everything[:] = everything or [_read_text(head, name) for name in names]
        return everything

    for name in changed:
        if name.startswith(".github/") or name.lower().endswith(".md"):
            continue
        if _is_in_chart(head, name) or _is_in_chart(base, name):
            return True
        if name.endswith((*_SETTINGS, ".json", ".lock", "Kustomization")) and not name.startswith("."):
            words = _reference_words(_split_documents(head, name) ^ _split_documents(base, name))
        else:
            words = [(posixpath.basename(name),)]
        if words is None or any(all(word in text for word in each) for each in words for text in all_settings()):
            return True
    return False


def _reference_words(documents: set[str]) -> list[tuple[str, ...]] | None:
    """Return the sets of words with which another file could pass on one of these documents.

    Return None unless all the documents are of Kubernetes' own kinds.
    """
    words: list[tuple[str, ...]] = []
    for text in documents:
        kinds = _KIND.findall(text)
        if len(kinds) != 1 or kinds[0].endswith("List") or not _KUBERNETES_OWN.search(text):
            return None
        names = _NAME.findall(text)
        words += ((copying, f"kind: {kinds[0]}", name) for copying in ("replacements:", "objref:") for name in names)
        if kinds[0] in ("ConfigMap", "Secret"):
            words += ((using, name) for using in ("valuesFrom", "substituteFrom") for name in names)
    return words


def _split_documents(tree: FileTree, name: str) -> set[str]:
    return {
        text
        for text in re.split(r"^---.*\n?", _read_text(tree, name), flags=re.M)
        if re.search(r"^\s*[^\s#]", text, re.M)
    }


def _is_in_chart(tree: FileTree, name: str) -> bool:
    return any(tree.is_file(posixpath.join(folder, "Chart.yaml")) for folder in _parent_folders(name))


def _parent_folders(name: str) -> Iterator[str]:
    while name:
        yield (name := posixpath.dirname(name))


def _read_text(tree: FileTree, name: str) -> str:
    try:
        return decode(tree.read(name))
    except CheckError:
        return f"{name} cannot be read" if tree.is_file(name) else ""
