"""Load a helmfile's state by reading its parts and bases in order."""

import posixpath
import re
from collections.abc import Iterator
from typing import Any

from driftcheck.errors import CheckError
from driftcheck.fetcher.tree import FileTree, parse_mapping
from driftcheck.manifests.fields import Fields, field_at, list_at, map_at, merge_values, texts_at
from driftcheck.manifests.readers.helmfile_templates import render_template
from driftcheck.runtime.context import Runtime
from driftcheck.values import decode

_LISTS = ("releases", "repositories", "helmfiles")
_DEEPEST = 8


class HelmfileState:
    """One helmfile with its bases, for one environment. Its `values` grow as its parts are read."""

    def __init__(self, runtime: Runtime, tree: FileTree, file: str, environment: str, overrides: Fields) -> None:
        self._runtime, self._tree, self._overrides = runtime, tree, overrides
        self.file, self.directory, self.environment = file, posixpath.dirname(file), environment
        self.fields: Fields = {}
        self._defaults: Fields = {}
        self._values: Fields = {}

    @property
    def values(self) -> Fields:
        """The state values so far: the defaults, then the environment's, then the overrides."""
        return merge_values(merge_values(self._defaults, self._values), self._overrides)

    def load(self, file: str, depth: int = 0) -> None:
        """Read a file's parts and their bases, and merge them into the state."""
        if depth > _DEEPEST:
            raise CheckError(f"{file} is its own base.")
        for part in re.split(r"^--- *$", decode(self._tree.read(file)), flags=re.M):
            fields = self._parse_part(file, part)
            for base in texts_at(fields, "bases"):
                self.load(self._tree.resolve_path(self.directory, base), depth + 1)
            for layer in self.read_layers(list_at(fields, "values")):
                self._defaults = merge_values(self._defaults, layer)
            environment = map_at(fields, "environments", self.environment)
            for layer in self.read_layers([*list_at(environment, "defaults"), *list_at(environment, "values")]):
                self._values = merge_values(self._values, layer)
            lists = {key: list_at(self.fields, key) + list_at(fields, key) for key in _LISTS}
            self.fields = merge_values(self.fields, fields) | lists

    def read_layers(self, entries: list[Any], release: Fields | None = None) -> Iterator[Fields]:
        """Yield each entry of a list of values as a mapping: inline, a file or a template.

        A missing file gives none.
        """
        for entry in entries:
            if isinstance(entry, dict):
                yield entry
            for name in self.find_files(entry) if isinstance(entry, str) else ():
                text = decode(self._tree.read(name))
                yield parse_mapping(
                    name, (self.render_text(name, text, release) if name.endswith(".gotmpl") else text).encode()
                )

    def find_files(self, reference: str) -> list[str]:
        """Return the files that a path or glob in the helmfile names."""
        name = self._tree.resolve_path(self.directory, reference)
        return self._tree.glob(name) if "*" in name else [name] * self._tree.is_file(name)

    def render_text(self, file: str, template: str, release: Fields | None = None) -> str:
        """Render a template from `file` with the state's values and, if one is given, a release."""
        if "{{" not in template:
            return template
        context: Fields = {"Values": self.values, "StateValues": self.values, "Namespace": ""}
        context["Environment"] = {"Name": self.environment, "Values": self.values, "KubeContext": ""}
        if release is not None:
            context["Release"] = {key.title(): field_at(release, key) or "" for key in ("name", "namespace", "chart")}
            context["Release"] |= {"Labels": map_at(release, "labels"), "KubeContext": ""}
        folder = posixpath.dirname(file)
        helpers = [decode(self._tree.read(name)) for name in self.find_files("_*.tpl")] if "include" in template else []

        def read(reference: str) -> bytes | None:
            name = self._tree.resolve_path(folder, reference)
            return self._tree.read(name) if self._tree.is_file(name) else None

        try:
            return render_template(self._runtime, "".join([*map(str.strip, helpers), template]), context, read)
        except CheckError as error:
            raise CheckError(f"{file} cannot be rendered: {error}") from None

    def _parse_part(self, file: str, text: str) -> Fields:
        """Render and parse one part of a helmfile. If a plain file's part cannot be rendered, parse it as it is.

        Before helmfile 1.0 every file was a template. Since then, braces in a plain one are its releases' own.
        """
        try:
            return parse_mapping(file, self.render_text(file, text).encode())
        except CheckError as error:
            if file.endswith(".gotmpl"):
                raise
            try:
                return parse_mapping(file, text.encode())
            except CheckError:
                raise error from None
