"""The CRDs among a file's documents."""

from driftcheck.crd.definition import Bundle, Crd, is_crd
from driftcheck.crd.documents import Document, Reader, kinds_in, may_define_crds
from driftcheck.crd.joined import Joined
from driftcheck.crd.rendering import Rendering
from driftcheck.values import decode


def crd_documents(reader: Reader, name: str, data: bytes, separate: Joined = Joined.NONE) -> list[Document]:
    return crds_among(reader.file(name, data, may_define_crds, separate), data) + hidden_crds(reader, name)


def crds_among(documents: list[Document], data: bytes) -> list[Document]:
    """Those that are CRDs, and those in which a missing `---` let another object replace one."""
    return [document for document in documents if is_crd(document) or _swallowed_crd(document, data)]


def hidden_crds(reader: Reader, name: str) -> list[Document]:
    """Return an empty document for the place, if any, where a file that was read hides CRDs outside any object."""
    hidden = reader.hidden.get(name)
    return [Document({}, name, hidden.line - 1)] if hidden and hidden.mentions_crds else []


def _swallowed_crd(document: Document, data: bytes) -> bool:
    if all(keys != ("kind",) for keys, _ in document.duplicate_keys):
        return False
    last = max(line for keys, line in document.duplicate_keys if keys == ("kind",))
    return "CustomResourceDefinition" in kinds_in("\n".join(decode(data).split("\n")[document.line : last]))


def bundle_of(found: list[Crd], rendering: Rendering | None = None) -> Bundle:
    """`found` is made of what `crds_among` gave."""
    swallowed = [each.document for each in found if not is_crd(each.document)]
    return Bundle([each for each in found if is_crd(each.document)], rendering, swallowed)
