"""Report a changed value that nothing takes, such as the version of an application that was removed."""

from collections.abc import Collection, Iterator
from typing import Any

from driftcheck.errors import CheckError, join_names
from driftcheck.gitops.changes import RepositoryDiff
from driftcheck.manifests.inventory import Inventory
from driftcheck.manifests.readers.table import can_deploy_units
from driftcheck.manifests.units import UnitForm
from driftcheck.model import Unchecked


def report_unused_changes(
    base: Inventory, head: Inventory, files: Collection[str], found: RepositoryDiff
) -> Iterator[Unchecked]:
    """Yield a gap for each changed file of values in an app-of-apps chart that still makes the same objects.

    Nothing was checked for such a change, and its author probably thinks that something was.
    """
    charts = [unit for unit in head.units if unit.form is UnitForm.CHART and can_deploy_units(head.applied, unit)]
    with_changed_pins = {pair.pin.unit.path for pair in found.pairs}
    reported = {problem.file for problem in (*found.faults, *found.gaps)}
    for name in sorted(set(files) - reported):
        paths = {unit.path for unit in charts if name in head.applied.files(unit)}
        if not paths or paths & with_changed_pins or not (keys := _list_changed_keys(base, head, name)):
            continue
        before, after = (_list_objects(side, paths) for side in (base, head))
        if after is not None and before == after:
            detail = (
                f"the new value of {join_names(keys, 3)} in {name}, which reaches no release. Remove it or, if a "
                "cluster uses it, give that cluster an [[environment]]."
            )
            yield Unchecked("unused", "", detail)


def _list_objects(side: Inventory, charts: Collection[str]) -> list[object] | None:
    """Return what these charts make in each of their installs, or None if one cannot be rendered."""
    units = [unit for unit in side.units if unit.form is UnitForm.CHART and unit.path in charts]
    builds = list(map(side.applied.objects, units))
    if any(built.failure for built in builds):
        return None
    return [(unit.home, each.body) for unit, built in zip(units, builds, strict=True) for each in built.resources]


def _list_changed_keys(base: Inventory, head: Inventory, name: str) -> list[str]:
    """Return the keys that have a new value in a file of values. Any other file has none."""
    try:
        before, after = (side.applied.tree.read_mapping(name) for side in (base, head))
    except CheckError:
        return []
    return [] if "apiVersion" in after else list(_find_changed_keys(before, after))


def _find_changed_keys(before: Any, after: Any, path: str = "") -> Iterator[str]:
    if isinstance(before, dict) and isinstance(after, dict):
        for key, value in after.items():
            yield from _find_changed_keys(before.get(key), value, f"{path}.{key}" if path else key)
    elif before != after:
        yield path
