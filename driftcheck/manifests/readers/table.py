"""The table of pin readers, one for each way in which a repository can pin a chart."""

import importlib
import re
from typing import NamedTuple

from driftcheck.errors import CheckError
from driftcheck.fetcher.staging import FileProblem
from driftcheck.manifests.applied import AppliedRepository
from driftcheck.manifests.units import DeployUnit, Discovery, UnitForm


class PinReader(NamedTuple):
    """The forms of unit that a reader takes, and the patterns that say whether it is worth running."""

    forms: tuple[UnitForm, ...]
    pins: str
    """What a unit's text has if it can hold such a pin."""
    leads: str
    """The same, if it can deploy another unit."""


_OF_OBJECTS = (UnitForm.MANIFESTS, UnitForm.CHART)
_APPLICATION = r"""kind"?: *["']?Application(Set)?\b"""
_IN_REPOSITORY = r"""["']?(oci://|(?!charts?/|helm/)\w[\w.-]*/[\w.-]+["']? *(#|$))"""
_NEVER = "(?!)"
# Each is `read` in the module of its name.
READERS = {
    "flux": PinReader(
        _OF_OBJECTS, r"(helm|kustomize)\.toolkit\.fluxcd\.io/v", r"kustomize\.toolkit\.fluxcd\.io/v|GitRepository"
    ),
    "argocd": PinReader(_OF_OBJECTS, _APPLICATION, _APPLICATION),
    "umbrella": PinReader((UnitForm.CHART,), "", "argocd-apps"),
    "kustomize": PinReader((UnitForm.MANIFESTS,), "", "helmCharts"),
    "crd_files": PinReader((UnitForm.MANIFESTS,), "", _NEVER),
    "helmfile": PinReader((UnitForm.HELMFILE,), "", rf"(?m)^helmfiles:|chart: *(?!{_IN_REPOSITORY})\S"),
}


def read_unit(applied: AppliedRepository, unit: DeployUnit) -> list[Discovery]:
    """Run each reader that fits a unit, once, and return the pins, units and problems that they find."""
    if unit not in applied.found:
        names = (name for name, reader in READERS.items() if _fits(applied, unit, reader, reader.pins))
        applied.found[unit] = [each for name in names for each in _run_reader(name, applied, unit)]
    return applied.found[unit]


def has_pins_as_objects(applied: AppliedRepository, unit: DeployUnit) -> bool:
    """Return whether a unit may hold Flux or Argo CD objects, so that it must be built or rendered to find its pins."""
    return any(_fits(applied, unit, reader, reader.pins) for reader in READERS.values() if reader.forms == _OF_OBJECTS)


def can_deploy_units(applied: AppliedRepository, unit: DeployUnit) -> bool:
    """Return whether a unit's text suggests that it deploys other units."""
    return any(_fits(applied, unit, reader, reader.leads) for reader in READERS.values())


def _fits(applied: AppliedRepository, unit: DeployUnit, reader: PinReader, sign: str) -> bool:
    """Return whether a reader takes this form of unit, and the unit's text matches the pattern `sign`."""
    return unit.form in reader.forms and re.search(sign, applied.text(unit)) is not None


def _run_reader(name: str, applied: AppliedRepository, unit: DeployUnit) -> list[Discovery]:
    """Run one reader on a unit. An error becomes a problem, after what was found before it."""
    found: list[Discovery] = []
    try:
        found.extend(importlib.import_module(f"driftcheck.manifests.readers.{name}").read(applied, unit))
    except CheckError as error:
        found.append(FileProblem(unit.path, f"{unit.path or '.'}: {error}"))
    return found
