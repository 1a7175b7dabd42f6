"""One of the user's objects, and where it came from."""

import enum
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from driftcheck.apiserver.admit import value_at
from driftcheck.crd.definition import Crd
from driftcheck.crd.documents import Document
from driftcheck.model import Unchecked


class Origin(enum.Enum):
    FILE = enum.auto()
    """It has a line in a file of the user's."""
    CLUSTER = enum.auto()


@dataclass(frozen=True, eq=False)
class Resource:
    document: Document
    origin: Origin = Origin.FILE
    text: bytes = b""
    """Its file, in which its lines are looked for."""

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
    def label(self) -> str:
        """`Kind namespace/name`."""
        parts = (value_at(self.body, ("metadata", key)) for key in ("namespace", "name"))
        return f"{self.kind} {'/'.join(part for part in parts if isinstance(part, str)) or '(unnamed)'}"

    def crd_among(self, crds: Iterable[Crd]) -> str | None:
        """The name of the first CRD that it is an instance of."""
        group, kind = self.group, self.kind
        return next((crd.name for crd in crds if crd.group == group and crd.spec["names"].get("kind") == kind), None)


@dataclass(frozen=True)
class Objects:
    """The objects that were found somewhere, and what could not be read there."""

    resources: tuple[Resource, ...] = ()
    unchecked: tuple[Unchecked, ...] = ()
    is_complete: bool = False
    """Of stored objects: they are a repository's at its base, so a manifest that has no twin among them is new."""
