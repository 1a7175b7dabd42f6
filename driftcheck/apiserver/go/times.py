"""Parse durations, dates and timestamps into nanoseconds, as Go does."""

import datetime
import re
from fractions import Fraction

SECOND = 10**9
_INT64 = 2**63
_UNITS = {"ns": 1, "us": 1000, "µs": 1000, "μs": 1000, "ms": 10**6, "s": SECOND, "m": 60 * SECOND, "h": 3600 * SECOND}
_TERM = r"([0-9]++\.?+[0-9]*+|\.[0-9]++)(ns|us|µs|μs|ms|s|m|h)"
_WORDS = {
    r"ns|nano.*": 1,
    r"us|µs|micro.*": 1000,
    r"ms|milli.*": 10**6,
    r"s|sec.*": SECOND,
    r"m|min.*": 60 * SECOND,
    r"h|hr|hour.*": 3600 * SECOND,
    r"d|day.*": 86400 * SECOND,
    r"w|wk|week.*": 7 * 86400 * SECOND,
}
_DAYS_IN_400_YEARS = 146097
_EPOCH = datetime.date(1970, 1, 1)


def parse_duration(text: str) -> int:
    """Parse a duration as time.ParseDuration does."""
    if not re.fullmatch(rf"[-+]?(0|(?>{_TERM})+)", text):
        raise ValueError(f"{text!r} is not a duration")
    total = sum(int(Fraction(number) * _UNITS[unit]) for number, unit in re.findall(_TERM, text))
    total = -total if text.startswith("-") else total
    if not -_INT64 <= total < _INT64:
        raise ValueError(f"the duration {text!r} is too long")
    return total


def parse_loose_duration(text: str) -> int:
    """Parse the format `duration`: Go's syntax, or any text with a number and a unit in it, as in `3 days`."""
    try:
        return parse_duration(text)
    except ValueError:
        terms = re.findall(r"(?<![0-9])([0-9]++)[ \t\n\f\r]*+([A-Za-zµ]+)", text)
        parts = [
            int(number) * length
            for number, word in terms
            for pattern, length in _WORDS.items()
            if re.fullmatch(pattern, word.lower())
        ]
        if not parts or any(int(number) >= _INT64 for number, _ in terms):
            raise
        return (sum(parts) + _INT64) % (2 * _INT64) - _INT64


def parse_date(text: str) -> int:
    """Parse YYYY-MM-DD into nanoseconds since 1970."""
    found = re.fullmatch(r"([0-9]{4})-([0-9]{2})-([0-9]{2})", text)
    if not found:
        raise ValueError(f"{text!r} is not a date")
    year, month, day = map(int, found.groups())
    # Python has no year 0, and the calendar repeats every 400 years.
    days = (datetime.date(year or 400, month, day) - _EPOCH).days - (0 if year else _DAYS_IN_400_YEARS)
    return days * 86400 * SECOND


def parse_timestamp(text: str) -> int:
    """Parse an RFC 3339 timestamp into nanoseconds since 1970, as time.Parse does."""
    clock = r"([01]?[0-9]|2[0-3]):([0-5][0-9]):([0-5][0-9])(?:[.,]([0-9]+))?"
    found = re.fullmatch(rf"(.{{10}})T{clock}(?:Z|([-+])([01][0-9]|2[0-4]):([0-5][0-9]|60))", text)
    if not found:
        raise ValueError(f"{text!r} is not a timestamp")
    day, hour, minute, second, fraction, sign, zone_hours, zone_minutes = found.groups("0")
    offset = (int(zone_hours) * 60 + int(zone_minutes)) * (-60 if sign == "-" else 60)
    seconds = int(hour) * 3600 + int(minute) * 60 + int(second) - offset
    return parse_date(day) + seconds * SECOND + int(fraction[:9].ljust(9, "0"))
