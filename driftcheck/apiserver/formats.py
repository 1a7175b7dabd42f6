"""The string formats that the API server enforces. It ignores all others."""

import datetime
import ipaddress
import re
from collections.abc import Callable
from typing import NamedTuple

from driftcheck.model import Schema

DNS_LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
DNS_SUBDOMAIN = rf"{DNS_LABEL}(\.{DNS_LABEL})*"


class Format(NamedTuple):
    accepts: Callable[[str], object]
    example: str
    within: str | None = None
    """A format that accepts all that this one does."""


def enforced(node: Schema) -> str | None:
    name = node.get("format", "").replace("-", "")
    return name if name in FORMATS and node.get("type", "string") == "string" else None


def _like(pattern: str, longest: int = 100_000_000) -> Callable[[str], object]:
    return lambda text: len(text) <= longest and re.fullmatch(pattern, text)


def _parses(parse: Callable[[str], object], only_with: str) -> Callable[[str], bool]:
    def accepts(text: str) -> bool:
        try:
            parse(text)
        except ValueError:
            return False
        return re.search(only_with, text) is not None

    return accepts


def _uuid(version: str, variant: str = "[0-9a-f]") -> Callable[[str], object]:
    digit = "[0-9a-f]"
    return _like(rf"(?i){digit}{{8}}-?{digit}{{4}}-?{version}{digit}{{3}}-?{variant}{digit}{{3}}-?{digit}{{12}}")


def _isbn(text: str, length: int) -> bool:
    digits = re.sub(r"[\s-]", "", text)
    if not re.fullmatch(r"[0-9]{9}[0-9X]" if length == 10 else r"[0-9]{13}", digits):
        return False
    numbers = [10 if digit == "X" else int(digit) for digit in digits]
    weights = range(1, 11) if length == 10 else [1, 3] * 7
    return (
        sum(number * weight for number, weight in zip(numbers, weights, strict=False)) % (11 if length == 10 else 10)
        == 0
    )


def _credit_card(text: str) -> bool:
    digits = [int(digit) for digit in re.sub(r"[^0-9]", "", text)][::-1]
    luhn = sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])
    return 13 <= len(digits) <= 16 and luhn % 10 == 0


_date = _parses(datetime.date.fromisoformat, r"^\d{4}-\d\d-\d\d$")
_time = _like(r"([01]\d|2[0-3]):[0-5]\d:[0-5]\d(.\d+)?(z|[+-]\d\d:\d\d)")
_UNITS = r"ns|nano\w*|us|µs|micro\w*|ms|milli\w*|s|sec\w*|m|min\w*|h|hr|hour\w*|d|day\w*|w|wk|week\w*"
_BYTE = r"(25[0-5]|2[0-4]\d|1?\d?\d)"

FORMATS = {
    "bsonobjectid": Format(_like(r"[0-9a-fA-F]{24}"), "507f1f77bcf86cd799439011"),
    "uri": Format(_like(r"\*|(/|[a-zA-Z][a-zA-Z0-9+.-]*:)[^\x00-\x1f\x7f]*"), "https://example.com/a"),
    "email": Format(_like(r"[^@\s<>]+@[^@\s<>]+|[^<>]*<[^@\s<>]+@[^@\s<>]+>"), "a@example.com"),
    "hostname": Format(
        _like(r"[^\W_]-?[^\W_]{0,62}|([^\W_]([\w-]{0,61}[^\W_])?\.)+[^\W\d_]{2,63}", 255), "example.com"
    ),
    "ipv4": Format(_parses(ipaddress.ip_address, r"\."), "192.0.2.1"),
    "ipv6": Format(_parses(ipaddress.ip_address, r"^[^%]*:[^%]*$"), "2001:db8::1"),
    "cidr": Format(_parses(ipaddress.ip_interface, r"/\d+$"), "192.0.2.0/24"),
    "mac": Format(
        _like(r"(?i)[0-9a-f]{2}([:-][0-9a-f]{2}){5}(([:-][0-9a-f]{2}){2})*|[0-9a-f]{4}(\.[0-9a-f]{4}){2,9}", 59),
        "00:00:5e:00:53:01",
    ),
    "uuid": Format(_uuid("[0-9a-f]"), "00000000-0000-1000-0000-000000000000"),
    "uuid3": Format(_uuid("3"), "00000000-0000-3000-8000-000000000000", "uuid"),
    "uuid4": Format(_uuid("4", "[89ab]"), "00000000-0000-4000-8000-000000000000", "uuid"),
    "uuid5": Format(_uuid("5", "[89ab]"), "00000000-0000-5000-8000-000000000000", "uuid"),
    "isbn": Format(lambda text: _isbn(text, 10) or _isbn(text, 13), "0321751043"),
    "isbn10": Format(lambda text: _isbn(text, 10), "0321751043", "isbn"),
    "isbn13": Format(lambda text: _isbn(text, 13), "978-0321751041", "isbn"),
    "creditcard": Format(_credit_card, "4111111111111111"),
    "ssn": Format(_like(r"\d{3}[- ]\d{2}[- ]\d{4}"), "000-00-0000"),
    "hexcolor": Format(_like(r"#?([0-9a-fA-F]{3}){1,2}"), "#ffffff"),
    "rgbcolor": Format(_like(rf"rgb\(\s*{_BYTE}\s*,\s*{_BYTE}\s*,\s*{_BYTE}\s*\)"), "rgb(0,0,0)"),
    "byte": Format(_like(r"(?=.)([A-Za-z0-9+/]{4})*+([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?"), "YQ=="),
    "date": Format(_date, "2001-02-03"),
    "datetime": Format(
        lambda text: _date(text[:10]) and text[10:11] in "Tt" and _time(text[11:].lower()), "2001-02-03T04:05:06Z"
    ),
    "duration": Format(
        lambda text: text in ("0", "+0", "-0") or re.search(rf"(?i)\d\.?\s*({_UNITS})(?![a-zµ])", text), "1s"
    ),
    "k8sshortname": Format(_like(DNS_LABEL, 63), "a-b", "k8slongname"),
    "k8slongname": Format(_like(DNS_SUBDOMAIN, 253), "a.b"),
}
LENGTHS = {
    **dict.fromkeys(("uuid", "uuid3", "uuid4", "uuid5"), (32, 36)),
    "bsonobjectid": (24, 24),
    "date": (10, 10),
    "hostname": (1, 255),
    "ipv4": (7, 45),
    "ipv6": (2, 45),
    "cidr": (4, 49),
    "k8sshortname": (1, 63),
    "k8slongname": (1, 253),
}
"""The shortest and longest string of the formats that have both. No format accepts an empty one."""
