"""The one error that users see."""

from collections.abc import Iterable


class CheckError(Exception):
    """Something could not be checked. The message names the source, the cause and what to try."""


class NotFoundError(CheckError):
    """The thing asked for is not there, as opposed to being out of reach."""


def nearest(word: str, known: Iterable[str], closeness: float = 0.5) -> str:
    """A sentence that suggests the closest known word, or nothing."""
    import difflib

    close = difflib.get_close_matches(word, sorted(known), n=1, cutoff=closeness)
    return f" Did you mean {close[0]!r}?" if close else ""


def listing(items: Iterable[str], most: int = 8) -> str:
    names = list(items)
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest if names else "none"
