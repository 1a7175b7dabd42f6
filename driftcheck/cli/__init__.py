"""Options in, exit status out."""

import gc
import io
import signal
import sys


def main() -> None:
    # A run builds large trees and frees few, so collecting cycles this often would cost a tenth of its time.
    gc.set_threshold(200_000, 20, 20)
    # CI cancels a job with SIGTERM, which should clean up as Ctrl-C does.
    for name in ("SIGTERM", "SIGHUP"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) is signal.SIG_DFL:
            signal.signal(getattr(signal, name), signal.default_int_handler)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    from driftcheck.cli.app import build

    build(sys.argv[1:])(prog_name="driftcheck")
