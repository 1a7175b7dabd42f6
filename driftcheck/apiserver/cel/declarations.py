"""The CEL functions and macros that each version of Kubernetes declares."""

from __future__ import annotations

import re
from functools import cache
from typing import NamedTuple

from driftcheck.apiserver.cel.types import Type
from driftcheck.versions import KubeVersion


class CelEnvironment(NamedTuple):
    """The Kubernetes that compiles an expression, and whether the expression is stored there already."""

    kube: KubeVersion
    is_stored: bool = False
    """The installed CRD already has an expression with this text."""

    def has(self, minor: int) -> bool:
        """Tell whether the expression may use a feature that came with version 1.`minor`.

        A new expression may use only what the release before had too, so that the cluster can be rolled back.
        """
        return self.kube >= (1, minor if self.is_stored else minor + 1)


class Overload(NamedTuple):
    """One signature of a function."""

    is_method: bool
    params: tuple[Type, ...]
    """The target comes first."""
    result: Type


_NUMBERS = "int|uint|double"
_ORDERED = f"{_NUMBERS}|bool|string|bytes|timestamp|duration"
_COMPARISONS = "_<_|_<=_|_>_|_>=_"
_FORMATS = "|".join(
    f"format.{name}"
    for name in (
        *(f"dns{kind}{prefix}" for kind in ("1123Label", "1123Subdomain", "1035Label") for prefix in ("", "Prefix")),
        *("qualifiedName", "labelValue", "uri", "uuid", "byte", "date", "datetime"),
    )
)

# By the minor version that brought them. A line is: names, parameters > result, and what T stands for in turn.
# A method's name starts with a dot. A and B are any types.
_LIBRARIES = {
    0: f"""
        _?_:_ bool A A > A
        _&&_|_||_ bool bool > bool
        !_ bool > bool
        _==_|_!=_ A A > bool
        _+_ T T > T for bytes|{_NUMBERS}|duration|string
        _+_ list(A) list(A) > list(A)
        _+_ duration timestamp > timestamp
        _+_|_-_ timestamp duration > timestamp
        _-_ T T > T for {_NUMBERS}|duration
        _-_ timestamp timestamp > duration
        _*_|_/_ T T > T for {_NUMBERS}
        _%_ T T > T for int|uint
        -_ T > T for int|double
        {_COMPARISONS} T T > bool for {_ORDERED}
        _[_] list(A) int > A
        _[_] map(A,B) A > B
        @in A list(A) > bool
        @in A map(A,B) > bool
        size|.size T > int for bytes|list(A)|map(A,B)|string
        type A > type(A)
        dyn A > dyn
        bool T > bool for bool|string
        bytes T > bytes for bytes|string
        double T > double for {_NUMBERS}|string
        uint T > uint for {_NUMBERS}|string
        int T > int for {_NUMBERS}|string|duration|timestamp
        string T > string for {_ORDERED}
        duration T > duration for duration|int|string
        timestamp T > timestamp for timestamp|int|string
        .contains|.startsWith|.endsWith|.matches|matches string string > bool
        .getFullYear|.getMonth|.getDayOfYear|.getDayOfMonth|.getDate|.getDayOfWeek timestamp > int
        .getFullYear|.getMonth|.getDayOfYear|.getDayOfMonth|.getDate|.getDayOfWeek timestamp string > int
        .getHours|.getMinutes|.getSeconds|.getMilliseconds T > int for timestamp|duration
        .getHours|.getMinutes|.getSeconds|.getMilliseconds timestamp string > int
        .isSorted list(T) > bool for {_ORDERED}
        .min|.max list(T) > T for {_ORDERED}
        .sum list(T) > T for {_NUMBERS}|duration
        .indexOf|.lastIndexOf list(A) A > int
        .indexOf|.lastIndexOf string string > int
        .indexOf|.lastIndexOf string string int > int
        .charAt|.substring string int > string
        .substring string int int > string
        .lowerAscii|.upperAscii|.trim string > string
        .replace string string string > string
        .replace string string string int > string
        .split|.findAll string string > list(string)
        .split|.findAll string string int > list(string)
        .find string string > string
        .join list(string) > string
        .join list(string) string > string
        url string > URL
        isURL string > bool
        .getScheme|.getHost|.getHostname|.getPort|.getEscapedPath URL > string
        .getQuery URL > map(string,list(string))
    """,
    28: f"""
        {_COMPARISONS} int T > bool for uint|double
        {_COMPARISONS} uint T > bool for int|double
        {_COMPARISONS} double T > bool for int|uint
        optional.of|optional.ofNonZeroValue A > optional(A)
        optional.none > optional(A)
        .value optional(A) > A
        .hasValue optional(A) > bool
        .or optional(A) optional(A) > optional(A)
        .orValue optional(A) A > A
        _[?_] T int > optional(A) for list(A)|optional(list(A))
        _[?_] T A > optional(B) for map(A,B)|optional(map(A,B))
        _[_] optional(list(A)) int > optional(A)
        _[_] optional(map(A,B)) A > optional(B)
        quantity string > Quantity
        isQuantity string > bool
        sign|.asInteger Quantity > int
        .isInteger Quantity > bool
        .asApproximateFloat Quantity > double
        .isGreaterThan|.isLessThan Quantity Quantity > bool
        .compareTo Quantity Quantity > int
        .add|.sub Quantity T > Quantity for Quantity|int
    """,
    29: """
        .format string list(dyn) > string
        strings.quote string > string
        sets.contains|sets.equivalent|sets.intersects list(A) list(A) > bool
    """,
    30: """
        ip string > IP
        cidr string > CIDR
        isIP|isCIDR|ip.isCanonical string > bool
        string T > string for IP|CIDR
        .family IP > int
        .isUnspecified|.isLoopback|.isLinkLocalMulticast|.isLinkLocalUnicast|.isGlobalUnicast IP > bool
        .containsIP CIDR T > bool for string|IP
        .containsCIDR CIDR T > bool for string|CIDR
        .ip CIDR > IP
        .masked CIDR > CIDR
        .prefixLength CIDR > int
    """,
    31: f"""
        {_FORMATS} > Format
        format.named string > optional(Format)
        .validate Format string > optional(list(string))
    """,
    33: """
        semver string > Semver
        semver string bool > Semver
        isSemver string > bool
        isSemver string bool > bool
        .isGreaterThan|.isLessThan Semver Semver > bool
        .compareTo Semver Semver > int
        .major|.minor|.patch Semver > int
    """,
    34: f"""
        .slice list(A) int int > list(A)
        .flatten list(list(A)) > list(A)
        .flatten list(dyn) int > list(dyn)
        .sort list(T) > list(T) for {_ORDERED}
        .@sortBy list(A) list(T) > list(A) for {_ORDERED}
        .reverse|.distinct list(A) > list(A)
        lists.range int > list(int)
    """,
}
# These came with an update of the CEL library, so 1.33 did not hold them back for a release.
_FROM_1_33_AT_ONCE = """
    .first|.last list(A) > optional(A)
    optional.unwrap|.unwrapOpt list(optional(A)) > list(A)
"""
OPTIONALS_SINCE, KEYWORD_FIELDS_SINCE = 28, 31


def macro_since(name: str, variables: int) -> int:
    """Return the minor version of Kubernetes that brought a macro with this many variables."""
    since = {"optMap": OPTIONALS_SINCE, "optFlatMap": OPTIONALS_SINCE, "sortBy": 34}
    return 32 if variables == 2 else since.get(name, 0)


@cache
def declared_functions(environment: CelEnvironment) -> dict[str, list[Overload]]:
    """Return the overloads of each function that the environment has, by name."""
    texts = [text for minor, text in _LIBRARIES.items() if environment.has(minor)]
    if environment.kube >= (1, 33):
        texts.append(_FROM_1_33_AT_ONCE)
    found: dict[str, list[Overload]] = {}
    for line in filter(str.strip, "".join(texts).splitlines()):
        declaration, _, choices = line.partition(" for ")
        names, *params, _, result = declaration.split()
        for choice in choices.split("|"):
            *taken, given = (_parse_type(re.sub(r"\bT\b", choice, text)) for text in (*params, result))
            for name in re.split(r"(?<!\|)\|(?!\|)", names):
                found.setdefault(name.removeprefix("."), []).append(Overload(name[0] == ".", tuple(taken), given))
    return found


@cache
def _parse_type(text: str) -> Type:
    name, _, inner = text.partition("(")
    if not inner:
        return Type(f"?{name}" if len(name) == 1 else name)
    return Type(name, tuple(map(_parse_type, inner[:-1].split(",", 1) if name == "map" else [inner[:-1]])))
