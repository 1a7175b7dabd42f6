"""Parse, sort and match the versions of charts, releases and Kubernetes."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

from driftcheck.errors import CheckError

if TYPE_CHECKING:
    from semver import Version

DEFAULT_KUBE_VERSION = "1.34.3"
KubeVersion = tuple[int, int]
NEWEST_KNOWN_KUBE: KubeVersion = (1, 36)
"""A later Kubernetes is judged as this one."""

_LONGEST_RANGE = 512
_WORDS = r"[0-9A-Za-z-]+(?:\.[0-9A-Za-z-]+)*"
_VERSION = re.compile(rf"v?([0-9]{{1,20}}(?:\.[0-9]{{1,20}}){{0,2}})((?:-{_WORDS})?(?:\+{_WORDS})?)")
_PARTIAL = rf"v?([0-9xX*]+(?:\.[0-9xX*]+){{0,2}})(-{_WORDS})?(?:\+{_WORDS})?"
_TERM = re.compile(rf"(!=|>=|=>|<=|=<|~>|==|[<>=~^])?\s*{_PARTIAL}(?:[\s,]+|$)")
_SYNONYMS = {"=>": ">=", "=<": "<=", "~>": "~", "==": "=", None: "="}


def parse_kube_version(text: str) -> KubeVersion:
    """Parse a Kubernetes version into its major and minor numbers, or raise CheckError."""
    match = re.fullmatch(r"v?(\d{1,3})\.(\d{1,3})(\.\d+)?([-+][\w.+-]*)?", text)
    if not match:
        raise CheckError(f"{text!r} is not a Kubernetes version. Write it as 1.31 or 1.31.4.")
    return int(match[1]), int(match[2])


def parse(text: str) -> Version | None:
    """Parse a version, or return None if the text is not one.

    This is Helm's loose SemVer: a leading `v`, leading zeros and missing parts are allowed.
    """
    from semver import Version  # noqa: PLC0415

    match = _VERSION.fullmatch(text)
    if not match or len(text) > _LONGEST_RANGE:
        return None
    numbers = ".".join(str(int(number)) for number in match[1].split("."))
    try:
        return Version.parse(numbers + match[2], optional_minor_and_patch=True)
    except ValueError:
        return None


def is_exact(text: str) -> bool:
    """Return whether the text names one version, with all three parts. `1.2` is a range."""
    return re.match(r"v?\d+\.\d+\.\d", text) is not None and parse(text) is not None


def is_placeholder(text: str) -> bool:
    """Return whether a version is 0.0.0 or the like, which stands in git until a release is built."""
    return re.fullmatch(r"v?0(\.0){0,2}([-+].*)?", text) is not None


def next_dev_version(text: str) -> str:
    """Return a development version that sorts after this one and before every later one."""
    version = parse(text)
    assert version is not None
    return f"{version.replace(build=None)}.dev" if version.prerelease else f"{version.bump_patch()}-0.dev"


def drop_build_ids(tags: Iterable[str]) -> list[str]:
    """Drop the tags that only look like versions: a commit id of digits, or a bare number beside real versions."""
    numbers = {tag: match[1] if (match := _VERSION.fullmatch(tag)) else "" for tag in tags}
    if any("." in number for number in numbers.values()):
        return [tag for tag, number in numbers.items() if not number.isdecimal()]
    return [tag for tag in numbers if not re.fullmatch(r"(?!20\d{6}$)\d{7,}", tag)]


def split_tag(tag: str) -> tuple[str, str]:
    """Split a tag into its prefix and its version, as operator-v1.2.3 into `operator-` and `v1.2.3`."""
    # The 2 of flux2-1.0.0 would also start a version, so one with a dot comes first.
    starts = (found.start() for sign in (r"\d+\.\d", r"\d") for found in re.finditer(rf"(?<!\d)(?<!\d\.){sign}", tag))
    start = next((index for index in starts if parse(tag[index:])), 0)
    prefix = tag[:start].removesuffix("v")
    return prefix, tag.removeprefix(prefix)


def spellings(text: str) -> tuple[str, str]:
    """Return both spellings of a version: as written, then with the leading `v` added or removed."""
    return text, text[1:] if text.startswith("v") else "v" + text


def newest_first(texts: Iterable[str], *, prereleases: bool = False) -> list[str]:
    """Sort versions by SemVer, newest first. Texts that are not versions are left out."""
    known = [(version, text) for text in set(texts) if (version := parse(text)) is not None]
    return [text for version, text in sorted(known, reverse=True) if prereleases or not version.prerelease]


def older_than(texts: Iterable[str], than: str) -> list[str]:
    """Return the stable versions before `than`, newest first."""
    limit = parse(than)
    return [text for text in newest_first(texts) if limit is not None and limit > (parse(text) or limit)]


def in_range(texts: Iterable[str], constraint: str) -> list[str]:
    """Return the versions that a range in Helm's dialect allows, newest first."""
    alternatives = [_parse_terms(part, constraint) for part in constraint.split("||")]
    return [
        text
        for text in newest_first(texts, prereleases=True)
        if (version := parse(text)) is not None and any(_satisfies_all(context, version) for context in alternatives)
    ]


class _RangeTerm(NamedTuple):
    """One comparison in a version range, such as `>=1.2`."""

    sign: str
    bound: Version
    """With zeros for the parts that were left open."""
    given: int
    """How many parts stand before the first open one."""


def _parse_terms(part: str, constraint: str) -> list[_RangeTerm]:
    """Parse one alternative of a version range. `constraint` is the whole range, for the error."""
    if len(constraint) > _LONGEST_RANGE:
        raise CheckError(f"A version range is longer than the limit of {_LONGEST_RANGE} characters.")
    refusal = CheckError(f"{constraint!r} is not a version range. Write it as '>=2.0.0', '>=2.1 <3' or '2.14.x'.")
    rest = re.sub(r"([^\s,]+)\s+-\s+", r">=\1 <=", part.strip())
    context: list[_RangeTerm] = []
    while rest or not context:
        match = _TERM.match(rest)
        if not match:
            raise refusal
        stem = re.sub(r"(^|\.)[xX*](\..*)?$", "", match[2])
        bound = parse((stem or "0") + (match[3] or ""))
        if bound is None:
            raise refusal
        context.append(_RangeTerm(_SYNONYMS.get(match[1], match[1]), bound, stem.count(".") + 1 if stem else 0))
        rest = rest[match.end() :]
    return context


def _satisfies_all(context: list[_RangeTerm], version: Version) -> bool:
    """Return whether a version meets every term. A prerelease counts only in an alternative that names one."""
    if version.prerelease and not any(term.bound.prerelease for term in context):
        return False
    return all(_satisfies(term, version) for term in context)


def _satisfies(term: _RangeTerm, version: Version) -> bool:
    """Return whether a version meets one term, as Helm decides it.

    Helm's oddities are kept: `>*`, `!=*` and `^*` take `*` for 0.0.0, and `~0.0.0` allows everything.
    """
    sign, bound, given = term
    ours, theirs = version.to_tuple()[:3], bound.to_tuple()[:3]
    is_partial = given in (1, 2)

    def shares_parts(parts: int) -> bool:
        return ours[:parts] == theirs[:parts]

    match sign:
        case ">=":
            return version >= bound
        case "<":
            return version < bound
        case ">":
            return version > bound and not (is_partial and shares_parts(given))
        case "<=":
            return version <= bound or (given < 3 and shares_parts(given or 2))
        case "!=" if is_partial:
            return not shares_parts(given) or (given == 2 and version.prerelease != bound.prerelease)
        case "!=":
            return version != bound
        case "^":
            first_nonzero = next((place for place, number in enumerate(theirs, 1) if number), given or 3)
            return version >= bound and shares_parts(first_nonzero)
        case "=" if given == 3:
            return version == bound
    return version >= bound and (shares_parts(min(given, 2)) or (given == 3 and not any(theirs)))
