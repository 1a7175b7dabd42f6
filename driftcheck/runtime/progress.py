"""Words for whoever is watching a run."""

from collections.abc import Callable


def _silent(text: str) -> None:
    """The default for a caller that wants no progress."""


class Progress:
    def __init__(self, show: Callable[[str], None] = _silent, notice: Callable[[str], None] = _silent) -> None:
        self._show = show
        self.notice = notice
        """Says what should stay in a log."""
        self.done, self.total = 0, 1

    def step(self, text: str) -> None:
        """Says what is under way, in passing."""
        self._show(f"{self.done}/{self.total} {text}" if self.total > 1 else text)

    def end(self) -> None:
        """A worker that outlives its run shows nothing more."""
        self._show("")
        self._show = _silent
