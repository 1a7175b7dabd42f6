"""Find what differs between the base and the head. Only the units that a changed file reaches are built."""

import re
from collections.abc import Callable, Hashable, Iterator
from typing import Any, NamedTuple

from driftcheck.errors import CheckError
from driftcheck.fetcher.staging import FileProblem
from driftcheck.gitops.flux_pruning import FluxChange
from driftcheck.manifests.api_groups import is_custom_group
from driftcheck.manifests.inventory import Inventory
from driftcheck.manifests.readers.table import can_deploy_units, has_pins_as_objects
from driftcheck.manifests.texts import is_named_as_data, is_template
from driftcheck.manifests.units import Applier, ClusterScope, DeployUnit, Pin, UnitForm
from driftcheck.normalizer.resource import Resource
from driftcheck.releases.cluster import describe_content
from driftcheck.values import canonical_json, group_by

_REFERRED_TO = (
    *("HelmRepository", "OCIRepository", "GitRepository", "HelmChart", "Bucket", "ConfigMap", "Secret"),
    *("HelmChartConfig", "ResourceSetInputProvider"),
)
_REFERRING_GROUPS = ("toolkit.fluxcd.io", "fluxcd.controlplane.io", "helm.cattle.io")
_DEPLOYERS_OWN = re.compile(
    r"(\w+\.toolkit\.fluxcd|helm\.cattle)\.io/\w+|fluxcd\.controlplane\.io/ResourceSet\w*|argoproj\.io/Application(Set)?"
)
_PIN_FIELDS = ("version", "ref", "targetRevision", "values", "helm", "chart", "url", "repoURL", "resources", "inputs")
# From the surest sign that two pins are one, to the weakest.
_SAMENESS: tuple[Callable[[Pin], Hashable], ...] = (
    lambda pin: (pin.home, pin.name, pin.variant, pin.comparison_key),
    lambda pin: (pin.home, pin.name, pin.variant, pin.release.namespace, pin.address_without_version),
    lambda pin: (pin.home.cluster, pin.name, pin.location.file, pin.comparison_key),
    lambda pin: (pin.home, pin.name, pin.release.namespace, pin.address_without_version),
    lambda pin: (pin.home, pin.name, pin.release.namespace),
    lambda pin: (pin.home.cluster, pin.name, pin.comparison_key),
    lambda pin: (pin.home, pin.name),
    lambda pin: (pin.home.cluster, pin.name, pin.release.namespace),
    lambda pin: (pin.home, pin.chart),
    lambda pin: (pin.home.cluster, pin.chart),
    lambda pin: (pin.name, pin.chart),
)


class PinChange(NamedTuple):
    """One pin at the base and at the head. One of the two can be missing."""

    old: Pin | None
    new: Pin | None

    @property
    def pin(self) -> Pin:
        """The pin at the head or, if it was removed, at the base."""
        pin = self.new or self.old
        assert pin
        return pin


class ChangedObject(NamedTuple):
    """A custom object that is new, or differs from the base."""

    home: ClusterScope
    resource: Resource
    is_edit: bool
    """The change itself wrote its content. Otherwise it only got other labels, or came with a chart's new version."""


class RepositoryDiff(NamedTuple):
    """What changed in a repository between the base and the head, and what could not be read."""

    pairs: list[PinChange]
    objects: list[ChangedObject]
    faults: list[FileProblem]
    """What the change left unreadable."""
    gaps: list[FileProblem]
    """What cannot be read, and is not the change's fault."""
    unresolved: list[Pin]
    """Of the pins that did not change."""
    untouched: list[DeployUnit]
    """Those that the change does not reach, and that were not read."""
    flux: FluxChange | None = None
    """What becomes of the Flux objects. None where that cannot be told."""


def diff_repository(base: Inventory, head: Inventory, files: set[str]) -> RepositoryDiff:
    """Compare the base with the head, given the changed files: which pins and custom objects differ."""
    reached = _affected_units(base, head, files)
    edited = _list_changed_objects(base, head, reached)
    # Values can be in any file, so what leads to other units is always read. So is a helmfile, but that is slow.
    has_settings = any(not head.applied.texts.try_resources(file) for file in files)
    read = reached | {
        unit
        for side in (base, head)
        for unit in side.units
        if (has_settings if unit.form is UnitForm.HELMFILE else can_deploy_units(side.applied, unit))
    }
    # A Kustomization that is deleted takes along what it applies, though none of those files changed.
    read |= FluxChange(base, head, read).emptied_units()
    flux = FluxChange(base, head, read)
    then, now = ([unit for unit in side.units if unit in read] for side in (base, head))
    pairs = [_as_deployed(pair, flux) for pair in _pair_pins(base.pins(then), head.pins(now))]
    known, problems = base.problems(then, reached), head.problems(now, reached)

    # What could not be built before either is read as it is written, which misses a change to a patch.
    unbuilt = {
        head.applied.objects(unit).failure
        for unit in now
        if unit in reached and has_pins_as_objects(head.applied, unit)
        if unit.form is UnitForm.CHART
        or files.intersection(head.applied.files(unit)).difference(head.applied.staged(unit).manifests)
    }

    with_pins = {
        name
        for unit in now
        if unit in reached and (unit.form is not UnitForm.MANIFESTS or has_pins_as_objects(head.applied, unit))
        for name in head.applied.files(unit)
    }

    def is_fault(problem: FileProblem) -> bool:
        """Return whether a problem is the change's fault, or could hide one of its pins."""
        is_new = all(problem.file != other.file or not other.is_fault for other in known)
        can_hide_pin = problem.file in files and problem.file in with_pins
        return problem.is_fault and bool(is_new or can_hide_pin or problem.detail in unbuilt)

    faults = list(filter(is_fault, problems))
    same = [pair.pin for pair in pairs if not _has_changed(pair)]
    # A pin that seems gone may be in what could not be read.
    if faults:
        changed = [pair for pair in pairs if pair.new and _has_changed(pair)]
    else:
        changed = [pair for pair in pairs if _has_changed(pair) or _is_deleted_first(pair, flux)]
    return RepositoryDiff(
        without_repeats(changed),
        edited,
        faults,
        [each for each in dict.fromkeys([*problems, *_find_unparsable(head, files)]) if each not in faults],
        [pin for pin in same if pin.unresolved],
        [unit for unit in head.units if unit not in read and unit.form is not UnitForm.HELMFILE],
        flux=None if faults else flux,
    )


def without_repeats(pairs: list[PinChange]) -> list[PinChange]:
    """Drop the variants of an ApplicationSet or a Terraform module that repeat another's chart, version and values."""
    kept: dict[Hashable, PinChange] = {}
    for pair in pairs:
        pin = pair.pin
        sides = (each and (each.address, each.version, each.release) for each in pair)
        same = (pin.home, pin.name, pin.location.file, *sides)
        if not (pin.variant and same in kept):
            kept[id(pair) if same in kept else same] = pair
    return list(kept.values())


def is_deployer_object(resource: Resource) -> bool:
    """Return whether an object is one of Flux's, or an Argo CD Application or ApplicationSet."""
    return _DEPLOYERS_OWN.fullmatch(f"{resource.group}/{resource.kind}") is not None


def _list_changed_objects(base: Inventory, head: Inventory, reached: set[DeployUnit]) -> list[ChangedObject]:
    before, after = _index_objects(base, reached), _index_objects(head, reached)
    earlier = {(home.cluster, describe_content(each)) for key, (home, each) in before.items() if key not in after}
    return [
        ChangedObject(home, each, is_edit=(home.cluster, describe_content(each)) not in earlier)
        for key, (home, each) in after.items()
        if key not in before and is_custom_group(each.group)
    ]


def _find_unparsable(head: Inventory, files: set[str]) -> Iterator[FileProblem]:
    """Yield a problem for each changed file that nothing deploys, and that is too broken to tell what it is."""
    deployed = {name for unit in head.units for name in head.applied.files(unit)}
    for name in sorted(files - deployed):
        if (
            is_named_as_data(name)
            and head.applied.tree.is_file(name)
            and not is_template(head.applied.texts.text(name))
        ):
            try:
                head.applied.texts.resources(name)
            except CheckError as error:
                yield FileProblem(name, str(error))


def _has_changed(pair: PinChange) -> bool:
    return not (pair.old and pair.new) or pair.old.comparison_key != pair.new.comparison_key


def _as_deployed(pair: PinChange, flux: FluxChange) -> PinChange:
    """Count a pin as removed when Flux no longer applies it, even if its file is still there."""
    old, new = pair
    is_dropped = old and new and flux.is_followed(old) and not flux.is_deployed(new.unit)
    return PinChange(old, None) if is_dropped else pair


def _is_deleted_first(pair: PinChange, flux: FluxChange) -> bool:
    """Tell whether Flux deletes what the old pin installed, however alike the new pin is."""
    old, new = pair
    if not (old and old.owner and new):
        return False
    return bool(flux.why_uninstalled(old) if old.owner.is_helm_release else flux.why_pruned(old, [new]))


def _affected_units(base: Inventory, head: Inventory, files: set[str]) -> set[DeployUnit]:
    """Return the units with a changed file or setting, and those that refer to an object which that changes."""
    reached = set(base.units) ^ set(head.units)
    reached |= {unit for side in (base, head) for unit in side.units if files.intersection(side.applied.files(unit))}
    while True:
        before, after = _index_objects(base, reached, is_whole=True), _index_objects(head, reached, is_whole=True)
        differing = ((before | after)[key][1] for key in before.keys() ^ after.keys())
        names = {each.name for each in differing if each.kind in _REFERRED_TO}
        more = {unit for side in (base, head) for unit in side.units if _can_refer(side, unit, names)} - reached
        if not more:
            return reached
        reached |= more


def _can_refer(side: Inventory, unit: DeployUnit, names: set[str]) -> bool:
    """Return whether a unit's text or variables may refer to an object with one of these names."""
    text = side.applied.text(unit)
    if unit.variables and "${" in text and any(name in names for _, name in unit.variables.sources):
        return True
    return any(group in text for group in _REFERRING_GROUPS) and any(name in text for name in names)


def _index_objects(
    side: Inventory, reached: set[DeployUnit], *, is_whole: bool = False
) -> dict[Hashable, tuple[ClusterScope, Resource]]:
    """Return these units' objects, keyed by cluster and content.

    Unless `is_whole`, the key of a deployer's object leaves out the fields that make it a pin.
    """
    side.prebuild(units := [unit for unit in side.units if unit in reached])
    return {
        (
            unit.home.cluster,
            canonical_json(each.body if is_whole or not is_deployer_object(each) else _without_pin_fields(each.body)),
        ): (
            unit.home,
            each,
        )
        for unit in units
        if is_whole or unit.applier is not Applier.NOTHING
        for each in side.applied.objects(unit).resources
    }


def _without_pin_fields(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_pin_fields(item) for key, item in value.items() if key not in _PIN_FIELDS}
    return list(map(_without_pin_fields, value)) if isinstance(value, list) else value


def _pair_pins(old: list[Pin], new: list[Pin]) -> Iterator[PinChange]:
    """Pair each pin at the head with the same pin at the base, trying the surest signs first."""
    partners: dict[int, Pin] = {}
    for sameness in _SAMENESS:
        waiting = group_by(old, sameness)
        for index, pin in enumerate(new):
            if index not in partners and waiting.get(sameness(pin)):
                partners[index] = waiting[sameness(pin)].pop(0)
        old = [pin for pins in waiting.values() for pin in pins]
    yield from (PinChange(partners.get(index), pin) for index, pin in enumerate(new))
    yield from (PinChange(pin, None) for pin in old)
