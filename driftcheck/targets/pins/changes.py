"""What differs between the base and the head. Only the units that a changed file reaches are built."""

import re
from collections.abc import Callable, Hashable, Iterator
from typing import Any, NamedTuple

from driftcheck.crd.resource import Resource
from driftcheck.errors import CheckError
from driftcheck.runtime.files import is_manifest
from driftcheck.sources.staging import Problem
from driftcheck.targets.pins.embedded import embedded_in
from driftcheck.targets.pins.flux_pruning import FluxChange
from driftcheck.targets.pins.inventory import Inventory
from driftcheck.targets.pins.readers import can_lead, has_pins_as_objects
from driftcheck.targets.pins.units import Applier, Form, Home, Pin, Unit
from driftcheck.values import identity

_REFERRED_TO = ("HelmRepository", "OCIRepository", "GitRepository", "HelmChart", "Bucket", "ConfigMap", "Secret")
_DEPLOYERS_OWN = re.compile(r"\w+\.toolkit\.fluxcd\.io/\w+|argoproj\.io/Application(Set)?")
_PIN_FIELDS = ("version", "ref", "targetRevision", "values", "helm", "chart", "url", "repoURL")
_NO_CRD_GROUP = re.compile(r"[^.]*|(networking|rbac\.authorization|storage|scheduling|admissionregistration)\.k8s\.io")
_IS_MANIFEST = re.compile(r"^apiVersion: *\S+/", re.M)
_CAN_PIN = re.compile(r"toolkit\.fluxcd\.io/|argoproj\.io/|^(helmCharts|dependencies|releases):", re.M)
# From the surest sign that two pins are one, to the weakest.
_SAMENESS: tuple[Callable[[Pin], Hashable], ...] = (
    lambda pin: (pin.home, pin.name, pin.variant, pin.substance),
    lambda pin: (pin.home, pin.name, pin.variant, pin.release.namespace, pin.unversioned),
    lambda pin: (pin.home.cluster, pin.name, pin.location.file, pin.substance),
    lambda pin: (pin.home, pin.name, pin.release.namespace, pin.unversioned),
    lambda pin: (pin.home, pin.name, pin.release.namespace),
    lambda pin: (pin.home.cluster, pin.name, pin.substance),
    lambda pin: (pin.home, pin.name),
    lambda pin: (pin.home.cluster, pin.name, pin.release.namespace),
    lambda pin: (pin.home, pin.chart),
    lambda pin: (pin.home.cluster, pin.chart),
    lambda pin: (pin.name, pin.chart),
)


class Pair(NamedTuple):
    """One pin at the base and at the head. One of the two can be missing."""

    old: Pin | None
    new: Pin | None

    @property
    def pin(self) -> Pin:
        pin = self.new or self.old
        assert pin
        return pin


class Changes(NamedTuple):
    pairs: list[Pair]
    objects: list[tuple[Home, Resource]]
    """The custom objects that are new or edited."""
    faults: list[Problem]
    """What the change left unreadable."""
    gaps: list[Problem]
    """What cannot be read, and is not the change's fault."""
    unresolved: list[Pin]
    """Of the pins that did not change."""
    untouched: list[Unit]
    """Those that the change does not reach, and that were not read."""
    flux: FluxChange | None = None
    """What becomes of the Flux objects. None where that cannot be told."""


def changes(base: Inventory, head: Inventory, files: set[str]) -> Changes:
    reached = _reached(base, head, files)
    before, after = _objects(base, reached), _objects(head, reached)
    edited = [after[key] for key in after if key not in before]
    # Values can be in any file, so what leads to other units is always read. So is a helmfile, but that is slow.
    has_settings = any(not _IS_MANIFEST.search(head.applied.texts.text(file)) for file in files)
    read = reached | {
        unit
        for side in (base, head)
        for unit in side.units
        if (has_settings if unit.form is Form.HELMFILE else can_lead(side.applied, unit))
    }
    # A Kustomization that is deleted takes along what it applies, though none of those files changed.
    read |= FluxChange(base, head, read).emptied_units()
    flux = FluxChange(base, head, read)
    then, now = ([unit for unit in side.units if unit in read] for side in (base, head))
    pairs = [_as_deployed(pair, flux) for pair in _paired(base.pins(then), head.pins(now))]
    for old, new in pairs:
        earlier = [each.body for each in embedded_in(old, base.applied)] if old else []
        edited += (
            ((new.home, each) for each in embedded_in(new, head.applied) if each.body not in earlier) if new else ()
        )
    known, problems = base.problems(then, reached), head.problems(now, reached)

    # What could not be built before either is read as it is written, which misses a change to a patch.
    unbuilt = {
        head.applied.objects(unit).failure
        for unit in now
        if unit in reached and has_pins_as_objects(head.applied, unit)
        if unit.form is Form.CHART
        or files.intersection(head.applied.files(unit)).difference(head.applied.staged(unit).manifests)
    }

    def is_fault(problem: Problem) -> bool:
        is_new = all(problem.file != other.file or not other.is_fault for other in known)
        can_hide_pin = problem.file in files and _CAN_PIN.search(head.applied.texts.text(problem.file))
        return problem.is_fault and bool(is_new or can_hide_pin or problem.detail in unbuilt)

    faults = list(filter(is_fault, problems))
    same = [pair.pin for pair in pairs if not _differs(pair)]
    # A pin that seems gone may be in what could not be read.
    if faults:
        changed = [pair for pair in pairs if pair.new and _differs(pair)]
    else:
        changed = [pair for pair in pairs if _differs(pair) or _is_deleted_first(pair, flux)]
    return Changes(
        without_repeats(changed),
        [(home, each) for home, each in edited if not _NO_CRD_GROUP.fullmatch(each.group)],
        faults,
        [each for each in dict.fromkeys([*problems, *_unparsed(head, files)]) if each not in faults],
        [pin for pin in same if pin.unresolved],
        [unit for unit in head.units if unit not in read and unit.form is not Form.HELMFILE],
        flux=None if faults else flux,
    )


def without_repeats(pairs: list[Pair]) -> list[Pair]:
    """The variants of an ApplicationSet count once where they have the same chart and version."""
    kept: dict[Hashable, Pair] = {}
    for pair in pairs:
        pin = pair.pin
        same = (pin.home, pin.name, pin.location.file, *(each and (each.address, each.version) for each in pair))
        if not (pin.variant and same in kept):
            kept[id(pair) if same in kept else same] = pair
    return list(kept.values())


def is_deployers_own(resource: Resource) -> bool:
    return _DEPLOYERS_OWN.fullmatch(f"{resource.group}/{resource.kind}") is not None


def _unparsed(head: Inventory, files: set[str]) -> Iterator[Problem]:
    """Of the changed files that nothing deploys, those that are too broken to tell what they are."""
    deployed = {name for unit in head.units for name in head.applied.files(unit)}
    for name in sorted(files - deployed):
        if is_manifest(name) and head.applied.tree.is_file(name) and "/templates/" not in f"/{name}":
            try:
                head.applied.texts.resources(name)
            except CheckError as error:
                yield Problem(name, str(error))


def _differs(pair: Pair) -> bool:
    return not (pair.old and pair.new) or pair.old.substance != pair.new.substance


def _as_deployed(pair: Pair, flux: FluxChange) -> Pair:
    """Count a pin as removed when Flux no longer applies it, even if its file is still there."""
    old, new = pair
    is_dropped = old and new and flux.is_followed(old) and not flux.is_deployed(new.unit)
    return Pair(old, None) if is_dropped else pair


def _is_deleted_first(pair: Pair, flux: FluxChange) -> bool:
    """Tell whether Flux deletes what the old pin installed, however alike the new pin is."""
    old, new = pair
    if not (old and old.owner and new):
        return False
    return bool(flux.why_uninstalled(old) if old.owner.is_helm_release else flux.why_pruned(old, [new]))


def _reached(base: Inventory, head: Inventory, files: set[str]) -> set[Unit]:
    """The units with a changed file or setting, and those that refer to an object which that changes."""
    reached = set(base.units) ^ set(head.units)
    reached |= {unit for side in (base, head) for unit in side.units if files.intersection(side.applied.files(unit))}
    while True:
        before, after = _objects(base, reached, is_whole=True), _objects(head, reached, is_whole=True)
        differing = ((before | after)[key][1] for key in before.keys() ^ after.keys())
        names = {each.name for each in differing if each.kind in _REFERRED_TO}
        more = {unit for side in (base, head) for unit in side.units if _can_refer(side, unit, names)} - reached
        if not more:
            return reached
        reached |= more


def _can_refer(side: Inventory, unit: Unit, names: set[str]) -> bool:
    text = side.applied.text(unit)
    if unit.variables and "${" in text and any(name in names for _, name in unit.variables.sources):
        return True
    is_named = any(re.search(rf"""name"?: *["']?{re.escape(name)}(?![\w.-])""", text) for name in names)
    return is_named and "toolkit.fluxcd.io/" in text


def _objects(side: Inventory, reached: set[Unit], *, is_whole: bool = False) -> dict[Hashable, tuple[Home, Resource]]:
    """By all that they say. Unless `is_whole`, a deployer's own are without the fields that make them pins."""
    side.build(units := [unit for unit in side.units if unit in reached])
    return {
        (unit.home.cluster, identity(each.body if is_whole or not is_deployers_own(each) else _unpinned(each.body))): (
            unit.home,
            each,
        )
        for unit in units
        if is_whole or unit.applier is not Applier.NOTHING
        for each in side.applied.objects(unit).resources
    }


def _unpinned(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _unpinned(item) for key, item in value.items() if key not in _PIN_FIELDS}
    return list(map(_unpinned, value)) if isinstance(value, list) else value


def _paired(old: list[Pin], new: list[Pin]) -> Iterator[Pair]:
    partners: dict[int, Pin] = {}
    for sameness in _SAMENESS:
        waiting: dict[Hashable, list[Pin]] = {}
        for pin in old:
            waiting.setdefault(sameness(pin), []).append(pin)
        for index, pin in enumerate(new):
            if index not in partners and waiting.get(sameness(pin)):
                partners[index] = waiting[sameness(pin)].pop(0)
        old = [pin for pins in waiting.values() for pin in pins]
    yield from (Pair(partners.get(index), pin) for index, pin in enumerate(new))
    yield from (Pair(pin, None) for pin in old)
