"""Run helm, git and other programs, within limits on time, memory and output."""

import contextlib
import os
import shutil
import signal
import sys
from collections.abc import Mapping
from pathlib import Path

from driftcheck import limits
from driftcheck.errors import CheckError
from driftcheck.runtime.conda import Installer
from driftcheck.runtime.memo import Memo
from driftcheck.runtime.workspace import Workspace, wait_for

# Collecting garbage less often takes an eighth off a render. Near our limit on memory, Go collects as it must.
_GO_TUNING = {"GOGC": "400", "GOMEMLIMIT": "600MiB"}
_LONGEST_MESSAGE = 1500
_LOG_TAIL_BYTES = 100_000
_LOG_TAIL_LINES = 10
_SMALLEST_BINARY = 5 * limits.MIB


class ProgramError(CheckError):
    """A program ran and exited with an error. The message is the program's own."""

    def __init__(self, words: str) -> None:
        super().__init__(shorten(words))
        self.whole_text = words


def shorten(words: str) -> str:
    """Cut what a program said to a length that suits a message."""
    return words[:_LONGEST_MESSAGE]


class Programs:
    """The finder and runner of every external program."""

    def __init__(self, workspace: Workspace, installer: Installer) -> None:
        self.workspace, self.installer = workspace, installer
        self._memo = Memo()

    def find(self, name: str) -> str:
        """Return a program's path: from PATH, or else of a pinned build from conda-forge."""
        return self._memo.once(
            name, lambda: os.path.abspath(shutil.which(name) or self.installer.ensure_installed(name))
        )

    def version_key(self, name: str) -> list[object]:
        """Return a cache key that differs between versions of a program.

        Asking helm for its version takes a third of a render, so only wrappers and shims are asked.
        """
        real = Path(self.find(name)).resolve()
        status = real.stat()
        if real.stem == name and status.st_size > _SMALLEST_BINARY:
            return [str(real), status.st_size, status.st_mtime_ns]
        return [self._memo.once((name, "version"), lambda: self.run(name, ["version"])).decode(errors="replace")]

    def run(
        self,
        name: str,
        arguments: list[str],
        *,
        environment: Mapping[str, str] | None = None,
        directory: str | os.PathLike[str] | None = None,
        is_bounded: bool = False,
    ) -> bytes:
        """Run a program and return its output.

        `is_bounded` limits its memory, for programs that run what a source wrote.
        """
        command, seconds = [self.find(name), *arguments], limits.timeout_seconds()
        variables = {**(_GO_TUNING if is_bounded else {}), **os.environ, **(environment or {})}
        scratch = self.workspace.scratch()
        output, errors = scratch / "output", scratch / "errors"
        with output.open("wb") as stdout, errors.open("wb") as stderr:
            child = self.workspace.spawn(command, variables, stdout=stdout, stderr=stderr, cwd=directory)
        if is_bounded:
            _limit_memory(child.pid)
        if status := wait_for(child, name, seconds):
            raise _describe_failure(name, status, errors)
        if output.stat().st_size > limits.UNPACKED_BYTES:
            most = limits.UNPACKED_BYTES // limits.MIB
            raise CheckError(f"{name} printed more than the limit of {most} MiB; {limits.HOW_TO_RAISE}.")
        data = output.read_bytes()
        shutil.rmtree(scratch, ignore_errors=True)
        return data

    def run_foreign(self, command: list[str], environment: Mapping[str, str], directory: Path) -> None:
        """Run a command of the user's with only this environment. If it fails, raise with the end of what it said."""
        log, seconds = self.workspace.scratch() / "log", limits.timeout_seconds()
        with log.open("wb") as file:
            child = self.workspace.spawn(command, environment, stdout=file, stderr=file, cwd=directory)
        if status := wait_for(child, "it", seconds):
            with log.open("rb") as written:
                written.seek(max(0, log.stat().st_size - _LOG_TAIL_BYTES))
                lines = written.read().decode(errors="replace").strip().splitlines()[-_LOG_TAIL_LINES:]
            said = " ".join(" ".join(lines).split())
            raise CheckError(f"it exited with status {status}{f', and said: {said}' if said else ''}")


def _limit_memory(process: int) -> None:
    if sys.platform == "linux":
        import resource  # noqa: PLC0415

        with contextlib.suppress(OSError, ValueError):
            resource.prlimit(process, resource.RLIMIT_DATA, (limits.TOOL_MEMORY_BYTES,) * 2)


def _describe_failure(name: str, status: int, errors: Path) -> CheckError:
    """Build the error for a program that failed: it ran out of memory, crashed, or refused."""
    with errors.open(errors="replace") as file:
        text = file.read(100_000)
    words, is_go_crash = " ".join(text.split()).rstrip("."), "\ngoroutine " in text
    if is_go_crash and any(sign in text for sign in ("out of memory", "cannot allocate", "pthread_create")):
        return CheckError(
            f"{name} needed more than the limit of {limits.TOOL_MEMORY_BYTES // limits.MIB} MiB of memory; "
            f"{limits.HOW_TO_RAISE}."
        )
    if status < 0 or is_go_crash:
        how = f" ({signal.strsignal(-status)})" if status < 0 else ""
        return CheckError(f"{name} crashed{how}: {shorten(words) or 'it said nothing'}. Try another version of it.")
    return ProgramError(words or f"{name} failed and said nothing")
