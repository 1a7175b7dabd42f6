"""A tree's manifests: their text, to search before anything is parsed, and their objects."""

import re
from collections.abc import Callable, Iterator
from functools import cache

from driftcheck.crd.documents import Reader, kinds_in, split
from driftcheck.crd.joined import Joined
from driftcheck.crd.resource import Resource
from driftcheck.crd.yaml_values import YamlError
from driftcheck.errors import CheckError
from driftcheck.runtime.files import is_manifest
from driftcheck.sources.tree import Tree
from driftcheck.values import decode

CRD_KIND = "CustomResourceDefinition"
_HOLDS_CRDS = re.compile(rf"""^kind: *["']?({CRD_KIND}|List)|"kind"\s*:\s*"{CRD_KIND}\"""", re.M)


class Texts:
    """CRDs are passed over. They are large, and name every kind without being of it."""

    def __init__(self, tree: Tree, other: "Texts | None" = None, differing: frozenset[str] = frozenset()) -> None:
        """`other` has the same files, but for those that are `differing`."""
        self._tree = tree
        self.text: Callable[[str], str] = cache(
            lambda name: other.text(name) if other and name not in differing else self._text(name)
        )
        self.resources: Callable[[str], list[Resource]] = cache(
            lambda name: other.resources(name) if other and name not in differing else self._resources(name)
        )

    def of_manifests(self) -> Iterator[str]:
        """Yield the text of every YAML or JSON file in the tree."""
        return (self.text(name) for name in self._tree.names("") if is_manifest(name))

    def has_objects(self, name: str) -> bool:
        """CRDs count here."""
        if "kind" in (text := self.text(name)) and "apiVersion" in text:
            return True
        try:
            return not re.search(r"(?m)^\w", text) and has_crds(self._tree.read(name))
        except CheckError:
            return False

    def _text(self, name: str) -> str:
        """Empty where the file cannot be read."""
        try:
            return without_crds(decode(self._tree.read(name)))
        except CheckError:
            return ""

    def _resources(self, name: str) -> list[Resource]:
        data = self._tree.read(name)
        reader = Reader()
        documents = reader.file(name, data, is_not_crd, Joined.ALL)
        if (hidden := reader.hidden.get(name)) and hidden.key:
            raise CheckError(
                f"{name}:{hidden.line} may hide an object: the key {hidden.key} is written twice. Remove one."
            )
        return [Resource(document, text=data) for document in documents if isinstance(document.body.get("kind"), str)]


def is_not_crd(chunk: str) -> bool:
    return CRD_KIND not in chunk or kinds_in(chunk) != [CRD_KIND]


def has_crds(data: bytes) -> bool:
    text = decode(data)
    return CRD_KIND in text and _HOLDS_CRDS.search(text) is not None


def without_crds(text: str) -> str:
    try:
        return "---\n".join(chunk.text for chunk in split(text) if is_not_crd(chunk.text)) if CRD_KIND in text else text
    except YamlError:
        return text
