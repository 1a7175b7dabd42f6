"""The table of pin readers, one for each way in which a repository can pin a chart."""

import importlib
from collections.abc import Callable
from typing import NamedTuple

from driftcheck.errors import CheckError
from driftcheck.fetcher.staging import FileProblem
from driftcheck.manifests.applied import AppliedRepository
from driftcheck.manifests.units import DeployUnit, Discovery, UnitForm

_OF_OBJECTS = (UnitForm.MANIFESTS, UnitForm.CHART)
_FLUX_KUSTOMIZATION = "kustomize.toolkit.fluxcd.io/Kustomization"
_SOURCES_OF_OWN_CHARTS = ("GitRepository", "HelmChart", "ExternalArtifact")


def _always(applied: AppliedRepository, unit: DeployUnit) -> bool:
    return True


def _never(applied: AppliedRepository, unit: DeployUnit) -> bool:
    return False


def _flux_may_lead(applied: AppliedRepository, unit: DeployUnit) -> bool:
    """A HelmRelease can install a chart of this repository only through a source of one of these kinds."""
    has_such_source = any(kind in applied.text(unit) for kind in _SOURCES_OF_OWN_CHARTS)
    return has_such_source or applied.may_hold(unit, _FLUX_KUSTOMIZATION)


def _umbrella_may_lead(applied: AppliedRepository, unit: DeployUnit) -> bool:
    return "argocd-apps" in applied.text(unit)


def _kustomize_may_lead(applied: AppliedRepository, unit: DeployUnit) -> bool:
    return any("helmCharts" in applied.tree.read_mapping(file) for file in applied.staged(unit).kustomizations)


class PinReader(NamedTuple):
    """The units that a reader takes."""

    forms: tuple[UnitForm, ...]
    kinds: tuple[str, ...] = ()
    """The objects that it reads, as GROUP/KIND. Without any, it reads the files of every unit of its forms."""
    may_lead: Callable[[AppliedRepository, DeployUnit], bool] = _always
    """Tells whether it can find other units in one that it takes. Such a unit is read on every run."""


# Each is `read` in the module of its name.
READERS = {
    "flux": PinReader(_OF_OBJECTS, ("helm.toolkit.fluxcd.io/HelmRelease", _FLUX_KUSTOMIZATION), _flux_may_lead),
    "argocd": PinReader(_OF_OBJECTS, ("argoproj.io/Application", "argoproj.io/ApplicationSet")),
    "umbrella": PinReader((UnitForm.CHART,), may_lead=_umbrella_may_lead),
    "kustomize": PinReader((UnitForm.MANIFESTS,), may_lead=_kustomize_may_lead),
    "crd_files": PinReader((UnitForm.MANIFESTS,), may_lead=_never),
    "k3s": PinReader(_OF_OBJECTS, ("helm.cattle.io/HelmChart", "helm.cattle.io/HelmChartConfig"), _never),
    "terraform": PinReader((UnitForm.TERRAFORM,)),
    "helmfile": PinReader((UnitForm.HELMFILE,)),
}


def read_unit(applied: AppliedRepository, unit: DeployUnit) -> list[Discovery]:
    """Run each reader that takes a unit, once, and return the pins, units and problems that they find."""
    if unit not in applied.found:
        names = (name for name, reader in READERS.items() if _takes(reader, applied, unit))
        applied.found[unit] = [each for name in names for each in _run_reader(name, applied, unit)]
    return applied.found[unit]


def has_pins_as_objects(applied: AppliedRepository, unit: DeployUnit) -> bool:
    """Return whether a unit may hold a deployer's objects, so that it must be built or rendered to find its pins."""
    return any(_takes(reader, applied, unit) for reader in READERS.values() if reader.kinds)


def can_deploy_units(applied: AppliedRepository, unit: DeployUnit) -> bool:
    """Return whether a unit may deploy other units."""
    return any(_takes(reader, applied, unit) and reader.may_lead(applied, unit) for reader in READERS.values())


def _takes(reader: PinReader, applied: AppliedRepository, unit: DeployUnit) -> bool:
    may_hold = (applied.may_hold(unit, kind) for kind in reader.kinds)
    return unit.form in reader.forms and (not reader.kinds or any(may_hold))


def _run_reader(name: str, applied: AppliedRepository, unit: DeployUnit) -> list[Discovery]:
    """Run one reader on a unit. An error becomes a problem, after what was found before it."""
    found: list[Discovery] = []
    try:
        found.extend(importlib.import_module(f"driftcheck.manifests.readers.{name}").read(applied, unit))
    except CheckError as error:
        found.append(FileProblem(unit.path, f"{unit.path or '.'}: {error}"))
    return found
