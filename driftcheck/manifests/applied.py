"""Build a repository's objects as they will be applied. A unit is built only when something needs it."""

import copy
import json
import re
import threading
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple, Self

from driftcheck.apiserver.unknown import UnknownValue
from driftcheck.errors import CheckError
from driftcheck.fetcher.staging import FileProblem, StagedKustomization
from driftcheck.fetcher.tree import FileTree
from driftcheck.manifests import charts
from driftcheck.manifests.building import BuildResult, build_kustomization, list_unpatched, with_body, with_namespace
from driftcheck.manifests.substitution import flux_may_substitute, mask_encrypted, substitute_variables
from driftcheck.manifests.texts import ManifestCache
from driftcheck.manifests.units import Applier, DeployUnit, Discovery, FluxVariables, UnitForm
from driftcheck.normalizer.resource import Resource
from driftcheck.runtime.context import Runtime
from driftcheck.values import group_by, map_at

_GENERATED = {"configMapGenerator": "/ConfigMap", "secretGenerator": "/Secret"}
_CHANGING_KINDS = ("allowKindChange", "/apiVersion")
_RESOURCE_SET = "fluxcd.controlplane.io/ResourceSet"


class AppliedRepository:
    """One commit of a repository, which builds and remembers each unit's files, text and objects on demand."""

    def __init__(self, runtime: Runtime, tree: FileTree, remotes: tuple[str, ...], twin: "OtherCommit | None") -> None:
        """Start with no units. `remotes` are the addresses of the repository itself."""
        self.runtime, self.tree, self._twin = runtime, tree, twin
        self.texts: ManifestCache = ManifestCache(tree, twin.applied.texts, twin.files) if twin else ManifestCache(tree)
        self.units: list[DeployUnit] = []
        self._remotes = set(map(_repository_name, remotes))
        self.knows_own_address = bool(remotes)
        self._staged: Callable[[str, str], StagedKustomization] = cache(self._stage)
        self.files = cache(self._list_files)
        self._chart_files = cache(lambda path: list(charts.list_chart_files(tree, path).values()))
        self.text = cache(self._join_text)
        self._contents = cache(self._list_contents)
        self.may_hold = cache(self._may_hold)
        self._holders: dict[str, tuple[int, list[DeployUnit]]] = {}
        """For each kind, how many of the units were looked at, and which of those may make one."""
        self._lock = threading.Lock()
        self.may_substitute = cache(lambda: flux_may_substitute(self.texts.of_manifests()))
        self._is_sketch = False
        self._reset_builds()

    def _reset_builds(self) -> None:
        self.objects = cache(self._build_in_full)
        self._built: Callable[[DeployUnit, frozenset[str] | None], BuildResult] = cache(self._build)
        self._named = cache(self._index_objects)
        self.found: dict[DeployUnit, list[Discovery]] = {}
        """What the readers have found so far."""

    def finalize_units(self, units: list[DeployUnit]) -> None:
        """Set the final list of units, and forget the pins found so far.

        A pin's source may be in a unit that was reached only after the pin.
        """
        self.units = units
        self._holders.clear()
        self.found = {
            unit: each for unit, each in self.found.items() if all(isinstance(one, DeployUnit) for one in each)
        }

    def unbuilt_view(self) -> Self:
        """Return a view that starts no program: it applies no patch, and renders no chart."""
        sketch = copy.copy(self)
        sketch._is_sketch = True
        sketch._reset_builds()
        return sketch

    def staged(self, unit: DeployUnit) -> StagedKustomization:
        """Return the safe copy of a unit's kustomization."""
        return self._staged(unit.path, unit.extra)

    def _stage(self, path: str, extra: str) -> StagedKustomization:
        """Stage a kustomization, or reuse the other commit's if none of its files differ."""
        if self._twin:
            theirs = self._twin.applied._staged(path, extra)
            if self._twin.files.isdisjoint(theirs.named) and not theirs.problems and self._twin.has_same_kustomizations:
                return theirs
        return StagedKustomization(self.tree, path, json.loads(extra))

    def written_objects(self, unit: DeployUnit) -> list[Resource]:
        """Return the objects in a unit's manifests as they are written, with no patch applied. A chart has none."""
        names = self.staged(unit).manifests if unit.form is UnitForm.MANIFESTS else []
        return [resource for name in names for resource in self.texts.try_resources(name) or ()]

    def _may_hold(self, unit: DeployUnit, wanted: str) -> bool:
        """Return whether a unit may make objects of `GROUP/KIND` or, given `GROUP/`, of any kind in that group.

        Manifests are parsed. Only a render shows what a chart makes, so it is enough that a chart has both words.
        """
        kinds, unparsed = self._contents(unit)
        group, _, kind = wanted.partition("/")
        # After a dot the group is the end of a longer name, as in the annotation argocd.argoproj.io/hook.
        has_group = not group or unparsed.count(group) > unparsed.count(f".{group}")
        return wanted in kinds or (has_group and kind in unparsed)

    def _list_contents(self, unit: DeployUnit) -> tuple[frozenset[str], str]:
        """Return the kinds of a unit's objects, in each form that `may_hold` takes, and the text that may hide more."""
        if unit.form is not UnitForm.MANIFESTS:
            return frozenset(), self.text(unit)
        staged, written = self.staged(unit), self.written_objects(unit)
        kinds = {text for each in written for text in (f"{each.group}/{each.kind}", f"{each.group}/", f"/{each.kind}")}
        for settings in staged.settings.values():
            kinds.update(kind for key, kind in _GENERATED.items() if key in settings or "generators" in settings)
        # A patch or one of Flux's variables can give an object another kind.
        can_change = any("$" in kind for kind in kinds) or any(word in self.text(unit) for word in _CHANGING_KINDS)
        can_change |= _RESOURCE_SET in kinds  # Its objects are templates.
        unparsed = (self.texts.text(name) for name in staged.manifests if self.texts.try_resources(name) is None)
        variables = repr(unit.variables)
        return frozenset(kinds), self.text(unit) + variables if can_change else "\n".join(unparsed)

    def is_own_url(self, url: str) -> bool:
        """Return whether a URL is that of this very repository."""
        return _repository_name(url) in self._remotes

    def find(self, kind: str, name: str, namespace: str, near: DeployUnit) -> Resource | None:
        """Find the object that one in the unit `near` refers to, looking in the nearest units first."""
        units = self._candidate_units(kind, name, near)
        candidates = (each for unit in units for each in self._named(unit).get((kind, name), ()))
        return _find_first(candidates, kind, name, namespace)

    def list_namesakes(
        self, kind: str, name: str, namespace: str, near: DeployUnit
    ) -> list[tuple[DeployUnit, Resource]]:
        """Return all the objects among which `find` chooses, each with its unit, nearest first.

        The list is empty if there is no choice to make, because one of them is surely in the cluster of `near`.
        """
        found = []
        for unit in self._candidate_units(kind, name, near):
            if each := _find_first(iter(self._named(unit).get((kind, name), ())), kind, name, namespace):
                if unit.home == near.home or unit.home.cluster == near.home.cluster != "":
                    return []
                found.append((unit, each))
        return found

    def _index_objects(self, unit: DeployUnit) -> dict[tuple[str, str], list[Resource]]:
        """Return a unit's objects by kind and name."""
        return group_by(self.objects(unit).resources, lambda resource: (resource.kind, resource.name))

    def _list_files(self, unit: DeployUnit) -> list[str]:
        """Return the names of the files that a unit is made from."""
        if unit.form is UnitForm.MANIFESTS:
            return sorted(self.staged(unit).named)
        if unit.form is UnitForm.TERRAFORM:
            from driftcheck.manifests.terraform.modules import read_configuration  # noqa: PLC0415

            return sorted(read_configuration(self.tree, unit.path).files)
        names = self._chart_files(unit.path) if unit.form is UnitForm.CHART else [unit.path]
        return [*names, *(real for name in names if (real := self.tree.real(name)) and real != name)]

    def _join_text(self, unit: DeployUnit) -> str:
        """Return all the text that a unit is made from, to search in."""
        files = (self.texts.text(name) for name in self.files(unit) if self._can_shape_objects(name))
        values = (file.decode(errors="replace") for file in unit.release.values.files if isinstance(file, bytes))
        return "\n".join((unit.extra, *files, *values))

    def _can_shape_objects(self, name: str) -> bool:
        """Tell whether a file's text can end up in an object. Helm only prints a chart's notes."""
        if name.endswith("/templates/NOTES.txt"):
            return "define" in self.texts.text(name)
        return not name.endswith((".tgz", ".md", ".png"))

    def _find_twin(self, chart: DeployUnit) -> "AppliedRepository | None":
        """Return the other commit, if a chart has the very same files there."""
        twin, files = self._twin, self.files(chart)
        return twin.applied if twin and twin.files.isdisjoint(files) and twin.applied.files(chart) == files else None

    def _build(self, unit: DeployUnit, groups: frozenset[str] | None = None) -> BuildResult:
        """Build or render a unit's objects, before Flux's variables are filled in."""
        self.runtime.progress.step(f"building {unit.path}")
        if unit.form is UnitForm.CHART and not self._is_sketch and (twin := self._find_twin(unit)):
            return twin._built(unit, groups)
        if unit.form is UnitForm.MANIFESTS:
            staged = self.staged(unit)
            if self._twin and staged.tree is not self.tree and not self._is_sketch:
                return self._twin.applied._built(unit, groups)
            if self._is_sketch:
                built = list_unpatched(self.texts, staged)
            else:
                built = build_kustomization(self.runtime, self.texts, staged, groups)
        elif unit.form is UnitForm.CHART and not self._is_sketch:
            release = charts.with_groups_served(unit.release, self.text(unit), groups or frozenset())
            try:
                built = charts.build_chart(self.runtime, self.tree, unit.path, release)
            except CheckError as error:
                failure = f"{unit.path or '.'}: {error}"
                built = BuildResult((), (FileProblem(f"{unit.path}/Chart.yaml".lstrip("/"), failure),), failure)
        elif unit.form is UnitForm.TERRAFORM:
            from driftcheck.manifests.terraform.objects import build_objects  # noqa: PLC0415

            built = build_objects(self.tree, unit.path)
        else:
            built = BuildResult()
        namespace = unit.release.namespace
        placed = (
            each if each.namespace or not namespace else with_namespace(each, namespace) for each in built.resources
        )
        return built._replace(resources=tuple(with_body(each, mask_encrypted(each.body)) for each in placed))

    def objects_before_substitution(self, unit: DeployUnit) -> tuple[Resource, ...]:
        """Return a unit's objects with Flux's variables still in them."""
        return self._built(unit, None).resources

    def _build_in_full(self, unit: DeployUnit, groups: frozenset[str] | None = None) -> BuildResult:
        """Return a unit's objects as they are applied, together with those that its ResourceSets make."""
        if not self.may_hold(unit, _RESOURCE_SET):
            return self._build_with_variables(unit, groups)
        from driftcheck.manifests.resource_sets import add_generated_objects  # noqa: PLC0415

        def find_provider(name: str, namespace: str) -> Resource | None:
            kind = "ResourceSetInputProvider"
            units = self._candidate_units(kind, name, unit)
            found = (each for held in units for each in self._build_with_variables(held).resources)
            return _find_first(found, kind, name, namespace)

        return add_generated_objects(self.runtime, self._build_with_variables(unit), find_provider)

    def _build_with_variables(self, unit: DeployUnit, groups: frozenset[str] | None = None) -> BuildResult:
        """Return a unit's objects with Flux's variables filled in.

        Given API groups, only their objects are sure to be right.
        """
        built = self._built(unit, groups)
        # Where nothing here says what applies it, that may be a Flux Kustomization with variables.
        is_open = unit.applier is Applier.UNKNOWN and unit.form is UnitForm.MANIFESTS
        if not (unit.variables or is_open) or "$" not in self.text(unit):
            return built
        if not unit.variables and not self.may_substitute():
            return built
        values, is_known = self.resolve_variables(unit.variables, unit) if unit.variables else ({}, False)
        bodies = (substitute_variables(each.body, values, are_all_known=is_known) for each in built.resources)
        return built._replace(resources=tuple(map(with_body, built.resources, bodies)))

    def resolve_variables(self, variables: FluxVariables, unit: DeployUnit) -> tuple[dict[str, str], bool]:
        """Return the values of Flux's variables, and whether those are all.

        A Secret's values are never read, so no report can show them.
        """
        values: dict[str, str] = {}
        is_known = True
        for kind, name in variables.sources:
            holders = self._candidate_units(kind, name, unit)
            candidates = (each for held in holders for each in self._built(held, None).resources)
            source = _find_first(candidates, kind, name, variables.namespace)
            is_known &= source is not None
            for key, value in (
                map_at(source and source.body, "data") | map_at(source and source.body, "stringData")
            ).items():
                values[key] = UnknownValue(key) if kind == "Secret" or isinstance(value, UnknownValue) else str(value)
        values |= dict(variables.given)
        # Flux takes the line breaks out of every value.
        return {name: type(value)(value.replace("\n", "")) for name, value in values.items()}, is_known

    def _candidate_units(self, kind: str, name: str, near: DeployUnit) -> Iterator[DeployUnit]:
        """Yield the units whose text can hold the object, nearest first."""
        yield near
        holders = (unit for unit in self.list_holders(kind) if name in self.text(unit))
        others = [unit for unit in holders if not unit.home.is_apart_from(near.home)]
        yield from sorted(others, key=lambda unit: unit.home.nearness(near.home), reverse=True)

    def list_holders(self, kind: str) -> list[DeployUnit]:
        """Return the units found so far that may make an object of this kind."""
        with self._lock:
            seen, holders = self._holders.get(kind, (0, []))
            if added := self.units[seen:]:
                holders = [*holders, *(unit for unit in added if self.may_hold(unit, f"/{kind}"))]
                self._holders[kind] = seen + len(added), holders
            return holders


class OtherCommit(NamedTuple):
    """The same repository at another commit. What does not differ is read once for both."""

    applied: AppliedRepository
    files: frozenset[str]
    """Those that differ."""
    has_same_kustomizations: bool
    """None is new or gone."""


def _find_first(resources: Iterator[Resource], kind: str, name: str, namespace: str) -> Resource | None:
    """Return the first object of this kind, name and namespace.

    One with no namespace matches: its deployer sets that.
    """
    named = (each for each in resources if each.kind == kind and each.name == name)
    return next((each for each in named if not namespace or each.namespace in ("", namespace)), None)


def _repository_name(url: str) -> str:
    """Reduce a repository's URL to `owner/name`, which is the same over ssh and https."""
    return "/".join(re.split(r"[/:]", url.lower().rstrip("/").removesuffix(".git"))[-2:])
