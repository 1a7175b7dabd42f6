"""A target: a chart, what it is compared with, and how it is rendered."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import TYPE_CHECKING, Literal, Self

from driftcheck.fetcher.source import Source
from driftcheck.helm.options import RenderOptions
from driftcheck.model import Deployer, DeployOptions, Location, ShellCommand, UpstreamChanges

if TYPE_CHECKING:
    from driftcheck.normalizer.resource import ResourceSet

Bump = Literal["patch", "minor", "follow"]


@dataclass(frozen=True)
class ChartValues:
    """The values that helm is given for a chart: files and --set."""

    files: tuple[str | bytes, ...] = ()
    """Paths, or inline YAML. A later one wins."""
    set: tuple[str, ...] = ()
    skips_crds: bool = False
    """The deployer is told to leave `crds/` out."""
    options: RenderOptions = field(default_factory=RenderOptions)
    is_from_pin: bool = False
    """The values were gathered from a GitOps repository, and the user did not type them."""
    first_file_from: ShellCommand = ()
    """The command that prints the first file, where that holds the values of a live release."""

    def extended(self, more: ChartValues) -> ChartValues:
        """Return these values followed by more, which win."""
        return replace(self, files=self.files + more.files, set=self.set + more.set)

    def relocated(self, relocate: Callable[[str], str]) -> Self:
        """Return the same values, with each file's path passed through `relocate`."""
        return replace(self, files=tuple(relocate(file) if isinstance(file, str) else file for file in self.files))


@dataclass(frozen=True)
class ObjectSources:
    """The places that the user's custom objects are read from. It is false if there are none."""

    paths: tuple[str, ...] = ()
    """Files and directories. `-` is the standard input."""
    contexts: tuple[str, ...] = ()
    """The kubeconfig contexts of live clusters. An empty one is the current context."""
    loaded: tuple[ResourceSet, ...] = ()
    """Objects that are already read."""

    def __bool__(self) -> bool:
        return bool(self.paths or self.contexts or self.loaded)

    def with_stored(self, entries: Sequence[str]) -> Self:
        """Add the entries of `--stored`, each of which is a path or `kube:CONTEXT`."""
        paths = (entry for entry in entries if not entry.startswith("kube:"))
        contexts = (entry.removeprefix("kube:") for entry in entries if entry.startswith("kube:"))
        return replace(self, paths=(*self.paths, *paths), contexts=(*self.contexts, *contexts))

    def relocated(self, relocate: Callable[[str], str]) -> Self:
        """Return the same places, with each path on disk passed through `relocate`."""
        return replace(self, paths=tuple(path if path == "-" else relocate(path) for path in self.paths))


@dataclass(frozen=True)
class Target:
    """One thing to check: a chart, the release whose CRDs it copies, and how it is rendered and deployed."""

    chart: Source
    release: tuple[Source, ...] = ()
    _: KW_ONLY
    name: str | None = None
    previous: Source | None = None
    """Where the chart's earlier versions are published."""
    values: ChartValues = ChartValues()
    manifests: ObjectSources = ObjectSources()
    """The objects as the user will apply them."""
    stored: ObjectSources = ObjectSources()
    """The objects as the cluster holds them now."""
    deployer: Deployer = Deployer.HELM
    deploy_options: DeployOptions = field(default_factory=DeployOptions)
    namespace: str | None = None
    release_name: str | None = None
    upstream_changes: UpstreamChanges = "fail"
    kube_version: str | None = None
    api_versions: tuple[str, ...] = ()
    bump: Bump | None = None
    """How `sync` raises the version of a chart that it changes."""
    after_sync: tuple[ShellCommand, ...] = ()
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
            manifests=self.manifests.relocated(relocate),
            stored=self.stored.relocated(relocate),
        )
