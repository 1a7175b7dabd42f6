"""Copy an untrusted kustomization so that kustomize finds nothing to run, fetch or follow.

Every file and directory gets a number for its name, and only what the checkout holds is copied.
"""

import json
import posixpath
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from driftcheck.errors import CheckError, NotFoundError
from driftcheck.fetcher.tree import FileTree
from driftcheck.normalizer.documents import DocumentReader
from driftcheck.runtime.files import KUSTOMIZATIONS
from driftcheck.values import list_at, maps_at

Settings = dict[str, Any]

_WITHOUT_PATHS = (
    *("kind", "namespace", "namePrefix", "nameSuffix", "labels", "commonLabels", "commonAnnotations"),
    *("images", "replicas", "vars", "generatorOptions"),
)
_WITH_PATHS = ("patches", "patchesJson6902", "replacements", "configMapGenerator", "secretGenerator")
_PATH_KEYS = ("path", "paths", "files", "env", "envs", "targetfilepath")
_REMOTE = re.compile(r"(git::)?(\w+://|[\w.-]+@[\w.-]+:|(github\.com|gitlab\.com|bitbucket\.org)[/:])")
_DEEPEST = 50


class FileProblem(NamedTuple):
    """Why a file was not read, or not all of it."""

    file: str
    detail: str
    is_fault: bool = True
    """False where the file is sound, and needs what only its deployer has."""


class _RemoteError(CheckError):
    """A kustomization names a file that kustomize would fetch."""


class _Kustomization(NamedTuple):
    """One kustomization: its file and directory in the tree, and its staged directory."""

    file: str
    directory: str
    folder: str


class StagedKustomization:
    """The plan for a safe copy of a kustomization, with its bases and every file that they name.

    `extra` is added to the top kustomization, as a deployer does. It stands alone where `directory` has none.
    """

    def __init__(self, tree: FileTree, directory: str, extra: Settings | None = None) -> None:
        self.tree = tree
        self.settings: dict[str, Settings] = {}
        """Each kustomization as kustomize is given it, by its staged directory. The top one is k0."""
        self.copies: dict[str, str] = {}
        """The name in the tree of each staged file."""
        self.manifests: list[str] = []
        self.kustomizations: list[str] = []
        self.named: set[str] = set()
        """Every file that bears on the build."""
        self.problems: list[FileProblem] = []
        self.folders: dict[str, str] = {}
        """The staged directory of each kustomization, by its directory in the tree."""
        self._stage(directory, extra or {}, 0)

    def _stage(self, directory: str, extra: Settings, depth: int) -> str:
        """Stage one kustomization and its bases, and return the name of its staged directory."""
        if directory in self.folders:
            return self.folders[directory]
        folder = self.folders[directory] = f"k{len(self.folders)}"
        file = kustomization_in(self.tree, directory)
        written = self._read_kustomization(file) if file else {}
        for key, value in extra.items():
            if isinstance(value, dict) and isinstance(written.get(key), dict):
                written[key] = written[key] | value
            else:
                written[key] = list_at(written, key) + value if isinstance(value, list) else value
        place = _Kustomization(file or directory or ".", directory, folder)
        settings = {key: written[key] for key in _WITHOUT_PATHS if written.get(key)}
        resources = list_at(written, "resources") + list_at(written, "bases")
        settings["resources"] = self._stage_resources(place, resources, depth)
        settings["components"] = self._stage_resources(place, list_at(written, "components"), depth)
        settings["configurations"] = self._stage_files(place, list_at(written, "configurations"))
        for key in _WITH_PATHS:
            settings[key] = [each for item in list_at(written, key) for each in self._stage_paths(place, item)]
        for item in list_at(written, "patchesStrategicMerge"):
            patch = {"patch": item} if isinstance(item, str) and "\n" in item else {"path": item}
            staged = self._stage_paths(place, patch)
            settings.setdefault("patchesStrategicMerge", []).extend(each.get("path", item) for each in staged)
        for key in ("generators", "transformers"):
            settings[key] = [each for item in list_at(written, key) for each in self._inline_builtins(place, str(item))]
        self._note_charts(place, written)
        self.settings[folder] = {key: value for key, value in settings.items() if value}
        return folder

    def _read_kustomization(self, file: str) -> Settings:
        """Read and record a kustomization. If it cannot be read, record the problem and return nothing."""
        self.named.add(file)
        try:
            written = dict(self.tree.read_mapping(file))
        except CheckError as error:
            self.problems.append(FileProblem(file, str(error)))
            return {}
        self.kustomizations.append(file)
        return written

    def _stage_resources(self, place: _Kustomization, entries: list[Any], depth: int) -> list[str]:
        """Stage a list of resources or components, and return the new entries.

        A remote one is left out: it is a pin.
        """
        parts = []
        for entry in (str(entry) for entry in entries if entry and not is_remote(str(entry))):
            try:
                name = self.tree.resolve_path(place.directory, entry)
                if kustomization_in(self.tree, name) and depth < _DEEPEST:
                    parts.append(f"../{self._stage(name, {}, depth + 1)}")
                else:
                    parts.append(self._stage_file(place, entry))
                    self.manifests.append(name)
            except CheckError as error:
                self._add_problem(place, error)
        return parts

    def _stage_file(self, place: _Kustomization, reference: str) -> str:
        """Give a file a numbered copy, and return the copy's name."""
        if is_remote(reference):
            raise _RemoteError("it names a remote file, which was not fetched. Put a copy in the checkout.")
        name = self.tree.resolve_path(place.directory, reference)
        if not self.tree.is_file(name):
            raise NotFoundError(f"{reference} is not a file or a kustomization. Check the path.")
        self.tree.read(name)
        self.named.add(name)
        copy = f"f{len(self.copies)}"
        self.copies[f"{place.folder}/{copy}"] = name
        return copy

    def _stage_files(self, place: _Kustomization, references: list[Any]) -> list[str]:
        return [each["path"] for reference in references for each in self._stage_paths(place, {"path": reference})]

    def _stage_paths(self, place: _Kustomization, item: Any) -> Iterator[Settings]:
        """Yield a patch, generator or transformer with its paths changed to our copies.

        Yield nothing if a file is missing.
        """
        if not isinstance(item, dict):
            return
        staged = dict(item)
        try:
            # kustomize reads its keys in any case.
            for key, value in item.items():
                if key.casefold() == "replacements":
                    staged[key] = [each for inner in list_at(item, key) for each in self._stage_paths(place, inner)]
                elif key.casefold() in _PATH_KEYS and value:
                    copies = [self._stage_reference(place, key, str(each)) for each in list_at(item, key) or [value]]
                    staged[key] = copies if isinstance(value, list) else copies[0]
        except CheckError as error:
            self._add_problem(place, error)
            return
        yield staged

    def _stage_reference(self, place: _Kustomization, key: str, reference: str) -> str:
        """Stage the file in one path field.

        A generator's file is `[KEY=]PATH`, and keeps its key: by default, its name.
        """
        if key.casefold() != "files":
            return self._stage_file(place, reference)
        name, _, path = reference.rpartition("=")
        return f"{name.replace('=', '') or posixpath.basename(path)}={self._stage_file(place, path)}"

    def _inline_builtins(self, place: _Kustomization, entry: str) -> Iterator[str]:
        """Yield, inline, the generators and transformers that are part of kustomize.

        Any other is a program, and is not run.
        """
        try:
            name = place.file if "\n" in entry else self.copies[f"{place.folder}/{self._stage_file(place, entry)}"]
            documents = DocumentReader().file(name, entry.encode() if "\n" in entry else self.tree.read(name))
        except CheckError as error:
            self._add_problem(place, error)
            return
        for body in (document.body for document in documents):
            if body.get("apiVersion") == "builtin" and body.get("kind") != "HelmChartInflationGenerator":
                yield from map(json.dumps, self._stage_paths(place, body))
            else:
                words = f"{place.file}: its plugin {body.get('kind')} was not run, so what it makes is missing."
                self.problems.append(FileProblem(place.file, words, is_fault=False))

    def _note_charts(self, place: _Kustomization, written: Settings) -> None:
        """Record the values files of `helmCharts`.

        A chart is a pin, but a change to its values changes this build too.
        """
        for chart in maps_at(written, "helmCharts"):
            for reference in filter(None, (chart.get("valuesFile"), *list_at(chart, "additionalValuesFiles"))):
                self.named.add(posixpath.normpath(posixpath.join(place.directory, str(reference))))

    def _add_problem(self, place: _Kustomization, error: CheckError) -> None:
        self.problems.append(FileProblem(place.file, f"{place.file}: {error}", not isinstance(error, _RemoteError)))


def kustomization_in(tree: FileTree, directory: str) -> str | None:
    """Return the name of a directory's kustomization file, or None if it has none."""
    return next((name for file in KUSTOMIZATIONS if tree.is_file(name := posixpath.join(directory, file))), None)


def is_remote(reference: str) -> bool:
    """Return whether kustomize would fetch this reference over the network."""
    return _REMOTE.match(reference) is not None
