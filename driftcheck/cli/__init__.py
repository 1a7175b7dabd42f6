"""Options in, exit status out."""

import contextlib
import gc
import io
import os
import signal
import sys


def main() -> None:
    # A run builds large trees and frees few, so collecting cycles this often would cost a tenth of its time.
    gc.set_threshold(200_000, 20, 20)
    # The thread that starts helm needs the interpreter only for moments, and should not wait 5 ms for each.
    sys.setswitchinterval(0.0005)
    # CI cancels a job with SIGTERM, which should clean up as Ctrl-C does.
    for name in ("SIGTERM", "SIGHUP"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) is signal.SIG_DFL:
            signal.signal(getattr(signal, name), signal.default_int_handler)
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
