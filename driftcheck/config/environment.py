"""An `[[environment]]`: one cluster of a GitOps repository, whose entry point is made outside the repository."""

from collections.abc import Callable
from typing import NamedTuple, Self

from driftcheck.model import Deployer


class Environment(NamedTuple):
    """What is deployed to one cluster, with which values and by what."""

    name: str
    root: str
    """A directory or a chart."""
    values: tuple[str, ...] = ()
    """Paths of values files for the root, and bare names of files that any chart may have."""
    deployer: Deployer | None = None
    kube_version: str = ""
    helm: int | None = None
    """The major version of Helm, where it is known."""

    def relocated(self, relocate: Callable[[str], str]) -> Self:
        """Return the environment with each path put through `relocate`. A bare name is no path."""
        values = (name if is_bare_name(name) else f"./{relocate(name)}".replace(".//", "/") for name in self.values)
        return self._replace(root=relocate(self.root), values=tuple(values))


def is_bare_name(name: str) -> bool:
    return "/" not in name
