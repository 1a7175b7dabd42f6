"""List what a migration could not read or judge, and what is not its to move."""

from collections.abc import Iterator
from contextlib import suppress

from driftcheck.apiserver.admit import version_of
from driftcheck.errors import CheckError, join_names
from driftcheck.manifests.inventory import Inventory
from driftcheck.manifests.units import UnitForm
from driftcheck.migrate.built_objects import Build, BuiltObject
from driftcheck.migrate.definitions import Definitions
from driftcheck.migrate.files import EditScope
from driftcheck.model import Unchecked
from driftcheck.releases.cluster import ClusterView
from driftcheck.releases.rendering import Releases


def list_unread(
    workspace: EditScope, inventory: Inventory, texts: dict[str, str], definitions: Definitions
) -> Iterator[Unchecked]:
    """Yield a gap for each file below the path that cannot be read or built, and that may hold objects of the CRDs."""
    groups = {each.crd.group for each in definitions.all}
    for unit in (each for each in inventory.units if each.form is UnitForm.MANIFESTS):
        staged = inventory.applied.staged(unit)
        details = [(each.file, each.detail) for each in staged.problems if each.is_fault]
        for name in staged.manifests:
            try:
                inventory.applied.texts.resources(name)
            except CheckError as error:
                details += [(name, str(error))] if any(group in texts.get(name, "") for group in groups) else []
        yield from (Unchecked("file", "", text, blocking=True) for name, text in details if workspace.may_change(name))


def list_undefined(view: ClusterView, definitions: Definitions, used: set[str]) -> Iterator[Unchecked]:
    """Yield the gaps for the API groups whose CRDs no pin installs, and for the pins that are out of reach."""
    if undefined := sorted(used - {each.crd.group for each in definitions.all}):
        detail = f"{join_names(undefined)}: no pin that was read installs their CRDs. Name those with --to."
        yield Unchecked("crd", "", detail, blocking=not definitions.all)
    if view.unreachable:
        names = sorted({pin.name for pin in view.unreachable})
        first = min(view.unreachable, key=lambda pin: pin.name)
        detail = f"the CRDs of {join_names(names)}. For {first.name}: {view.unreachable[first]}"
        yield Unchecked("pin", "", detail, blocking=True)


def list_unknown_kinds(definitions: Definitions, objects: list[BuiltObject]) -> list[str]:
    """Return a note for each kind that has the group of these CRDs, and is none of theirs."""
    kinds = {(each.resource.group, each.resource.kind) for each in objects}
    unknown = ((group, kind) for group, kind in sorted(kinds) if not definitions.find(group, kind))
    return [f"{kind} of {group} was not judged: these CRDs have no such kind." for group, kind in unknown]


def list_unrendered(workspace: EditScope, build: Build, outdated: set[tuple[str, str]]) -> Iterator[Unchecked]:
    """Yield a gap for each chart that could not be rendered, and that the repository gives an outdated version."""
    for failure in build.failures:
        is_named = any(group in failure.text and version in failure.text for group, version in outdated)
        if is_named and workspace.may_change(failure.file):
            yield Unchecked("render", "", failure.reason, blocking=True)


def list_chart_objects(
    view: ClusterView, releases: Releases, definitions: Definitions, outdated: set[tuple[str, str]], build: Build
) -> Iterator[str]:
    """Yield a note for each pinned chart whose own templates make objects in an outdated version."""
    known = {each.resource.label for each in build.objects}
    for pin in view.pins:
        with suppress(CheckError):  # What the repository gives such a chart is a gap already.
            is_named = any(releases.mentions(pin, f"{group}/{version}") for group, version in outdated)
            labels = [
                each.label
                for each in (view.list_objects(pin) if is_named else ())
                for definition in definitions.find(each.group, each.kind, pin.home)
                if each.label not in known and definition.is_outdated(version_of(each.body))
            ]
            if labels:
                names = join_names(dict.fromkeys(labels), 3)
                yield f"The chart of {pin.name} makes {names} in an outdated version. Upgrade that chart."
