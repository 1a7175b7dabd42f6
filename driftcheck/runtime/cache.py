"""A disposable store of bytes. Any fault in it is a miss, never an error and never a wrong answer."""

import contextlib
import hashlib
import json
import os
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from driftcheck import limits
from driftcheck.model import VERSION
from driftcheck.runtime.log import debug

_CHECKSUM_BYTES = 32

Key = Sequence[Any]
"""What kind of thing it is, then all that it depends on, as JSON values."""


def digest(data: bytes) -> str:
    """Return the SHA-256 of the data, as `sha256:HEX`."""
    return "sha256:" + hashlib.sha256(data).hexdigest()


@cache
def code_version() -> str:
    """Return a digest that changes with any edit to driftcheck itself. Installs from git share a version number."""
    package = os.path.dirname(os.path.dirname(__file__))
    # An install has its files' hashes on record. Their times would differ in every CI job.
    with contextlib.suppress(OSError):
        return digest(Path(f"{package}-{VERSION}.dist-info", "RECORD").read_bytes())
    return digest(repr(sorted(_file_stamps(package))).encode())


def _file_stamps(directory: str) -> Iterator[tuple[str, int, int]]:
    """Yield the path, size and modification time of each file below a directory."""
    for entry in os.scandir(directory):
        if entry.is_file():
            yield entry.path, entry.stat().st_size, entry.stat().st_mtime_ns
        elif entry.name != "__pycache__":
            yield from _file_stamps(entry.path)


class Cache:
    """The cache on disk. Each entry is one file, with a checksum."""

    def __init__(self) -> None:
        chosen = os.environ.get("DRIFTCHECK_CACHE_DIR")
        if not chosen:
            import platformdirs  # noqa: PLC0415

            chosen = platformdirs.user_cache_dir("driftcheck")
        self.directory = Path(chosen).absolute()
        self._entries = self.directory / "entries"
        self._most_bytes = limits.cache_bytes()
        self._has_grown = False

    def has(self, key: Key) -> bool:
        """Return whether there is an entry for the key, without reading it."""
        return os.path.exists(self._path(key))

    def get(self, key: Key) -> bytes | None:
        """Return an entry and mark it as used, or return None if it is missing or damaged."""
        path = self._path(key)
        try:
            with path.open("rb") as entry:
                checksum, data = entry.read(_CHECKSUM_BYTES), entry.read()
        except OSError:
            debug(f"cache miss: {key[0]} {path.name[:12]}")
            return None
        debug(f"cache hit: {key[0]} {path.name[:12]}")
        with contextlib.suppress(OSError):
            os.utime(path)
        return data if _checksum(path, data) == checksum else None

    def put(self, key: Key, data: bytes) -> None:
        """Store an entry atomically. A failure to write is ignored."""
        path = self._path(key)
        partial = path.with_suffix(f".{os.urandom(6).hex()}")
        self._has_grown = True
        with contextlib.suppress(OSError):
            # It can hold private charts, and renders of secret values.
            self._entries.mkdir(mode=0o700, parents=True, exist_ok=True)
            with partial.open("wb") as entry:
                entry.writelines((_checksum(path, data), data))
            partial.replace(path)

    def get_json(self, key: Key) -> Any:
        """Return what `put_json` stored, or None. Our own code derived it, so the code's version is part of the key."""
        data = self.get([*key, code_version()])
        return None if data is None else json.loads(data)

    def put_json(self, key: Key, value: Any) -> None:
        """Store a value as JSON, for this version of the code. A dataclass in it is written as a mapping."""
        text = json.dumps(value, separators=(",", ":"), check_circular=False, default=vars)
        self.put([*key, code_version()], text.encode())

    def get_or_make(self, key: Key, make: Callable[[], bytes]) -> bytes:
        """Return the cached bytes for a key, making and storing them on a miss."""
        if (data := self.get(key)) is None:
            self.put(key, data := make())
        return data

    def get_or_compute(self, key: Key, compute: Callable[[], Any]) -> Any:
        """Return the cached JSON value for a key, computing and storing it on a miss."""
        value = self.get_json(key)
        if value is None:
            self.put_json(key, value := compute())
        return value

    def trim(self) -> None:
        """Remove the entries that were used longest ago, until the rest fit the limit."""
        if not self._has_grown:
            return
        entries = []
        with contextlib.suppress(OSError):
            for entry in os.scandir(self._entries):
                with contextlib.suppress(OSError):
                    entries.append((entry.stat().st_mtime, entry.stat().st_size, entry.path))
        total = 0
        for _, size, path in sorted(entries, reverse=True):
            total += size
            if total > self._most_bytes:
                with contextlib.suppress(OSError):
                    os.unlink(path)

    def _path(self, key: Key) -> Path:
        return self._entries / hashlib.sha256(json.dumps(key).encode()).hexdigest()


def _checksum(path: Path, data: bytes) -> bytes:
    checksum = hashlib.sha256(path.name.encode())
    checksum.update(data)
    return checksum.digest()
