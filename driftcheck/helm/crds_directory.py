"""Read the files of `crds/`, which Helm sends to the cluster as they are. `helm template` does not even parse them."""

from driftcheck.apiserver.admit import value_at
from driftcheck.model import Location
from driftcheck.normalizer.definition import is_crd
from driftcheck.normalizer.documents import Document, DocumentReader, UnreadableFileError
from driftcheck.normalizer.rendering import UnusableFile

# Programs read these from disk, and no cluster serves them.
_LOCAL_GROUPS = ("kustomize.config.k8s.io/", "config.kubernetes.io/")
_MOVE_IT = "Move that out of crds/"


def read_crds_file(reader: DocumentReader, name: str, data: bytes) -> tuple[list[Document], UnusableFile | None]:
    """Parse one file of `crds/`. Return its documents, and the fault that would stop Helm at it, if any."""
    try:
        documents = reader.file(name, data)
    except UnreadableFileError as error:
        if "the limit of" in error.problem:
            raise
        place = Location(name, error.line)
        if any(b"{{" in line for line in data.splitlines()[max(error.line - 3, 0) : error.line + 1]):
            reason = "holds a template action, and Helm does not render crds/"
            return [], UnusableFile(place, reason, "Remove the action, or move the file to templates/", data)
        return [], UnusableFile(place, f"is not YAML: {error.problem}", "Mend the file", data)
    if name in reader.strays:
        place = Location(name, reader.strays[name])
        return documents, UnusableFile(place, "has a document that is no Kubernetes object", _MOVE_IT)
    return documents, _find_fault(name, documents)


def _find_fault(name: str, documents: list[Document]) -> UnusableFile | None:
    """Return why Helm could not apply a file with these documents, or None if it could."""
    if not documents:
        return UnusableFile(Location(name, 1), "holds no object", "Remove the file", is_empty=True)
    for document in documents:
        place = Location(name, document.line + 1)
        if missing := [key for key in ("kind", "apiVersion") if not document.body.get(key)]:
            return UnusableFile(place, f"has a document with no {missing[0]}", _MOVE_IT)
        if str(document.body["apiVersion"]).startswith(_LOCAL_GROUPS):
            return UnusableFile(place, f"holds a {document.body['kind']}, which no cluster serves", _MOVE_IT)
        if not is_crd(document) and not isinstance(value_at(document.body, ("metadata", "name")), str):
            return UnusableFile(place, f"holds a {document.body['kind']} with no name", _MOVE_IT)
    return None
