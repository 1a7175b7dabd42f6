"""A file, directory or archive on disk, or standard input."""

import os
import sys
from dataclasses import replace
from pathlib import Path

from driftcheck import limits
from driftcheck.errors import CheckError, NotFoundError
from driftcheck.fetch.content import Content, from_bytes, from_directory, from_files, select
from driftcheck.fetch.files import KUSTOMIZATIONS, Budget, inside, read_file, read_manifests
from driftcheck.fetch.source import Source
from driftcheck.net.session import Session


def fetch(session: Session, source: Source, app_version: str | None) -> Content:
    if source.location == "-":
        return from_bytes(session, source, "stdin", standard_input(session), source.selector)
    path = Path(source.location)
    if path.name in ("Chart.yaml", *KUSTOMIZATIONS) and os.path.isfile(path):
        path = path.parent
    if os.path.isdir(path):
        return from_path(session, source, path)
    # A pipe can be read only once.
    data = read_file(path) if os.path.isfile(path) else session.once(("pipe", path), lambda: read_file(path))
    content = from_bytes(session, source, path.as_posix(), data, source.selector)
    return content if data.startswith((b"\x1f\x8b", b"PK")) or content.read_chart else replace(content, root=".")


def from_path(session: Session, source: Source, directory: Path, boundary: Path | None = None) -> Content:
    """What the selector names in a directory: all of it, a directory, a file, or the files that match a glob."""
    path = directory / (source.selector or "").strip("/")
    if boundary:
        inside(path, boundary)
    if os.path.isdir(path):
        return replace(from_directory(session, source, path, boundary), root=str(path))
    if os.path.isfile(path):
        content = from_bytes(session, source, path.relative_to(directory).as_posix(), read_file(path))
    elif not any(sign in (source.selector or "") for sign in "*?["):
        raise NotFoundError(f"it has no {source.selector}. Check the path after #.")
    else:
        content = from_files(session, source, select(read_manifests(directory, Budget()), source.selector)[0])
    return content if content.chart else replace(content, root=str(directory))


def standard_input(session: Session) -> bytes:
    return session.once("stdin", _read_standard_input)


def _read_standard_input() -> bytes:
    if sys.stdin is None or sys.stdin.isatty():
        raise CheckError("standard input is a terminal. Pipe the CRDs in, or give a path.")
    data = sys.stdin.buffer.read(limits.UNPACKED_BYTES + 1)
    Budget().spend("standard input", len(data))
    return data
