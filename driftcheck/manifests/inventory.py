"""List one commit's pins, and the objects that each pin's CRDs will meet."""

import posixpath
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

from driftcheck.errors import CheckError
from driftcheck.fetcher.staging import FileProblem
from driftcheck.fetcher.tree import FileTree
from driftcheck.manifests.applied import AppliedRepository, OtherCommit
from driftcheck.manifests.charts import read_dependencies
from driftcheck.manifests.checkout import Checkout
from driftcheck.manifests.clusters import ClusterMap, find_hidden_directory
from driftcheck.manifests.discovery import discover_units
from driftcheck.manifests.readers.table import can_deploy_units, has_pins_as_objects, read_unit
from driftcheck.manifests.senders import mark_from_unit
from driftcheck.manifests.units import FLUX_DEPLOYERS, Applier, DeployUnit, Discovery, Pin, UnitForm
from driftcheck.model import Deployer, Unchecked
from driftcheck.normalizer.resource import ResourceSet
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
        environments = [each.name for each in checkout.environments]
        self.clusters = ClusterMap(self.units, self._find_pins_of, environments, self._find_archives(environments))

    def pins(self, units: Sequence[DeployUnit] | None = None) -> list[Pin]:
        """Return the pins of these units, or of all.

        One that is reached in several ways counts once in each cluster.
        """
        pins: dict[object, Pin] = {}
        for pin in (each for each in self._run_readers(units) if isinstance(each, Pin)):
            identity = (pin.name, pin.variant, pin.location, pin.home.cluster or pin.home.root, pin.comparison_key)
            pins.setdefault(identity, pin)
        return sorted(pins.values(), key=lambda pin: (pin.location.file, pin.location.line or 0, pin.home))

    def has_pins(self) -> bool:
        """Return whether any unit has a pin. The units that were read already come first."""
        units = sorted(self.units, key=lambda unit: unit not in self.applied.found)
        return any(isinstance(each, Pin) for unit in units for each in read_unit(self.applied, unit))

    def problems(
        self, units: Sequence[DeployUnit] | None = None, rendered: Collection[DeployUnit] = ()
    ) -> list[FileProblem]:
        """Return what cannot be read in these units, or in all.

        Of charts, only those that are in `rendered` or can make a pin are rendered to find out.
        """
        chosen = self.units if units is None else units
        found = [each for each in self._run_readers(chosen) if isinstance(each, FileProblem)]
        wanted = [
            unit
            for unit in chosen
            if unit.form is UnitForm.MANIFESTS or unit in rendered or has_pins_as_objects(self.applied, unit)
        ]
        built = self._map_units(self.applied.objects, wanted)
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

    def objects(self, pin: Pin, groups: frozenset[str], *, is_thorough: bool = False) -> ResourceSet:
        """Return the objects of these API groups that the repository's own units make in the pin's cluster.

        `is_thorough` also renders the charts that do not name the groups, and lists all that may hide a release.
        """
        units = [unit for unit in self.units if unit.applier is not Applier.NOTHING] if groups else []
        holders = {unit for unit in units if any(self.applied.may_hold(unit, f"{group}/") for group in groups)}
        near = [unit for unit in units if (is_thorough or unit in holders) and self.clusters.serves(pin, unit.home)]
        # Beside a HelmRelease, loose manifests are a Kustomization's. Beside an Application, anything may apply them.
        assumed = pin.deployer if pin.deployer in FLUX_DEPLOYERS else None
        found = self.objects_in([unit for unit in near if unit in holders], groups, assumed)
        others = [unit for unit in near if unit not in holders]
        # A dependency can lend a chart its templates, so an object's group need not be in the chart's own text.
        more = self.objects_in([unit for unit in others if unit.form is UnitForm.CHART], groups, assumed)
        doubtful = [unit for unit in near if unit in holders or self._may_hide_release(unit)] if is_thorough else []
        gaps = (*found.unchecked, *(Unchecked("repository", "", problem.detail) for problem in self.problems(doubtful)))
        own = set(self.applied.files(pin.unit)) if pin.unit.form is UnitForm.CHART else set()
        resources = (
            # Helm replaces its record of the pin's own release in the same upgrade.
            replace(each, release="") if each.document.file in own else each
            for each in (*found.resources, *more.resources)
            if each.group in groups
        )
        return ResourceSet(tuple(resources), tuple(dict.fromkeys(gaps)))

    def _may_hide_release(self, unit: DeployUnit) -> bool:
        """Return whether a problem in a unit can mean that a pin, or a whole file of objects, is not seen."""
        if unit.form is UnitForm.MANIFESTS:
            return has_pins_as_objects(self.applied, unit) or any(
                problem.is_fault for problem in self.applied.staged(unit).problems
            )
        if unit.form is not UnitForm.CHART or has_pins_as_objects(self.applied, unit):
            return True
        try:
            return bool(read_dependencies(self.applied.tree, unit.path)[1])
        except CheckError:
            return True

    def objects_in(
        self, units: Sequence[DeployUnit], groups: frozenset[str] | None = None, assumed: Deployer | None = None
    ) -> ResourceSet:
        """Build these units and return their objects. An object that several of them build alike counts once.

        `assumed` is taken to deploy the units of which the repository does not say who does.
        """
        builds = self._map_units(lambda unit: self.applied.objects(unit, groups), units)
        resources = (
            mark_from_unit(resource, unit, assumed)
            for unit, built in zip(units, builds, strict=True)
            if not built.failure
            for resource in built.resources
        )
        distinct = {(each.document.file, each.document.line, canonical_json(each.body)): each for each in resources}
        unchecked = (Unchecked("repository", "", problem.detail) for built in builds for problem in built.problems)
        return ResourceSet(tuple(distinct.values()), tuple(dict.fromkeys(unchecked)))

    def _find_archives(self, environments: Collection[str]) -> list[str]:
        """Return the hidden directories with pins of their own, into which no entry point outside them leads."""
        with_pins: set[str] = set()
        reached: set[str | None] = set()
        for unit in self.units:
            if (hidden := find_hidden_directory(unit.home.root)) and unit.home.cluster not in environments:
                if hidden not in with_pins and has_pins_as_objects(self.applied, unit):
                    with_pins.add(hidden)
            else:
                reached.update((hidden, find_hidden_directory(unit.path)))
        return sorted(with_pins - reached)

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


def build_inventory(runtime: Runtime, checkout: Checkout) -> Inventory:
    """Discover the units of the working tree."""
    return Inventory(AppliedRepository(runtime, checkout.tree, checkout.remotes, None), checkout)


def inventory_at_base(head: Inventory, checkout: Checkout, tree: FileTree, changed: Iterable[str]) -> Inventory:
    """Discover the units at the base, reusing what the head has read of the files that did not change."""
    files = frozenset(changed)
    kustomizations = (name for name in files if posixpath.basename(name) in KUSTOMIZATIONS)
    has_same_kustomizations = all(tree.is_file(name) == checkout.tree.is_file(name) for name in kustomizations)
    twin = OtherCommit(head.applied, files, has_same_kustomizations)
    # The base is a copy of its own where a link changed.
    is_plain = tree.top == checkout.tree.top
    applied = AppliedRepository(head.applied.runtime, tree, checkout.remotes, twin if is_plain else None)
    return Inventory(applied, checkout)
