"""One state of a repository, asked for its pins and for the objects that each pin's CRDs will meet."""

import posixpath
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import TypeVar

from driftcheck.crd.resource import Objects, Resource
from driftcheck.model import Unchecked
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.files import KUSTOMIZATIONS
from driftcheck.runtime.parallel import in_parallel
from driftcheck.sources.staging import Problem
from driftcheck.sources.tree import Tree
from driftcheck.targets.pins.applied import Applied, Twin
from driftcheck.targets.pins.checkout import Checkout
from driftcheck.targets.pins.discovery import discover
from driftcheck.targets.pins.embedded import embedded_in
from driftcheck.targets.pins.readers import can_lead, found_in, has_pins_as_objects
from driftcheck.targets.pins.units import Applier, Form, Found, Home, Pin, Unit
from driftcheck.values import identity

T = TypeVar("T")


class Inventory:
    def __init__(self, applied: Applied, directory: str) -> None:
        discover(applied, directory)
        self.applied, self.units = applied, list(dict.fromkeys(applied.units))
        self._homes_of = cache(self._homes)

    def pins(self, units: Sequence[Unit] | None = None) -> list[Pin]:
        """Those of these units, or of all. One that is reached in several ways counts once in each cluster."""
        pins: dict[object, Pin] = {}
        for pin in (each for each in self._found(units) if isinstance(each, Pin)):
            pins.setdefault(
                (pin.name, pin.variant, pin.location, pin.home.cluster or pin.home.root, pin.substance), pin
            )
        return sorted(pins.values(), key=lambda pin: (pin.location.file, pin.location.line or 0, pin.home))

    def problems(self, units: Sequence[Unit] | None = None, rendered: Collection[Unit] = ()) -> list[Problem]:
        """Of charts, only those that are in `rendered` or can make a pin are rendered to find out."""
        chosen = self.units if units is None else units
        found = [each for each in self._found(chosen) if isinstance(each, Problem)]
        built = self._each(
            self.applied.objects,
            [
                unit
                for unit in chosen
                if unit.form is Form.MANIFESTS or unit in rendered or has_pins_as_objects(self.applied, unit)
            ],
        )
        return list(dict.fromkeys([*found, *(problem for each in built for problem in each.problems)]))

    def build(self, units: Sequence[Unit]) -> None:
        """Several at once, ahead of their use."""
        self._each(self.applied.objects, units)

    def doubtful(self, units: Sequence[Unit]) -> list[Unit]:
        """Those with an unresolved pin or an unreadable file, as far as that shows without building them."""
        sketch = self.applied.as_written()

        def is_doubtful(unit: Unit) -> bool:
            found = found_in(sketch, unit)
            has_fault = any(isinstance(each, Problem) or (isinstance(each, Pin) and each.unresolved) for each in found)
            return has_fault or bool(sketch.objects(unit).problems)

        return list(filter(is_doubtful, units))

    def mentioning(self, words: Iterable[str]) -> list[Unit]:
        wanted = tuple(words)
        return [unit for unit in self.units if any(word in self.applied.text(unit) for word in wanted)]

    def objects(self, pin: Pin, groups: frozenset[str]) -> Objects:
        """Those of these API groups in the pin's cluster."""
        # A chart can put an apiVersion together from its parts.
        charts = (unit for unit in self.mentioning(groups) if unit.form is Form.CHART and unit != pin.unit)
        units = dict.fromkeys((*self.mentioning(f"{group}/" for group in groups), *charts))
        near = (unit for unit in units if self.serves(pin, unit.home))
        found = self.objects_in([unit for unit in near if unit.applier is not Applier.NOTHING], groups)
        resources = (*found.resources, *self._embedded(pin, groups))
        return replace(found, resources=tuple(each for each in resources if each.group in groups))

    def _embedded(self, pin: Pin, groups: frozenset[str]) -> list[Resource]:
        names = "|".join(map(re.escape, groups)) or "(?!)"
        nested = re.compile(rf"""^[ -]+"?apiVersion"?: *["']?({names})/""", re.M)
        units = [unit for unit in self.units if can_lead(self.applied, unit) or nested.search(self.applied.text(unit))]
        holders = (other for other in self.pins(units) if self.serves(pin, other.home))
        return [resource for other in holders for resource in embedded_in(other, self.applied)]

    def objects_in(self, units: Sequence[Unit], groups: frozenset[str] | None = None) -> Objects:
        """An object that several of them build alike counts once."""
        builds = self._each(lambda unit: self.applied.objects(unit, groups), units)
        resources = (resource for built in builds if not built.failure for resource in built.resources)
        distinct = {(each.document.file, each.document.line, identity(each.body)): each for each in resources}
        unchecked = (Unchecked("repository", "", problem.detail) for built in builds for problem in built.problems)
        return Objects(tuple(distinct.values()), tuple(dict.fromkeys(unchecked)))

    def serves(self, pin: Pin, home: Home) -> bool:
        """Whether what is deployed there meets this pin's CRDs, and not those of a nearer pin of the same chart."""
        if pin.home.is_apart_from(home):
            return False
        rivals = (
            rival
            for rival in self._homes_of(pin.chart, pin.unit.form is Form.HELMFILE)
            if not rival.is_apart_from(home)
        )
        return all(home.nearness(pin.home) >= home.nearness(each) for each in rivals)

    def share_cluster(self, first: Pin, second: Pin) -> bool:
        if self.serves(first, second.home) and self.serves(second, first.home):
            return True
        # Applications often lie side by side, each in a file that nothing here lists.
        folders = {posixpath.dirname(pin.home.root) for pin in (first, second) if pin.unit.path == pin.location.file}
        is_beside = len(folders) == 1 and first.unit.form is second.unit.form is Form.MANIFESTS
        return is_beside and first.home.cluster == second.home.cluster and first.name != second.name

    def _homes(self, chart: str, is_helmfile: bool) -> set[Home]:
        """A helmfile beside Flux or Argo CD bootstraps their cluster, so its pins are no rivals of theirs."""
        units = [unit for unit in self.mentioning([chart]) if (unit.form is Form.HELMFILE) == is_helmfile]
        if len({unit.home for unit in units}) < 2:
            return set()
        return {pin.home for pin in self.pins(units) if pin.chart == chart}

    def _found(self, units: Sequence[Unit] | None) -> list[Found]:
        groups = self._each(partial(found_in, self.applied), self.units if units is None else units)
        return [each for group in groups for each in group]

    def _each(self, job: Callable[[Unit], T], units: Sequence[Unit]) -> list[T]:
        return in_parallel(job, units, self.applied.runtime.progress)


def inventory_of(runtime: Runtime, checkout: Checkout) -> Inventory:
    return Inventory(Applied(runtime, checkout.tree, checkout.remotes, None), checkout.directory)


def inventory_at_base(head: Inventory, checkout: Checkout, tree: Tree, changed: Iterable[str]) -> Inventory:
    files = frozenset(changed)
    kustomizations = (name for name in files if posixpath.basename(name) in KUSTOMIZATIONS)
    twin = Twin(head.applied, files, all(tree.is_file(name) == checkout.tree.is_file(name) for name in kustomizations))
    # The base is a copy of its own where a link changed.
    is_plain = tree.top == checkout.tree.top
    return Inventory(
        Applied(head.applied.runtime, tree, checkout.remotes, twin if is_plain else None), checkout.directory
    )
