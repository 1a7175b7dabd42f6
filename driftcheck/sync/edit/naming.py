"""Replace one CRD's name with another's, however a chart spells it: in a file's name, a value's key or a comment."""

import re
from collections.abc import Iterator

from driftcheck.normalizer.definition import Crd

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z0-9]+")


class Renamer:
    """A function that replaces each spelling of the old CRD's names in a text with the new CRD's."""

    def __init__(self, old: Crd, new: Crd) -> None:
        pairs = [(old.group, new.group), *zip(_spellings(old), _spellings(new), strict=True)]
        self._names = {before: after for before, after in reversed(pairs) if before}
        self._group = old.group
        longest_first = sorted(self._names, key=len, reverse=True)
        self._pattern = re.compile("|".join(map(_whole_word_pattern, longest_first)))

    def __call__(self, text: str) -> str:
        return self._pattern.sub(lambda found: self._names[found[0]], text)

    def mentions_old(self, text: str) -> bool:
        """Return whether the text names the old CRD, and not just its group."""
        return any(found != self._group for found in self._pattern.findall(text))


def _whole_word_pattern(name: str) -> str:
    before = "" if name[0].isupper() else "(?<![A-Za-z])"
    return f"{before}{re.escape(name)}(?![a-z])"


def _spellings(crd: Crd) -> Iterator[str]:
    """Yield a CRD's plural and kind in each casing. Every CRD gives as many, so that they pair up."""
    names = crd.spec["names"]
    kind, plural = names.get("kind", ""), names.get("plural", "")
    shared = next(size for size in range(len(kind), -1, -1) if plural.startswith(kind[:size].lower()))
    for name in (kind[:shared] + plural[shared:], kind):
        first, *rest = _WORD.findall(name) or [""]
        yield from (name.lower(), name, first.lower() + "".join(rest))
        yield from (sign.join([first, *rest]).lower() for sign in "-_")
