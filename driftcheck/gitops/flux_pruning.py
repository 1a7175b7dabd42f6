"""Which HelmReleases and Kustomizations Flux deletes or reinstalls when a change is merged, and why."""

import posixpath
from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import NamedTuple

from driftcheck.fetcher.staging import kustomization_in
from driftcheck.manifests.flux_objects import FluxObject, read_flux_object
from driftcheck.manifests.inventory import Inventory
from driftcheck.manifests.readers.table import has_pins_as_objects
from driftcheck.manifests.units import Applier, DeployUnit, Pin, UnitForm
from driftcheck.values import text_at


class Declaration(NamedTuple):
    """A Flux object, and the unit whose manifests hold it."""

    object: FluxObject
    unit: DeployUnit


class Declarations:
    """The Flux objects that some units of one commit hold."""

    def __init__(self, inventory: Inventory, units: Sequence[DeployUnit]) -> None:
        self._by_name: dict[str, list[Declaration]] = defaultdict(list)
        holders = [unit for unit in units if has_pins_as_objects(inventory.applied, unit)]
        inventory.prebuild(holders)
        for unit in holders:
            for resource in inventory.applied.objects(unit).resources:
                if found := read_flux_object(resource):
                    self._by_name[found.name].append(Declaration(found, unit))

    def of_same_object(self, wanted: FluxObject) -> list[Declaration]:
        """Return the declarations of that object in all clusters."""
        return [each for each in self._by_name.get(wanted.name, ()) if each.object.is_same_object(wanted)]

    def owner_of(self, deployed: Pin | DeployUnit) -> Declaration | None:
        """Return the Flux object that applies the pin or the unit, if one does."""
        owner = deployed.owner if isinstance(deployed, Pin) else deployed.flux_object
        candidates = self.of_same_object(owner) if owner else []
        matching = [each for each in candidates if each.object == owner and each.unit.home.root == deployed.home.root]
        # A bootstrap directory is read both as it lies and as its own Kustomization applies it.
        return max(matching, key=lambda each: each.unit.flux_object is not None, default=None)


class FluxChange:
    """Follows the Flux objects in the given units from the base to the head."""

    def __init__(self, base: Inventory, head: Inventory, units: Collection[DeployUnit]) -> None:
        self._base, self._head = base, head
        listed = [unit for unit in base.units if unit in units and unit.applier is not Applier.NOTHING]
        self._before = Declarations(base, listed)
        self._after = Declarations(head, [unit for unit in head.units if unit in units and self.is_deployed(unit)])

    def is_deployed(self, unit: DeployUnit) -> bool:
        """Tell whether a unit of the head is applied. Files can stay in git after what deployed them is gone."""
        return unit.applier is not Applier.NOTHING and unit.home.root not in self._abandoned_roots

    def emptied_units(self) -> set[DeployUnit]:
        """Return the units of the base whose objects are deleted along with the Flux object that applies them."""
        owners = ((unit, self._before.owner_of(unit)) for unit in self._base.units)
        return {unit for unit, owner in owners if owner and self._why_emptied(owner, frozenset())}

    def is_followed(self, old: Pin) -> bool:
        """Tell whether a Flux object applies this pin of the base."""
        return self._before.owner_of(old) is not None

    def why_uninstalled(self, old: Pin, chart_names: tuple[str, str] | None = None) -> str | None:
        """Say why Flux uninstalls the pin's Helm release, if it does.

        `chart_names` are those of the old and the new pin's charts, where they may differ. If the HelmRelease installs
        a chart of the repository, that chart's name counts instead, since the pin may be only a dependency of it.
        """
        owner = self._before.owner_of(old)
        if owner is None:
            return None
        if reason := self._why_emptied(owner, frozenset()):
            return reason
        for successor in self._successors(owner):
            namespace = owner.object.namespace or successor.object.namespace
            before, after = owner.object.release_target(namespace), successor.object.release_target(namespace)
            old_name, new_name = chart_names or (old.chart, old.chart)
            if old.flux_object is None:
                old_name = _chart_name(self._base, old.unit)
            if not successor.object.updates_renamed_chart:
                before["chart name"], after["chart name"] = old_name, self._own_chart_name(successor) or new_name
            for setting, value in before.items():
                if value != after[setting]:
                    return f"the {setting} of {owner.object.label} changes"
        return None

    def is_orphaned(self, old: Pin) -> bool:
        """Tell whether the pin's Flux object leaves the repository while its contents stay in the cluster."""
        owner = self._before.owner_of(old)
        return owner is not None and not self._successors(owner) and not self._why_emptied(owner, frozenset())

    def why_pruned(self, old: Pin, holders: Sequence[Pin]) -> str | None:
        """Say why the pin's Kustomization deletes a CRD, if it does. `holders` are the head's pins that have it."""
        owner = self._before.owner_of(old)
        new_owners = [each for pin in holders if (each := self._after.owner_of(pin))]
        return self._why_dropped(owner, new_owners, "the CRD", frozenset()) if owner else None

    def _why_emptied(self, owner: Declaration, visited: frozenset[Declaration]) -> str | None:
        """Say why the object is deleted with all its contents, if it is."""
        found = owner.object
        # The bootstrap Kustomization applies itself.
        if owner in visited or found.is_exempt_from_pruning or not found.deletes_contents:
            return None
        successors, parent = self._successors(owner), self._before.owner_of(owner.unit)
        if parent is None:
            # What applies it is not in the repository. The Kustomization that flux bootstrap makes does prune.
            return None if successors else f"{found.label} is removed or renamed"
        new_parents = [each for successor in successors if (each := self._after.owner_of(successor.unit))]
        return self._why_dropped(parent, new_parents, found.label, visited | {owner})

    def _why_dropped(
        self, owner: Declaration, new_owners: list[Declaration], label: str, visited: frozenset[Declaration]
    ) -> str | None:
        """Say why `owner` deletes one of its contents, which `new_owners` apply at the head."""
        old = owner.object
        if old.protects_contents:
            return None
        if reason := self._why_emptied(owner, visited):
            return f"{reason}, and {label} goes with it"
        successors = self._successors(owner)
        if not successors or any(each in successors for each in new_owners):
            return None
        # It can meet the new commit before or after its own new spec is applied, so either spec can count.
        specs = [old, *(each.object for each in successors)]
        if not any(spec.prunes for spec in specs):
            return None
        takers = [each.object for each in new_owners if not each.unit.home.has_other_name(owner.unit.home)]
        takers = [taker for taker in takers if not taker.is_same_object(old)]
        if not takers:
            return f"{label} leaves {old.label}, which prunes"
        if any(all((taker.namespace, taker.name) in spec.depends_on for spec in specs) for taker in takers):
            return None
        return f"{label} leaves {old.label}, which can prune it before {takers[0].label} takes it over"

    def _successors(self, old: Declaration) -> list[Declaration]:
        """Return the head's declarations of the same object in the same cluster."""
        home = old.unit.home
        candidates = self._after.of_same_object(old.object)
        if in_place := [
            each
            for each in candidates
            if each.unit.home == home or (home.cluster and each.unit.home.cluster == home.cluster)
        ]:
            return in_place
        if home.cluster in self._named_clusters:
            return []
        # Its entry point has moved. One that had the object already is another cluster's.
        earlier_homes = {each.unit.home for each in self._before.of_same_object(old.object)}
        return [each for each in candidates if each.unit.home not in earlier_homes]

    def _own_chart_name(self, successor: Declaration) -> str | None:
        """Return the name of the chart that a HelmRelease of the head installs, if it is in the repository."""
        for unit in self._head.units:
            if unit.flux_object == successor.object and self._after.owner_of(unit) == successor:
                return _chart_name(self._head, unit)
        return None

    @cached_property
    def _named_clusters(self) -> set[str]:
        return {unit.home.cluster for unit in self._head.units if unit.home.cluster}

    @cached_property
    def _abandoned_roots(self) -> set[str]:
        """The head's entry points that are such only because what deployed them at the base no longer does."""
        old_roots, new_roots = ({unit.home.root for unit in side.units} for side in (self._base, self._head))
        deployed_before = {
            name
            for unit in self._base.units
            if unit.flux_object or (unit.home.root in new_roots and unit.applier is not Applier.NOTHING)
            for name in self._base.applied.files(unit)
        }
        tree = self._head.applied.tree
        unlisted = {unit.home.root for unit in self._head.units if unit.applier is Applier.NOTHING}
        return unlisted | {
            root
            for root in new_roots - old_roots
            if deployed_before & {root, kustomization_in(tree, root), posixpath.join(root, "Chart.yaml")}
        }


def _chart_name(inventory: Inventory, unit: DeployUnit) -> str:
    assert unit.form is UnitForm.CHART
    return text_at(inventory.applied.tree.read_mapping(posixpath.join(unit.path, "Chart.yaml"), as_text=True), "name")
