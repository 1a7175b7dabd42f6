"""The user's own objects, read from their files."""

import os
from functools import partial
from pathlib import Path

from driftcheck.crd.documents import Reader
from driftcheck.crd.resource import Objects, Resource
from driftcheck.errors import CheckError, NotFoundError, listing
from driftcheck.pipeline.request import Request
from driftcheck.runtime.archives import unpacked
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.files import Budget, Files, read_file, read_manifests
from driftcheck.runtime.memo import Memo
from driftcheck.runtime.stdin import standard_input


def read_objects(runtime: Runtime, request: Request, entries: list[str | Objects], flag: str) -> Objects:
    files = _read(runtime.memo, [entry for entry in entries if isinstance(entry, str)], flag)
    reader = Reader()
    read = [
        Resource(document, text=data)
        for name, data in unpacked(files, Budget())
        for document in reader.file(name, data)
    ]
    if files and not any("kind" in resource.body for resource in read):
        raise CheckError(f"{flag} {listing(files)} holds no Kubernetes objects. Check the path.")
    given = [entry for entry in entries if isinstance(entry, Objects)]
    return Objects(
        (*read, *(resource for each in given for resource in each.resources)),
        tuple(entry for each in given for entry in each.unchecked),
        any(each.is_complete for each in given),
    )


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
