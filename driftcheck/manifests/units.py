"""The types that describe a GitOps repository: its units, its pins, and the clusters that they go to."""

import enum
import re
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field, replace
from functools import cache
from typing import NamedTuple, Self

from driftcheck.config.target import ChartValues
from driftcheck.fetcher.source import Source
from driftcheck.fetcher.staging import FileProblem
from driftcheck.manifests.field_tables import UncheckedField
from driftcheck.manifests.flux_objects import FluxObject
from driftcheck.model import Deployer, DeployOptions, Location

FLUX_DEPLOYERS = (Deployer.FLUX, Deployer.FLUX_REPLACE)


class ClusterScope(NamedTuple):
    """What is known of the cluster that something is deployed to."""

    root: str
    """The file or directory that nothing else deploys, and from which this was reached."""
    cluster: str = ""
    """Its name or address, where the repository says."""

    def is_apart_from(self, other: Self) -> bool:
        """Return whether two scopes are surely different clusters.

        A name and an address may well mean one cluster, and so may `prod` and `production`.
        """
        is_comparable = ("://" in self.cluster) == ("://" in other.cluster)
        return is_comparable and not (self.cluster.startswith(other.cluster) or other.cluster.startswith(self.cluster))

    def has_other_name(self, other: Self) -> bool:
        """Return whether two scopes both name their cluster, and differently. They may still be one cluster."""
        return bool(self.cluster and other.cluster) and self.cluster != other.cluster

    def nearness(self, other: Self) -> tuple[bool, bool, int]:
        """Rank how likely two scopes are one cluster. `apps/prod` is nearer to `infra/prod` than to `infra/staging`."""
        return self.root == other.root, self.cluster == other.cluster, len(_words(self.root) & _words(other.root))


@cache
def _words(path: str) -> frozenset[str]:
    return frozenset(re.split(r"[/._-]", path)) - {"yaml", "yml"}


class FluxVariables(NamedTuple):
    """The variables in a Flux Kustomization's `postBuild`."""

    given: tuple[tuple[str, str], ...] = ()
    sources: tuple[tuple[str, str], ...] = ()
    """The kind and name of each object that has more."""
    namespace: str = ""


class HelmfileRelease(NamedTuple):
    """How helmfile orders a release, and what it does before it installs it."""

    needs: tuple[tuple[str, str], ...] = ()
    """The namespace and name of each release that must be installed first."""
    validates_diff: bool = True
    """helm-diff asks the cluster for the kind of each object of a first install."""


@dataclass(frozen=True)
class InstallSettings:
    """How a chart is installed: the release's name, namespace and values."""

    name: str = ""
    namespace: str = ""
    values: ChartValues = field(default_factory=ChartValues)
    chart_values: tuple[str, ...] = ()
    """Files of values that are in the chart itself. The other values win over them."""
    may_lack_chart_values: bool = False
    replaces_default_values: bool = False
    """`chart_values` stand in place of the chart's values.yaml, as Flux's `valuesFiles` do."""
    api_versions: tuple[str, ...] = ()
    gaps: tuple[str, ...] = ()
    """What bears on the render and could not be read."""
    unknown_keys: tuple[tuple[str, str], ...] = ()
    """Single values that only the cluster or the deployer has: the key of each, and a sentence that says so."""
    options: DeployOptions = field(default_factory=DeployOptions)
    unchecked_fields: tuple[UncheckedField, ...] = ()
    """The fields of the deployer's objects that are set, and whose effect is not modelled."""
    replaces_objects: bool = False
    """Argo CD creates and replaces the objects, and applies none of them."""
    helmfile: HelmfileRelease | None = None
    """Set if helmfile installs it."""


class UnitForm(enum.Enum):
    """What a unit is made of."""

    MANIFESTS = enum.auto()
    """A kustomization, or plain files."""
    CHART = enum.auto()
    HELMFILE = enum.auto()
    TERRAFORM = enum.auto()
    """A root module of Terraform or OpenTofu."""


class Applier(enum.Enum):
    """What the repository says about who applies a unit."""

    UNKNOWN = enum.auto()
    """Nothing in the repository says what applies it."""
    NOTHING = enum.auto()
    """The file lies beside a kustomization that does not list it."""
    FLUX = enum.auto()
    OTHER = enum.auto()


@dataclass(frozen=True)
class DeployUnit:
    """A directory or file of the repository that is applied as one."""

    form: UnitForm
    path: str
    home: ClusterScope
    applier: Applier = Applier.UNKNOWN
    deployer: Deployer | None = None
    extra: str = "{}"
    """As JSON, what the deployer adds to the kustomization. Plain files are its `resources`."""
    variables: FluxVariables | None = None
    release: InstallSettings = InstallSettings()
    """For a chart. Its namespace is also that of any object that names none."""
    flux_object: FluxObject | None = None
    """The Kustomization or HelmRelease that applies it."""
    sync_wave: int = 0
    """That of the Application that applies it."""

    def __hash__(self) -> int:
        # A unit is the key of many caches, and these few fields tell nearly all units apart.
        return hash((self.path, self.home, self.extra, self.release.name))


@dataclass(frozen=True)
class Pin:
    """A chart, or a set of CRDs, that the repository deploys at a stated version."""

    name: str
    location: Location
    unit: DeployUnit
    home: ClusterScope
    deployer: Deployer
    address: str = ""
    """The source's text without its version, as far as it is known."""
    version: str | None = None
    source: Source | None = None
    unresolved: str | None = None
    """Why there is no source."""
    release: InstallSettings = InstallSettings()
    obstacle: str | None = None
    """Why it cannot be rendered as it will be, though its source is known."""
    variant: str = ""
    """Which of an ApplicationSet's clusters it is for, where only their labels are known."""
    flux_object: FluxObject | None = None
    """The HelmRelease or Kustomization that states the pin."""
    sync_wave: int = 0
    """That of the Application that states the pin."""
    tag_filter: str = ""
    """A regular expression for the tags among which a range is resolved."""
    variables: FluxVariables | None = None
    """Those that Flux substitutes in the pin's CRDs."""
    settings_files: tuple[str, ...] = ()
    """Files of its git repository that its deployer obeys. A name starts at the pin's path, unless it is absolute."""
    guesses: tuple[str, ...] = ()
    """What was chosen by the likeness of paths or names in reading it."""

    def with_values(self, values: ChartValues) -> Self:
        return replace(self, release=replace(self.release, values=values))

    def with_unchecked_fields(self, more: Iterable[UncheckedField]) -> Self:
        fields = (*self.release.unchecked_fields, *more)
        return replace(self, release=replace(self.release, unchecked_fields=fields))

    @property
    def needs(self) -> tuple[str, ...]:
        """The names of the releases that helmfile installs before this one."""
        return tuple(name for _, name in self.release.helmfile.needs) if self.release.helmfile else ()

    @property
    def owner(self) -> FluxObject | None:
        """The Flux object that applies the pin's CRDs, if Flux does."""
        return (self.flux_object or self.unit.flux_object) if self.deployer in FLUX_DEPLOYERS else None

    @property
    def chart(self) -> str:
        """The chart's name."""
        return self.source.name if self.source else self.address.rpartition("/")[2]

    @property
    def address_without_version(self) -> str:
        """The address with the version taken out. A URL has its version inside."""
        return self.address.replace(self.version, "") if self.version else self.address

    @property
    def comparison_key(self) -> Hashable:
        """All that decides what the pin deploys, without where it is written."""
        source = (self.address, self.version, self.tag_filter, self.source)
        # In the repository's own CRDs, the variables are filled in already.
        variables = self.variables if self.flux_object else self.variables is None
        return source, self.deployer, self.release, self.obstacle is None, variables


Discovery = Pin | DeployUnit | FileProblem
"""What a reader finds in a unit. Another unit is one that this one deploys."""
