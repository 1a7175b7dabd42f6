"""Chart, release and Kubernetes versions."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from driftcheck.errors import CheckError

if TYPE_CHECKING:
    from semver import Version

DEFAULT_KUBE_VERSION = "1.34.3"
KubeVersion = tuple[int, int]

_COMPARISONS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_TERM = re.compile(r"\s*(>=|<=|==|!=|[<>=~^])?\s*v?([0-9xX*][^\s,]*)[\s,]*")


def kube_minor(text: str) -> KubeVersion:
    match = re.fullmatch(r"v?(\d{1,3})\.(\d{1,3})(\.\d+)?([-+][\w.+-]*)?", text)
    if not match:
        raise CheckError(f"{text!r} is not a Kubernetes version. Write it as 1.31 or 1.31.4.")
    return int(match[1]), int(match[2])


def parse(text: str) -> Version | None:
    """Helm's loose SemVer: a leading `v` and missing parts are allowed."""
    from semver import Version

    try:
        return Version.parse(text.removeprefix("v"), optional_minor_and_patch=True)
    except ValueError:
        return None


def split_tag(tag: str) -> tuple[str, str]:
    """A tag such as operator-v1.2.3 has its version after a prefix that its siblings share."""
    start = next((index for index, letter in enumerate(tag) if letter.isdigit() and parse(tag[index:])), 0)
    prefix = tag[:start].removesuffix("v")
    return prefix, tag.removeprefix(prefix)


def spellings(text: str) -> tuple[str, str]:
    """A version as written, then with or without a leading `v`."""
    return text, text[1:] if text.startswith("v") else "v" + text


def newest_first(texts: Iterable[str], *, prereleases: bool = False) -> list[str]:
    """Sorted by SemVer, without those that are not versions."""
    known = [(version, text) for text in set(texts) if (version := parse(text)) is not None]
    return [text for version, text in sorted(known, reverse=True) if prereleases or not version.prerelease]


def older(texts: Iterable[str], than: str) -> list[str]:
    """The stable versions before `than`, newest first."""
    limit = parse(than)
    return [text for text in newest_first(texts) if limit is not None and limit > (parse(text) or limit)]


def in_range(texts: Iterable[str], constraint: str) -> list[str]:
    """Newest first. As in Helm, prereleases count only where the range names one."""
    alternatives = [_terms(part, constraint) for part in constraint.split("||")]
    ordered = newest_first(texts, prereleases=bool(re.search(r"\d-\w", constraint)))
    return [
        text
        for text in ordered
        if (version := parse(text)) is not None and any(all(term(version) for term in terms) for terms in alternatives)
    ]


def _terms(part: str, constraint: str) -> list[Callable[[Version], bool]]:
    part = re.sub(r"(\S+) - (\S+)", r">=\1 <=\2", part)
    terms = [_term(match[1] or "=", match[2]) for match in _TERM.finditer(part)]
    if not terms or _TERM.sub("", part) or None in terms:
        raise CheckError(f"{constraint!r} is not a version range. Write it as '>=2.0.0', '>=2.1 <3' or '2.14.x'.")
    return [term for term in terms if term]


def _term(sign: str, text: str) -> Callable[[Version], bool] | None:
    stem = re.sub(r"(^|\.)[xX*].*", "", text)
    if not stem:
        return lambda _: True
    low = parse(stem)
    if low is None:
        return None
    given = min(stem.count(".") + 1, 3)
    if given == 3 and sign in _COMPARISONS:
        return lambda version: bool(_COMPARISONS[sign](version, low))
    # A partial version stands for all that start with it.
    fixed = {"~": min(given, 2), "^": 1 if low.major else min(given, 2)}.get(sign, given)

    def within(version: Version) -> bool:
        return version >= low and version.to_tuple()[:fixed] == low.to_tuple()[:fixed]

    tests: dict[str, Callable[[Version], bool]] = {
        ">=": lambda version: version >= low,
        "<": lambda version: version < low,
        ">": lambda version: version > low and not within(version),
        "<=": lambda version: version < low or within(version),
        "!=": lambda version: not within(version),
    }
    return tests.get(sign, within)
