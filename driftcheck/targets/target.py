"""A chart, what it is compared with, and how it is rendered."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self, TypeGuard

from driftcheck.model import Deployer, Location, UpstreamChanges
from driftcheck.sources.source import Source

if TYPE_CHECKING:
    from driftcheck.crd.resource import Objects


@dataclass(frozen=True)
class Values:
    """What helm is given for a chart."""

    files: tuple[str | bytes, ...] = ()
    """Paths, or inline YAML. A later one wins."""
    set: tuple[str, ...] = ()
    skips_crds: bool = False
    """The deployer is told to leave `crds/` out."""

    def extended(self, more: Values) -> Values:
        return replace(self, files=self.files + more.files, set=self.set + more.set)

    def moved(self, relocate: Callable[[str], str]) -> Self:
        return replace(self, files=tuple(relocate(file) if isinstance(file, str) else file for file in self.files))


@dataclass(frozen=True)
class Target:
    chart: Source
    """The candidate."""
    release: tuple[Source, ...] = ()
    """The references."""
    name: str | None = None
    previous: Source | None = None
    values: Values = Values()
    old_values: Values | None = None
    """For the old side of an upgrade, where its values differ."""
    manifests: tuple[str | Objects, ...] = ()
    """Paths, or objects that are already read."""
    stored: tuple[str | Objects, ...] = ()
    """The objects as the cluster holds them now: the same, or `kube:CONTEXT`."""
    deployer: Deployer = Deployer.HELM
    namespace: str | None = None
    release_name: str | None = None
    upstream_changes: UpstreamChanges = "fail"
    kube_version: str | None = None
    api_versions: tuple[str, ...] = ()
    anchor: Location | None = None
    """Its entry in the config."""

    def moved(self, relocate: Callable[[str], str], moves: Callable[[Source], bool] = bool) -> Self:
        """The same target, with each path on disk passed through `relocate`. `moves` can hold a source back."""

        def source_moved(source: Source) -> Source:
            return source.moved(relocate) if moves(source) else source

        return replace(
            self,
            chart=source_moved(self.chart),
            release=tuple(map(source_moved, self.release)),
            previous=self.previous and source_moved(self.previous),
            values=self.values.moved(relocate),
            old_values=self.old_values and self.old_values.moved(relocate),
            manifests=tuple(relocate(entry) if is_path(entry) else entry for entry in self.manifests),
            stored=tuple(relocate(entry) if is_path(entry) else entry for entry in self.stored),
        )


def names_cluster(entry: str | Objects) -> TypeGuard[str]:
    return isinstance(entry, str) and entry.startswith("kube:")


def is_path(entry: str | Objects) -> TypeGuard[str]:
    return isinstance(entry, str) and entry != "-" and not names_cluster(entry)
