"""All that a repository deploys, found by following it from what nothing else deploys."""

import fnmatch
import json
import posixpath
import re
from collections.abc import Iterator
from functools import partial

from driftcheck.errors import CheckError
from driftcheck.runtime.files import KUSTOMIZATIONS, is_manifest
from driftcheck.runtime.parallel import in_parallel
from driftcheck.sources.staging import kustomization_in
from driftcheck.sources.tree import is_below
from driftcheck.targets.pins.applied import Applied
from driftcheck.targets.pins.readers import can_lead, found_in
from driftcheck.targets.pins.relevance import is_helmfile
from driftcheck.targets.pins.units import Applier, Form, Home, Unit

_PATH = re.compile(r"""^[ -]*path: *["']?(?:\./|/)?([^\s"'#]+)""", re.M)
_CLUSTER = re.compile(r"(?:^|/)clusters/([^/]+)/")
_SHARED = ("base", "bases", "common", "shared", "all", "components")
_DEEPEST = 12
_MOST_UNITS = 20_000


def discover(applied: Applied, directory: str) -> None:
    """Fills in `applied.units`. Only what lies below the directory can be a root."""
    roots = list(_candidates(applied, directory))
    applied.units = list(roots)
    leading = [root for root in roots if can_lead(applied, root)]
    paths = {root: set(_PATH.findall(applied.text(root))) for root in leading}

    def is_aimed_at(root: Unit) -> bool:
        others = {path.rstrip("/") for other in leading if other != root for path in paths[other]}
        return any(fnmatch.fnmatchcase(f"{root.path}/", f"{path}/*") for path in others)

    # What another unit turns out to deploy is no root, so those that may be are followed last.
    led: dict[Unit, list[Unit]] = {}
    covered: dict[Unit, set[str]] = {}
    for root in sorted(leading, key=lambda root: (is_aimed_at(root), root.path.count("/"))):
        if not any(_mark(applied, root) in files for files in covered.values()):
            units = _followed(applied, root)
            files = {name for unit in units for name in applied.files(unit)}
            for earlier in [earlier for earlier in led if _mark(applied, earlier) in files]:
                del led[earlier], covered[earlier]
            led[root], covered[root] = units, files
    deployed = set().union(*covered.values())
    remaining = [root for root in roots if _mark(applied, root) not in deployed]
    applied.settle([*remaining, *(unit for units in led.values() for unit in units)])


def _followed(applied: Applied, root: Unit) -> list[Unit]:
    """All that the root deploys, level by level."""
    seen: dict[Unit, None] = {}
    level = [root]
    # A Kustomization that deploys itself can differ each time round, through its own variables.
    for _ in range(_DEEPEST):
        found = in_parallel(partial(found_in, applied), level, applied.runtime.progress)
        units = dict.fromkeys(each for group in found for each in group if isinstance(each, Unit) and each not in seen)
        seen |= units
        if len(seen) > _MOST_UNITS:
            raise CheckError(
                f"{root.path} deploys more than the limit of {_MOST_UNITS:,} directories. Give a part of it."
            )
        applied.units += units
        level = [unit for unit in units if can_lead(applied, unit)]
    return list(seen)


def _candidates(applied: Applied, directory: str) -> Iterator[Unit]:
    """The charts, kustomizations, helmfiles and plain files that are no part of another."""
    start = len(directory) + bool(directory)
    names = [name for name in applied.tree.names(directory) if "/." not in f"/{name[start:]}"]
    folders = [posixpath.dirname(name) for name in names if posixpath.basename(name) == "Chart.yaml"]
    charts = [
        _root(Form.CHART, path)
        for path in folders
        if not any(is_below(path, other) for other in folders if other != path)
    ]
    own = {name for chart in charts for name in applied.tree.names(chart.path)}
    yield from _outermost(applied, charts)
    kustomized = dict.fromkeys(posixpath.dirname(name) for name in names if posixpath.basename(name) in KUSTOMIZATIONS)
    kustomizations = [
        _root(Form.MANIFESTS, path)
        for path in kustomized
        if kustomization_in(applied.tree, path) not in own or path in folders
    ]
    yield from (unit for unit in _outermost(applied, kustomizations) if not _is_component(applied, unit))
    taken = own | {name for unit in kustomizations for name in applied.files(unit)}
    for name in (name for name in names if name not in taken and (is_manifest(name) or name.endswith(".gotmpl"))):
        text, folder = applied.texts.text(name), posixpath.dirname(name)
        if is_helmfile(name, text):
            yield _root(Form.HELMFILE, name)
        elif is_manifest(name) and applied.texts.has_objects(name) and not _is_template(name, text):
            applier = Applier.NOTHING if folder in kustomized else Applier.UNKNOWN
            yield Unit(Form.MANIFESTS, name, _home(name), applier, extra=json.dumps({"resources": ["."]}))


def _is_template(name: str, text: str) -> bool:
    """Of another program, such as Ansible."""
    return "/templates/" in f"/{name}" and re.search(r": \{\{|^ *\{[{%]", text, re.M) is not None


def _outermost(applied: Applied, units: list[Unit]) -> list[Unit]:
    parts = {name for unit in units for name in applied.files(unit) if name != _mark(applied, unit)}
    return [unit for unit in units if _mark(applied, unit) not in parts]


def _is_component(applied: Applied, unit: Unit) -> bool:
    return applied.staged(unit).settings["k0"].get("kind") == "Component"


def _mark(applied: Applied, root: Unit) -> str:
    """The file that whatever deploys the root has among its own."""
    if root.form is Form.CHART:
        return posixpath.join(root.path, "Chart.yaml")
    return kustomization_in(applied.tree, root.path) or root.path


def _root(form: Form, path: str) -> Unit:
    return Unit(form, path, _home(path if form is Form.HELMFILE else f"{path}/"))


def _home(path: str) -> Home:
    cluster = _CLUSTER.search(path)
    return Home(path.rstrip("/"), cluster[1] if cluster and cluster[1].lstrip("_") not in _SHARED else "")
