"""Find every unit that a repository deploys, starting from the roots: the units that nothing else deploys."""

import fnmatch
import json
import posixpath
import re
from collections.abc import Iterator
from functools import partial

from driftcheck.errors import CheckError
from driftcheck.fetcher.staging import kustomization_in
from driftcheck.fetcher.tree import is_below
from driftcheck.manifests.applied import AppliedRepository
from driftcheck.manifests.readers.table import can_deploy_units, read_unit
from driftcheck.manifests.relevance import is_helmfile
from driftcheck.manifests.units import Applier, ClusterScope, DeployUnit, UnitForm
from driftcheck.runtime.files import KUSTOMIZATIONS, is_manifest
from driftcheck.runtime.parallel import map_in_parallel

_PATH = re.compile(r"""^[ -]*path: *["']?(?:\./|/)?([^\s"'#]+)""", re.M)
_CLUSTER = re.compile(r"(?:^|/)clusters/([^/]+)/")
_SHARED = ("base", "bases", "common", "shared", "all", "components")
_DEEPEST = 12
_MOST_UNITS = 20_000


def discover_units(applied: AppliedRepository, directory: str) -> None:
    """Find all units, and put them in `applied.units`. Only what lies below the directory can be a root."""
    roots = list(_find_root_candidates(applied, directory))
    applied.units = list(roots)
    leading = [root for root in roots if can_deploy_units(applied, root)]
    paths = {root: set(_PATH.findall(applied.text(root))) for root in leading}

    def is_aimed_at(root: DeployUnit) -> bool:
        """Return whether another root has a `path` that may lead to this one."""
        others = {path.rstrip("/") for other in leading if other != root for path in paths[other]}
        return any(fnmatch.fnmatchcase(f"{root.path}/", f"{path}/*") for path in others)

    # What another unit turns out to deploy is no root, so those that may be are followed last.
    led: dict[DeployUnit, list[DeployUnit]] = {}
    covered: dict[DeployUnit, set[str]] = {}
    for root in sorted(leading, key=lambda root: (is_aimed_at(root), root.path.count("/"))):
        if not any(_main_file(applied, root) in files for files in covered.values()):
            units = _follow_root(applied, root)
            files = {name for unit in units for name in applied.files(unit)}
            for earlier in [earlier for earlier in led if _main_file(applied, earlier) in files]:
                del led[earlier], covered[earlier]
            led[root], covered[root] = units, files
    deployed = set().union(*covered.values())
    remaining = [root for root in roots if _main_file(applied, root) not in deployed]
    applied.finalize_units([*remaining, *(unit for units in led.values() for unit in units)])


def _follow_root(applied: AppliedRepository, root: DeployUnit) -> list[DeployUnit]:
    """Return all the units that a root deploys, level by level."""
    seen: dict[DeployUnit, None] = {}
    level = [root]
    # A Kustomization that deploys itself can differ each time round, through its own variables.
    for _ in range(_DEEPEST):
        found = map_in_parallel(partial(read_unit, applied), level, applied.runtime.progress)
        units = dict.fromkeys(
            each for group in found for each in group if isinstance(each, DeployUnit) and each not in seen
        )
        seen |= units
        if len(seen) > _MOST_UNITS:
            raise CheckError(
                f"{root.path} deploys more than the limit of {_MOST_UNITS:,} directories. Give a part of it."
            )
        applied.units += units
        level = [unit for unit in units if can_deploy_units(applied, unit)]
    return list(seen)


def _find_root_candidates(applied: AppliedRepository, directory: str) -> Iterator[DeployUnit]:
    """Yield the charts, kustomizations, helmfiles and plain files that are no part of another."""
    start = len(directory) + bool(directory)
    names = [name for name in applied.tree.files_under(directory) if "/." not in f"/{name[start:]}"]
    folders = [posixpath.dirname(name) for name in names if posixpath.basename(name) == "Chart.yaml"]
    charts = [
        _make_root(UnitForm.CHART, path)
        for path in folders
        if not any(is_below(path, other) for other in folders if other != path)
    ]
    own = {name for chart in charts for name in applied.tree.files_under(chart.path)}
    yield from _outermost(applied, charts)
    kustomized = dict.fromkeys(posixpath.dirname(name) for name in names if posixpath.basename(name) in KUSTOMIZATIONS)
    kustomizations = [
        _make_root(UnitForm.MANIFESTS, path)
        for path in kustomized
        if kustomization_in(applied.tree, path) not in own or path in folders
    ]
    yield from (unit for unit in _outermost(applied, kustomizations) if not _is_component(applied, unit))
    taken = own | {name for unit in kustomizations for name in applied.files(unit)}
    for name in (name for name in names if name not in taken and (is_manifest(name) or name.endswith(".gotmpl"))):
        text, folder = applied.texts.text(name), posixpath.dirname(name)
        if is_helmfile(name, text):
            yield _make_root(UnitForm.HELMFILE, name)
        elif is_manifest(name) and applied.texts.has_objects(name) and not _is_foreign_template(name, text):
            applier = Applier.NOTHING if folder in kustomized else Applier.UNKNOWN
            yield DeployUnit(
                UnitForm.MANIFESTS, name, _scope_for_path(name), applier, extra=json.dumps({"resources": ["."]})
            )


def _is_foreign_template(name: str, text: str) -> bool:
    """Return whether a file is a template of another program, such as Ansible."""
    return "/templates/" in f"/{name}" and re.search(r": \{\{|^ *\{[{%]", text, re.M) is not None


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
    return kustomization_in(applied.tree, root.path) or root.path


def _make_root(form: UnitForm, path: str) -> DeployUnit:
    return DeployUnit(form, path, _scope_for_path(path if form is UnitForm.HELMFILE else f"{path}/"))


def _scope_for_path(path: str) -> ClusterScope:
    """Return a root's scope, with the cluster's name if the path has `clusters/NAME/` in it."""
    cluster = _CLUSTER.search(path)
    return ClusterScope(path.rstrip("/"), cluster[1] if cluster and cluster[1].lstrip("_") not in _SHARED else "")
