"""Read a tree's files, and decide by parsing what each holds: objects, CRDs, a helmfile, or none of these.

A search for a plain word only ever spares a parse: a file without the word cannot hold the thing, in any style.
"""

from collections.abc import Callable, Iterator
from functools import cache, lru_cache

from driftcheck.errors import CheckError
from driftcheck.fetcher.tree import FileTree
from driftcheck.normalizer.documents import Chunk, DocumentReader, find_kinds, split_documents
from driftcheck.normalizer.joined import Joined
from driftcheck.normalizer.resource import Resource
from driftcheck.normalizer.yaml_values import YamlError
from driftcheck.values import decode, maps_at, text_at

CRD_KIND = "CustomResourceDefinition"
_DATA_ENDINGS = (".yaml", ".yml", ".json")
_PROSE_ENDINGS = (".md", ".mdx", ".rst", ".adoc", ".html", ".png", ".jpg", ".jpeg", ".gif", ".svg", ".pdf")
_HELMFILE_KEYS = ("releases", "helmfiles", "bases")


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
        self.has_crds: Callable[[str], bool] = cache(
            lambda name: other.has_crds(name) if other and name not in differing else has_crds(tree.read(name))
        )

    def of_manifests(self) -> Iterator[str]:
        """Yield the text of every YAML or JSON file in the tree."""
        return (self.text(name) for name in self._tree.files_under("") if is_named_as_data(name))

    def try_resources(self, name: str) -> list[Resource] | None:
        """Return a file's objects, or None if it cannot be parsed."""
        try:
            return self.resources(name)
        except CheckError:
            return None

    def has_objects(self, name: str) -> bool:
        """Return whether a file of any name holds Kubernetes objects or CRDs.

        A broken YAML or JSON file that may hold some counts too, so that it is reported. A template does not.
        """
        if is_prose(name) or not (is_named_as_data(name) or "apiVersion" in decode(self._tree.peek(name))):
            return False
        try:
            data = self._tree.read(name)
        except CheckError:
            return is_named_as_data(name) and self._tree.real(name) is not None and self._tree.is_file(name)
        text = decode(data)
        if "apiVersion" not in text or "kind" not in text:
            return False
        resources = self.try_resources(name)
        if resources is None:
            return is_named_as_data(name) and not is_template(text)
        return any("apiVersion" in resource.body for resource in resources) or has_crds(data)

    def is_helmfile(self, name: str) -> bool:
        """Return whether a file is a helmfile's state: it lists releases of charts, or other helmfiles."""
        text = self.text(name) if is_named_as_data(name) or name.endswith(".gotmpl") else ""
        if not any(key in text for key in _HELMFILE_KEYS):
            return False
        try:
            bodies = [document.body for document in DocumentReader().file(name, text.encode())]
        except CheckError:
            # Only helmfile can run its templates, but the top-level keys stand outside them.
            keys = {line.partition(":")[0].strip("\"'") for line in text.splitlines()}
            has_releases = "releases" in keys and "chart" in text
        else:
            keys = {key for body in bodies for key in body}
            releases = (release for body in bodies for release in maps_at(body, "releases"))
            has_releases = any("chart" in release or "inherit" in release for release in releases)
        # helmfile itself looks for helmfile.yaml and helmfile.d.
        is_entry_point = "helmfile" in name.lower() and not keys.isdisjoint(_HELMFILE_KEYS)
        return "kind" not in keys and (has_releases or "helmfiles" in keys or is_entry_point)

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
        if hidden := reader.hidden.get(name):
            cause = "text after the end of a document is ignored. Put --- before it, or remove it."
            if hidden.key:
                cause = f"the key {hidden.key} is written twice. Remove one."
            raise CheckError(f"{name}:{hidden.line} may hide an object: {cause}")
        return [Resource(document, text=data) for document in documents if isinstance(document.body.get("kind"), str)]


def is_named_as_data(name: str) -> bool:
    """Return whether a file's name says that it is YAML or JSON."""
    return name.lower().endswith(_DATA_ENDINGS)


def is_prose(name: str) -> bool:
    """Return whether a file's name says that it is for people to read or look at."""
    return name.lower().endswith(_PROSE_ENDINGS)


def is_template(text: str) -> bool:
    """Return whether a text that cannot be parsed has the actions of a Go or Jinja template."""
    return "{{" in text or "{%" in text


def is_not_crd(chunk: str) -> bool:
    """Return whether a YAML or JSON document is anything other than a CRD."""
    return CRD_KIND not in chunk or _list_kinds(chunk) != frozenset({CRD_KIND})


def has_crds(data: bytes) -> bool:
    """Return whether a file holds CRDs. One that mentions them and cannot be parsed, such as a template, may."""
    text = decode(data)
    try:
        chunks = [chunk.text for chunk in split_documents(text) if CRD_KIND in chunk.text] if CRD_KIND in text else []
    except YamlError:
        return True
    return any(kinds is None or CRD_KIND in kinds for kinds in map(_list_kinds, chunks))


@lru_cache(maxsize=64)
def _list_kinds(chunk: str) -> frozenset[str] | None:
    """Return the kinds of the objects in one document, or None if it cannot be parsed."""
    # A CRD can have megabytes, and in block style its one unindented `kind` settles the matter.
    written = find_kinds(chunk)
    if len(written) == 1 and not written[0].endswith("List"):
        return frozenset(written)
    try:
        return frozenset(text_at(each.body, "kind") for each in DocumentReader().chunk("", Chunk(chunk, 0), Joined.ALL))
    except CheckError:
        return None


def without_crds(text: str) -> str:
    """Remove the CRD documents from a YAML text."""
    if CRD_KIND not in text:
        return text
    try:
        return "---\n".join(chunk.text for chunk in split_documents(text) if is_not_crd(chunk.text))
    except YamlError:
        return text
