"""Say which of two pins is deployed first, by Flux's `dependsOn`, helmfile's `needs` and Argo CD's sync waves."""

from collections.abc import Iterator
from functools import cached_property

from driftcheck.manifests.inventory import Inventory
from driftcheck.manifests.units import DeployUnit, Pin

_Step = tuple[str, str]
"""The kind and name of something that can be waited for."""


class DeployOrder:
    """The order in which one commit's pins are deployed."""

    def __init__(self, inventory: Inventory) -> None:
        self._inventory = inventory

    def waits_for(self, pin: Pin, other: Pin) -> bool:
        """Return whether `pin` is deployed only after `other`, directly or through others."""
        if pin.home.root == other.home.root and _find_wave(pin) > _find_wave(other):
            return True
        reached: set[_Step] = set()
        pending = [awaited for _, awaited in _list_waits(pin)]
        while pending:
            if (step := pending.pop()) not in reached:
                reached.add(step)
                pending += self._waits.get(step, ())
        return not reached.isdisjoint(_list_steps(other))

    @cached_property
    def _waits(self) -> dict[_Step, set[_Step]]:
        """What each step waits for directly."""
        waits: dict[_Step, set[_Step]] = {}
        everything: list[Pin | DeployUnit] = [*self._inventory.units, *self._inventory.pins()]
        for deployed in everything:
            for step, awaited in _list_waits(deployed):
                waits.setdefault(step, set()).add(awaited)
        return waits


def _find_wave(pin: Pin) -> int:
    return pin.sync_wave or pin.unit.sync_wave


def _list_steps(pin: Pin) -> Iterator[_Step]:
    """Yield the steps that are done only once the pin is deployed."""
    yield from ((each.kind, each.name) for each in (pin.flux_object, pin.unit.flux_object) if each)
    if pin.release.helmfile:
        yield "release", pin.release.name


def _list_waits(deployed: Pin | DeployUnit) -> Iterator[tuple[_Step, _Step]]:
    """Yield each step that deploys a pin or a unit, with each step that it waits for."""
    if owner := deployed.flux_object:
        yield from (((owner.kind, owner.name), (owner.kind, name)) for _, name in owner.depends_on)
    if helmfile := deployed.release.helmfile:
        yield from ((("release", deployed.release.name), ("release", name)) for _, name in helmfile.needs)
    if isinstance(deployed, Pin):
        yield from _list_waits(deployed.unit)
