"""Log what a run does to standard error, when DRIFTCHECK_DEBUG is set."""

import os
import sys
from functools import cache
from typing import TYPE_CHECKING

from driftcheck.runtime.access import redact

if TYPE_CHECKING:
    import logging


def is_debugging() -> bool:
    """Return whether DRIFTCHECK_DEBUG is set."""
    return bool(os.environ.get("DRIFTCHECK_DEBUG"))


def debug(message: str) -> None:
    """Log one line without credentials, if DRIFTCHECK_DEBUG is set."""
    if is_debugging():
        # On one line, and without what a workflow's log reads as a command.
        _logger().debug(repr(redact(message))[1:-1].replace("##[", "##\\["))


@cache
def _logger() -> "logging.Logger":
    import logging  # noqa: PLC0415

    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(logging.Formatter("debug: %(relativeCreated)5d ms  %(message)s"))
    logger = logging.getLogger("driftcheck")
    logger.setLevel(logging.DEBUG)
    logger.addHandler(handler)
    return logger
