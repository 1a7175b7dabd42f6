"""Pick out the CRDs among a file's documents."""

from driftcheck.normalizer.definition import Crd, CrdSet, is_crd
from driftcheck.normalizer.documents import Document, DocumentReader, find_kinds, may_define_crds
from driftcheck.normalizer.joined import Joined
from driftcheck.normalizer.rendering import Rendering
from driftcheck.values import decode


def read_crd_documents(
    reader: DocumentReader, name: str, data: bytes, separate: Joined = Joined.NONE
) -> list[Document]:
    """Parse a file and return its CRD documents."""
    return select_crds(reader.file(name, data, may_define_crds, separate), data) + hidden_crds(reader, name)


def select_crds(documents: list[Document], data: bytes) -> list[Document]:
    """Return the documents that are CRDs, and those in which a missing `---` let another object replace one."""
    return [document for document in documents if is_crd(document) or _hides_crd(document, data)]


def hidden_crds(reader: DocumentReader, name: str) -> list[Document]:
    """Return an empty document for the place, if any, where a file that was read hides CRDs outside any object."""
    hidden = reader.hidden.get(name)
    return [Document({}, name, hidden.line - 1)] if hidden and hidden.mentions_crds else []


def _hides_crd(document: Document, data: bytes) -> bool:
    """Tell whether the document held a CRD that a later object replaced, because a `---` is missing."""
    if all(keys != ("kind",) for keys, _ in document.duplicate_keys):
        return False
    last = max(line for keys, line in document.duplicate_keys if keys == ("kind",))
    return "CustomResourceDefinition" in find_kinds("\n".join(decode(data).split("\n")[document.line : last]))


def build_crd_set(found: list[Crd], rendering: Rendering | None = None) -> CrdSet:
    """Build a `CrdSet` from what `select_crds` picked, setting apart the documents in which a CRD was replaced."""
    swallowed = [each.document for each in found if not is_crd(each.document)]
    return CrdSet([each for each in found if is_crd(each.document)], rendering, swallowed)
