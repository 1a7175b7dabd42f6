"""Find the unchanged pins whose CRDs define the objects that a change adds or edits."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from driftcheck.errors import CheckError, join_names
from driftcheck.gitops.changes import ChangedObject, is_deployer_object
from driftcheck.gitops.pin_check import CheckedPin
from driftcheck.manifests.checkout import MissingPart
from driftcheck.manifests.units import Pin
from driftcheck.model import Unchecked
from driftcheck.releases.cluster import ClusterView, describe_content
from driftcheck.releases.rendering import Releases

_MOST_NAMED = 5


class Owners(NamedTuple):
    """The pins to try the changed objects on, and the gaps for the objects that have no such pin."""

    pins: list[Pin]
    gaps: list[Unchecked]


def list_rendered_changes(base: ClusterView, head: ClusterView, checked: list[CheckedPin]) -> Iterator[ChangedObject]:
    """Yield the custom objects that the changed releases render anew, or differently."""
    for each in checked:
        old, new = each.pair
        if not new or each.run.error:
            continue
        before: set[str] = set()
        with suppress(CheckError):  # Then all are new.
            before = set(map(describe_content, base.list_objects(old))) if old else set()
        is_bump = old is not None and old.source != new.source
        with suppress(CheckError):  # The pin's own check has read the same render.
            changed = (found for found in head.list_objects(new) if describe_content(found) not in before)
            yield from (ChangedObject(new.home, found, is_edit=not is_bump) for found in changed)


def find_owners(
    objects: list[ChangedObject],
    checked: list[CheckedPin],
    head: ClusterView,
    releases: Releases,
    missing_parts: Sequence[MissingPart],
) -> Owners:
    """Find the pins that define these objects' kinds in their clusters, other than those that were checked."""
    clusters = head.inventory.clusters
    tried: dict[tuple[str, str], list[Pin]] = {}
    for each in checked if objects else ():
        for kind in _list_kinds(each, releases):
            tried.setdefault(kind, []).append(each.pair.pin)
    taken = {each.pair.pin for each in checked}
    owners: dict[Pin, None] = {}
    strays: list[ChangedObject] = []
    for changed in objects:
        home, resource, _ = changed
        definers = [pin for pin in tried.get((resource.group, resource.kind), ()) if clusters.serves(pin, home)]
        # With several clusters, a changed pin may not be the only one that an object meets.
        if any(pin.home == home or not clusters.has_rivals(pin) for pin in definers):
            continue
        for pin, crds in head.find_providers(resource.group):
            if any(crd.kind == resource.kind for crd in crds) and clusters.serves(pin, home):
                definers.append(pin)
        owners |= dict.fromkeys(pin for pin in definers if pin not in taken)
        if not definers and not is_deployer_object(resource):
            strays.append(changed)
    return Owners(list(owners), list(_report_strays(strays, head, missing_parts)))


def _report_strays(
    strays: list[ChangedObject], head: ClusterView, missing_parts: Sequence[MissingPart]
) -> Iterator[Unchecked]:
    """Yield the gaps for objects that were tried on no pin. An edit blocks if its kind's pin may be out of reach."""
    labels: dict[tuple[str, bool], dict[str, None]] = {}
    for home, resource, is_edit in strays:
        unseen = [pin.name for pin in head.list_unsearched(resource.group) if head.inventory.clusters.serves(pin, home)]
        if unseen:
            cause = (
                f"the kind may be defined by {join_names(dict.fromkeys(unseen), 3)}, which could not be fetched or "
                "rendered. Mend that, or give a [[mirror]]."
            )
        elif missing_parts:
            cause = f"the kind may be defined by files that are not here. {missing_parts[0].detail}"
        else:
            cause = "no pin here defines the kind. Try it with driftcheck lint CRDS --manifests PATH."
        labels.setdefault((cause, is_edit and bool(unseen or missing_parts)), {})[resource.label] = None
    for (cause, is_blocking), names in labels.items():
        yield Unchecked("kind", "", f"{join_names(names, _MOST_NAMED)}: {cause}", blocking=is_blocking)


def _list_kinds(checked: CheckedPin, releases: Releases) -> set[tuple[str, str]]:
    """Return the group and kind of each CRD that a checked pin's objects were tried on."""
    if checked.run.error:
        return set()
    kinds = set()
    for pin in filter(None, (checked.replaced, checked.deployed)):
        with suppress(CheckError):  # Its own check reports a CRD that cannot be read.
            kinds |= {(crd.group, crd.kind) for crd in releases.list_crds(pin) if crd.name not in checked.kept_apart}
    return kinds
