"""A repository's objects as they will be applied. A unit is built only when something needs it."""

import copy
import json
import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple, Self

from driftcheck.apiserver.unknown import Unknown
from driftcheck.crd.resource import Resource
from driftcheck.errors import CheckError
from driftcheck.runtime.context import Runtime
from driftcheck.sources.staging import Problem, Staged
from driftcheck.sources.tree import Tree
from driftcheck.targets.pins import charts
from driftcheck.targets.pins.building import Built, as_written, build, in_namespace, with_body
from driftcheck.targets.pins.fields import map_at
from driftcheck.targets.pins.substitution import flux_may_substitute, substituted, without_encryption
from driftcheck.targets.pins.texts import Texts
from driftcheck.targets.pins.units import Applier, Form, Found, Unit, Variables


class Applied:
    def __init__(self, runtime: Runtime, tree: Tree, remotes: tuple[str, ...], twin: "Twin | None") -> None:
        """`remotes` are the addresses of the repository itself."""
        self.runtime, self.tree, self._twin = runtime, tree, twin
        self.texts: Texts = Texts(tree, twin.applied.texts, twin.files) if twin else Texts(tree)
        self.units: list[Unit] = []
        self._remotes = set(map(_repository_name, remotes))
        self.knows_own_address = bool(remotes)
        self._staged: Callable[[str, str], Staged] = cache(self._stage)
        self.files = cache(self._files)
        self.text = cache(self._text)
        self._able = cache(self._able_to_hold)
        self.may_substitute = cache(lambda: flux_may_substitute(self.texts.of_manifests()))
        self._is_sketch = False
        self._start_afresh()

    def _start_afresh(self) -> None:
        self.objects = cache(self._objects)
        self._built: Callable[[Unit, frozenset[str] | None], Built] = cache(self._build)
        self._named = cache(self._by_name)
        self.found: dict[Unit, list[Found]] = {}
        """What the readers have found so far."""

    def settle(self, units: list[Unit]) -> None:
        """These are all. A pin's source may be in one that was reached only after the pin."""
        self.units = units
        self._able.cache_clear()
        self.found = {unit: each for unit, each in self.found.items() if all(isinstance(one, Unit) for one in each)}

    def as_written(self) -> Self:
        """A sketch that starts no program: it applies no patch, and renders no chart."""
        sketch = copy.copy(self)
        sketch._is_sketch = True
        sketch._start_afresh()
        return sketch

    def staged(self, unit: Unit) -> Staged:
        return self._staged(unit.path, unit.extra)

    def _stage(self, path: str, extra: str) -> Staged:
        if self._twin:
            theirs = self._twin.applied._staged(path, extra)
            if self._twin.files.isdisjoint(theirs.named) and not theirs.problems and self._twin.has_same_kustomizations:
                return theirs
        return Staged(self.tree, path, json.loads(extra))

    def is_own(self, url: str) -> bool:
        """Whether the address is that of this very repository."""
        return _repository_name(url) in self._remotes

    def find(self, kind: str, name: str, namespace: str, near: Unit) -> Resource | None:
        """An object that one of the unit's refers to."""
        candidates = (
            each for unit in self._holders(kind, name, near) for each in self._named(unit).get((kind, name), ())
        )
        return _first(candidates, kind, name, namespace)

    def _by_name(self, unit: Unit) -> dict[tuple[str, str], list[Resource]]:
        found: dict[tuple[str, str], list[Resource]] = {}
        for resource in self.objects(unit).resources:
            found.setdefault((resource.kind, resource.name), []).append(resource)
        return found

    def _files(self, unit: Unit) -> list[str]:
        if unit.form is Form.MANIFESTS:
            return sorted(self.staged(unit).named)
        names = charts.chart_names(self.tree, unit.path).values() if unit.form is Form.CHART else [unit.path]
        return [*names, *(real for name in names if (real := self.tree.real(name)) and real != name)]

    def _text(self, unit: Unit) -> str:
        """All that it is made from, to search in."""
        files = (self.texts.text(name) for name in self.files(unit) if not name.endswith((".tgz", ".md", ".png")))
        values = (file.decode(errors="replace") for file in unit.release.values.files if isinstance(file, bytes))
        return "\n".join((unit.extra, *files, *values))

    def _build(self, unit: Unit, groups: frozenset[str] | None = None) -> Built:
        self.runtime.progress.step(f"building {unit.path}")
        if unit.form is Form.MANIFESTS:
            staged = self.staged(unit)
            if self._twin and staged.tree is not self.tree and not self._is_sketch:
                return self._twin.applied._built(unit, groups)
            built = (
                as_written(self.texts, staged) if self._is_sketch else build(self.runtime, self.texts, staged, groups)
            )
        elif unit.form is Form.CHART and not self._is_sketch:
            release = charts.with_groups_served(unit.release, self.text(unit), groups or frozenset())
            try:
                built = Built(tuple(charts.rendered(self.runtime, self.tree, unit.path, release)))
            except CheckError as error:
                failure = f"{unit.path or '.'}: {error}"
                built = Built((), (Problem(f"{unit.path}/Chart.yaml".lstrip("/"), failure),), failure)
        else:
            built = Built()
        namespace = unit.release.namespace
        placed = (
            each if each.namespace or not namespace else in_namespace(each, namespace) for each in built.resources
        )
        return built._replace(resources=tuple(with_body(each, without_encryption(each.body)) for each in placed))

    def _objects(self, unit: Unit, groups: frozenset[str] | None = None) -> Built:
        """Given API groups, only their objects are sure to be right."""
        built = self._built(unit, groups)
        # Where nothing here says what applies it, that may be a Flux Kustomization with variables.
        is_open = unit.applier is Applier.UNKNOWN and unit.form is Form.MANIFESTS
        if not (unit.variables or is_open) or "${" not in self.text(unit):
            return built
        if not unit.variables and not self.may_substitute():
            return built
        values, is_known = self._variables(unit.variables, unit) if unit.variables else ({}, False)
        bodies = (substituted(each.body, values, are_all_known=is_known) for each in built.resources)
        return built._replace(resources=tuple(map(with_body, built.resources, bodies)))

    def _variables(self, variables: Variables, unit: Unit) -> tuple[dict[str, str], bool]:
        """Their values, and whether those are all. A Secret's are never read, so no report can show them."""
        values: dict[str, str] = {}
        is_known = True
        for kind, name in variables.sources:
            candidates = (
                each for held in self._holders(kind, name, unit) for each in self._built(held, None).resources
            )
            source = _first(candidates, kind, name, variables.namespace)
            is_known &= source is not None
            for key, value in (
                map_at(source and source.body, "data") | map_at(source and source.body, "stringData")
            ).items():
                values[key] = Unknown(key) if kind == "Secret" or isinstance(value, Unknown) else str(value)
        return values | dict(variables.given), is_known

    def _holders(self, kind: str, name: str, near: Unit) -> Iterator[Unit]:
        """The units whose text can hold the object, nearest first."""
        yield near
        others = [unit for unit in self._able(kind, name, len(self.units)) if not unit.home.is_apart_from(near.home)]
        yield from sorted(others, key=lambda unit: unit.home.nearness(near.home), reverse=True)

    def _able_to_hold(self, kind: str, name: str, number: int) -> list[Unit]:
        """Among the first `number` of units."""
        sign = re.compile(rf"""^kind: *["']?{re.escape(kind)}\b|"kind": *"{re.escape(kind)}"|^items:""", re.M)
        generator = f"{kind[:1].lower()}{kind[1:]}Generator"
        texts = ((unit, self.text(unit)) for unit in self.units[:number])
        return [unit for unit, text in texts if name in text and (generator in text or sign.search(text))]


class Twin(NamedTuple):
    """The same repository at another commit. What does not differ is read once for both."""

    applied: Applied
    files: frozenset[str]
    """Those that differ."""
    has_same_kustomizations: bool
    """None is new or gone."""


def _first(resources: Iterator[Resource], kind: str, name: str, namespace: str) -> Resource | None:
    """A namespace that is not written is set by whatever applies the object."""
    named = (each for each in resources if each.kind == kind and each.name == name)
    return next((each for each in named if not namespace or each.namespace in ("", namespace)), None)


def _repository_name(url: str) -> str:
    """`owner/name`, which is the same over ssh and https."""
    return "/".join(re.split(r"[/:]", url.lower().rstrip("/").removesuffix(".git"))[-2:])
