"""The files of the user's own objects."""

import os
from functools import partial
from pathlib import Path

from driftcheck.errors import NotFoundError
from driftcheck.runtime.files import Budget, Files, read_file, read_manifests
from driftcheck.runtime.memo import Memo
from driftcheck.runtime.stdin import standard_input


def read_objects(memo: Memo, paths: tuple[str, ...], flag: str) -> Files:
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
