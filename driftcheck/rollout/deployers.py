"""How the programs that install a chart differ."""

from typing import NamedTuple

from driftcheck.model import Deployer, DeployOptions, ShellCommand
from driftcheck.normalizer.resource import Resource
from driftcheck.versions import DEFAULT_KUBE_VERSION, KubeVersion, parse_kube_version


class DeployerBehaviour(NamedTuple):
    """How one deployer (Helm, Flux or Argo CD) treats a chart's CRDs."""

    install: str
    upgrade: str
    """What messages call the two."""
    uses_helm: bool = True
    """It makes a Helm release: templates see the cluster, a Secret records them, and what leaves them is deleted."""
    adopts: bool = True
    """It takes over an object that lacks the release's ownership marks."""
    creates_crds: bool = True
    """An upgrade creates what is new in `crds/`."""
    updates_crds: bool = True
    """An upgrade replaces what changed in `crds/`."""


_FLUX = DeployerBehaviour("Flux's install", "Flux's upgrade")
_ARGO_CD = DeployerBehaviour("Argo CD's first sync", "Argo CD's sync", uses_helm=False)
_BEHAVIOURS = {
    Deployer.HELM: DeployerBehaviour(
        "helm install", "helm upgrade", adopts=False, creates_crds=False, updates_crds=False
    ),
    Deployer.FLUX: _FLUX._replace(updates_crds=False),
    Deployer.FLUX_REPLACE: _FLUX,
    Deployer.ARGOCD: _ARGO_CD,
    Deployer.ARGOCD_SSA: _ARGO_CD,
}


class ChartAccess(NamedTuple):
    """How the user gets at the new chart's files, for the commands that messages suggest."""

    paths: dict[str, str]
    """Where those that are on disk are."""
    template: ShellCommand = ()
    """A `helm template` that writes the chart's manifests below `output`, if helm can fetch it."""
    output: str = ""
    has_all_values: bool = False
    """`template` gives helm all the values that the chart was checked with."""


class DeploySettings(NamedTuple):
    """Which deployer installs the chart, as which release and on which cluster. An unknown name is None."""

    deployer: Deployer = Deployer.HELM
    release_name: str | None = None
    namespace: str | None = None
    context: str = ""
    """The kubectl context that was named."""
    is_live: bool = False
    """The old side is all that a cluster holds."""
    kube: KubeVersion = parse_kube_version(DEFAULT_KUBE_VERSION)
    api_versions: tuple[str, ...] = ()
    """What the user says that the cluster serves."""
    address: ChartAccess = ChartAccess({})
    options: DeployOptions = DeployOptions()

    @property
    def ways(self) -> DeployerBehaviour:
        """How its deployer behaves."""
        return _BEHAVIOURS[self.deployer]

    def behaviour_in(self, *, is_upgrade: bool) -> DeployerBehaviour:
        """Return how its deployer behaves in an install or in an upgrade, with the release's own switches."""
        ways, options = self.ways, self.options
        adopts = options.adopts_on_upgrade if is_upgrade else options.adopts_on_install
        creates_crds = ways.creates_crds if options.upgrade_creates_crds is None else options.upgrade_creates_crds
        return ways._replace(adopts=ways.adopts if adopts is None else adopts, creates_crds=creates_crds)

    def declares(self, resource: Resource) -> bool:
        """Tell whether the user said that the cluster serves the object's API version or kind."""
        api = resource.body.get("apiVersion")
        return api in self.api_versions or f"{api}/{resource.kind}" in self.api_versions

    def kubectl(self, *arguments: str) -> ShellCommand:
        """Build a kubectl command for this cluster's context."""
        context = ("--context", self.context) if self.context else ()
        return ("kubectl", *context, *arguments)

    def helm(self, *arguments: str) -> ShellCommand:
        context = ("--kube-context", self.context) if self.context else ()
        return ("helm", *context, *arguments)


def safe_argument(text: str) -> str:
    """Return a name or a path in a form that no program takes for an option."""
    return f"./{text}" if text.startswith("-") else text


def list_item(text: str) -> str:
    """Quote the value of a flag that kubectl or helm reads as a line of CSV, such as `-f`."""
    return '"' + text.replace('"', '""') + '"' if "," in text or '"' in text else text
