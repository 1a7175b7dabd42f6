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
        find_pins: Callable[[str], Sequence[Pin]],
        environments: Iterable[str],
        archives: Collection[str],
    ) -> None:
        """`find_pins` returns the pins of the chart with a given name. `environments` are those of the config.

        `archives` are the hidden directories that have pins which nothing outside them deploys.
        """
        self._find_pins, self._archives = cache(find_pins), archives
        self._declared = {*environments, *(unit.home.cluster for unit in units if unit.flux_object)}
        self._rival_homes = cache(self._find_homes)
        self._dismissed: dict[Pin, frozenset[Pin]] = {}

    def serves(self, pin: Pin, home: ClusterScope) -> bool:
        """Return whether what is deployed in `home` can meet this pin's CRDs.

        It can unless the repository declares two different clusters, or `home` has its own pin of the same chart.
        """
        if find_hidden_directory(home.root) in self.list_archives(pin):
            return False
        if _identify(pin.home) == _identify(home):
            return True
        if self._are_apart(pin.home, home):
            return False
        identities, roots = self._rival_homes(pin.chart, _is_helmfile(pin), self._dismissed.get(pin, frozenset()))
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
        return len(self._rival_homes(pin.chart, _is_helmfile(pin), frozenset())[0]) > 1

    def confirm_rivals(self, pin: Pin, has_own_crds: Callable[[Pin], bool]) -> None:
        """Let the pin serve the homes of other pins of its chart that turn out not to install the CRDs themselves.

        Such a pin is a second instance of the operator, or another chart of the same name.
        """
        others = (each for each in self._find_pins(pin.chart) if _identify(each.home) != _identify(pin.home))
        unclear = (each for each in others if not self._are_apart(pin.home, each.home))
        self._dismissed[pin] = frozenset(each for each in unclear if not has_own_crds(each))

    def share_cluster(self, first: Pin, second: Pin) -> bool:
        """Return whether two pins can be deployed to the same cluster."""
        if self.serves(first, second.home) and self.serves(second, first.home):
            return True
        # Applications often lie side by side, each in a file that nothing here lists.
        folders = {posixpath.dirname(pin.home.root) for pin in (first, second) if pin.unit.path == pin.location.file}
        is_beside = len(folders) == 1 and first.unit.form is second.unit.form is UnitForm.MANIFESTS
        return is_beside and first.home.cluster == second.home.cluster and first.name != second.name

    def _are_apart(self, first: ClusterScope, second: ClusterScope) -> bool:
        return first.is_apart_from(second) and self._is_declared(first) and self._is_declared(second)

    def _is_declared(self, home: ClusterScope) -> bool:
        """Return whether a scope is surely one cluster: the config or a deployer names it, or Flux starts there.

        A directory such as `clusters/global` has the name of one, and may be applied to all.
        """
        return home.cluster in self._declared or home.cluster != scope_for_path(f"{home.root}/").cluster

    def _find_homes(self, chart: str, is_helmfile: bool, but: frozenset[Pin]) -> tuple[set[ClusterScope], set[str]]:
        """Return the clusters that have a pin of a chart, and the entry points of those pins.

        A helmfile beside Flux or Argo CD bootstraps their cluster, so its pins are no rivals of theirs.
        """
        homes = [pin.home for pin in self._find_pins(chart) if _is_helmfile(pin) == is_helmfile and pin not in but]
        return set(map(_identify, homes)), {home.root for home in homes}


def _is_helmfile(pin: Pin) -> bool:
    return pin.unit.form is UnitForm.HELMFILE


def _identify(home: ClusterScope) -> ClusterScope:
    """Return what is equal for scopes that are surely one cluster: its name or, without one, the entry point."""
    return home._replace(root="") if home.cluster else home
