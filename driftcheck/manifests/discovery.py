"""Find every unit that a repository deploys, starting from the roots: the units that nothing else deploys."""

import json
import posixpath
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import PurePosixPath
from typing import Any

from driftcheck.errors import CheckError
from driftcheck.fetcher.staging import kustomization_in
from driftcheck.manifests.applied import AppliedRepository
from driftcheck.manifests.checkout import Checkout
from driftcheck.manifests.clusters import scope_for_path
from driftcheck.manifests.environments import Environments
from driftcheck.manifests.readers.table import can_deploy_units, read_unit
from driftcheck.manifests.terraform.sources import find_modules, list_module_files
from driftcheck.manifests.texts import is_named_as_data
from driftcheck.manifests.units import Applier, DeployUnit, UnitForm
from driftcheck.runtime.files import KUSTOMIZATIONS
from driftcheck.runtime.parallel import map_in_parallel

_DEEPEST = 12
_MOST_UNITS = 20_000


def discover_units(applied: AppliedRepository, checkout: Checkout) -> None:
    """Find all units, and put them in `applied.units`. Only what lies below the checkout's directory can be a root."""
    candidates = list(_find_root_candidates(applied, checkout))
    applied.units = list(candidates)
    environments = Environments(applied, checkout)

    def deploy(groups: Iterable[list[DeployUnit]]) -> list[DeployUnit]:
        return [unit for roots in groups for unit in _deploy_roots(applied, roots, environments)]

    declared = deploy(environments.list_declared_roots(candidates))
    others = deploy([_find_undeployed(applied, candidates, declared)])
    further = environments.list_further_roots(candidates, [*declared, *others])
    if inferred := deploy(further):
        # A chart's default values can be an environment too.
        varied = {root.path for roots in further for root in roots}
        defaults = [root for root in candidates if root.path in varied and root in others]
        roots = _find_undeployed(applied, candidates, [*declared, *inferred])
        others = deploy([[*roots, *filter(environments.is_complete, defaults)]])
    applied.finalize_units([*declared, *inferred, *others])


def _find_undeployed(applied: AppliedRepository, roots: list[DeployUnit], units: list[DeployUnit]) -> list[DeployUnit]:
    """Return the roots that are no part of any of these units."""
    deployed = {name for unit in units for name in applied.files(unit)}
    return [root for root in roots if _main_file(applied, root) not in deployed]


def _deploy_roots(applied: AppliedRepository, roots: list[DeployUnit], environments: Environments) -> list[DeployUnit]:
    """Return those of the roots that no other of them deploys, and all the units that they lead to."""
    led: dict[DeployUnit, list[DeployUnit]] = {}
    # The files of all that each root deploys, and how many roots deploy each file.
    covered: dict[DeployUnit, set[str]] = {}
    coverers: Counter[str] = Counter()
    by_main_file: dict[str, list[DeployUnit]] = {}
    for root in _sort_outermost_first(applied, [root for root in roots if can_deploy_units(applied, root)]):
        if coverers[_main_file(applied, root)]:
            continue
        led[root] = _follow_root(applied, root, environments)
        covered[root] = {name for unit in led[root] for name in applied.files(unit)}
        # What this root deploys is no root, though it was followed as one.
        for earlier in [each for name in covered[root] for each in by_main_file.pop(name, ())]:
            del led[earlier]
            coverers.subtract(covered.pop(earlier))
        coverers.update(covered[root])
        by_main_file.setdefault(_main_file(applied, root), []).append(root)
    remaining = [root for root in roots if not coverers[_main_file(applied, root)]]
    return [*remaining, *(unit for units in led.values() for unit in units)]


def _sort_outermost_first(applied: AppliedRepository, roots: list[DeployUnit]) -> list[DeployUnit]:
    """Put last the roots that another's `path` may lead to, since those need not be followed on their own."""
    paths = {
        root: {path for resource in applied.written_objects(root) for path in _find_paths(resource.body)}
        for root in roots
    }
    aims = Counter(path for each in paths.values() for path in each)

    def is_aimed_at(root: DeployUnit) -> bool:
        places = map(str, (PurePosixPath(root.path), *PurePosixPath(root.path).parents[:-1]))
        return any(aims[place] > (place in paths[root]) for place in places)

    return sorted(roots, key=lambda root: (is_aimed_at(root), root.path.count("/")))


def _find_paths(value: Any) -> Iterator[str]:
    """Yield each `path` in an object, at any depth. Of a glob, it is the directory before the first star."""
    if isinstance(value, dict) and isinstance(path := value.get("path"), str):
        yield posixpath.normpath(path.partition("*")[0].lstrip("/"))
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _find_paths(item)


def _follow_root(applied: AppliedRepository, root: DeployUnit, environments: Environments) -> list[DeployUnit]:
    """Return all the units that a root deploys, level by level."""
    seen: dict[DeployUnit, None] = {}
    level = [root]
    # A Kustomization that deploys itself can differ each time round, through its own variables.
    for _ in range(_DEEPEST):
        found = map_in_parallel(partial(read_unit, applied), level, applied.runtime.progress)
        adapted = (environments.adapt(each) for group in found for each in group if isinstance(each, DeployUnit))
        units = dict.fromkeys(each for each in adapted if each and each not in seen)
        seen |= units
        if len(seen) > _MOST_UNITS:
            raise CheckError(
                f"{root.path} deploys more than the limit of {_MOST_UNITS:,} directories. Give a part of it."
            )
        applied.units += units
        level = [unit for unit in units if can_deploy_units(applied, unit)]
    return list(seen)


def _find_root_candidates(applied: AppliedRepository, checkout: Checkout) -> Iterator[DeployUnit]:
    """Yield the charts, kustomizations, helmfiles, Terraform modules and plain files that are no part of another."""
    names = checkout.list_files(applied.tree)
    folders = dict.fromkeys(posixpath.dirname(name) for name in names if posixpath.basename(name) == "Chart.yaml")
    charts = [_make_root(UnitForm.CHART, path) for path in folders if folders.keys().isdisjoint(_list_parents(path))]
    own = {name for chart in charts for name in applied.tree.files_under(chart.path)}
    yield from _outermost(applied, charts)
    kustomized = dict.fromkeys(posixpath.dirname(name) for name in names if posixpath.basename(name) in KUSTOMIZATIONS)
    entered = (path for path in kustomized if kustomization_in(applied.tree, path) not in own or path in folders)
    kustomizations = [_make_root(UnitForm.MANIFESTS, path) for path in entered]
    yield from (unit for unit in _outermost(applied, kustomizations) if not _is_component(applied, unit))
    yield from _outermost(applied, [_make_root(UnitForm.TERRAFORM, path) for path in find_modules(applied.tree, names)])
    taken = own | {name for unit in kustomizations for name in applied.files(unit)}
    for name in (name for name in names if name not in taken):
        if applied.texts.is_helmfile(name):
            yield _make_root(UnitForm.HELMFILE, name)
        elif (checkout.takes_any_file or is_named_as_data(name)) and applied.texts.has_objects(name):
            applier = Applier.NOTHING if posixpath.dirname(name) in kustomized else Applier.UNKNOWN
            extra = json.dumps({"resources": ["."]})
            yield DeployUnit(UnitForm.MANIFESTS, name, scope_for_path(name), applier, extra=extra)


def _list_parents(path: str) -> Iterator[str]:
    while path:
        yield (path := posixpath.dirname(path))


def _outermost(applied: AppliedRepository, units: list[DeployUnit]) -> list[DeployUnit]:
    """Return the units that no other of them includes."""
    parts = {name for unit in units for name in applied.files(unit) if name != _main_file(applied, unit)}
    return [unit for unit in units if _main_file(applied, unit) not in parts]


def _is_component(applied: AppliedRepository, unit: DeployUnit) -> bool:
    return applied.staged(unit).settings["k0"].get("kind") == "Component"


def _main_file(applied: AppliedRepository, root: DeployUnit) -> str:
    """Return the file that stands for a root. Whatever deploys the root has this file among its own."""
    if root.form is UnitForm.CHART:
        return posixpath.join(root.path, "Chart.yaml")
    if root.form is UnitForm.TERRAFORM:
        return list_module_files(applied.tree, root.path)[0]
    return kustomization_in(applied.tree, root.path) or root.path


def _make_root(form: UnitForm, path: str) -> DeployUnit:
    return DeployUnit(form, path, scope_for_path(path if form is UnitForm.HELMFILE else f"{path}/"))
