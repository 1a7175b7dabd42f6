"""Limits on the size of input and on time. docs/limits.md states each one."""

import os

from driftcheck.errors import CheckError

MIB = 1024 * 1024


def _read_positive_number(name: str, default: float) -> float:
    text = os.environ.get(name) or str(default)
    if not text.replace(".", "", 1).isdecimal() or not float(text):
        raise CheckError(f"{name} must be a positive number, not {text!r}.")
    return float(text)


def size_factor() -> float:
    """Return DRIFTCHECK_SIZE_FACTOR, by which every limit on size is multiplied."""
    return _read_positive_number("DRIFTCHECK_SIZE_FACTOR", 1)


try:
    _FACTOR = size_factor()
except CheckError:
    _FACTOR = 1  # A run asks again, where the error can be reported.
HOW_TO_RAISE = "DRIFTCHECK_SIZE_FACTOR=2 doubles the limits on size"

# The largest public set has 2,043 CRDs in 98 MiB, with 2,700,000 values. These leave room for over three times that.
DOWNLOAD_BYTES = UNPACKED_BYTES = int(320 * MIB * _FACTOR)
FILES = DOCUMENTS = int(50_000 * _FACTOR)
NODES = int(9_000_000 * _FACTOR)
"""YAML or JSON values in one source, with aliases expanded."""
TOOL_MEMORY_BYTES = int(6144 * MIB * _FACTOR)
"""For one run of helm or kustomize, where the system can enforce it."""
NESTING = 150

STALL_SECONDS = 20
RETRIES = 3
LONGEST_WAIT_SECONDS = 60


def timeout_seconds() -> float:
    """Return how long one download, or one run of helm, git, kustomize or kubectl, may take."""
    return _read_positive_number("DRIFTCHECK_TIMEOUT", 120)


def cache_bytes() -> float:
    """Return how large the cache may grow. DRIFTCHECK_CACHE_MIB sets it."""
    return _read_positive_number("DRIFTCHECK_CACHE_MIB", 512) * MIB
