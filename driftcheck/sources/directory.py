"""A directory as content: a chart, a kustomization, or plain files."""

import os
from dataclasses import replace
from pathlib import Path

from driftcheck.errors import NotFoundError
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.files import KUSTOMIZATIONS, Budget, inside, read_chart, read_file, read_manifests
from driftcheck.sources.content import Content, from_files
from driftcheck.sources.one_file import from_bytes
from driftcheck.sources.selection import plain_files, select


def from_path(runtime: Runtime, directory: Path, selector: str | None, boundary: Path | None = None) -> Content:
    """What the selector names in a directory: all of it, a directory, a file, or the files that match a glob.

    `boundary` is the top of a checkout that is not the user's own.
    """
    path = directory / (selector or "").strip("/")
    if boundary:
        inside(path, boundary)
    if os.path.isdir(path):
        return replace(_from_directory(runtime, path, boundary), root=str(path))
    if os.path.isfile(path):
        content = from_bytes(runtime, path.relative_to(directory).as_posix(), read_file(path))
    elif not any(sign in (selector or "") for sign in "*?["):
        raise NotFoundError(f"it has no {selector}. Check the path after #.")
    else:
        content = from_files(runtime.cache, select(read_manifests(directory, Budget()), selector)[0])
    return content if content.chart else replace(content, root=str(directory))


def _from_directory(runtime: Runtime, directory: Path, boundary: Path | None) -> Content:
    if (directory / "Chart.yaml").is_file():
        from driftcheck.sources.dependencies import with_dependencies

        budget = Budget()
        return from_files(runtime.cache, with_dependencies(runtime, directory, read_chart(directory, budget), budget))
    if any((directory / name).is_file() for name in KUSTOMIZATIONS):
        from driftcheck.sources.helm_charts import with_charts_inflated
        from driftcheck.sources.kustomize import built

        return built(runtime, directory, boundary, with_charts_inflated)
    return from_files(runtime.cache, plain_files(read_manifests(directory, Budget())))
