"""The string formats that the API server enforces. It ignores all others, k8s-short-name and k8s-long-name too."""

import operator
import re
from collections.abc import Callable
from typing import NamedTuple

from driftcheck.apiserver import patterns
from driftcheck.apiserver.go import as_predicate, mail, net, times, urls
from driftcheck.model import Schema

DNS_LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
DNS_SUBDOMAIN = rf"{DNS_LABEL}(\.{DNS_LABEL})*"


class StringFormat(NamedTuple):
    """A string format: its test, and an example that passes."""

    accepts: Callable[[str], object]
    example: str
    within: str | None = None
    """A format that accepts all that this one does."""


def enforced_format(node: Schema) -> str | None:
    """Return the name of the node's string format, or None if the server does not enforce it."""
    name = node.get("format", "").replace("-", "")
    return name if name in FORMATS and node.get("type", "string") == "string" else None


def _build_matcher(pattern: str) -> Callable[[str], object]:
    return lambda text: re.fullmatch(pattern, text, re.A)


def _build_uuid_matcher(version: str, variant: str = "[0-9a-f]") -> Callable[[str], object]:
    digit = "[0-9a-f]"
    return _build_matcher(
        rf"(?i){digit}{{8}}-?{digit}{{4}}-?{version}{digit}{{3}}-?{variant}{digit}{{3}}-?{digit}{{12}}"
    )


def _is_isbn(text: str, length: int) -> bool:
    digits = re.sub(r"[ \t\n\f\r-]", "", text)
    if not re.fullmatch(r"[0-9]{9}[0-9X]" if length == 10 else r"[0-9]{13}", digits):
        return False
    numbers = [10 if digit == "X" else int(digit) for digit in digits]
    weights, modulus = (range(1, 11), 11) if length == 10 else ([1, 3] * 7, 10)
    return sum(map(operator.mul, numbers, weights)) % modulus == 0


def _is_credit_card(text: str) -> bool:
    number = re.sub(r"[^0-9]", "", text)
    if not re.fullmatch(_CARD, number):
        return False
    digits = [int(digit) for digit in reversed(number)]
    return (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0


def _is_hostname(text: str) -> bool:
    """Test a hostname. Any letter or symbol will do, but without dots only the second character may be a dash."""
    sign = r"0-9\pL\pS"
    pattern = rf"^([{sign}]-?[{sign}]*|([{sign}]([-{sign}]*[{sign}])?\.)+\pL\pL+)$"
    data = text.encode(errors="replace")
    return len(data) <= 255 and max(map(len, data.split(b"."))) <= 63 and patterns.matches(pattern, text)


def _is_date_time(text: str) -> bool:
    """Test a date and time. The server does not look past a second T."""
    day, clock, *_ = (*text.lower().split("t", 2), "")
    return _date(day) and bool(_clock(clock))


_address, _prefix, _date = map(as_predicate, (net.parse_address, net.parse_prefix, times.parse_date))
_clock = _build_matcher(r"([01]\d|2[0-3]):[0-5]\d:[0-5]\d(.\d+)?(z|[+-]\d\d:\d\d)")
_CARD = r"4.{12}(...)?|5[1-5].{14}|6(011|5..).{12}|3[47].{13}|3(0[0-5]|[68].).{11}|(2131|1800|35...).{11}"
_BYTE = r"[ \t\n\f\r]*(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)[ \t\n\f\r]*"
_OCTET = "[0-9a-fA-F]{2}"

FORMATS = {
    "bsonobjectid": StringFormat(_build_matcher(r"[0-9a-fA-F]{24}"), "507f1f77bcf86cd799439011"),
    "uri": StringFormat(as_predicate(urls.parse_request_uri), "https://example.com/a"),
    "email": StringFormat(mail.is_address, "a@example.com"),
    "hostname": StringFormat(_is_hostname, "example.com"),
    "ipv4": StringFormat(lambda text: "." in text and _address(net.without_leading_zeros(text)), "192.0.2.1"),
    "ipv6": StringFormat(lambda text: ":" in text and _address(text), "2001:db8::1"),
    "cidr": StringFormat(lambda text: _prefix(net.without_leading_zeros(text)), "192.0.2.0/24"),
    "mac": StringFormat(
        _build_matcher(
            rf"{_OCTET}([:-]){_OCTET}((\1{_OCTET}){{4}}|(\1{_OCTET}){{6}}|(\1{_OCTET}){{18}})"
            rf"|({_OCTET * 2}\.){{2,3}}{_OCTET * 2}|({_OCTET * 2}\.){{9}}{_OCTET * 2}"
        ),
        "00:00:5e:00:53:01",
    ),
    "uuid": StringFormat(_build_uuid_matcher("[0-9a-f]"), "00000000-0000-1000-0000-000000000000"),
    "uuid3": StringFormat(_build_uuid_matcher("3"), "00000000-0000-3000-8000-000000000000", "uuid"),
    "uuid4": StringFormat(_build_uuid_matcher("4", "[89ab]"), "00000000-0000-4000-8000-000000000000", "uuid"),
    "uuid5": StringFormat(_build_uuid_matcher("5", "[89ab]"), "00000000-0000-5000-8000-000000000000", "uuid"),
    "isbn": StringFormat(lambda text: _is_isbn(text, 10) or _is_isbn(text, 13), "0321751043"),
    "isbn10": StringFormat(lambda text: _is_isbn(text, 10), "0321751043", "isbn"),
    "isbn13": StringFormat(lambda text: _is_isbn(text, 13), "978-0321751041", "isbn"),
    "creditcard": StringFormat(_is_credit_card, "4111111111111111"),
    "ssn": StringFormat(_build_matcher(r"\d{3}[- ]\d{2}[- ]\d{4}"), "000-00-0000"),
    "hexcolor": StringFormat(_build_matcher(r"#?([0-9a-fA-F]{3}){1,2}"), "#ffffff"),
    "rgbcolor": StringFormat(_build_matcher(rf"rgb\({_BYTE},{_BYTE},{_BYTE}\)"), "rgb(0,0,0)"),
    "byte": StringFormat(_build_matcher(r"(?=.)(?>[A-Za-z0-9+/]{4})*+([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?"), "YQ=="),
    "date": StringFormat(_date, "2001-02-03"),
    "datetime": StringFormat(_is_date_time, "2001-02-03T04:05:06Z"),
    "duration": StringFormat(as_predicate(times.parse_loose_duration), "1s"),
}
LENGTHS = {
    **dict.fromkeys(("uuid", "uuid3", "uuid4", "uuid5"), (32, 36)),
    "bsonobjectid": (24, 24),
    "date": (10, 10),
    "hostname": (1, 255),
    "ipv6": (2, 45),
}
"""The shortest and longest string of the formats that have both. No format accepts an empty one."""
