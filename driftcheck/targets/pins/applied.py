"""A repository's objects as they will be applied. A unit is built only when something needs it."""

import copy
import json
import re
from collections.abc import Iterator
from functools import cache
from typing import Self

from driftcheck.apiserver.unknown import Unknown
from driftcheck.crd.resource import Resource
from driftcheck.errors import CheckError
from driftcheck.runtime.context import Runtime
from driftcheck.sources.staging import Problem, Staged
from driftcheck.sources.tree import Tree
from driftcheck.targets.pins import charts
from driftcheck.targets.pins.building import Built, build, in_namespace, with_body
from driftcheck.targets.pins.fields import map_at
from driftcheck.targets.pins.substitution import substituted, without_encryption
from driftcheck.targets.pins.texts import Texts
from driftcheck.targets.pins.units import Applier, Form, Found, Unit, Variables


class Applied:
    def __init__(self, runtime: Runtime, tree: Tree, remotes: tuple[str, ...] = ()) -> None:
        """`remotes` are the addresses of the repository itself."""
        self.runtime, self.tree, self.texts = runtime, tree, Texts(tree)
        self.units: list[Unit] = []
        self._remotes = set(map(_repository_name, remotes))
        self.knows_own_address = bool(remotes)
        self._staged = cache(lambda path, extra: Staged(tree, path, json.loads(extra)))
        self.files = cache(self._files)
        self.text = cache(self._text)
        self._is_sketch = False
        self._start_afresh()

    def _start_afresh(self) -> None:
        self.objects = cache(self._objects)
        self._built = cache(self._build)
        self.found: dict[Unit, list[Found]] = {}
        """What the readers have found so far."""

    def as_written(self) -> Self:
        """A sketch that starts no program: it applies no patch, and renders no chart."""
        sketch = copy.copy(self)
        sketch._is_sketch = True
        sketch._start_afresh()
        return sketch

    def staged(self, unit: Unit) -> Staged:
        return self._staged(unit.path, unit.extra)

    def is_own(self, url: str) -> bool:
        """Whether the address is that of this very repository."""
        return _repository_name(url) in self._remotes

    def find(self, kind: str, name: str, namespace: str, near: Unit) -> Resource | None:
        """An object that one of the unit's refers to."""
        holders = self._holders(kind, name, near)
        return _first((each for unit in holders for each in self.objects(unit).resources), kind, name, namespace)

    def _files(self, unit: Unit) -> list[str]:
        if unit.form is Form.MANIFESTS:
            return sorted(self.staged(unit).named)
        return list(charts.chart_names(self.tree, unit.path).values()) if unit.form is Form.CHART else [unit.path]

    def _text(self, unit: Unit) -> str:
        """All that it is made from, to search in."""
        files = (self.texts.text(name) for name in self.files(unit) if not name.endswith((".tgz", ".md", ".png")))
        values = (file.decode(errors="replace") for file in unit.release.values.files if isinstance(file, bytes))
        return "\n".join((unit.extra, *files, *values))

    def _build(self, unit: Unit) -> Built:
        self.runtime.progress.step(f"building {unit.path}")
        if unit.form is Form.MANIFESTS:
            built = build(self.runtime, self.texts, self.staged(unit), is_sketch=self._is_sketch)
        elif unit.form is Form.CHART and not self._is_sketch:
            try:
                built = Built(tuple(charts.rendered(self.runtime, self.tree, unit.path, unit.release)))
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

    def _objects(self, unit: Unit) -> Built:
        built = self._built(unit)
        # Where nothing here says what applies it, that may be a Flux Kustomization with variables.
        is_open = unit.applier is Applier.UNKNOWN and unit.form is Form.MANIFESTS
        if not (unit.variables or is_open) or "${" not in self.text(unit):
            return built
        values, is_known = self._variables(unit.variables, unit) if unit.variables else ({}, False)
        bodies = (substituted(each.body, values, are_all_known=is_known) for each in built.resources)
        return built._replace(resources=tuple(map(with_body, built.resources, bodies)))

    def _variables(self, variables: Variables, unit: Unit) -> tuple[dict[str, str], bool]:
        """Their values, and whether those are all. A Secret's are never read, so no report can show them."""
        values: dict[str, str] = {}
        is_known = True
        for kind, name in variables.sources:
            candidates = (each for held in self._holders(kind, name, unit) for each in self._built(held).resources)
            source = _first(candidates, kind, name, variables.namespace)
            is_known &= source is not None
            for key, value in (
                map_at(source and source.body, "data") | map_at(source and source.body, "stringData")
            ).items():
                values[key] = Unknown(key) if kind == "Secret" or isinstance(value, Unknown) else str(value)
        return values | dict(variables.given), is_known

    def _holders(self, kind: str, name: str, near: Unit) -> Iterator[Unit]:
        """The units whose text can hold the object, nearest first."""
        sign = re.compile(rf"""^kind: *["']?{re.escape(kind)}\b|"kind": *"{re.escape(kind)}"|^items:""", re.M)
        generator = f"{kind[:1].lower()}{kind[1:]}Generator"

        yield near
        others = [unit for unit in self.units if name in self.text(unit) and not unit.home.is_apart_from(near.home)]
        for unit in sorted(others, key=lambda unit: unit.home.nearness(near.home), reverse=True):
            if generator in self.text(unit) or sign.search(self.text(unit)):
                yield unit


def _first(resources: Iterator[Resource], kind: str, name: str, namespace: str) -> Resource | None:
    """A namespace that is not written is set by whatever applies the object."""
    named = (each for each in resources if each.kind == kind and each.name == name)
    return next((each for each in named if not namespace or each.namespace in ("", namespace)), None)


def _repository_name(url: str) -> str:
    """`owner/name`, which is the same over ssh and https."""
    return "/".join(re.split(r"[/:]", url.lower().rstrip("/").removesuffix(".git"))[-2:])
