"""Build the objects of a directory given to --manifests, as they will be applied."""

import os
import posixpath
from dataclasses import replace

from driftcheck.errors import CheckError
from driftcheck.fetcher.tree import FileTree
from driftcheck.manifests.checkout import Checkout, open_directory
from driftcheck.manifests.inventory import Inventory, build_inventory
from driftcheck.manifests.skipped_files import list_skipped_files
from driftcheck.manifests.units import UnitForm
from driftcheck.model import Deployer
from driftcheck.normalizer.resource import Resource, ResourceSet
from driftcheck.runtime.context import Runtime

_MOST_LEVELS_UP = 5


def applied_objects(runtime: Runtime, path: str, deployer: Deployer | None) -> ResourceSet:
    """Return a directory's objects, with kustomizations built, charts rendered, and Flux's variables filled in."""
    checkout, inventory = _widen_to_bases(runtime, replace(open_directory(path), takes_any_file=False))
    units = [unit for unit in inventory.units if unit.form is not UnitForm.HELMFILE]
    inventory.prebuild(units)
    for unit in units:
        built = inventory.applied.objects(unit)
        manifests = inventory.applied.staged(unit).manifests if unit.form is UnitForm.MANIFESTS else []
        if failure := built.failure or next((each.detail for each in built.problems if each.file in manifests), None):
            raise CheckError(f"--manifests {path}: {failure}")
    found = inventory.objects_in(units, assumed=deployer)
    names = (name for unit in units for name in inventory.applied.files(unit))
    used = {posixpath.relpath(name, checkout.directory or ".") for name in names}
    resources = tuple(_with_local_paths(checkout, resource) for resource in found.resources)
    return replace(
        found, resources=resources, unchecked=(*found.unchecked, *list_skipped_files(path, "--manifests", used))
    )


def _widen_to_bases(runtime: Runtime, checkout: Checkout) -> tuple[Checkout, Inventory]:
    """Discover a directory's units, moving the top up until it holds their bases.

    The files are the user's own. Outside git, an overlay's bases may lie above the directory that they gave.
    """
    for _ in range(_MOST_LEVELS_UP):
        inventory, top = build_inventory(runtime, checkout), checkout.tree.top
        if not checkout.tree.was_left or (top / ".git").exists() or top.parent == top.parent.parent:
            return checkout, inventory
        directory = posixpath.join(top.name, checkout.directory).rstrip("/")
        checkout = replace(checkout, tree=FileTree(top.parent), directory=directory)
    return checkout, build_inventory(runtime, checkout)


def _with_local_paths(checkout: Checkout, resource: Resource) -> Resource:
    """Return an object with its files named from the working directory."""
    inner = posixpath.relpath(resource.document.file, checkout.directory or ".")
    path = os.path.join(checkout.given, inner)
    document = resource.document._replace(file=os.path.normpath(path) if inner.startswith("../") else path)
    patches = tuple(_with_local_paths(checkout, each) for each in resource.patches)
    return replace(resource, document=document, patches=patches)
