"""Read a tree's manifests: as text, to search before anything is parsed, and as objects."""

import re
from collections.abc import Callable, Iterator
from functools import cache

from driftcheck.errors import CheckError
from driftcheck.fetcher.tree import FileTree
from driftcheck.normalizer.documents import DocumentReader, find_kinds, split_documents
from driftcheck.normalizer.joined import Joined
from driftcheck.normalizer.resource import Resource
from driftcheck.normalizer.yaml_values import YamlError
from driftcheck.runtime.files import is_manifest
from driftcheck.values import decode

CRD_KIND = "CustomResourceDefinition"
_HOLDS_CRDS = re.compile(rf"""^kind: *["']?({CRD_KIND}|List)|"kind"\s*:\s*"{CRD_KIND}\"""", re.M)


class ManifestCache:
    """The text and the objects of each file in a tree, read once.

    CRDs are left out. They are large, and name every kind without being of it.
    """

    def __init__(
        self, tree: FileTree, other: "ManifestCache | None" = None, differing: frozenset[str] = frozenset()
    ) -> None:
        """Read from `tree`. `other` is reused for every file but those that are `differing`."""
        self._tree = tree
        self.text: Callable[[str], str] = cache(
            lambda name: other.text(name) if other and name not in differing else self._read_text(name)
        )
        self.resources: Callable[[str], list[Resource]] = cache(
            lambda name: other.resources(name) if other and name not in differing else self._parse_resources(name)
        )

    def of_manifests(self) -> Iterator[str]:
        """Yield the text of every YAML or JSON file in the tree."""
        return (self.text(name) for name in self._tree.files_under("") if is_manifest(name))

    def has_objects(self, name: str) -> bool:
        """Return whether a file seems to hold Kubernetes objects. CRDs count here."""
        if "kind" in (text := self.text(name)) and "apiVersion" in text:
            return True
        try:
            return not re.search(r"(?m)^\w", text) and has_crds(self._tree.read(name))
        except CheckError:
            return False

    def _read_text(self, name: str) -> str:
        """Return a file's text without its CRDs, or an empty string if it cannot be read."""
        try:
            return without_crds(decode(self._tree.read(name)))
        except CheckError:
            return ""

    def _parse_resources(self, name: str) -> list[Resource]:
        data = self._tree.read(name)
        reader = DocumentReader()
        documents = reader.file(name, data, is_not_crd, Joined.ALL)
        if (hidden := reader.hidden.get(name)) and hidden.key:
            raise CheckError(
                f"{name}:{hidden.line} may hide an object: the key {hidden.key} is written twice. Remove one."
            )
        return [Resource(document, text=data) for document in documents if isinstance(document.body.get("kind"), str)]


def is_not_crd(chunk: str) -> bool:
    """Return whether a YAML document's text is anything other than a CRD."""
    return CRD_KIND not in chunk or find_kinds(chunk) != [CRD_KIND]


def has_crds(data: bytes) -> bool:
    """Return whether a file seems to hold CRDs, from its text alone."""
    text = decode(data)
    return CRD_KIND in text and _HOLDS_CRDS.search(text) is not None


def without_crds(text: str) -> str:
    """Remove the CRD documents from a YAML text."""
    try:
        return (
            "---\n".join(chunk.text for chunk in split_documents(text) if is_not_crd(chunk.text))
            if CRD_KIND in text
            else text
        )
    except YamlError:
        return text
