"""The files of `crds/`, which Helm sends to the cluster as they are. `helm template` does not even parse them."""

import re

from driftcheck.crd.documents import Document, Reader
from driftcheck.crd.rendering import UnusableFile
from driftcheck.errors import CheckError
from driftcheck.model import Location

# Programs read these from disk, and no cluster serves them.
_LOCAL_GROUPS = ("kustomize.config.k8s.io/", "config.kubernetes.io/")


def read(reader: Reader, name: str, data: bytes) -> tuple[list[Document], UnusableFile | None]:
    """A file's documents, and what stops Helm at it."""
    try:
        documents = reader.file(name, data)
    except CheckError as error:
        words = re.search(r":(\d+) cannot be read as YAML or JSON: (.*)\. ", str(error), re.S)
        if words is None or "the limit of" in words[2]:
            raise
        line = int(words[1])
        place = Location(name, line)
        if any(b"{{" in text for text in data.splitlines()[max(line - 3, 0) : line + 1]):
            reason = "holds a template action, and Helm does not render crds/"
            return [], UnusableFile(place, reason, "Remove the action, or move the file to templates/", data)
        return [], UnusableFile(place, f"is not YAML: {words[2]}", "Mend the file", data)
    return documents, _unusable(name, documents)


def _unusable(name: str, documents: list[Document]) -> UnusableFile | None:
    if not documents:
        return UnusableFile(Location(name, 1), "holds no object", "Remove the file", is_empty=True)
    for document in documents:
        place, cure = Location(name, document.line + 1), "Move that out of crds/"
        if missing := [key for key in ("kind", "apiVersion") if not document.body.get(key)]:
            return UnusableFile(place, f"has a document with no {missing[0]}", cure)
        if str(document.body["apiVersion"]).startswith(_LOCAL_GROUPS):
            return UnusableFile(place, f"holds a {document.body['kind']}, which no cluster serves", cure)
    return None
