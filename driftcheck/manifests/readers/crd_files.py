"""Read pins from the CRDs that the repository holds as plain files, as Flux's bootstrap leaves them."""

import posixpath
import re
from collections.abc import Iterator

from driftcheck.fetcher.local import InMemorySource
from driftcheck.manifests.applied import AppliedRepository
from driftcheck.manifests.readers.kustomize import note_crd_patches
from driftcheck.manifests.texts import has_crds
from driftcheck.manifests.units import Applier, DeployUnit, Discovery, Pin
from driftcheck.model import Deployer, Location
from driftcheck.values import decode

_VERSION = re.compile(r"""^ {4}(?:app\.kubernetes\.io/version|[\w.]+/bundle-version): *["']?([\w.+-]+)""", re.M)


def read(applied: AppliedRepository, unit: DeployUnit) -> Iterator[Discovery]:
    """Yield one pin for each directory of CRD files in a unit."""
    staged = applied.staged(unit)
    folders: dict[str, dict[str, bytes]] = {}
    for name in staged.manifests if unit.applier is not Applier.NOTHING else ():
        data = applied.tree.read(name)
        if has_crds(data) and "openAPIV3Schema" in decode(data):
            folders.setdefault(posixpath.dirname(name), {})[name] = data
    for folder, files in folders.items():
        first = min(files)
        text = decode(files[first])
        version = _VERSION.search(text)
        location = Location(first, text.count("\n", 0, version.start()) + 1 if version else 1)
        # A file that nothing lists is a unit, and so a pin, of its own.
        address = first if first == unit.path else folder or "."
        pin = Pin(
            InMemorySource(address).name or "crds",
            location,
            unit,
            unit.home,
            unit.deployer or Deployer.ARGOCD_SSA,
            address,
            version[1] if version else None,
            InMemorySource(address, files=files),
        )
        yield note_crd_patches(applied, pin)
