"""How the programs that install a chart differ."""

from typing import NamedTuple

from driftcheck.model import Deployer


class Ways(NamedTuple):
    name: str
    keeps_record: bool = True
    """It makes a Helm release: a Secret records the templates, and what leaves them is deleted."""
    adopts: bool = True
    """It takes over an object that lacks the release's ownership marks."""
    creates_crds: bool = True
    """An upgrade creates what is new in `crds/`."""
    updates_crds: bool = True
    """An upgrade replaces what changed in `crds/`."""


_WAYS = {
    Deployer.HELM: Ways("Helm", adopts=False, creates_crds=False, updates_crds=False),
    Deployer.FLUX: Ways("Flux", updates_crds=False),
    Deployer.FLUX_REPLACE: Ways("Flux"),
    Deployer.ARGOCD: Ways("Argo CD", keeps_record=False),
    Deployer.ARGOCD_SSA: Ways("Argo CD", keeps_record=False),
}


class Install(NamedTuple):
    """Who installs the chart, and as what. A name is None where it is not known."""

    deployer: Deployer = Deployer.HELM
    release_name: str | None = None
    namespace: str | None = None

    @property
    def ways(self) -> Ways:
        return _WAYS[self.deployer]
