"""Decide which objects can meet a pin's CRDs. An object whose cluster is unclear is in each that it could be in."""

import posixpath
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cache
from pathlib import PurePosixPath

from driftcheck.manifests.units import Applier, ClusterScope, DeployUnit, Pin, UnitForm

_SHARED = ("base", "bases", "common", "shared", "all", "components")


def scope_for_path(path: str) -> ClusterScope:
    """Return an entry point's scope, with the cluster's name if it is below `clusters/NAME/`, as Flux lays them out.

    The path of a directory ends in a slash.
    """
    folders = path.split("/")[:-1]
    name = folders[folders.index("clusters") + 1] if "clusters" in folders[:-1] else ""
    return ClusterScope(path.rstrip("/"), "" if name.lstrip("_") in _SHARED else name)


def find_hidden_directory(path: str) -> str | None:
    """Return the outermost hidden directory that a path lies in, if any."""
    folders = reversed(PurePosixPath(path).parents)
    return next((str(folder) for folder in folders if folder.name.startswith(".")), None)


class ClusterMap:
    """What one commit of a repository says about which cluster each of its parts goes to."""

    def __init__(
        self,
        units: Sequence[DeployUnit],
        find_pins: Callable[[str], Iterable[Pin]],
        environments: Iterable[str],
        archives: Collection[str],
    ) -> None:
        """`find_pins` returns the pins of the chart with a given name. `environments` are those of the config.

        `archives` are the hidden directories that have pins which nothing outside them deploys.
        """
        self._find_pins, self._archives = find_pins, archives
        self._declared = {*environments, *(unit.home.cluster for unit in units if unit.flux_object)}
        self._rival_homes = cache(self._find_homes)

    def serves(self, pin: Pin, home: ClusterScope) -> bool:
        """Return whether what is deployed in `home` can meet this pin's CRDs.

        It can unless the repository declares two different clusters, or `home` has its own pin of the same chart.
        """
        if find_hidden_directory(home.root) in self.list_archives(pin):
            return False
        if _identify(pin.home) == _identify(home):
            return True
        if pin.home.is_apart_from(home) and self._is_declared(pin.home) and self._is_declared(home):
            return False
        identities, roots = self._rival_homes(pin.chart, pin.unit.form is UnitForm.HELMFILE)
        if _identify(home) in identities:
            return False
        # A file inside an overlay's directory goes with that overlay.
        folders = (str(folder) for folder in PurePosixPath(home.root).parents)
        nearest = next((folder for folder in folders if folder in roots), None)
        return nearest in (None, pin.home.root)

    def list_archives(self, pin: Pin) -> Collection[str]:
        """Return the hidden directories that are left out for a pin, since what deploys the pin does not reach them."""
        is_deployed = pin.unit.applier in (Applier.FLUX, Applier.OTHER)
        return self._archives if self._archives and is_deployed and not find_hidden_directory(pin.home.root) else ()

    def has_rivals(self, pin: Pin) -> bool:
        """Return whether the pin's chart is pinned for more than one entry point or cluster."""
        return len(self._rival_homes(pin.chart, pin.unit.form is UnitForm.HELMFILE)[0]) > 1

    def share_cluster(self, first: Pin, second: Pin) -> bool:
        """Return whether two pins can be deployed to the same cluster."""
        if self.serves(first, second.home) and self.serves(second, first.home):
            return True
        # Applications often lie side by side, each in a file that nothing here lists.
        folders = {posixpath.dirname(pin.home.root) for pin in (first, second) if pin.unit.path == pin.location.file}
        is_beside = len(folders) == 1 and first.unit.form is second.unit.form is UnitForm.MANIFESTS
        return is_beside and first.home.cluster == second.home.cluster and first.name != second.name

    def _is_declared(self, home: ClusterScope) -> bool:
        """Return whether a scope is surely one cluster: the config or a deployer names it, or Flux starts there.

        A directory such as `clusters/global` has the name of one, and may be applied to all.
        """
        return home.cluster in self._declared or home.cluster != scope_for_path(f"{home.root}/").cluster

    def _find_homes(self, chart: str, is_helmfile: bool) -> tuple[set[ClusterScope], set[str]]:
        """Return the clusters that have a pin of a chart, and the entry points of those pins.

        A helmfile beside Flux or Argo CD bootstraps their cluster, so its pins are no rivals of theirs.
        """
        homes = [pin.home for pin in self._find_pins(chart) if (pin.unit.form is UnitForm.HELMFILE) == is_helmfile]
        return set(map(_identify, homes)), {home.root for home in homes}


def _identify(home: ClusterScope) -> ClusterScope:
    """Return what is equal for scopes that are surely one cluster: its name or, without one, the entry point."""
    return home._replace(root="") if home.cluster else home
