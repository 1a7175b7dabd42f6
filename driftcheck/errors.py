"""The errors that users see, and helpers for wording them."""

from collections.abc import Iterable


class CheckError(Exception):
    """Something could not be checked. The message names the source, the cause and what to try."""


class NotFoundError(CheckError):
    """The thing that was asked for does not exist, as opposed to being out of reach."""


def did_you_mean(word: str, known: Iterable[str], closeness: float = 0.5) -> str:
    """Return a sentence that suggests the closest known word, or an empty string if none is close."""
    import difflib  # noqa: PLC0415

    close = difflib.get_close_matches(word, sorted(known), n=1, cutoff=closeness)
    return f" Did you mean {close[0]!r}?" if close else ""


def join_names(items: Iterable[str], most: int = 8) -> str:
    """Join the first `most` items with commas, and say how many more there are. No items give "none"."""
    names = list(items)
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest if names else "none"
