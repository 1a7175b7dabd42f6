"""The string formats that the API server enforces. It ignores all others, k8s-short-name and k8s-long-name too."""

import re
from collections.abc import Callable
from typing import NamedTuple

from driftcheck.apiserver import patterns
from driftcheck.apiserver.go import mail, net, parses, times, urls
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


def _like(pattern: str) -> Callable[[str], object]:
    return lambda text: re.fullmatch(pattern, text, re.A)


def _uuid(version: str, variant: str = "[0-9a-f]") -> Callable[[str], object]:
    digit = "[0-9a-f]"
    return _like(rf"(?i){digit}{{8}}-?{digit}{{4}}-?{version}{digit}{{3}}-?{variant}{digit}{{3}}-?{digit}{{12}}")


def _isbn(text: str, length: int) -> bool:
    digits = re.sub(r"[ \t\n\f\r-]", "", text)
    if not re.fullmatch(r"[0-9]{9}[0-9X]" if length == 10 else r"[0-9]{13}", digits):
        return False
    numbers = [10 if digit == "X" else int(digit) for digit in digits]
    weights = range(1, 11) if length == 10 else [1, 3] * 7
    return (
        sum(number * weight for number, weight in zip(numbers, weights, strict=False)) % (11 if length == 10 else 10)
        == 0
    )


def _credit_card(text: str) -> bool:
    number = re.sub(r"[^0-9]", "", text)
    if not re.fullmatch(_CARD, number):
        return False
    digits = [int(digit) for digit in reversed(number)]
    return (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0


def _hostname(text: str) -> bool:
    """Any letter or symbol will do, but a name without dots can have a dash only as its second character."""
    sign = r"0-9\pL\pS"
    pattern = rf"^([{sign}]-?[{sign}]*|([{sign}]([-{sign}]*[{sign}])?\.)+\pL\pL+)$"
    data = text.encode(errors="replace")
    return len(data) <= 255 and max(map(len, data.split(b"."))) <= 63 and patterns.matches(pattern, text)


def _date_time(text: str) -> bool:
    """The server does not look past a second T."""
    day, clock, *_ = (*text.lower().split("t", 2), "")
    return _date(day) and bool(_clock(clock))


_address, _prefix, _date = parses(net.address), parses(net.prefix), parses(times.date)
_clock = _like(r"([01]\d|2[0-3]):[0-5]\d:[0-5]\d(.\d+)?(z|[+-]\d\d:\d\d)")
_CARD = r"4.{12}(...)?|5[1-5].{14}|6(011|5..).{12}|3[47].{13}|3(0[0-5]|[68].).{11}|(2131|1800|35...).{11}"
_BYTE = r"[ \t\n\f\r]*(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)[ \t\n\f\r]*"
_OCTET = "[0-9a-fA-F]{2}"

FORMATS = {
    "bsonobjectid": Format(_like(r"[0-9a-fA-F]{24}"), "507f1f77bcf86cd799439011"),
    "uri": Format(parses(urls.request_uri), "https://example.com/a"),
    "email": Format(mail.is_address, "a@example.com"),
    "hostname": Format(_hostname, "example.com"),
    "ipv4": Format(lambda text: "." in text and _address(net.without_leading_zeros(text)), "192.0.2.1"),
    "ipv6": Format(lambda text: ":" in text and _address(text), "2001:db8::1"),
    "cidr": Format(lambda text: _prefix(net.without_leading_zeros(text)), "192.0.2.0/24"),
    "mac": Format(
        _like(
            rf"{_OCTET}([:-]){_OCTET}((\1{_OCTET}){{4}}|(\1{_OCTET}){{6}}|(\1{_OCTET}){{18}})"
            rf"|({_OCTET * 2}\.){{2,3}}{_OCTET * 2}|({_OCTET * 2}\.){{9}}{_OCTET * 2}"
        ),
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
    "rgbcolor": Format(_like(rf"rgb\({_BYTE},{_BYTE},{_BYTE}\)"), "rgb(0,0,0)"),
    "byte": Format(_like(r"(?=.)([A-Za-z0-9+/]{4})*+([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?"), "YQ=="),
    "date": Format(_date, "2001-02-03"),
    "datetime": Format(_date_time, "2001-02-03T04:05:06Z"),
    "duration": Format(parses(times.loose_duration), "1s"),
}
LENGTHS = {
    **dict.fromkeys(("uuid", "uuid3", "uuid4", "uuid5"), (32, 36)),
    "bsonobjectid": (24, 24),
    "date": (10, 10),
    "hostname": (1, 255),
    "ipv6": (2, 45),
}
"""The shortest and longest string of the formats that have both. No format accepts an empty one."""
