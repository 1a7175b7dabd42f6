"""Find the unchanged pins whose CRDs define the objects that a change adds or edits."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from driftcheck.errors import CheckError, join_names
from driftcheck.gitops.changes import is_deployer_object
from driftcheck.gitops.pin_check import CheckedPin
from driftcheck.manifests.units import ClusterScope, Pin
from driftcheck.model import Unchecked
from driftcheck.normalizer.resource import Resource
from driftcheck.releases.cluster import ClusterView, describe_content
from driftcheck.releases.rendering import Releases

_MOST_NAMED = 5

PlacedObject = tuple[ClusterScope, Resource]


class Owners(NamedTuple):
    """The pins to try the changed objects on, and a gap if some object has no such pin."""

    pins: list[Pin]
    gaps: list[Unchecked]


def list_rendered_changes(base: ClusterView, head: ClusterView, checked: list[CheckedPin]) -> Iterator[PlacedObject]:
    """Yield the custom objects that the changed releases render anew, or differently."""
    for each in checked:
        old, new = each.pair
        if not new or each.run.error:
            continue
        before: set[str] = set()
        with suppress(CheckError):  # Then all are new.
            before = set(map(describe_content, base.list_objects(old))) if old else set()
        with suppress(CheckError):  # The pin's own check has read the same render.
            yield from ((new.home, found) for found in head.list_objects(new) if describe_content(found) not in before)


def find_owners(
    objects: list[PlacedObject], checked: list[CheckedPin], head: ClusterView, releases: Releases
) -> Owners:
    """Find the pins that define these objects' kinds in their clusters, other than those that were checked."""
    clusters = head.inventory.clusters
    tried: dict[tuple[str, str], list[Pin]] = {}
    for each in checked if objects else ():
        for kind in _list_kinds(each, releases):
            tried.setdefault(kind, []).append(each.pair.pin)
    taken = {each.pair.pin for each in checked}
    owners: dict[Pin, None] = {}
    strays = []
    for home, resource in objects:
        definers = [pin for pin in tried.get((resource.group, resource.kind), ()) if clusters.serves(pin, home)]
        # With several clusters, a changed pin may not be the only one that an object meets.
        if any(pin.home == home or not clusters.has_rivals(pin) for pin in definers):
            continue
        for pin, crds in head.find_providers(resource.group):
            if any(crd.kind == resource.kind for crd in crds) and clusters.serves(pin, home):
                definers.append(pin)
        owners |= dict.fromkeys(pin for pin in definers if pin not in taken)
        if not definers and not is_deployer_object(resource):
            strays.append(resource.label)
    labels = join_names(dict.fromkeys(strays), _MOST_NAMED) if strays else ""
    detail = f"{labels}: no pin here defines the kind. Try it with driftcheck lint CRDS --manifests PATH."
    return Owners(list(owners), [Unchecked("kind", "", detail)] if strays else [])


def _list_kinds(checked: CheckedPin, releases: Releases) -> set[tuple[str, str]]:
    """Return the group and kind of each CRD that a checked pin's objects were tried on."""
    if checked.run.error:
        return set()
    kinds = set()
    for pin in filter(None, (checked.replaced, checked.deployed)):
        with suppress(CheckError):  # Its own check reports a CRD that cannot be read.
            kinds |= {(crd.group, crd.kind) for crd in releases.list_crds(pin) if crd.name not in checked.kept_apart}
    return kinds
