"""A chart, what it is compared with, and how it is rendered."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

from driftcheck.model import Location
from driftcheck.sources.source import Source


@dataclass(frozen=True)
class Values:
    """What helm is given for a chart."""

    files: tuple[str | bytes, ...] = ()
    """Paths, or inline YAML. A later one wins."""
    set: tuple[str, ...] = ()

    def extended(self, more: "Values") -> "Values":
        return Values(self.files + more.files, self.set + more.set)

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
    manifests: tuple[str, ...] = ()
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
            manifests=tuple(path if path == "-" else relocate(path) for path in self.manifests),
        )
