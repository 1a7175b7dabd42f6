"""List, by name, the fields of Flux's, Argo CD's and the other deployers' objects whose effect is not modelled."""

from collections.abc import Iterable

from driftcheck.errors import join_names
from driftcheck.gitops.changes import PinChange
from driftcheck.manifests.field_tables import UncheckedField
from driftcheck.manifests.units import DeployUnit
from driftcheck.model import Unchecked


def list_for_pin(pair: PinChange) -> list[Unchecked]:
    """List a pin's fields. One that the change sets, edits or removes blocks the verdict."""
    before, after = (set(pin.release.unchecked_fields if pin else ()) for pin in pair)
    changed = {field.name for field in before ^ after} if pair.old and pair.new else set()
    return [
        Unchecked("field", "", f"what {name} does to this pin. {advice}", blocking=name in changed)
        for name, advice in sorted({(field.name, field.advice) for field in before | after})
    ]


def list_for_units(base: Iterable[DeployUnit], head: Iterable[DeployUnit], *, lists_all: bool) -> list[Unchecked]:
    """List the fields with which the repository's own directories are deployed.

    One that the change sets or edits for a directory that was already deployed blocks the verdict. The others are
    listed only with `lists_all`, since they can only hide an object from a change that is breaking.
    """
    before: dict[object, set[UncheckedField]] = {}
    for unit in base:
        before.setdefault((unit.path, unit.home), set()).update(unit.release.unchecked_fields)
    directories: dict[tuple[str, str, bool], dict[str, None]] = {}
    for unit in head:
        for field in unit.release.unchecked_fields:
            is_changed = field not in before.get((unit.path, unit.home), {field})
            if is_changed or lists_all:
                directories.setdefault((field.name, field.advice, is_changed), {})[unit.path or "."] = None
    return [
        Unchecked("field", "", f"what {name} does to {join_names(paths, 3)}. {advice}", blocking=is_changed)
        for (name, advice, is_changed), paths in directories.items()
    ]
