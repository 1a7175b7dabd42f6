"""The table of pin readers."""

import importlib
import re
from typing import NamedTuple

from driftcheck.errors import CheckError
from driftcheck.sources.staging import Problem
from driftcheck.targets.pins.applied import Applied
from driftcheck.targets.pins.units import Form, Found, Unit


class PinReader(NamedTuple):
    forms: tuple[Form, ...]
    pins: str
    """What a unit's text has if it can hold such a pin."""
    leads: str
    """The same, if it can deploy another unit."""


_OF_OBJECTS = (Form.MANIFESTS, Form.CHART)
_APPLICATION = r"""kind"?: *["']?Application(Set)?\b"""
_IN_REPOSITORY = r"""["']?(oci://|(?!charts?/|helm/)\w[\w.-]*/[\w.-]+["']? *(#|$))"""
_NEVER = "(?!)"
# Each is `read` in the module of its name.
READERS = {
    "flux": PinReader(
        _OF_OBJECTS, r"(helm|kustomize)\.toolkit\.fluxcd\.io/v", r"kustomize\.toolkit\.fluxcd\.io/v|GitRepository"
    ),
    "argocd": PinReader(_OF_OBJECTS, _APPLICATION, _APPLICATION),
    "umbrella": PinReader((Form.CHART,), "", "argocd-apps"),
    "kustomize": PinReader((Form.MANIFESTS,), "", "helmCharts"),
    "crd_files": PinReader((Form.MANIFESTS,), "", _NEVER),
    "helmfile": PinReader((Form.HELMFILE,), "", rf"(?m)^helmfiles:|chart: *(?!{_IN_REPOSITORY})\S"),
}


def found_in(applied: Applied, unit: Unit) -> list[Found]:
    if unit not in applied.found:
        names = (name for name, reader in READERS.items() if _fits(applied, unit, reader, reader.pins))
        applied.found[unit] = [each for name in names for each in _read(name, applied, unit)]
    return applied.found[unit]


def has_pins_as_objects(applied: Applied, unit: Unit) -> bool:
    """Then it is built or rendered to find them."""
    return any(_fits(applied, unit, reader, reader.pins) for reader in READERS.values() if reader.forms == _OF_OBJECTS)


def can_lead(applied: Applied, unit: Unit) -> bool:
    return any(_fits(applied, unit, reader, reader.leads) for reader in READERS.values())


def _fits(applied: Applied, unit: Unit, reader: PinReader, sign: str) -> bool:
    return unit.form in reader.forms and re.search(sign, applied.text(unit)) is not None


def _read(name: str, applied: Applied, unit: Unit) -> list[Found]:
    found: list[Found] = []
    try:
        found.extend(importlib.import_module(f"driftcheck.targets.pins.{name}").read(applied, unit))
    except CheckError as error:
        found.append(Problem(unit.path, f"{unit.path or '.'}: {error}"))
    return found
