"""Parse URLs as Go's net/url does."""

import re
from typing import NamedTuple

from driftcheck.apiserver.go import net

BAD_ESCAPE = r"%(?![0-9a-fA-F]{2})"
_HOST = r"""([-\w.~!$&'()*+,;=:\[\]<>"]|[^\x00-\x7f]|%25|%[89a-fA-F][0-9a-fA-F])*"""
_USER = r"([-\w.:~!$&'()*+,;=@]|%[0-9a-fA-F]{2})*"


class UrlParts(NamedTuple):
    """The parts of a URL, each as written, so still escaped."""

    scheme: str = ""
    host: str = ""
    path: str = ""
    query: str = ""


def parse_request_uri(text: str) -> UrlParts:
    """Parse an absolute URL or path as ParseRequestURI does, to which `#` is a character like any other."""
    return _parse(text, is_request=True)


def parse_url(text: str) -> UrlParts:
    """Parse a URL as url.Parse does, if ParseRequestURI accepts it too."""
    parse_request_uri(text)
    text, _, fragment = text.partition("#")
    _check_escapes(fragment)
    return _parse(text, is_request=False)


def _parse(text: str, *, is_request: bool) -> UrlParts:
    if text == "*":
        return UrlParts(path=text)
    found = re.fullmatch(r"(?:([a-zA-Z][-a-zA-Z0-9+.]*):|(?=/))([^?]*)\??(.*)", text, re.S)
    if not found or re.search(r"[\x00-\x1f\x7f]", text):
        raise ValueError(f"{text!r} is not an absolute URL or path")
    scheme, path, query = found.groups("")
    host = ""
    if not path.startswith("/"):
        path = ""  # It is opaque, as in mailto:a@example.com.
    elif path.startswith("//") and (scheme or not (is_request or path.startswith("///"))):
        authority, slash, rest = path[2:].partition("/")
        user, _, host = authority.rpartition("@")
        if not re.fullmatch(_USER, user, re.A) or not _is_host(host):
            raise ValueError(f"{text!r} has an invalid host or user")
        path = slash + rest
    _check_escapes(path)
    return UrlParts(scheme.lower(), host, path, query)


def _is_host(host: str) -> bool:
    if "[" not in host:
        _, colon, port = host.rpartition(":")
        return bool(re.fullmatch(_HOST, host, re.A) and (not colon or re.fullmatch(r"[0-9]*", port)))
    found = re.fullmatch(r"(?s:.*)\[([^%\[]*)(?:%25(.+))?\](:[0-9]*)?", host)
    zone = re.sub(r"%(20|2[de]|3[0-9]|[46][1-9a-f]|[57][0-9a]|5f|7e)", "a", found[2] or "", flags=re.I) if found else ""
    return bool(found and net.parse_address(found[1]).version == 6 and re.fullmatch(_HOST, zone, re.A))


def _check_escapes(text: str) -> None:
    if re.search(BAD_ESCAPE, text):
        raise ValueError(f"{text!r} has an invalid escape")
