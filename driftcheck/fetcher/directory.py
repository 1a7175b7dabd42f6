"""Read a directory as a chart, a kustomization, or plain files."""

import os
from dataclasses import replace
from pathlib import Path

from driftcheck.errors import NotFoundError
from driftcheck.fetcher.content import FetchedContent, content_from_files
from driftcheck.fetcher.one_file import content_from_bytes
from driftcheck.fetcher.selection import plain_files, select_files
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.files import KUSTOMIZATIONS, SizeBudget, read_chart, read_file, read_manifests, require_inside


def content_from_path(
    runtime: Runtime, directory: Path, selector: str | None, boundary: Path | None = None
) -> FetchedContent:
    """Read what the selector names in a directory: all of it, a directory, a file, or the files that match a glob.

    `boundary` is the top of a checkout that is not the user's own.
    """
    path = directory / (selector or "").strip("/")
    if boundary:
        require_inside(path, boundary)
    if os.path.isdir(path):
        return replace(_read_directory(runtime, path, boundary), root=str(path))
    if os.path.isfile(path):
        content = content_from_bytes(runtime, path.relative_to(directory).as_posix(), read_file(path))
    elif not any(sign in (selector or "") for sign in "*?["):
        raise NotFoundError(f"it has no {selector}. Check the path after #.")
    else:
        content = content_from_files(runtime.cache, select_files(read_manifests(directory, SizeBudget()), selector)[0])
    return content if content.chart else replace(content, root=str(directory))


def _read_directory(runtime: Runtime, directory: Path, boundary: Path | None) -> FetchedContent:
    """Read a chart with its dependencies, build a kustomization, or else read the plain manifests."""
    if (directory / "Chart.yaml").is_file():
        from driftcheck.fetcher.dependencies import with_dependencies  # noqa: PLC0415

        budget = SizeBudget()
        files = with_dependencies(runtime, directory, read_chart(directory, budget), budget)
        return content_from_files(runtime.cache, files)
    if any((directory / name).is_file() for name in KUSTOMIZATIONS):
        from driftcheck.fetcher.kustomize import content_from_kustomization  # noqa: PLC0415
        from driftcheck.fetcher.kustomize_charts import inflate_charts  # noqa: PLC0415

        return content_from_kustomization(runtime, directory, boundary, inflate_charts)
    return content_from_files(runtime.cache, plain_files(read_manifests(directory, SizeBudget())))
