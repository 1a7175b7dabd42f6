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
    _ignore_stopping_signals()
    raise KeyboardInterrupt


def _ignore_stopping_signals() -> None:
    for each in _STOPPING:
        signal.signal(each, lambda number, frame: None)


def main() -> None:
    """Run the command line of this process, and exit with its status."""
    try:
        _set_up_process()
        from driftcheck.cli.app import dispatch  # noqa: PLC0415

        status = dispatch(sys.argv[1:])
    except KeyboardInterrupt:
        status = _give_up("Interrupted.", 130)
    except RuntimeError as error:
        # Python 3.11 wraps an interruption that comes while an import is defining a class.
        if not isinstance(error.__cause__, KeyboardInterrupt):
            raise
        status = _give_up("Interrupted.", 130)
    except OSError as error:  # A command reports its own errors. This is for help that cannot be written.
        status = _give_up(f"error: {error.strerror or error}.", 2)
    _ignore_stopping_signals()
    if sys.gettrace() or sys.getprofile():
        sys.exit(status)
    # All is written and cleaned up. Freeing every object one by one would add a tenth to a cached run.
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(OSError):
            stream.flush()
    os._exit(status)


def _set_up_process() -> None:
    """Set the signals, the standard streams and the interpreter up for one run."""
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is None:  # The caller closed it, as with >&-.
            setattr(sys, name, open(os.devnull, "w", encoding="utf-8", errors="replace"))  # noqa: SIM115
        elif isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    for number in _STOPPING:
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, _interrupt)
    # A run builds large trees and frees few, so collecting cycles this often would cost a tenth of its time.
    gc.set_threshold(1_000_000, 20, 20)
    # The thread that starts helm needs the interpreter only for moments, and should not wait 5 ms for each.
    sys.setswitchinterval(0.0005)


def _give_up(message: str, status: int) -> int:
    """Print the message, if standard error still takes one, and return the status."""
    with contextlib.suppress(OSError):
        print(message, file=sys.stderr)
    return status
