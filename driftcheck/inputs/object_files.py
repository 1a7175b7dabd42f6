"""Reads the user's own objects from their files."""

import os
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

from driftcheck.config.target import ObjectSources
from driftcheck.errors import CheckError, NotFoundError, join_names
from driftcheck.fetcher.tree import FileTree
from driftcheck.model import Deployer, Unchecked
from driftcheck.normalizer.documents import DocumentReader
from driftcheck.normalizer.joined import Joined
from driftcheck.normalizer.resource import Resource, ResourceSet
from driftcheck.runtime.archives import expand_archives
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.files import KUSTOMIZATIONS, Files, SizeBudget, boundary_of, read_file, read_manifests
from driftcheck.runtime.memo import Memo
from driftcheck.runtime.stdin import read_stdin
from driftcheck.values import decode

_BUILT_FROM = ("Chart.yaml", *KUSTOMIZATIONS)
_FLUX_GROUP = "kustomize.toolkit.fluxcd.io"


def read_objects(runtime: Runtime, sources: ObjectSources, flag: str, deployer: Deployer | None = None) -> ResourceSet:
    """Read the objects that `--manifests` or `--stored` names, except those in a live cluster.

    A directory of manifests is built as its deployer would build it. `deployer` applies the objects whose files do not
    say who does.
    """
    paths = list(sources.paths)
    # What a cluster stores has been through all that.
    built = {path: folder for path in paths if flag == "--manifests" and (folder := _find_buildable(path))}
    files = _read_files(runtime.memo, [path for path in paths if path not in built], flag)
    reader = DocumentReader()
    read = [
        Resource(document, text=data)
        for name, data in expand_archives(files, SizeBudget())
        for document in reader.file(name, data, separate=Joined.ALL)
    ]
    hidden = _hidden_objects(reader, read, flag)
    if directories := [path for path in paths if path not in built and os.path.isdir(path)]:
        from driftcheck.manifests.skipped_files import list_skipped_files  # noqa: PLC0415

        for path in directories:
            hidden += list_skipped_files(path, flag, {os.path.relpath(name, path) for name in files})
    if files and not any("kind" in resource.body for resource in read):
        raise CheckError(f"{flag} {join_names(files)} holds no Kubernetes objects. Check the path.")
    if flag == "--manifests":
        read = _with_unknowns(read, paths)
    read = [resource.deployed_by(deployer) for resource in read]
    given = list(sources.loaded)
    if built:
        from driftcheck.manifests.directory import applied_objects  # noqa: PLC0415

        given += (applied_objects(runtime, folder, deployer) for folder in built.values())
    return ResourceSet(
        (*read, *(resource for each in given for resource in each.resources)),
        (*hidden, *(entry for each in given for entry in each.unchecked)),
        any(each.is_complete for each in given),
    )


def _hidden_objects(reader: DocumentReader, resources: list[Resource], flag: str) -> list[Unchecked]:
    """List the places where a file's form hides an object, or a whole part of one.

    Raises CheckError where --stored hides a whole object: the cluster has it, whatever kubectl makes of the file.
    """
    places = [(name, hidden.line, hidden.key) for name, hidden in reader.hidden.items()]
    for document in (resource.document for resource in resources):
        places += ((document.file, line, str(keys[0])) for keys, line in document.duplicate_keys if len(keys) == 1)
    gaps: dict[str, Unchecked] = {}
    for name, line, key in places:
        repeated = f"the key {key} is written twice, and only the last counts"
        cause = repeated if key else "text after the end of a document is ignored"
        detail = f"{name}:{line} may hide an object: {cause}. Put --- between objects, or remove what is not meant."
        if flag == "--stored" and key in ("items", "kind", None):
            raise CheckError(f"{flag} {detail}")
        gaps.setdefault(name, Unchecked("file", "", detail))
    return list(gaps.values())


def _find_buildable(path: str) -> str | None:
    """Return the directory at `path`, if it holds a kustomization, a chart or a Flux Kustomization."""
    if os.path.basename(path) in _BUILT_FROM and os.path.isfile(path):
        return os.path.dirname(path) or "."
    if path == "-" or not os.path.isdir(path):
        return None
    files = read_manifests(Path(path), SizeBudget())
    has_builder = any(os.path.basename(name) in _BUILT_FROM for name in files)
    is_built = has_builder or any(map(_has_flux_kustomization, files.values()))
    return path if is_built or os.path.isfile(os.path.join(path, "Kustomization")) else None


def _has_flux_kustomization(data: bytes) -> bool:
    if _FLUX_GROUP not in decode(data):
        return False
    try:
        return any(Resource(document).group == _FLUX_GROUP for document in DocumentReader().file("", data))
    except CheckError:
        return False  # Whichever way the directory is read, this file is reported.


def _with_unknowns(resources: list[Resource], paths: list[str]) -> list[Resource]:
    """Mark the values that are only known in the cluster: what is encrypted, and variables that Flux may fill in."""
    texts = {data: decode(data) for data in {resource.text for resource in resources}}
    with_variables = {data for data, text in texts.items() if "${" in text}
    if not with_variables and not any("sops" in resource.body for resource in resources):
        return resources
    from driftcheck.manifests.substitution import flux_may_substitute, mask_encrypted, substitute_variables  # noqa: PLC0415

    if with_variables and not flux_may_substitute(chain(texts.values(), _manifests_around(paths))):
        with_variables = set()
    marked = []
    for resource in resources:
        body = mask_encrypted(resource.body)
        if resource.text in with_variables:
            body = substitute_variables(body, {}, are_all_known=False)
        marked.append(replace(resource, document=resource.document._replace(body=body)))
    return marked


def _manifests_around(paths: list[str]) -> Iterator[str]:
    """Yield the manifests of each path's git checkout. For a path that is in none, it is the working directory's."""
    from driftcheck.manifests.texts import ManifestCache  # noqa: PLC0415

    tops = set()
    for path in paths:
        nearest = (boundary_of(Path(start)) for start in (path, "."))
        tops.add(next((top for top in nearest if (top / ".git").exists()), None))
    for top in filter(None, tops):
        yield from ManifestCache(FileTree(top)).of_manifests()


def _read_files(memo: Memo, paths: list[str], flag: str) -> Files:
    budget = SizeBudget()
    files: Files = {}
    for path in paths:
        if path == "-":
            found = {"stdin": read_stdin(memo)}
        elif os.path.isdir(path):
            found = {os.path.join(path, name): data for name, data in read_manifests(Path(path), budget).items()}
        else:
            found = {path: memo.once(("objects", path), partial(read_file, path, budget))}
        if not found:
            raise NotFoundError(f"{flag} {path} holds no YAML or JSON files. Check the path.")
        files |= found
    return files
