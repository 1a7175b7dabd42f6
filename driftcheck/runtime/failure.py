"""Turn an exception into the message that the user sees."""

import os

from driftcheck.errors import CheckError
from driftcheck.runtime.access import TOKEN_VARIABLES, redact
from driftcheck.runtime.log import is_debugging


def error_text(error: Exception) -> str:
    """Return an exception's message without credentials.

    With DRIFTCHECK_DEBUG, a bug is raised again for its traceback.
    """
    if isinstance(error, CheckError):
        text = str(error)
    elif isinstance(error, OSError):
        text = f"{error}. Check the path, its permissions and the free disk space."
    elif is_debugging():
        raise error
    else:
        text = f"driftcheck failed with {type(error).__name__}: {error}. This is a bug; DRIFTCHECK_DEBUG=1 shows where."
    for token in (os.environ.get(name, "").strip() for name in TOKEN_VARIABLES):
        if len(token) > 5:
            text = text.replace(token, "***")
    return redact(text).encode(errors="replace").decode()
