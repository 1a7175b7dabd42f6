"""The command line, built with typer.

Start at `app.py`, which lists the commands. Each has a module of its name that declares its flags and calls its
feature's package. `flags.py` has the flags that they share.
"""

import contextlib
import gc
import io
import os
import signal
import sys

# CI cancels a job with SIGTERM, which should clean up as Ctrl-C does.
_STOPPING = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT") if hasattr(signal, name)]


def _interrupt(number: int, frame: object) -> None:
    """Stop the run as Ctrl-C does. Further signals are ignored, since they would cut the cleaning up short."""
    for each in _STOPPING:
        signal.signal(each, lambda number, frame: None)
    raise KeyboardInterrupt


def main() -> None:
    """Run the command line of this process, and exit with its status."""
    # A run builds large trees and frees few, so collecting cycles this often would cost a tenth of its time.
    gc.set_threshold(200_000, 20, 20)
    # The thread that starts helm needs the interpreter only for moments, and should not wait 5 ms for each.
    sys.setswitchinterval(0.0005)
    for number in _STOPPING:
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, _interrupt)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    from driftcheck.cli.app import dispatch

    status = dispatch(sys.argv[1:])
    if sys.gettrace() or sys.getprofile():
        sys.exit(status)
    # All is written and cleaned up. Freeing every object one by one would add a tenth to a cached run.
    with contextlib.suppress(OSError):
        sys.stdout.flush()
        sys.stderr.flush()
    os._exit(status)
