"""Do a piece of work once in a run, however many threads ask for it."""

import contextlib
import threading
from collections.abc import Callable, Hashable
from typing import Any, Generic, TypeVar

from driftcheck.errors import CheckError

T = TypeVar("T")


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
    def is_under_way(self) -> bool:
        """Whether some thread is computing the value now."""
        return self._lock.locked()

    def start(self) -> None:
        """Start computing in the background.

        Whatever goes wrong there happens again for the caller that needs the value.
        """

        def quietly() -> None:
            with contextlib.suppress(Exception):
                self()

        threading.Thread(target=quietly, daemon=True).start()


class Memo:
    """The results of a run's computations, by key, shared between threads."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._results: dict[Hashable, Once[Any]] = {}

    def once(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Return the result for a key, computing it on first use. Other callers wait for that answer, or its error."""
        with self._lock:
            shared: Once[T] = self._results.setdefault(key, Once(compute))
        return shared()

    def knows(self, key: Hashable) -> bool:
        """Return whether `once` has been called with this key."""
        return key in self._results
