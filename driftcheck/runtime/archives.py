"""Unpack archives into memory, within the limits on size."""

import gzip
import io
import posixpath
import re
import tarfile
import zlib
from collections.abc import Iterator
from typing import IO

from driftcheck import limits
from driftcheck.errors import CheckError
from driftcheck.runtime.files import Files, SizeBudget, is_manifest

_GZIP, _ZIP = b"\x1f\x8b", b"PK\x03\x04"
_MOST_LINK_HOPS = 8


def unpack(name: str, data: bytes, budget: SizeBudget) -> Files | bytes:
    """Return the files of a tar or zip archive. Any other file is returned as bytes, gunzipped if need be."""
    try:
        if data.startswith(_GZIP):
            data = _read_at_most(name, gzip.GzipFile(fileobj=io.BytesIO(data)), budget.bytes_left)
        if data.startswith(_ZIP):
            return dict(_read_zip(name, data, budget))
        if _is_tar(data):
            return _read_tar(name, data, budget)
    except (OSError, EOFError, ValueError, RuntimeError, zlib.error, tarfile.TarError) as error:
        raise CheckError(f"{name} is a damaged archive: {error}. Fetch or pack it again.") from None
    budget.spend(name, len(data))
    return data


def pack(files: Files) -> bytes:
    """Pack files into an uncompressed tar archive."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, data in sorted(files.items()):
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return buffer.getvalue()


def unpack_subcharts(files: Files, budget: SizeBudget, depth: int = 0) -> Files:
    """Return a chart's files with each packed subchart unpacked under its name, as helm names them."""
    spread: Files = {}
    for name, data in files.items():
        is_subchart = re.fullmatch(r"(charts/[^/]+/)*charts/[^/_.][^/]*\.tgz", name)
        inner = unpack(name, data, budget) if is_subchart else None
        if not isinstance(inner, dict):
            spread[name] = data
            continue
        if depth >= _MOST_LINK_HOPS:
            raise CheckError(f"{name} nests subcharts deeper than the limit of {_MOST_LINK_HOPS}.")
        top = next(iter(inner), "").partition("/")[0]
        own = unpack_subcharts({path.partition("/")[2]: content for path, content in inner.items()}, budget, depth + 1)
        spread |= {f"{posixpath.dirname(name)}/{top}/{path}": content for path, content in own.items()}
    return spread


def _is_tar(data: bytes) -> bool:
    return data[257:262] == b"ustar" and b"\0" in data[:257]


def _read_at_most(name: str, stream: IO[bytes] | gzip.GzipFile, most: int) -> bytes:
    """Read a stream to its end, or raise CheckError once it passes `most` bytes."""
    buffer = io.BytesIO()
    while part := stream.read(limits.MIB):
        buffer.write(part)
        if buffer.tell() > most:
            raise SizeBudget.too_large(name)
    return buffer.getvalue()


def _safe_path(archive: str, path: str) -> str:
    """Normalize a member's path, or raise CheckError if it leads out of the archive."""
    clean = posixpath.normpath(path.replace("\\", "/"))
    if re.match(r"/|\.\.(/|$)|[A-Za-z]:", clean) or "\0" in clean:
        raise CheckError(f"{archive} holds the path {path!r}, which leaves its directory. Pack it again without.")
    return clean.encode(errors="replace").decode()


def _read_zip(name: str, data: bytes, budget: SizeBudget) -> Iterator[tuple[str, bytes]]:
    import zipfile  # Slow to import, and rare.  # noqa: PLC0415

    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            for member in archive.infolist():
                path = _safe_path(name, member.filename)
                budget.spend(name, member.file_size)
                if not member.is_dir() and not path.startswith("__MACOSX/"):
                    yield path, _read_at_most(name, archive.open(member), member.file_size)
    except zipfile.BadZipFile as error:
        raise ValueError(error) from None


def _read_tar(name: str, data: bytes, budget: SizeBudget) -> Files:
    """Return a tar archive's files, with each link replaced by a copy of what it points to."""
    files: Files = {}
    links: dict[str, str] = {}
    with tarfile.open(fileobj=io.BytesIO(data), mode="r:") as archive:
        for member in archive:
            path = _safe_path(name, member.name)
            budget.spend(name, member.size)
            if member.issym() or member.islnk():
                start = posixpath.dirname(path) if member.issym() else ""
                links[path] = _safe_path(name, posixpath.join(start, member.linkname))
            elif member.isfile() and (stream := archive.extractfile(member)):
                files[path] = stream.read()
    for path, target in links.items():
        for _ in range(_MOST_LINK_HOPS):
            target = links.get(target, target)
        for other in [target] if target in files else [other for other in files if other.startswith(target + "/")]:
            budget.spend(name, len(files[other]))
            files[path + other[len(target) :]] = files[other]
        budget.spend(name, len(files))  # Each link costs a pass over the names.
    return files


def expand_archives(files: Files, budget: SizeBudget) -> Iterator[tuple[str, bytes]]:
    """Yield each file or, where it is an archive, the YAML and JSON files in it."""
    for name, data in files.items():
        inner = unpack(name, data, budget)
        if isinstance(inner, bytes):
            yield name, inner
        else:
            yield from ((f"{name}/{path}", text) for path, text in inner.items() if is_manifest(path))
