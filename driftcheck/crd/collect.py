"""The CRDs among a file's documents."""

from driftcheck.crd.definition import Bundle, Crd, Placement, Rendering, is_crd
from driftcheck.crd.documents import Document, Reader, kinds_in, may_define_crds
from driftcheck.values import decode


def crd_documents(reader: Reader, name: str, data: bytes) -> list[Document]:
    """Those that are CRDs, and those in which a missing `---` let another object replace one."""
    documents = reader.file(name, data, may_define_crds)
    return [document for document in documents if is_crd(document) or _swallowed_crd(document, data)]


def _swallowed_crd(document: Document, data: bytes) -> bool:
    if all(keys != ("kind",) for keys, _ in document.duplicate_keys):
        return False
    last = max(line for keys, line in document.duplicate_keys if keys == ("kind",))
    return "CustomResourceDefinition" in kinds_in("\n".join(decode(data).split("\n")[document.line : last]))


def bundle_of(documents: list[tuple[Document, Placement | None]], rendering: Rendering | None) -> Bundle:
    crds = [Crd(document, placement) for document, placement in documents if is_crd(document)]
    return Bundle(crds, rendering, [document for document, _ in documents if not is_crd(document)])
