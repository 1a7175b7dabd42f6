"""The entry points that are made outside a repository: those that its config declares, and those that it suggests.

An app-of-apps chart often has a values file for each environment, and the Application that names one of them is
created by hand or by Terraform.
"""

import json
import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import replace

from driftcheck.config.environment import Environment, is_bare_name
from driftcheck.errors import CheckError
from driftcheck.fetcher.staging import FileProblem, kustomization_in
from driftcheck.fetcher.tree import is_below
from driftcheck.manifests.applied import AppliedRepository
from driftcheck.manifests.checkout import Checkout
from driftcheck.manifests.environment_files import list_environment_files, list_unused_values
from driftcheck.manifests.readers.helmfile_outline import list_environments
from driftcheck.manifests.readers.helmfile_state import StateRequest
from driftcheck.manifests.readers.table import has_pins_as_objects, read_unit
from driftcheck.manifests.units import FLUX_DEPLOYERS, Applier, ClusterScope, DeployUnit, Pin, UnitForm
from driftcheck.values import decode


class Environments:
    """Makes the roots of one commit's environments."""

    def __init__(self, applied: AppliedRepository, checkout: Checkout) -> None:
        self._applied, self._tree, self._checkout = applied, applied.tree, checkout
        # An environment can be new in the change under review, so only the head must have its files.
        self._is_head = applied.tree is checkout.tree

    def list_declared_roots(self, candidates: Sequence[DeployUnit]) -> Iterator[list[DeployUnit]]:
        """Yield, for each declared environment, the units at its root as it deploys them."""
        for environment in self._checkout.environments:
            yield [self._deploy(unit, environment, is_root=True) for unit in self._find_units(environment, candidates)]

    def list_further_roots(
        self, candidates: Sequence[DeployUnit], units: Sequence[DeployUnit]
    ) -> list[list[DeployUnit]]:
        """Return, for each environment, the charts that have values for it which none of `units` uses.

        Those are any chart with a file that a declared environment names, and any app-of-apps chart. A helmfile
        counts too, in those of its own environments that are not declared.
        """
        declared = self._checkout.environments
        roots: dict[str, list[DeployUnit]] = {}
        for chart in (unit for unit in candidates if unit.form is UnitForm.CHART):
            same = [unit for unit in units if unit.form is UnitForm.CHART and unit.path == chart.path]
            for environment in declared if same == [chart] else ():
                if self._find_named_files(environment, chart.path):
                    roots.setdefault(environment.name, []).append(self._deploy(chart, environment, is_root=False))
            is_app_of_apps = has_pins_as_objects(self._applied, chart)
            for file, name in list_unused_values(self._tree, chart.path, same).items() if is_app_of_apps else ():
                if all(name != environment.name for environment in declared):
                    inferred = Environment(name, chart.path, (f"./{file}",))
                    roots.setdefault(name, []).append(self._deploy(chart, inferred, is_root=True))
        for helmfile in (unit for unit in candidates if unit.form is UnitForm.HELMFILE):
            for other in self._list_undeclared(helmfile, units):
                roots.setdefault(other.name, []).append(self._deploy_helmfile(helmfile, other, []))
        return list(roots.values())

    def adapt(self, unit: DeployUnit) -> DeployUnit | None:
        """Return a unit that another deploys, with its environment's settings.

        Return None for an app-of-apps chart whose values file is chosen outside the repository: it is then a root.
        """
        if environment := self._checkout.find_environment(unit.home):
            return self._add_settings(unit, environment, self._find_named_files(environment, unit.path))
        if unit.form is UnitForm.CHART and unit.release.gaps and has_pins_as_objects(self._applied, unit):
            files = list_environment_files(self._tree, unit.path)
            return None if files and files == list_unused_values(self._tree, unit.path, [unit]) else unit
        return unit

    def is_complete(self, root: DeployUnit) -> bool:
        """Tell whether a chart with only its default values makes pins that could be deployed as they are."""
        is_app_of_apps = root.form is UnitForm.CHART and has_pins_as_objects(self._applied, root)
        if not is_app_of_apps or self._applied.objects(root).failure:
            return False
        found = [each for each in read_unit(self._applied, root) if not isinstance(each, FileProblem)]
        pins = (each for each in found if isinstance(each, Pin))
        has_gaps = any(each.release.gaps for each in found)
        return bool(found) and not has_gaps and all(pin.version and pin.source for pin in pins)

    def _find_units(self, environment: Environment, candidates: Sequence[DeployUnit]) -> list[DeployUnit]:
        """Return the chart or kustomization that an environment's root is, or else the units below it."""
        path, limit = environment.root, self._checkout.directory
        if self._is_head and not (self._tree.is_file(path) or self._tree.files_under(path)):
            raise CheckError(f"The environment {environment.name} has the root {path}, which does not exist.")
        if path == limit or is_below(path, limit):
            if self._tree.is_file(posixpath.join(path, "Chart.yaml")):
                return [DeployUnit(UnitForm.CHART, path, ClusterScope(path))]
            if kustomization_in(self._tree, path):
                return [DeployUnit(UnitForm.MANIFESTS, path, ClusterScope(path))]
        return [unit for unit in candidates if unit.path == path or is_below(unit.path, path)]

    def _deploy(self, unit: DeployUnit, environment: Environment, *, is_root: bool) -> DeployUnit:
        """Return a unit as an environment deploys it. Only a root gets the values files that are given by path."""
        files = self._find_named_files(environment, unit.path, with_paths=is_root)
        home = unit.home._replace(cluster=environment.name)
        if unit.form is UnitForm.HELMFILE:
            return self._deploy_helmfile(unit, environment, files)
        # Flux may fill variables into manifests, which is allowed for where their applier is not known.
        is_flux = environment.deployer in FLUX_DEPLOYERS
        is_known = unit.form is UnitForm.CHART or (environment.deployer and not is_flux)
        applier = Applier.OTHER if is_known and unit.applier is Applier.UNKNOWN else unit.applier
        unit = replace(unit, home=home, applier=applier, deployer=environment.deployer)
        return self._add_settings(unit, environment, files)

    def _deploy_helmfile(self, unit: DeployUnit, environment: Environment, files: list[str]) -> DeployUnit:
        """Load a helmfile in its environment of that name, or else in its default one. With neither, leave it."""
        names = list_environments(self._tree, unit.path)
        name = next((name for name in (environment.name, "default") if name in names), None)
        if name is None:
            return unit
        request = StateRequest(name, tuple(decode(self._tree.read(file)) for file in files))
        return replace(unit, home=unit.home._replace(cluster=environment.name), extra=json.dumps(request))

    def _list_undeclared(self, helmfile: DeployUnit, units: Sequence[DeployUnit]) -> list[Environment]:
        """Return a helmfile's other environments, if the config declares some of them."""
        own = (unit for unit in units if unit.path == helmfile.path and unit.applier is Applier.UNKNOWN)
        loaded = {json.loads(unit.extra)[0] for unit in own if unit.extra != helmfile.extra}
        names = list_environments(self._tree, helmfile.path) if loaded else []
        return [Environment(name, helmfile.path) for name in names if name not in loaded]

    def _add_settings(self, unit: DeployUnit, environment: Environment, files: list[str]) -> DeployUnit:
        """Give a chart the environment's version of Kubernetes, and these values files below those that it has."""
        if unit.form is not UnitForm.CHART:
            return unit
        values = unit.release.values
        added = [data for data in map(self._tree.read, files) if data not in values.files]
        options = values.options._replace(kube_version=values.options.kube_version or environment.kube_version)
        values = replace(values, files=(*added, *values.files), options=options)
        return replace(unit, release=replace(unit.release, values=values))

    def _find_named_files(self, environment: Environment, chart: str, *, with_paths: bool = False) -> list[str]:
        """Return those of an environment's values files that a chart has, in the environment's order."""
        files = []
        for name in environment.values:
            if is_bare_name(name):
                files.append(posixpath.join(chart, name))
            elif with_paths:
                files.append(self._tree.resolve_path("", name))
                if self._is_head and not self._tree.is_file(files[-1]):
                    raise CheckError(f"The environment {environment.name} has the values {name}, which do not exist.")
        return list(filter(self._tree.is_file, files))
