"""Work out what Flux builds from a directory of this repository."""

import posixpath
from collections.abc import Iterable
from functools import cache

from pathspec import PathSpec, Pattern

from driftcheck.errors import join_names
from driftcheck.fetcher.staging import FileProblem, kustomization_in
from driftcheck.fetcher.tree import FileTree
from driftcheck.manifests.readers.flux_values import read_patches
from driftcheck.manifests.readers.paths import drop_missing_components
from driftcheck.manifests.units import FluxVariables
from driftcheck.normalizer.resource import Resource
from driftcheck.values import Fields, decode, list_at, map_at, maps_at, text_at, texts_at

_IGNORE_FILE = ".sourceignore"
IGNORE_FILES = (f"/{_IGNORE_FILE}", _IGNORE_FILE)
"""Where another repository is searched for that file: at its top, and in the Kustomization's directory."""
_IGNORED_BY_DEFAULT = (
    *(".github/", ".circleci/", ".travis.yml", ".gitlab-ci.yml", "appveyor.yml", ".drone.yml", "cloudbuild.yaml"),
    *("codeship-services.yml", "codeship-steps.yml", ".goreleaser.yml", ".sops.yaml", ".flux.yaml"),
)


def read_additions(tree: FileTree, spec: Fields, top: str, directory: str, ignore: str) -> Fields:
    """Return what a Flux Kustomization adds to the kustomization in its directory.

    `top` is the directory that its source stands for, and `ignore` is that source's list of patterns.
    """
    components = texts_at(spec, "components")
    if spec.get("ignoreMissingComponents") is True:
        components = drop_missing_components(tree, directory, components)
    additions = {
        "resources": [] if kustomization_in(tree, directory) else _list_resources(tree, top, directory, ignore),
        "patches": read_patches(spec),
        "components": components,
        "images": list_at(spec, "images"),
        "namespace": text_at(spec, "targetNamespace"),
        "namePrefix": text_at(spec, "namePrefix"),
        "nameSuffix": text_at(spec, "nameSuffix"),
    }
    return {key: value for key, value in additions.items() if value}


def find_ignored_files(
    tree: FileTree, needed: Iterable[str], top: str, directory: str, ignore: str
) -> list[FileProblem]:
    """Return a problem if a directory's build needs files that are kept out of Flux's copy of the repository."""
    patterns = _read_ignore_patterns(tree, top, directory, ignore)
    ignored = [name for name in needed if _is_ignored(name, patterns)]
    if not ignored:
        return []
    file = kustomization_in(tree, directory) or ignored[0]
    detail = (
        f"{file}: Flux cannot build it, because {_IGNORE_FILE} or the GitRepository's ignore leaves out "
        f"{join_names(ignored, 3)}. Change the pattern, or do not list that."
    )
    return [FileProblem(file, detail)]


def read_variables(resource: Resource) -> FluxVariables | None:
    """Return a Kustomization's `postBuild` variables, or None if Flux substitutes nothing for it."""
    post_build = map_at(resource.body, "spec", "postBuild")
    variables = FluxVariables(
        tuple((name, _as_text(value)) for name, value in map_at(post_build, "substitute").items()),
        tuple((text_at(each, "kind"), text_at(each, "name")) for each in maps_at(post_build, "substituteFrom")),
        resource.namespace,
    )
    is_always = post_build.get("substituteStrategy") == "Always"
    return variables if variables.given or variables.sources or is_always else None


def _as_text(value: object) -> str:
    """Return a variable's value as text. One that is unknown stays marked so."""
    return value if isinstance(value, str) else str(value).lower()


def _list_resources(tree: FileTree, top: str, directory: str, ignore: str) -> list[str]:
    """List what Flux applies from a directory without a kustomization: all YAML files, and inner kustomizations."""
    names = [name for name in tree.files_under(directory) if name.endswith((".yaml", ".yml"))]
    ignored = _read_ignore_patterns(tree, top, directory, ignore)
    entries = []
    for name in names:
        parts = posixpath.relpath(name, directory or ".").split("/")
        folders = {"/".join(parts[:end]): posixpath.join(directory, *parts[:end]) for end in range(1, len(parts))}
        is_in_chart = any(tree.is_file(f"{path}/Chart.yaml") for path in folders.values())
        if not (is_in_chart or _is_ignored(name, ignored)):
            inner = (folder for folder, path in folders.items() if kustomization_in(tree, path))
            entries.append(next(inner, "/".join(parts)))
    return list(dict.fromkeys(entries))


def _read_ignore_patterns(tree: FileTree, top: str, directory: str, ignore: str) -> list[tuple[str, Pattern]]:
    """Return the patterns that keep files out of Flux's copy of the repository, each with its directory."""
    parts = directory.split("/")
    above = (posixpath.join(*parts[:end], _IGNORE_FILE) for end in range(top.count("/") + bool(top), len(parts)))
    below = (name for name in tree.files_under(directory) if posixpath.basename(name) == _IGNORE_FILE)
    files = dict.fromkeys((*filter(tree.is_file, above), *sorted(below, key=len)))
    lines = [(posixpath.dirname(name), line) for name in files for line in decode(tree.read(name)).splitlines()]
    lines += ((top, line) for line in ignore.splitlines())
    lines = lines or [(top, line) for line in _IGNORED_BY_DEFAULT]
    return [(folder, pattern) for folder, line in lines for pattern in _compile_pattern(line)]


@cache
def _compile_pattern(line: str) -> list[Pattern]:
    """Return the pattern on one line. As in git, a line that is no pattern matches nothing."""
    try:
        return list(PathSpec.from_lines("gitignore", [line]).patterns)
    except ValueError:
        return []


def _is_ignored(name: str, patterns: list[tuple[str, Pattern]]) -> bool:
    """Tell whether the last pattern that matches a file, or a directory above it, excludes it."""
    for folder, pattern in reversed(patterns):
        if pattern.include is not None and name.startswith(start := posixpath.join(folder, "")):
            parts = name.removeprefix(start).split("/")
            if any(pattern.match_file("/".join(parts[: end + 1])) for end in range(len(parts))):
                return pattern.include
    return False
