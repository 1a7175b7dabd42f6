"""A run's temporary files and child processes. Every program is started here."""

from __future__ import annotations

import contextlib
import os
import re
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from driftcheck.errors import CheckError
from driftcheck.runtime.log import debug

if TYPE_CHECKING:
    from subprocess import Popen

# git sets these for a hook. They would point every git that we start, or that kustomize or helm does, at the user's
# own repository and index. The list is `git rev-parse --local-env-vars`, less the settings that hold credentials.
_REPOSITORY_VARIABLES = frozenset(
    {"GIT_DIR", "GIT_WORK_TREE", "GIT_IMPLICIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_CONFIG"}
    | {"GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_QUARANTINE_PATH", "GIT_NAMESPACE"}
    | {"GIT_GRAFT_FILE", "GIT_SHALLOW_FILE", "GIT_NO_REPLACE_OBJECTS", "GIT_REPLACE_REF_BASE"}
    | {"GIT_PREFIX", "GIT_INTERNAL_SUPER_PREFIX"}
)
_GIT_SETTINGS = {"GIT_TERMINAL_PROMPT": "0", "GIT_LFS_SKIP_SMUDGE": "1"}


class Workspace:
    """The owner of a run's temporary directories and child processes. Closing it leaves nothing behind."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._children: list[Popen[bytes]] = []
        self._directory: str | None = None
        self.is_closed = False

    def scratch(self) -> Path:
        """Create an empty temporary directory, and return it."""
        import tempfile  # noqa: PLC0415

        with self._lock:
            self._refuse_if_closed()
            self._directory = self._directory or tempfile.mkdtemp(prefix="driftcheck-")
            return Path(tempfile.mkdtemp(dir=self._directory)).resolve()

    def spawn(self, command: list[str], environment: Mapping[str, str], **options: Any) -> Popen[bytes]:
        """Start a program in a session of its own, without the variables that point git at the user's repository."""
        import subprocess  # noqa: PLC0415

        shown = (re.sub(r"^(--set[\w-]*=(?:[^=]*=)?).*", r"\1...", word, flags=re.S) for word in command)
        debug(f"running {' '.join(shown)}")
        inherited = {name for name in _REPOSITORY_VARIABLES if environment.get(name) == os.environ.get(name)}
        clean = {name: value for name, value in environment.items() if name not in inherited}
        with self._lock:
            self._refuse_if_closed()
            try:
                child = subprocess.Popen(
                    command, env=clean | _GIT_SETTINGS, stdin=subprocess.DEVNULL, start_new_session=True, **options
                )
            except (OSError, ValueError) as error:
                raise CheckError(f"{command[0]} cannot be started: {error}.") from None
            self._children.append(child)
        return child

    def run_on_terminal(self, command: list[str], environment: Mapping[str, str]) -> bytes:
        """Run a program that may prompt the user, for as long as that takes, and return its output."""
        import subprocess  # noqa: PLC0415

        debug(f"running {command[0]} on the terminal")  # Its arguments can be secret.
        try:
            return subprocess.run(command, env={**os.environ, **environment}, stdout=subprocess.PIPE, check=True).stdout
        except OSError as error:
            raise CheckError(f"{command[0]} cannot be started: {error}.") from None
        except subprocess.CalledProcessError as error:
            raise CheckError(f"{command[0]} failed with exit status {error.returncode}.") from None

    def close(self) -> None:
        """Stop every child process, and remove every temporary directory."""
        with self._lock:
            self.is_closed = True
        for child in reversed(self._children):
            kill_process(child)
        if self._directory:
            import shutil  # noqa: PLC0415

            # A worker that was interrupted may write once more while the first pass runs.
            shutil.rmtree(self._directory, ignore_errors=True)
            shutil.rmtree(self._directory, ignore_errors=True)

    def _refuse_if_closed(self) -> None:
        if self.is_closed:
            raise CheckError("The run was interrupted.")


def wait_for(child: Popen[bytes], name: str, seconds: float) -> int:
    """Return a child's exit status, or stop it and raise once it has run for too long."""
    is_late = threading.Event()

    def give_up() -> None:
        is_late.set()
        kill_process(child)

    # Popen.wait polls when given a timeout, which would add up to 50 ms to every run.
    timer = threading.Timer(seconds, give_up)
    timer.daemon = True
    timer.start()
    try:
        status = child.wait()
    finally:
        timer.cancel()
    if is_late.is_set():
        raise CheckError(
            f"{name} was stopped before it finished. The limit is {seconds:g} s; DRIFTCHECK_TIMEOUT raises it."
        )
    return status


def kill_process(child: Popen[bytes]) -> None:
    """Kill a child process, and whatever it started."""
    import signal  # noqa: PLC0415

    if child.poll() is None:
        with contextlib.suppress(OSError, AttributeError):
            os.killpg(child.pid, signal.SIGKILL)
        child.kill()
        child.wait()
