"""Whether a change can touch a pin or a custom object at all. Most do not, and are passed without any parsing."""

import posixpath
import re
from collections.abc import Iterable, Iterator

from driftcheck.errors import CheckError
from driftcheck.sources.tree import Tree
from driftcheck.values import decode

_SETTINGS = (".yaml", ".yml", ".gotmpl")
_KUBERNETES_OWN = re.compile(
    r"""^apiVersion: *["']?((apps|batch|policy|autoscaling|(networking|rbac\.authorization|storage|scheduling)"""
    r"""\.k8s\.io)/)?v\d\w*["']? *$""",
    re.M,
)
_KIND = re.compile(r"""^kind: *["']?(\w+)""", re.M)
_NAME = re.compile(r"""\bname: *["']?([\w.-]+)""")


def is_helmfile(name: str, text: str) -> bool:
    is_named = "helmfile" in name.lower() and name.endswith(_SETTINGS)
    has_releases = re.search(r"^releases:", text, re.M) and re.search(r"^[ -]+chart:", text, re.M)
    return bool(has_releases or (is_named and re.search(r"^(releases|helmfiles|bases):", text, re.M)))


def can_matter(head: Tree, base: Tree, changed: Iterable[str]) -> bool:
    """False only where that is plain from the text."""
    everything: list[str] = []

    def all_settings() -> list[str]:
        names = (name for name in head.names("") if name.endswith(_SETTINGS) and not name.startswith(".github/"))
        everything[:] = everything or [_text(head, name) for name in names]
        return everything

    for name in changed:
        if name.startswith(".github/") or name.lower().endswith(".md"):
            continue
        if _is_in_chart(head, name) or _is_in_chart(base, name):
            return True
        if name.endswith((*_SETTINGS, ".json", ".lock", "Kustomization")) and not name.startswith("."):
            words = _words_that_use(_documents(head, name) ^ _documents(base, name))
        else:
            words = [(posixpath.basename(name),)]
        if words is None or any(all(word in text for word in each) for each in words for text in all_settings()):
            return True
    return False


def _words_that_use(documents: set[str]) -> list[tuple[str, ...]] | None:
    """The sets of words with which another file could pass one of them on. None unless all are Kubernetes' own."""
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


def _documents(tree: Tree, name: str) -> set[str]:
    return {
        text for text in re.split(r"^---.*\n?", _text(tree, name), flags=re.M) if re.search(r"^\s*[^\s#]", text, re.M)
    }


def _is_in_chart(tree: Tree, name: str) -> bool:
    return any(tree.is_file(posixpath.join(folder, "Chart.yaml")) for folder in _folders(name))


def _folders(name: str) -> Iterator[str]:
    while name:
        yield (name := posixpath.dirname(name))


def _text(tree: Tree, name: str) -> str:
    try:
        return decode(tree.read(name))
    except CheckError:
        return f"{name} cannot be read" if tree.is_file(name) else ""
