"""The config's [[mirror]] entries, which say where an address is really fetched from."""

from collections.abc import Iterable
from typing import NamedTuple

from driftcheck.runtime.access import url_origin, without_user


class Mirror(NamedTuple):
    """An address that starts with `original` is fetched from `replacement`."""

    original: str
    replacement: str


def find_mirrored(mirrors: Iterable[Mirror], address: str) -> str | None:
    """Return an address at the mirror with the longest match, or None if no mirror has it.

    The user, password and query are left out, because they may be the original's credentials.
    """
    bare = without_user(address).partition("?")[0]
    for original, replacement in sorted(mirrors, key=lambda each: -len(each.original)):
        if not bare.startswith(original):
            continue
        if len(replacement) > len(original) and bare.startswith(without_user(replacement)):
            return None  # The mirror lies below the original, and this is in it already.
        rest = bare.removeprefix(original)
        if original.endswith("/") or rest.startswith("/"):
            return f"{replacement.rstrip('/')}/{rest.lstrip('/')}"
        # A longer host name is another host, and must not be added to the mirror's.
        if not rest or (url_origin(original) == url_origin(bare) and replacement.count("/") > 2):
            return replacement + rest
    return None
