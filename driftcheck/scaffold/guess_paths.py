"""Finds a repository's charts, and the files that they may have copied their CRDs from. No guess is tried here."""

import os
import posixpath
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from driftcheck.errors import CheckError
from driftcheck.normalizer.collect import read_crd_documents
from driftcheck.normalizer.definition import Crd, is_crd
from driftcheck.normalizer.documents import DocumentReader
from driftcheck.runtime.files import KUSTOMIZATIONS, is_manifest
from driftcheck.values import decode, text_at

_NOT_OURS = re.compile(r"\..*|node_modules|vendor|third[-_]party")
_NOT_SHIPPED = re.compile(r"(^|[/_-])(tests?|testdata|testing|e2e|fixtures?)([/_.-]|$)|\d\.\d")
_COPIES = re.compile(r"(^|[/_-])(docs?|site|website|olm|bundle|csv|hack|samples?)(/|$)")
_ILLUSTRATIONS = re.compile(r"(^|/)(docs?|site|website|examples?|samples?|tests?|testdata|e2e|fixtures)/")
_CRD_DIRECTORY = re.compile(r"(^|[/_.-])(crds?|bases|customresourcedefinitions?)$", re.I)
_LARGEST_FILE = 32 * 1024 * 1024

CrdsByPath = dict[str, set[str]]
"""The names of the CRDs in a file or directory, by its path."""


def _walk_directories(top: Path) -> Iterator[tuple[Path, list[str]]]:
    """Yield each directory with its files, without entering charts."""
    for directory, names, files in os.walk(top):
        yield Path(directory), sorted(files)
        names[:] = sorted(name for name in names if "Chart.yaml" not in files and not _NOT_OURS.fullmatch(name))


def find_charts() -> list[str]:
    """List the charts below the working directory. Test charts count only where there are no others."""
    found = [directory.as_posix() for directory, files in _walk_directories(Path()) if "Chart.yaml" in files]
    return [path for path in found if not re.search(r"(^|/)(tests?|testdata|e2e|fixtures)/", path)] or found


def find_crd_paths(top: Path) -> CrdsByPath:
    """Find each file, directory and kustomization that seems to define CRDs.

    Tests and earlier releases are left out.
    """
    found: CrdsByPath = {}
    for directory, files in _walk_directories(top):
        for name in files if "Chart.yaml" not in files else ():
            path = PurePosixPath((directory / name).relative_to(top).as_posix())
            if (
                not is_manifest(name)
                or _NOT_SHIPPED.search(str(path))
                or not (names := _read_crd_names(directory / name))
            ):
                continue
            holders = [path, path.parent]
            if any((directory.parent / each).is_file() for each in KUSTOMIZATIONS) and directory != top:
                holders.append(path.parent.parent)
            for holder in holders:
                found.setdefault(str(holder), set()).update(names)
    found.pop(".", None)
    return found


def is_illustration(path: str) -> bool:
    """Tell whether a file is among a project's documents, examples or tests."""
    return bool(_ILLUSTRATIONS.search(path))


def _read_crd_names(file: Path) -> set[str]:
    if file.is_symlink() or not file.is_file() or file.stat().st_size > _LARGEST_FILE:
        return set()
    data = file.read_bytes()
    if "CustomResourceDefinition" not in decode(data):
        return set()
    try:
        documents = read_crd_documents(DocumentReader(), file.name, data)
    except CheckError:
        return set()
    # A kustomize patch is of the kind too, but does not define the names.
    return {Crd(each).name for each in documents if is_crd(each) and text_at(each.body, "spec", "names", "plural")}


def rank_paths(found: CrdsByPath, wanted: set[str], chart: str = "") -> list[str]:
    """Order the paths that have any wanted CRD, those with most first.

    A kustomization comes before its unpatched bases. Of two alike, the one nearer to the `chart` comes first, since a
    repository may keep a released chart and the next one, each beside its own CRDs.
    """

    def rank(path: str) -> tuple[object, ...]:
        # A directory of CRDs also has those that are added later.
        kind = 0 if _CRD_DIRECTORY.search(path) else 1 if is_manifest(path) else 2
        is_copy = bool(_COPIES.search(path))
        nearness = len(PurePosixPath(posixpath.commonpath([path, chart])).parts)
        fitness = -len(found[path] & wanted), is_copy, "crd" not in path.lower(), kind
        return *fitness, -nearness, path.count("/"), len(path)

    return sorted((path for path in found if found[path] & wanted), key=rank)
