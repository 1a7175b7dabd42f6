"""Read pins from the CRDs that the repository holds as plain files, as Flux's bootstrap leaves them."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace

from driftcheck.apiserver.unknown import is_known
from driftcheck.fetcher.local import InMemorySource
from driftcheck.manifests.applied import AppliedRepository
from driftcheck.manifests.envsubst import Expansion
from driftcheck.manifests.readers.kustomize_patches import add_kustomize_patches
from driftcheck.manifests.texts import has_crds
from driftcheck.manifests.units import Applier, DeployUnit, Discovery, Pin
from driftcheck.model import Deployer, Location
from driftcheck.values import decode

_VERSION = re.compile(r"""^ {4}(?:app\.kubernetes\.io/version|[\w.]+/bundle-version): *["']?([\w.+-]+)""", re.M)


def read(applied: AppliedRepository, unit: DeployUnit) -> Iterator[Discovery]:
    """Yield one pin for each directory of CRD files in a unit."""
    staged = applied.staged(unit)
    listers = {name: copy.partition("/")[0] for copy, name in staged.copies.items()}
    groups: dict[tuple[str, str], dict[str, bytes]] = {}
    for name in staged.manifests if unit.applier is not Applier.NOTHING else ():
        data = applied.tree.read(name)
        if has_crds(data) and "openAPIV3Schema" in decode(data):
            groups.setdefault((posixpath.dirname(name), listers[name]), {})[name] = _fill_variables(applied, unit, data)
    for (directory, folder), files in groups.items():
        first = min(files)
        text = decode(files[first])
        version = _VERSION.search(text)
        location = Location(first, text.count("\n", 0, version.start()) + 1 if version else 1)
        # A file that nothing lists is a unit, and so a pin, of its own.
        address = first if first == unit.path else directory or "."
        source = InMemorySource(address, files=files)
        pin = Pin(source.name or "crds", location, unit, unit.home, unit.deployer or Deployer.ARGOCD_SSA, address)
        pin = replace(pin, version=version[1] if version else None, source=source, variables=unit.variables)
        yield add_kustomize_patches(pin, staged, folder, is_chart=False)


def _fill_variables(applied: AppliedRepository, unit: DeployUnit, data: bytes) -> bytes:
    """Fill in those of Flux's variables in a file of CRDs that have a known value. No line moves."""
    if not (unit.variables and "${" in (text := decode(data))):
        return data
    values = applied.resolve_variables(unit.variables, unit)[0]
    return Expansion({name: value for name, value in values.items() if is_known(value)}).expand_defined(text).encode()
