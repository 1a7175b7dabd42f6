"""List one commit's pins, and the objects that each pin's CRDs will meet."""

import posixpath
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

from driftcheck.fetcher.staging import FileProblem
from driftcheck.fetcher.tree import FileTree
from driftcheck.manifests.applied import AppliedRepository, OtherCommit
from driftcheck.manifests.checkout import Checkout
from driftcheck.manifests.clusters import ClusterMap
from driftcheck.manifests.discovery import discover_units
from driftcheck.manifests.embedded import embedded_objects
from driftcheck.manifests.readers.table import can_deploy_units, has_pins_as_objects, read_unit
from driftcheck.manifests.units import Applier, DeployUnit, Discovery, Pin, UnitForm
from driftcheck.model import Deployer, Unchecked
from driftcheck.normalizer.resource import Resource, ResourceSet
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.files import KUSTOMIZATIONS
from driftcheck.runtime.parallel import map_in_parallel
from driftcheck.values import canonical_json

T = TypeVar("T")


class Inventory:
    """All the units of one commit of a repository, which can be asked for pins, objects and problems."""

    def __init__(self, applied: AppliedRepository, checkout: Checkout) -> None:
        discover_units(applied, checkout)
        self.applied, self.units = applied, list(dict.fromkeys(applied.units))
        self.clusters = ClusterMap(self.units, self._find_pins_of)

    def pins(self, units: Sequence[DeployUnit] | None = None) -> list[Pin]:
        """Return the pins of these units, or of all.

        One that is reached in several ways counts once in each cluster.
        """
        pins: dict[object, Pin] = {}
        for pin in (each for each in self._run_readers(units) if isinstance(each, Pin)):
            pins.setdefault(
                (pin.name, pin.variant, pin.location, pin.home.cluster or pin.home.root, pin.comparison_key), pin
            )
        return sorted(pins.values(), key=lambda pin: (pin.location.file, pin.location.line or 0, pin.home))

    def problems(
        self, units: Sequence[DeployUnit] | None = None, rendered: Collection[DeployUnit] = ()
    ) -> list[FileProblem]:
        """Return what cannot be read in these units, or in all.

        Of charts, only those that are in `rendered` or can make a pin are rendered to find out.
        """
        chosen = self.units if units is None else units
        found = [each for each in self._run_readers(chosen) if isinstance(each, FileProblem)]
        built = self._map_units(
            self.applied.objects,
            [
                unit
                for unit in chosen
                if unit.form is UnitForm.MANIFESTS or unit in rendered or has_pins_as_objects(self.applied, unit)
            ],
        )
        return list(dict.fromkeys([*found, *(problem for each in built for problem in each.problems)]))

    def prebuild(self, units: Sequence[DeployUnit]) -> None:
        """Build several units at once, ahead of their use."""
        self._map_units(self.applied.objects, units)

    def units_with_gaps(self, units: Sequence[DeployUnit]) -> list[DeployUnit]:
        """Return the units with an unresolved pin or an unreadable file, as far as that shows without building them."""
        sketch = self.applied.unbuilt_view()

        def has_gap(unit: DeployUnit) -> bool:
            found = read_unit(sketch, unit)
            has_fault = any(
                isinstance(each, FileProblem) or (isinstance(each, Pin) and each.unresolved) for each in found
            )
            return has_fault or bool(sketch.objects(unit).problems)

        return list(filter(has_gap, units))

    def objects(self, pin: Pin, groups: frozenset[str]) -> ResourceSet:
        """Return the objects of these API groups in the pin's cluster."""
        holders = (unit for unit in self.units if any(self.applied.may_hold(unit, f"{group}/") for group in groups))
        near = (unit for unit in holders if self.clusters.serves(pin, unit.home))
        # Beside a HelmRelease, loose manifests are a Kustomization's. Beside an Application, anything may apply them.
        assumed = pin.deployer if pin.deployer in (Deployer.FLUX, Deployer.FLUX_REPLACE) else None
        found = self.objects_in([unit for unit in near if unit.applier is not Applier.NOTHING], groups, assumed)
        resources = (*found.resources, *self._objects_in_values(pin, groups))
        return replace(found, resources=tuple(each for each in resources if each.group in groups))

    def _objects_in_values(self, pin: Pin, groups: frozenset[str]) -> list[Resource]:
        """Return the objects that are written in the values of the pins in this pin's cluster."""
        names = "|".join(map(re.escape, groups)) or "(?!)"
        nested = re.compile(rf"""^[ -]+"?apiVersion"?: *["']?({names})/""", re.M)
        units = [
            unit
            for unit in self.units
            if can_deploy_units(self.applied, unit) or nested.search(self.applied.text(unit))
        ]
        holders = (other for other in self.pins(units) if self.clusters.serves(pin, other.home))
        return [resource for other in holders for resource in embedded_objects(other, self.applied)]

    def objects_in(
        self, units: Sequence[DeployUnit], groups: frozenset[str] | None = None, assumed: Deployer | None = None
    ) -> ResourceSet:
        """Build these units and return their objects. An object that several of them build alike counts once.

        `assumed` is taken to deploy the units of which the repository does not say who does.
        """
        builds = self._map_units(lambda unit: self.applied.objects(unit, groups), units)
        resources = (
            resource.deployed_by(_find_sender(unit, assumed))
            for unit, built in zip(units, builds, strict=True)
            if not built.failure
            for resource in built.resources
        )
        distinct = {(each.document.file, each.document.line, canonical_json(each.body)): each for each in resources}
        unchecked = (Unchecked("repository", "", problem.detail) for built in builds for problem in built.problems)
        return ResourceSet(tuple(distinct.values()), tuple(dict.fromkeys(unchecked)))

    def _find_pins_of(self, chart: str) -> list[Pin]:
        """Return the pins of a chart, or none if all that mentions it is deployed together."""
        units = [unit for unit in self.units if chart in self.applied.text(unit)]
        if len({unit.home for unit in units}) < 2 and not any(can_deploy_units(self.applied, unit) for unit in units):
            return []
        return [pin for pin in self.pins(units) if pin.chart == chart]

    def _run_readers(self, units: Sequence[DeployUnit] | None) -> list[Discovery]:
        groups = self._map_units(partial(read_unit, self.applied), self.units if units is None else units)
        return [each for group in groups for each in group]

    def _map_units(self, job: Callable[[DeployUnit], T], units: Sequence[DeployUnit]) -> list[T]:
        return map_in_parallel(job, units, self.applied.runtime.progress)


def _find_sender(unit: DeployUnit, assumed: Deployer | None) -> Deployer | None:
    """Return the deployer that itself applies a unit's objects. For a HelmRelease's that is Helm, and so None."""
    if unit.applier is Applier.FLUX:
        return Deployer.FLUX
    deployer = assumed if unit.applier in (Applier.UNKNOWN, Applier.NOTHING) else unit.deployer
    is_helm_release = unit.form is UnitForm.CHART and deployer in (Deployer.FLUX, Deployer.FLUX_REPLACE)
    return None if is_helm_release or unit.release.replaces_objects else deployer


def build_inventory(runtime: Runtime, checkout: Checkout) -> Inventory:
    """Discover the units of the working tree."""
    return Inventory(AppliedRepository(runtime, checkout.tree, checkout.remotes, None), checkout)


def inventory_at_base(head: Inventory, checkout: Checkout, tree: FileTree, changed: Iterable[str]) -> Inventory:
    """Discover the units at the base, reusing what the head has read of the files that did not change."""
    files = frozenset(changed)
    kustomizations = (name for name in files if posixpath.basename(name) in KUSTOMIZATIONS)
    twin = OtherCommit(
        head.applied, files, all(tree.is_file(name) == checkout.tree.is_file(name) for name in kustomizations)
    )
    # The base is a copy of its own where a link changed.
    is_plain = tree.top == checkout.tree.top
    return Inventory(
        AppliedRepository(head.applied.runtime, tree, checkout.remotes, twin if is_plain else None), checkout
    )
