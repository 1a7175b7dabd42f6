"""Types for what a chart renders beside its CRDs, as far as it bears on them."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from driftcheck.model import Location
from driftcheck.normalizer.documents import Document

HOOK = "helm.sh/hook"

Placement = Literal["crds", "templates", "hook", "job"]
"""`job` is a ConfigMap or Secret that one of the chart's Jobs mounts."""


class Timing(NamedTuple):
    """When a hook or a Job runs."""

    events: frozenset[str] = frozenset()
    order: int = 0
    """A hook's weight. In `crds/`, the file's place in the order of installation."""


class ChartObject(NamedTuple):
    """An object that a chart ships, with where it stands and when it is applied."""

    document: Document
    placement: Placement
    timing: Timing
    location: Location


class UnusableFile(NamedTuple):
    """A file in `crds/` that cannot be sent to a cluster."""

    location: Location
    reason: str
    cure: str
    unread: bytes = b""
    """Its text, where the CRDs in it could not be read."""
    is_empty: bool = False


class Rendering(NamedTuple):
    """What a rendered chart holds beside its CRDs."""

    objects: Callable[[str], list[ChartObject]]
    """Those of an API group, which are parsed when they are first asked for."""
    services: Callable[[], list[tuple[str, str]]]
    """Namespace and name."""
    secret_bytes: Callable[[], int]
    """An estimate of Helm's release Secret. Far below the limit, it is only an upper bound."""
    unusable: list[UnusableFile]
    beside_crds: list[ChartObject]
    """The other objects in `crds/`."""
    blind_jobs: list[str]
    """The templates of Jobs that apply CRDs which are not in the chart."""
    in_file: Callable[[str], list[ChartObject]]
    """The objects that a file renders. It may leave out the file's CRDs."""
