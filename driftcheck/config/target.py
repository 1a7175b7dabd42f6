"""A target: a chart, what it is compared with, and how it is rendered."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self, TypeGuard

from driftcheck.fetcher.source import Source
from driftcheck.model import Deployer, Location, UpstreamChanges

if TYPE_CHECKING:
    from driftcheck.normalizer.resource import ResourceSet


@dataclass(frozen=True)
class ChartValues:
    """The values that helm is given for a chart: files and --set."""

    files: tuple[str | bytes, ...] = ()
    """Paths, or inline YAML. A later one wins."""
    set: tuple[str, ...] = ()
    skips_crds: bool = False
    """The deployer is told to leave `crds/` out."""

    def extended(self, more: ChartValues) -> ChartValues:
        """Return these values followed by more, which win."""
        return replace(self, files=self.files + more.files, set=self.set + more.set)

    def relocated(self, relocate: Callable[[str], str]) -> Self:
        """Return the same values, with each file's path passed through `relocate`."""
        return replace(self, files=tuple(relocate(file) if isinstance(file, str) else file for file in self.files))


@dataclass(frozen=True)
class Target:
    """One thing to check: a chart, what it is compared with, and how it is rendered and deployed."""

    chart: Source
    """The candidate."""
    release: tuple[Source, ...] = ()
    """The references."""
    name: str | None = None
    previous: Source | None = None
    values: ChartValues = ChartValues()
    old_values: ChartValues | None = None
    """For the old side of an upgrade, where its values differ."""
    manifests: tuple[str | ResourceSet, ...] = ()
    """Paths, or objects that are already read."""
    stored: tuple[str | ResourceSet, ...] = ()
    """The objects as the cluster holds them now: the same, or `kube:CONTEXT`."""
    deployer: Deployer = Deployer.HELM
    namespace: str | None = None
    release_name: str | None = None
    upstream_changes: UpstreamChanges = "fail"
    kube_version: str | None = None
    api_versions: tuple[str, ...] = ()
    anchor: Location | None = None
    """Its entry in the config."""

    def relocated(self, relocate: Callable[[str], str], moves: Callable[[Source], bool] = bool) -> Self:
        """Return the same target, with each path on disk passed through `relocate`. `moves` can hold a source back."""

        def relocate_source(source: Source) -> Source:
            return source.relocated(relocate) if moves(source) else source

        return replace(
            self,
            chart=relocate_source(self.chart),
            release=tuple(map(relocate_source, self.release)),
            previous=self.previous and relocate_source(self.previous),
            values=self.values.relocated(relocate),
            old_values=self.old_values and self.old_values.relocated(relocate),
            manifests=tuple(relocate(entry) if is_path(entry) else entry for entry in self.manifests),
            stored=tuple(relocate(entry) if is_path(entry) else entry for entry in self.stored),
        )


def names_cluster(entry: str | ResourceSet) -> TypeGuard[str]:
    """Return whether an entry of `manifests` or `stored` is `kube:CONTEXT`."""
    return isinstance(entry, str) and entry.startswith("kube:")


def is_path(entry: str | ResourceSet) -> TypeGuard[str]:
    """Return whether an entry of `manifests` or `stored` is a path on disk."""
    return isinstance(entry, str) and entry != "-" and not names_cluster(entry)
