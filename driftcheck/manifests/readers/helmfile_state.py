"""Have the real helmfile load a state, from a copy in which it finds nothing to run, fetch or decrypt.

The copy has the helmfile's parts already rendered, and only their modelled fields. Each file that helmfile would open
is copied beside it under a name of ours. `helmfile build` then merges the parts, bases, environments and release
templates, and applies the lock file.
"""

import json
import posixpath
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from driftcheck.errors import CheckError
from driftcheck.fetcher.tree import FileTree, parse_mapping
from driftcheck.manifests.field_tables import FieldStatus, FieldTable, UncheckedField
from driftcheck.manifests.readers import helmfile_fields
from driftcheck.manifests.readers.helmfile_templates import (
    TemplateFiles,
    find_hidden_variables,
    render_template,
    run_helmfile,
    seal_template,
)
from driftcheck.normalizer import scalars, yaml_values
from driftcheck.normalizer.outline import ACTION
from driftcheck.runtime.access import redact
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.files import Files
from driftcheck.values import (
    Fields,
    decode,
    list_at,
    map_at,
    map_texts,
    maps_at,
    pick_keys,
    text_at,
    texts_at,
    to_json_bytes,
)

_DEEPEST = 8
_RENDERED_BY_HELMFILE = (
    *("chart", "installedTemplate", "labels", "name", "namespace", "needs", "secrets", "setTemplate"),
    *("valuesTemplate", "version"),
)
# helmfile fetches the chart of each release that is installed, so none is in the copy. `verify` is inherited and
# templated in the same way, and carries the answer.
_CARRIERS = {"installed": "verify", "installedTemplate": "verifyTemplate"}
# helmfile prints no state that lacks a release.
_PLACEHOLDER = {"name": "@none", "chart": "none/none", "installed": False}
_STEERING = re.compile(r"\{\{-?\s*(?:if|else|with|range|define|\$\w* *:?=)")


class StateRequest(NamedTuple):
    """What a helmfile is loaded with: its environment, and what the helmfile that lists it passes on."""

    environment: str
    values: tuple[str, ...] = ()
    """The texts of values files."""
    selectors: tuple[str, ...] = ()
    gaps: tuple[str, ...] = ()


class HelmfileState:
    """One helmfile with its bases, for one environment."""

    def __init__(self, runtime: Runtime, tree: FileTree, file: str, request: StateRequest) -> None:
        self._runtime, self.tree, self.request = runtime, tree, request
        self.file, self.directory = file, posixpath.dirname(file)
        self.fields: Fields = {}
        """The state as helmfile prints it."""
        self.releases: list[Fields] = []
        self.nested: list[Any] = []
        """The entries of `helmfiles`."""
        self.unchecked_fields: list[UncheckedField] = []
        self.gaps = list(request.gaps)
        """What bears on every release, and could not be read."""
        self.variables: dict[str, set[str]] = {}
        """The hidden environment variables that each file of the state reads."""
        self.steering_variables: set[str] = set()
        """Those that decide which lines the state has."""
        self.files_read = {file}
        self._copies: Files = {}
        self._environments: set[str] = set()
        self._has_release_templates = False
        self._written_releases: list[Fields] = []

    def load(self) -> None:
        """Load the state. It has no releases if it names environments, and not the one that is asked for."""
        parts = self._copy_parts(self.file, [], 0)
        if self._environments and self.request.environment not in {*self._environments, "default"}:
            self.nested = []
            return
        lock = re.sub(r"(\.ya?ml)?(\.gotmpl)?$", "", self.file, count=1) + ".lock"
        if self.tree.is_file(lock):
            self._copies["helmfile.lock"] = self.read(lock)
        self.fields = self._build(parts, self.request.selectors)
        built = (each for each in maps_at(self.fields, "releases") if each.get("name") != _PLACEHOLDER["name"])
        self.releases = list(map(_restore_release, built))

    def read(self, name: str) -> bytes:
        self.files_read.add(name)
        return self.tree.read(name)

    def find_files(self, reference: str) -> list[str]:
        """Return the files that a path or glob in the helmfile names."""
        return self._glob(self.tree.resolve_path(self.directory, reference))

    def read_values(self, name: str, context: Fields, variables: set[str]) -> bytes:
        """Return a file of values or patches, rendered if it is a template. Add to `variables` those that it misses."""
        data = self.read(name)
        if not name.endswith(".gotmpl"):
            return data
        return self._render(name, decode(data), context, posixpath.dirname(name), variables).encode()

    def build_context(self, fields: Fields) -> Fields:
        """Return what a template sees of a state that helmfile printed."""
        values, name = map_at(fields, "renderedvalues"), self.request.environment
        context = text_at(fields, "environments", name, "kubeContext")
        environment = {"Name": name, "Values": values, "KubeContext": context}
        namespace = text_at(fields, "namespace")
        return {"Values": values, "StateValues": values, "Environment": environment, "Namespace": namespace}

    def _glob(self, pattern: str) -> list[str]:
        if self.tree.is_file(pattern):
            return [pattern]
        # In helmfile a star does not match a slash.
        return [name for name in self.tree.glob(pattern) if name.count("/") == pattern.count("/")]

    def _build(self, parts: list[str], selectors: tuple[str, ...] = ()) -> Fields:
        """Return the state that helmfile makes of these parts of the copy."""
        first = _format_part([{"environments": {self.request.environment: {}}, "releases": [_PLACEHOLDER]}])
        given = {f"given-{index}.yaml": text.encode() for index, text in enumerate(self.request.values)}
        files = self._copies | given | {"helmfile.yaml": _format_file([first, *parts])}
        arguments = ["build", "--file=helmfile.yaml", f"--environment={self.request.environment}"]
        arguments += (f"--state-values-file={name}" for name in given)
        arguments += (f"--selector={selector}" for selector in selectors)
        variables = self.variables.setdefault("", set())
        try:
            reach = self._offer_files(self.directory, variables, has_helpers=self._has_release_templates)
            reach = reach._replace(releases=self._written_releases)
            output = run_helmfile(self._runtime, files, [*arguments, "--allow-no-matching-release"], reach)
        except CheckError as error:
            raise CheckError(f"{self.file} cannot be loaded: {error}") from None
        return parse_mapping(self.file, output.encode())

    def _find_context(self, earlier: list[str], template: str) -> Fields:
        """Return what a template sees after these parts. helmfile is asked only if there are values to see."""
        if "{{" not in template or not (earlier or self.request.values):
            return self.build_context({})
        # The values that a helmfile is given win over a part's own only once the next part begins.
        return self.build_context(self._build([*earlier, _format_part([{}])]))

    def _render(self, file: str, template: str, context: Fields, directory: str, variables: set[str]) -> str:
        """Render a Go template, and add the hidden variables that it asks for to `variables`."""
        if "{{" not in template:
            return template
        variables |= find_hidden_variables(template)
        reach = self._offer_files(directory, variables, has_helpers=_can_use_helpers(template))
        reach = reach._replace(releases=[context["Release"]] if "Release" in context else [])
        try:
            return render_template(self._runtime, template, context, reach)
        except CheckError as error:
            raise CheckError(f"{file} cannot be rendered: {error}") from None

    def _offer_files(self, directory: str, variables: set[str], *, has_helpers: bool) -> TemplateFiles:
        """Give a template the files of a directory. The hidden variables of those that it uses go to `variables`."""

        def read(name: str) -> bytes:
            data = self.read(name)
            variables.update(find_hidden_variables(data.decode(errors="replace")))
            return data

        def read_reference(reference: str) -> bytes | None:
            name = self.tree.resolve_path(directory, reference)
            return read(name) if self.tree.is_file(name) else None

        helpers = self._glob(posixpath.join(directory, "_*.tpl")) if has_helpers else []
        return TemplateFiles(read_reference, [decode(read(name)) for name in helpers])

    def _copy_parts(self, file: str, earlier: list[str], depth: int) -> list[str]:
        """Render each part of a file with the values of those before it, and return their safe copies."""
        if depth > _DEEPEST:
            raise CheckError(f"{file} is its own base.")
        parts: list[str] = []
        for text in re.split(r"^---[ \r]*$", decode(self.read(file)), flags=re.M):
            before = [*earlier, *parts]
            copies = [self._copy_document(each, before, depth) for each in self._parse_part(file, text, before)]
            parts += [_format_part(copies)] if any(copies) else []
        return parts

    def _parse_part(self, file: str, text: str, earlier: list[str]) -> list[Fields]:
        """Render and parse one part of a helmfile. If a plain file's part cannot be rendered, parse it as it is.

        Before helmfile 1.0 every file was a template. Since then, braces in a plain one are its releases' own.
        """
        for action in filter(_STEERING.match, ACTION.findall(text)):
            self.steering_variables |= find_hidden_variables(action)
        variables = self.variables.setdefault(file, set())
        try:
            rendered = self._render(file, text, self._find_context(earlier, text), self.directory, variables)
            return list(_parse_documents(file, rendered))
        except CheckError as error:
            if file.endswith(".gotmpl"):
                raise
            try:
                return list(_parse_documents(file, text))
            except CheckError:
                raise error from None

    def _copy_document(self, fields: Fields, earlier: list[str], depth: int) -> Fields:
        """Return the modelled fields of a state, with our copies in place of the files that they name."""
        defaults = map_at(fields, "helmDefaults")
        self.unchecked_fields += helmfile_fields.STATE.find_unchecked(fields, "helmfile ")
        self.unchecked_fields += helmfile_fields.HELM_DEFAULTS.find_unchecked(defaults, "helmDefaults ")
        self.nested += list_at(fields, "helmfiles")
        releases = maps_at(fields, "releases")
        self._written_releases += ({"Name": each.get("name"), "Namespace": each.get("namespace")} for each in releases)
        locks = self.find_files(text_at(fields, "lockFilePath")) if fields.get("lockFilePath") else []
        handler = text_at(fields, "missingFileHandler")
        copy = _keep_modelled(fields, helmfile_fields.STATE) | {
            "bases": [self._copy_base(base, earlier, depth + 1) for base in texts_at(fields, "bases")],
            "commonLabels": map_texts(map_at(fields, "commonLabels"), seal_template),
            "environments": self._copy_environment(map_at(fields, "environments"), earlier, handler),
            "helmDefaults": _keep_modelled(defaults, helmfile_fields.HELM_DEFAULTS),
            "helmfiles": None,
            "lockFilePath": fields.get("lockFilePath") and (self._add_copy(self.read(locks[0])) if locks else "none"),
            "releases": [self._copy_release(each) | {"installed": False} for each in maps_at(fields, "releases")],
            "repositories": [pick_keys(each, "name", "url", "oci") for each in maps_at(fields, "repositories")],
            "templates": {name: self._copy_release(map_at(each)) for name, each in map_at(fields, "templates").items()},
            "values": self._copy_values(list_at(fields, "values"), earlier, handler),
        }
        return {key: value for key, value in copy.items() if value}

    def _copy_base(self, reference: str, earlier: list[str], depth: int) -> str:
        """Copy a base, and return the copy's name."""
        if not self.tree.is_file(name := self.tree.resolve_path(self.directory, reference)):
            raise CheckError(f"{self.file} has the base {redact(reference)}, which is not in this repository.")
        return self._add_copy(_format_file(self._copy_parts(name, earlier, depth)))

    def _copy_environment(self, environments: Fields, earlier: list[str], handler: str) -> Fields:
        """Copy the one environment that is asked for. Its secrets are read as they are, still encrypted."""
        self._environments |= environments.keys()
        name = self.request.environment
        fields = map_at(environments, name)
        if fields.get("secrets"):
            self.gaps.append(f"the secrets of its environment {name} are encrypted")
        entries = [*list_at(fields, "values"), *list_at(fields, "secrets")]
        values = self._copy_values(entries, earlier, text_at(fields, "missingFileHandler") or handler)
        return {name: pick_keys(fields, "kubeContext", "mergeStrategy") | {"values": values}} if fields else {}

    def _copy_values(self, entries: list[Any], earlier: list[str], handler: str) -> list[Any]:
        """Return a list of state values with our copies in place of its files."""
        copies: list[Any] = []
        for entry in entries:
            if not isinstance(entry, str):
                copies.append(entry)
                continue
            names = [name for name in self.find_files(entry) if not name.endswith(".hcl")]
            self.gaps += [] if names else describe_unread_values(entry, handler)
            for name in names:
                context = self._find_context(earlier, decode(self.read(name)) if name.endswith(".gotmpl") else "")
                copies.append(self._add_copy(self.read_values(name, context, self.variables.setdefault(name, set()))))
        return copies

    def _copy_release(self, fields: Fields) -> Fields:
        """Return the modelled fields of a release or of a release template, with their templates vetted."""
        copy = _keep_modelled(fields, helmfile_fields.RELEASE)
        rendered = pick_keys(copy, *_RENDERED_BY_HELMFILE)
        self._has_release_templates |= _can_use_helpers(repr([rendered, texts_at(fields, "values")]))
        copy |= map_texts(rendered, seal_template)
        copy["values"] = [seal_template(each) if isinstance(each, str) else each for each in list_at(fields, "values")]
        # helmfile adds up the lists of inherited templates, so `adopt` brings back what the copy leaves out.
        unchecked = helmfile_fields.RELEASE.find_unchecked(fields, "release ")
        copy["adopt"] = [json.dumps(each) for each in unchecked]
        return {_CARRIERS.get(key, key): value for key, value in copy.items()}

    def _add_copy(self, data: bytes) -> str:
        """Put a file beside the copy of the state, and return its name there."""
        name = f"copy-{len(self._copies)}.yaml"
        self._copies[name] = data
        return name


def describe_unread_values(reference: str, missing_file_handler: str) -> list[str]:
    """Return the gap for a values file that was not read, or none if helmfile does without it too."""
    if reference.endswith(".hcl"):
        return [f"its values file {reference} is HCL, which is not read"]
    if missing_file_handler in ("", "Error") or "://" in reference or "::" in reference:
        return [f"its values file {redact(reference)} is not in this repository"]
    return []


def _parse_documents(file: str, text: str) -> Iterator[Fields]:
    """Parse the documents of a part as helmfile does: `no` is a word, and the version 1.10 is not 1.1."""
    for document in re.split(r"^---(?:[ \t].*)?$", text, flags=re.M):
        written = parse_mapping(file, document.encode(), as_text=True)
        fields = map_at(yaml_values.parse(document, resolve=_resolve_scalar).value)
        for release, as_written in zip(_list_release_specs(fields), _list_release_specs(written), strict=False):
            release.update({key: as_written.get(key) for key in ("version", "kubeVersion") if text_at(release, key)})
        yield fields


def _resolve_scalar(text: str) -> Any:
    return text if text.lower() in ("y", "n", "yes", "no", "on", "off") else scalars.resolve(text)


def _list_release_specs(fields: Fields) -> list[Fields]:
    return [*maps_at(fields, "releases"), *map(map_at, map_at(fields, "templates").values())]


def _restore_release(built: Fields) -> Fields:
    """Undo what the copy did to a release. Its `unchecked` are the fields that the copy left out."""
    unchecked = [UncheckedField(*json.loads(each)) for each in texts_at(built, "adopt")]
    return built | {"installed": built.get(_CARRIERS["installed"], True), "unchecked": unchecked}


def _can_use_helpers(template: str) -> bool:
    return re.search(r"\b(include|template|tpl)\b", template) is not None


def _keep_modelled(fields: Fields, table: FieldTable) -> Fields:
    """Return the modelled fields, under names that helmfile 1.5 accepts."""
    kept = {key: value for key, value in fields.items() if table.statuses.get(key) is FieldStatus.MODELLED}
    if (rolls_back := kept.pop("rollbackOnFailure", None)) is not None:
        kept["atomic"] = kept.get("atomic") or rolls_back
    return kept


def _format_part(documents: list[Fields]) -> str:
    """Write one part of the copy. Braces are escaped, because a helmfile before 1.0 renders every file."""
    # With a space after it, a separator starts a document and not a part.
    return "\n--- \n".join(to_json_bytes(each).decode() for each in documents).replace("{{", "{\\u007b")


def _format_file(parts: list[str]) -> bytes:
    """Join the parts of a state file. helmfile refuses one in which no line starts with a plain key."""
    return "\n---\n".join(["repositories: []", *parts]).encode()
