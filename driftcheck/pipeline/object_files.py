"""The user's own objects, read from their files."""

import os
import re
from dataclasses import replace
from functools import partial
from pathlib import Path

from driftcheck.crd.documents import Reader
from driftcheck.crd.resource import Objects, Resource
from driftcheck.errors import CheckError, NotFoundError, listing
from driftcheck.pipeline.request import Request
from driftcheck.runtime.archives import unpacked
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.files import KUSTOMIZATIONS, Budget, Files, read_file, read_manifests
from driftcheck.runtime.memo import Memo
from driftcheck.runtime.stdin import standard_input
from driftcheck.values import decode

_BUILT_FROM = ("Chart.yaml", *KUSTOMIZATIONS)
_FLUX = re.compile(r"^apiVersion: *[\"']?kustomize\.toolkit\.fluxcd\.io/", re.M)


def read_objects(runtime: Runtime, request: Request, entries: list[str | Objects], flag: str) -> Objects:
    paths = [entry for entry in entries if isinstance(entry, str)]
    # What a cluster stores has been through all that.
    built = {path: folder for path in paths if flag == "--manifests" and (folder := _to_build(path))}
    files = _read(runtime.memo, [path for path in paths if path not in built], flag)
    reader = Reader()
    read = [
        Resource(document, text=data)
        for name, data in unpacked(files, Budget())
        for document in reader.file(name, data)
    ]
    if files and not any("kind" in resource.body for resource in read):
        raise CheckError(f"{flag} {listing(files)} holds no Kubernetes objects. Check the path.")
    if flag == "--manifests":
        has_variables = {text: "${" in decode(text) for text in {resource.text for resource in read}}
        read = [_with_unknowns(each) if has_variables[each.text] or "sops" in each.body else each for each in read]
    given = [entry for entry in entries if isinstance(entry, Objects)]
    if built:
        from driftcheck.targets.pins.manifests import applied_objects

        given += (applied_objects(runtime, folder) for folder in built.values())
    return Objects(
        (*read, *(resource for each in given for resource in each.resources)),
        tuple(entry for each in given for entry in each.unchecked),
        any(each.is_complete for each in given),
    )


def _to_build(path: str) -> str | None:
    """The directory, if it holds a kustomization, a chart, or a Flux Kustomization."""
    if os.path.basename(path) in _BUILT_FROM and os.path.isfile(path):
        return os.path.dirname(path) or "."
    if path == "-" or not os.path.isdir(path):
        return None
    files = read_manifests(Path(path), Budget())
    is_built = any(os.path.basename(name) in _BUILT_FROM or _FLUX.search(decode(data)) for name, data in files.items())
    return path if is_built or os.path.isfile(os.path.join(path, "Kustomization")) else None


def _with_unknowns(resource: Resource) -> Resource:
    """What is encrypted, or is a variable, is only known in the cluster."""
    from driftcheck.targets.pins.substitution import substituted, without_encryption

    body = substituted(without_encryption(resource.body), {}, are_all_known=False)
    return replace(resource, document=resource.document._replace(body=body))


def _read(memo: Memo, paths: list[str], flag: str) -> Files:
    budget = Budget()
    files: Files = {}
    for path in paths:
        if path == "-":
            found = {"stdin": standard_input(memo)}
        elif os.path.isdir(path):
            found = {os.path.join(path, name): data for name, data in read_manifests(Path(path), budget).items()}
        else:
            found = {path: memo.once(("objects", path), partial(read_file, path, budget))}
        if not found:
            raise NotFoundError(f"{flag} {path} holds no YAML or JSON files. Check the path.")
        files |= found
    return files
