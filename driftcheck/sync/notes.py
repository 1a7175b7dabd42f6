"""The notes in which `sync` says what it left as it was."""

from collections.abc import Iterator

from driftcheck.errors import join_names
from driftcheck.sync.edit.crd_locations import find_defining_files
from driftcheck.sync.repair import Repair


def describe_leftovers(repair: Repair, every: list[Repair]) -> list[str]:
    """Write one target's notes. `every` holds the repairs of all targets, which can share a chart or a release."""
    return [*_describe_free_form(repair), *_describe_stale_copies(repair, every), *_describe_dropped(repair, every)]


def _describe_free_form(repair: Repair) -> Iterator[str]:
    """Say which schemas were left free-form."""
    if repair.free_form:
        crds = sorted({place.crd for place in repair.free_form})
        paths = sorted({"the whole object" if place.path == "." else place.path for place in repair.free_form})
        yield (
            f"The chart keeps {join_names(paths, 3)} free-form in {join_names(crds, 3)}, and sync leaves that as it "
            "is. To get the release's schema there, delete x-kubernetes-preserve-unknown-fields and run sync again."
        )


def _describe_stale_copies(repair: Repair, every: list[Repair]) -> Iterator[str]:
    """Name the other copies of each edited CRD that no target of this chart renders."""
    files = repair.draft.files
    rendered = {copy for each in every if each.draft.directory == repair.draft.directory for copy in each.rendered}
    for name in sorted(repair.edited):
        if stale := [file for file in find_defining_files(files, name) if (name, file) not in rendered]:
            yield (
                f"{name} is also in {join_names(stale, 3)}, which these values do not render, and stays there as "
                "it was. Switch that on with --set to mend it."
            )


def _describe_dropped(repair: Repair, every: list[Repair]) -> Iterator[str]:
    """Name the chart's CRDs that are in its release's domains, but in the release of no target of this chart."""
    found = repair.drift
    checks = [each.drift for each in every if each.draft.directory == repair.draft.directory]
    compared = {name for each in checks for name in each.crds if name not in each.uncompared}
    domains = {_find_domain(name) for name in found.crds if name not in found.uncompared}
    if gone := [name for name in found.uncompared if name not in compared and _find_domain(name) in domains]:
        yield f"The release lacks {join_names(gone)}. sync removes no CRD, since its objects would be deleted with it."


def _find_domain(crd: str) -> str:
    """Return the domain of the project that owns a CRD.

    Many projects share k8s.io and x-k8s.io, so those take one more label.
    """
    return ".".join(crd.split(".")[-3 if crd.endswith("k8s.io") else -2 :])
