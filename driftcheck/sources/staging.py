"""A kustomization that is not trusted, copied so that kustomize finds nothing to run, fetch or follow.

Every file and directory gets a number for its name, and only what the checkout holds is copied.
"""

import json
import posixpath
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from driftcheck.crd.documents import Reader
from driftcheck.errors import CheckError, NotFoundError
from driftcheck.helm.chart_yaml import listed
from driftcheck.runtime.files import KUSTOMIZATIONS
from driftcheck.sources.tree import Tree

Settings = dict[str, Any]

_WITHOUT_PATHS = (
    *("kind", "namespace", "namePrefix", "nameSuffix", "labels", "commonLabels", "commonAnnotations"),
    *("images", "replicas", "vars", "generatorOptions"),
)
_WITH_PATHS = ("patches", "patchesJson6902", "replacements", "configMapGenerator", "secretGenerator")
_PATH_KEYS = ("path", "paths", "files", "env", "envs", "targetfilepath")
_REMOTE = re.compile(r"(git::)?(\w+://|[\w.-]+@[\w.-]+:|(github\.com|gitlab\.com|bitbucket\.org)[/:])")
_DEEPEST = 50


class Problem(NamedTuple):
    """Why a file was not read, or not all of it."""

    file: str
    detail: str
    is_fault: bool = True
    """False where the file is sound, and needs what only its deployer has."""


class _RemoteError(CheckError):
    """kustomize would fetch it."""


class _Place(NamedTuple):
    """One kustomization: its file and directory in the tree, and its staged directory."""

    file: str
    directory: str
    folder: str


class Staged:
    """`extra` is added to the top kustomization, as a deployer does. It stands alone where `directory` has none."""

    def __init__(self, tree: Tree, directory: str, extra: Settings | None = None) -> None:
        self.tree = tree
        self.settings: dict[str, Settings] = {}
        """Each kustomization as kustomize is given it, by its staged directory. The top one is k0."""
        self.copies: dict[str, str] = {}
        """The name in the tree of each staged file."""
        self.manifests: list[str] = []
        self.kustomizations: list[str] = []
        self.named: set[str] = set()
        """Every file that bears on the build."""
        self.problems: list[Problem] = []
        self._folders: dict[str, str] = {}
        self._stage(directory, extra or {}, 0)

    def _stage(self, directory: str, extra: Settings, depth: int) -> str:
        if directory in self._folders:
            return self._folders[directory]
        folder = self._folders[directory] = f"k{len(self._folders)}"
        file = kustomization_in(self.tree, directory)
        written = self._read(file) if file else {}
        for key, value in extra.items():
            written[key] = listed(written, key) + value if isinstance(value, list) else value
        place = _Place(file or directory or ".", directory, folder)
        settings = {key: written[key] for key in _WITHOUT_PATHS if written.get(key)}
        settings["resources"] = self._parts(place, listed(written, "resources") + listed(written, "bases"), depth)
        settings["components"] = self._parts(place, listed(written, "components"), depth)
        settings["configurations"] = self._files(place, listed(written, "configurations"))
        for key in _WITH_PATHS:
            settings[key] = [each for item in listed(written, key) for each in self._with_files(place, item)]
        for item in listed(written, "patchesStrategicMerge"):
            patch = {"patch": item} if isinstance(item, str) and "\n" in item else {"path": item}
            settings.setdefault("patchesStrategicMerge", []).extend(
                each.get("path", item) for each in self._with_files(place, patch)
            )
        for key in ("generators", "transformers"):
            settings[key] = [each for item in listed(written, key) for each in self._built_in(place, str(item))]
        self._note_charts(place, written)
        self.settings[folder] = {key: value for key, value in settings.items() if value}
        return folder

    def _read(self, file: str) -> Settings:
        self.named.add(file)
        try:
            written = dict(self.tree.mapping(file))
        except CheckError as error:
            self.problems.append(Problem(file, str(error)))
            return {}
        self.kustomizations.append(file)
        return written

    def _parts(self, place: _Place, entries: list[Any], depth: int) -> list[str]:
        """What is remote is left out: it is a pin."""
        parts = []
        for entry in (str(entry) for entry in entries if entry and not is_remote(str(entry))):
            try:
                name = self.tree.joined(place.directory, entry)
                if kustomization_in(self.tree, name) and depth < _DEEPEST:
                    parts.append(f"../{self._stage(name, {}, depth + 1)}")
                else:
                    parts.append(self._copied(place, entry))
                    self.manifests.append(name)
            except CheckError as error:
                self._complain(place, error)
        return parts

    def _copied(self, place: _Place, reference: str) -> str:
        if is_remote(reference):
            raise _RemoteError("it names a remote file, which was not fetched. Put a copy in the checkout.")
        name = self.tree.joined(place.directory, reference)
        if not self.tree.is_file(name):
            raise NotFoundError(f"{reference} is not a file or a kustomization. Check the path.")
        self.tree.read(name)
        self.named.add(name)
        copy = f"f{len(self.copies)}"
        self.copies[f"{place.folder}/{copy}"] = name
        return copy

    def _files(self, place: _Place, references: list[Any]) -> list[str]:
        return [each["path"] for reference in references for each in self._with_files(place, {"path": reference})]

    def _with_files(self, place: _Place, item: Any) -> Iterator[Settings]:
        """A patch, generator or transformer that names our copies. Nothing, where a file cannot be had."""
        if not isinstance(item, dict):
            return
        staged = dict(item)
        try:
            # kustomize reads its keys in any case.
            for key, value in item.items():
                if key.casefold() == "replacements":
                    staged[key] = [each for inner in listed(item, key) for each in self._with_files(place, inner)]
                elif key.casefold() in _PATH_KEYS and value:
                    copies = [self._keyed(place, key, str(each)) for each in listed(item, key) or [value]]
                    staged[key] = copies if isinstance(value, list) else copies[0]
        except CheckError as error:
            self._complain(place, error)
            return
        yield staged

    def _keyed(self, place: _Place, key: str, reference: str) -> str:
        """A generator's file is `[KEY=]PATH`, where the key is by default the file's name."""
        if key.casefold() != "files":
            return self._copied(place, reference)
        name, _, path = reference.rpartition("=")
        return f"{name.replace('=', '') or posixpath.basename(path)}={self._copied(place, path)}"

    def _built_in(self, place: _Place, entry: str) -> Iterator[str]:
        """Inline, the generators and transformers that are part of kustomize. Any other is a program."""
        try:
            name = place.file if "\n" in entry else self.copies[f"{place.folder}/{self._copied(place, entry)}"]
            documents = Reader().file(name, entry.encode() if "\n" in entry else self.tree.read(name))
        except CheckError as error:
            self._complain(place, error)
            return
        for body in (document.body for document in documents):
            if body.get("apiVersion") == "builtin" and body.get("kind") != "HelmChartInflationGenerator":
                yield from map(json.dumps, self._with_files(place, body))
            else:
                words = f"{place.file}: its plugin {body.get('kind')} was not run, so what it makes is missing."
                self.problems.append(Problem(place.file, words, is_fault=False))

    def _note_charts(self, place: _Place, written: Settings) -> None:
        """A chart is a pin too. A change to its values is still a change to this kustomization."""
        for chart in (chart for chart in listed(written, "helmCharts") if isinstance(chart, dict)):
            for reference in filter(None, (chart.get("valuesFile"), *listed(chart, "additionalValuesFiles"))):
                self.named.add(posixpath.normpath(posixpath.join(place.directory, str(reference))))

    def _complain(self, place: _Place, error: CheckError) -> None:
        self.problems.append(Problem(place.file, f"{place.file}: {error}", not isinstance(error, _RemoteError)))


def kustomization_in(tree: Tree, directory: str) -> str | None:
    return next((name for file in KUSTOMIZATIONS if tree.is_file(name := posixpath.join(directory, file))), None)


def is_remote(reference: str) -> bool:
    return _REMOTE.match(reference) is not None
