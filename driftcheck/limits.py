"""Bounds on input. docs/limits.md states each one."""

import os

from driftcheck.errors import CheckError

MIB = 1024 * 1024

DOWNLOAD_BYTES = 128 * MIB
UNPACKED_BYTES = 128 * MIB
FILES = 50_000
TEXT_BYTES = 64 * MIB
"""One YAML or JSON file."""
DOCUMENT_CHARACTERS = 32 * MIB
DOCUMENTS = 50_000
NESTING = 150
NODES = 3_000_000
"""YAML or JSON values in one source, with aliases expanded."""

TOOL_MEMORY_BYTES = 960 * MIB
"""For one run of helm or kustomize, where the system can enforce it."""

STALL_SECONDS = 20
RETRIES = 3
LONGEST_WAIT_SECONDS = 60


def seconds() -> float:
    """How long one download, or one run of helm, git, kustomize or kubectl, may take."""
    return _from_environment("DRIFTCHECK_TIMEOUT", 120)


def cache_bytes() -> float:
    return _from_environment("DRIFTCHECK_CACHE_MIB", 512) * MIB


def _from_environment(name: str, default: float) -> float:
    text = os.environ.get(name) or str(default)
    if not text.replace(".", "", 1).isdecimal() or not float(text):
        raise CheckError(f"{name} must be a positive number, not {text!r}.")
    return float(text)
