"""A directory given to --manifests, as it will be applied."""

import os
import posixpath
from dataclasses import replace

from driftcheck.crd.resource import Objects, Resource
from driftcheck.errors import CheckError
from driftcheck.runtime.context import Runtime
from driftcheck.sources.tree import Tree
from driftcheck.targets.pins.checkout import Checkout, directory_at
from driftcheck.targets.pins.inventory import Inventory, inventory_of
from driftcheck.targets.pins.units import Form

_MOST_LEVELS_UP = 5


def applied_objects(runtime: Runtime, path: str) -> Objects:
    """Kustomizations are built, charts are rendered, and Flux's variables are filled in."""
    checkout, inventory = _with_its_bases(runtime, directory_at(path))
    units = [unit for unit in inventory.units if unit.form is not Form.HELMFILE]
    inventory.build(units)
    for unit in units:
        built = inventory.applied.objects(unit)
        manifests = inventory.applied.staged(unit).manifests if unit.form is Form.MANIFESTS else []
        if failure := built.failure or next((each.detail for each in built.problems if each.file in manifests), None):
            raise CheckError(f"--manifests {path}: {failure}")
    found = inventory.objects_in(units)
    return replace(found, resources=tuple(_from_here(checkout, resource) for resource in found.resources))


def _with_its_bases(runtime: Runtime, checkout: Checkout) -> tuple[Checkout, Inventory]:
    """The files are the user's own. Outside git, an overlay's bases may lie above the directory that they gave."""
    for _ in range(_MOST_LEVELS_UP):
        inventory, top = inventory_of(runtime, checkout), checkout.tree.top
        if not checkout.tree.was_left or (top / ".git").exists() or top.parent == top.parent.parent:
            return checkout, inventory
        checkout = Checkout(Tree(top.parent), checkout.given, posixpath.join(top.name, checkout.directory).rstrip("/"))
    return checkout, inventory_of(runtime, checkout)


def _from_here(checkout: Checkout, resource: Resource) -> Resource:
    """With its files named from the working directory."""
    inner = posixpath.relpath(resource.document.file, checkout.directory or ".")
    path = os.path.join(checkout.given, inner)
    document = resource.document._replace(file=os.path.normpath(path) if inner.startswith("../") else path)
    return replace(resource, document=document, patches=tuple(_from_here(checkout, each) for each in resource.patches))
