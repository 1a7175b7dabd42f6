"""Read standard input, which can be done only once."""

import sys

from driftcheck import limits
from driftcheck.errors import CheckError
from driftcheck.runtime.files import SizeBudget
from driftcheck.runtime.memo import Memo


def read_stdin(memo: Memo) -> bytes:
    """Return all of standard input. Later calls in the run get the same bytes."""
    return memo.once("stdin", _read)


def _read() -> bytes:
    if sys.stdin is None or sys.stdin.isatty():
        raise CheckError("standard input is a terminal. Pipe the CRDs in, or give a path.")
    data = sys.stdin.buffer.read(limits.UNPACKED_BYTES + 1)
    SizeBudget().spend("standard input", len(data))
    return data
