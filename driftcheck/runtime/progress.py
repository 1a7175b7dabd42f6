"""Show the progress of a run to whoever is watching it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


def _silent(text: str) -> None:
    """Show nothing. This is the default, for a caller that wants no progress."""


class Progress:
    """A run's status line and its lasting notices."""

    def __init__(self, show: Callable[[str], None] = _silent, notice: Callable[[str], None] = _silent) -> None:
        self._show = show
        self.notice = notice
        """Says what should stay in a log."""
        self.done, self.total = 0, 1

    def step(self, text: str) -> None:
        """Show what is under way, until the next step replaces it."""
        self._show(f"{self.done}/{self.total} {text}" if self.total > 1 else text)

    @contextmanager
    def pause(self) -> Iterator[None]:
        """Clear the status line and show no step, while another program has the terminal."""
        show, self._show = self._show, _silent
        show("")
        try:
            yield
        finally:
            self._show = show

    def end(self) -> None:
        """Clear the status line. A worker that outlives its run shows nothing more."""
        self._show("")
        self._show = _silent
