"""What the targets of one run share."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from driftcheck.errors import CheckError
from driftcheck.net.cache import Cache

if TYPE_CHECKING:
    from subprocess import Popen

T = TypeVar("T")


def _silent(text: str) -> None:
    """The default for a caller that wants no progress."""


class Once(Generic[T]):
    """A computation that the first caller runs and the others wait for."""

    def __init__(self, compute: Callable[[], T]) -> None:
        self._compute = compute
        self._lock = threading.Lock()
        self._value: list[T] = []
        self._error: CheckError | None = None

    def __call__(self) -> T:
        with self._lock:
            if not self._value and not self._error:
                try:
                    self._value.append(self._compute())
                except CheckError as error:
                    self._error = error
        if self._error:
            raise self._error
        return self._value[0]

    @property
    def is_running(self) -> bool:
        return self._lock.locked()

    def start(self) -> None:
        """Begin in the background. Whatever goes wrong there happens again for the caller that needs the value."""

        def quietly() -> None:
            with contextlib.suppress(Exception):
                self()

        threading.Thread(target=quietly, daemon=True).start()


class Session:
    """Owns every temporary file and child process, so that closing it leaves nothing behind."""

    def __init__(
        self,
        *,
        offline: bool = False,
        progress: Callable[[str], None] = _silent,
        notice: Callable[[str], None] = _silent,
    ) -> None:
        self.offline = offline
        self._show_progress = progress
        self.targets, self.targets_done = 1, 0
        self.notice = notice
        """Words that should stay in a log."""
        self.cache = Cache()
        self._lock = threading.RLock()
        self._results: dict[Hashable, Once[Any]] = {}
        self._children: list[Popen[bytes]] = []
        self._scratch: str | None = None
        self.is_closed = False

    def __enter__(self) -> Session:
        return self

    def __exit__(self, *details: object) -> None:
        with self._lock:
            self.is_closed = True
        for child in reversed(self._children):
            stop(child)
        if self._scratch:
            import shutil

            # A worker that was interrupted may write once more while the first pass runs.
            shutil.rmtree(self._scratch, ignore_errors=True)
            shutil.rmtree(self._scratch, ignore_errors=True)
        self.cache.trim()

    def progress(self, text: str) -> None:
        """Passing words on what is under way."""
        self._show_progress(f"{self.targets_done}/{self.targets} {text}" if self.targets > 1 else text)

    def once(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Targets that ask for the same thing wait for one answer, or one error."""
        with self._lock:
            shared: Once[T] = self._results.setdefault(key, Once(compute))
        return shared()

    def knows(self, key: Hashable) -> bool:
        """Whether `once` has been asked for this."""
        return key in self._results

    def scratch(self) -> Path:
        """A new empty directory."""
        import tempfile

        with self._lock:
            self._refuse_if_closed()
            self._scratch = self._scratch or tempfile.mkdtemp(prefix="driftcheck-")
            return Path(tempfile.mkdtemp(dir=self._scratch)).resolve()

    def spawn(self, command: list[str], **options: Any) -> Popen[bytes]:
        import subprocess

        with self._lock:
            self._refuse_if_closed()
            try:
                child = subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True, **options)
            except (OSError, ValueError) as error:
                raise CheckError(f"{command[0]} cannot be started: {error}.") from None
            self._children.append(child)
        return child

    def _refuse_if_closed(self) -> None:
        if self.is_closed:
            raise CheckError("The run was interrupted.")


def stop(child: Popen[bytes]) -> None:
    """End a child, and whatever it started."""
    import os
    import signal

    if child.poll() is None:
        with contextlib.suppress(OSError, AttributeError):
            os.killpg(child.pid, signal.SIGKILL)
        child.kill()
        child.wait()
