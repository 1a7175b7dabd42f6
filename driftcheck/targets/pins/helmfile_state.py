"""A helmfile's state: its parts and bases, read in order."""

import posixpath
import re
from collections.abc import Iterator
from typing import Any

from driftcheck.errors import CheckError
from driftcheck.runtime.context import Runtime
from driftcheck.sources.tree import Tree, mapping_in
from driftcheck.targets.pins.fields import Fields, at, list_at, map_at, merged, texts_at
from driftcheck.targets.pins.helmfile_templates import rendered
from driftcheck.values import decode

_LISTS = ("releases", "repositories", "helmfiles")
_DEEPEST = 8


class State:
    """One file with its bases, for one environment. `values` grow as its parts are read."""

    def __init__(self, runtime: Runtime, tree: Tree, file: str, environment: str, overrides: Fields) -> None:
        self._runtime, self._tree, self._overrides = runtime, tree, overrides
        self.file, self.directory, self.environment = file, posixpath.dirname(file), environment
        self.fields: Fields = {}
        self._defaults: Fields = {}
        self._values: Fields = {}

    @property
    def values(self) -> Fields:
        return merged(merged(self._defaults, self._values), self._overrides)

    def load(self, file: str, depth: int = 0) -> None:
        if depth > _DEEPEST:
            raise CheckError(f"{file} is its own base.")
        for part in re.split(r"^--- *$", decode(self._tree.read(file)), flags=re.M):
            fields = self._part(file, part)
            for base in texts_at(fields, "bases"):
                self.load(self._tree.joined(self.directory, base), depth + 1)
            for layer in self.layers(list_at(fields, "values")):
                self._defaults = merged(self._defaults, layer)
            environment = map_at(fields, "environments", self.environment)
            for layer in self.layers([*list_at(environment, "defaults"), *list_at(environment, "values")]):
                self._values = merged(self._values, layer)
            lists = {key: list_at(self.fields, key) + list_at(fields, key) for key in _LISTS}
            self.fields = merged(self.fields, fields) | lists

    def layers(self, entries: list[Any], release: Fields | None = None) -> Iterator[Fields]:
        """Lists of values hold mappings, files and templates. A file that is missing gives none."""
        for entry in entries:
            if isinstance(entry, dict):
                yield entry
            for name in self.files(entry) if isinstance(entry, str) else ():
                text = decode(self._tree.read(name))
                yield mapping_in(
                    name, (self.filled(name, text, release) if name.endswith(".gotmpl") else text).encode()
                )

    def files(self, reference: str) -> list[str]:
        name = self._tree.joined(self.directory, reference)
        return self._tree.matching(name) if "*" in name else [name] * self._tree.is_file(name)

    def filled(self, file: str, template: str, release: Fields | None = None) -> str:
        if "{{" not in template:
            return template
        context: Fields = {"Values": self.values, "StateValues": self.values, "Namespace": ""}
        context["Environment"] = {"Name": self.environment, "Values": self.values, "KubeContext": ""}
        if release is not None:
            context["Release"] = {key.title(): at(release, key) or "" for key in ("name", "namespace", "chart")}
            context["Release"] |= {"Labels": map_at(release, "labels"), "KubeContext": ""}
        folder = posixpath.dirname(file)
        helpers = [decode(self._tree.read(name)) for name in self.files("_*.tpl")] if "include" in template else []

        def read(reference: str) -> bytes | None:
            name = self._tree.joined(folder, reference)
            return self._tree.read(name) if self._tree.is_file(name) else None

        try:
            return rendered(self._runtime, "".join([*map(str.strip, helpers), template]), context, read)
        except CheckError as error:
            raise CheckError(f"{file} cannot be rendered: {error}") from None

    def _part(self, file: str, text: str) -> Fields:
        """Before helmfile 1.0 every file was a template. Since then, braces in a plain one are its releases' own."""
        try:
            return mapping_in(file, self.filled(file, text).encode())
        except CheckError as error:
            if file.endswith(".gotmpl"):
                raise
            try:
                return mapping_in(file, text.encode())
            except CheckError:
                raise error from None
