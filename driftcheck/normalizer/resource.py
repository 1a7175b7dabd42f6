"""One of the user's objects, and where it came from."""

import enum
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from driftcheck.apiserver.apply.applier import ARGO_CD, FLUX, ServerSideApplier
from driftcheck.model import Deployer, Location, Steps, Unchecked
from driftcheck.normalizer.definition import Crd
from driftcheck.normalizer.documents import Chunk, Document, split_documents
from driftcheck.normalizer.yaml_values import YamlError
from driftcheck.values import decode, field_at

if TYPE_CHECKING:
    from driftcheck.normalizer.outline import Span

_ARGO_CD_OPTIONS = "argocd.argoproj.io/sync-options"
_NOT_SERVER_SIDE = frozenset({"ServerSideApply=false", "Replace=true"})


class Origin(enum.Enum):
    """Where one of the user's objects was read from."""

    FILE = enum.auto()
    """It has a line in a file of the user's."""
    BASE = enum.auto()
    """A manifest as it was at the base. It stands for the stored object."""
    CLUSTER = enum.auto()


@dataclass(frozen=True, eq=False)
class Resource:
    """One of the user's objects, from a manifest or from a cluster."""

    document: Document
    origin: Origin = Origin.FILE
    text: bytes = b""
    """Its file, in which its lines are looked for."""
    patches: tuple["Resource", ...] = ()
    """What other files say about it, in the order in which that is applied."""
    applier: ServerSideApplier | None = None
    """The program that applies it server-side, if one is known to."""
    release: str = ""
    """The name of the Helm release whose manifest holds it, where a repository shows that."""

    @property
    def body(self) -> dict[str, Any]:
        return self.document.body

    @property
    def group(self) -> str:
        return str(self.body.get("apiVersion")).rpartition("/")[0]

    @property
    def kind(self) -> str:
        return str(self.body.get("kind"))

    @property
    def name(self) -> str:
        return self._metadata_text("name")

    @property
    def namespace(self) -> str:
        return self._metadata_text("namespace")

    @property
    def label(self) -> str:
        """Its name in messages: `Kind namespace/name`."""
        return f"{self.kind} {'/'.join(filter(None, (self.namespace, self.name))) or '(unnamed)'}"

    def _metadata_text(self, key: str) -> str:
        value = field_at(self.body, "metadata", key)
        return value if isinstance(value, str) else ""

    def deployed_by(self, deployer: Deployer | None) -> "Resource":
        """Return the object with the program that applies it server-side, if it is a manifest of that deployer.

        Flux always does so. Argo CD does if its Application, or the object's own annotation, says so.
        """
        if deployer in (Deployer.FLUX, Deployer.FLUX_REPLACE):
            return replace(self, applier=FLUX)
        # Argo CD makes up the name of a hook that has only a generateName.
        if deployer not in (Deployer.ARGOCD, Deployer.ARGOCD_SSA) or not self.name:
            return self
        written = field_at(self.body, "metadata", "annotations", _ARGO_CD_OPTIONS)
        options = {option.strip() for option in str(written).split(",")}
        is_asked = deployer is Deployer.ARGOCD_SSA or "ServerSideApply=true" in options
        return replace(self, applier=ARGO_CD) if is_asked and not options & _NOT_SERVER_SIDE else self

    def location_of(self, keys: Steps) -> Location:
        """Return the file and line at which a field was last written or, if it is missing, its closest parent."""
        found = [(*each._find_line(keys), each.document.file) for each in (self, *self.patches)]
        deepest = max(depth for depth, _, _ in found)
        equals = [Location(file, line) for depth, line, file in found if depth == deepest]
        return equals[-1 if keys and deepest == len(keys) else 0]

    def _find_line(self, keys: Steps) -> tuple[int, int | None]:
        """Return how many of the keys its text has, and the line of the last of those."""
        document = self.document
        whole = Chunk(document.text, document.line)
        chunk = whole if document.is_joined else _split_by_line(self.text).get(document.line)
        top = _outline(chunk) if chunk else None
        if top is None:
            return 0, None
        start = top.nearest(self.document.within)
        depth = next(depth for depth in range(len(keys), -1, -1) if start.find(keys[:depth]))
        return depth, start.nearest(keys).line + 1

    def find_crd_name(self, crds: Iterable[Crd]) -> str | None:
        """Return the name of the first CRD that this object is an instance of, or None."""
        group, kind = self.group, self.kind
        return next((crd.name for crd in crds if crd.group == group and crd.kind == kind), None)


@dataclass(frozen=True)
class ResourceSet:
    """The objects that were found somewhere, and what could not be read there."""

    resources: tuple[Resource, ...] = ()
    unchecked: tuple[Unchecked, ...] = ()
    is_complete: bool = False
    """Of stored objects: they are a repository's at its base, so a manifest that has no twin among them is new."""


@lru_cache(maxsize=8)
def _split_by_line(text: bytes) -> dict[int, Chunk]:
    """Split a file into its documents, keyed by the line at which each starts."""
    try:
        return {chunk.line: chunk for chunk in split_documents(decode(text))}
    except YamlError:  # Helm's values need not be a file that kubectl reads.
        return {}


@lru_cache(maxsize=8)
def _outline(chunk: Chunk) -> "Span | None":
    """Outline a document. The last few are kept, because all the items of a `List` are in one."""
    from driftcheck.normalizer.outline import parse_outline  # noqa: PLC0415

    return parse_outline(chunk)
