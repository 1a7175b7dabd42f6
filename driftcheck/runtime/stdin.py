"""Standard input, which can be read only once."""

import sys

from driftcheck import limits
from driftcheck.errors import CheckError
from driftcheck.runtime.files import Budget
from driftcheck.runtime.memo import Memo


def standard_input(memo: Memo) -> bytes:
    return memo.once("stdin", _read)


def _read() -> bytes:
    if sys.stdin is None or sys.stdin.isatty():
        raise CheckError("standard input is a terminal. Pipe the CRDs in, or give a path.")
    data = sys.stdin.buffer.read(limits.UNPACKED_BYTES + 1)
    Budget().spend("standard input", len(data))
    return data
