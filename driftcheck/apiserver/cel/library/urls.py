"""CEL's functions for URLs."""

import re
from collections.abc import Callable
from typing import Any
from urllib.parse import quote, unquote, unquote_plus, unquote_to_bytes

from driftcheck.apiserver.go import as_predicate, urls


def _normalize_url(text: str) -> str:
    scheme = urls.parse_url(text).scheme
    return scheme + text[len(scheme) :]


def _split_host_and_port(text: str) -> tuple[str, str]:
    host, port = unquote(urls.parse_url(text).host), ""
    if found := re.fullmatch(r"(.*):([0-9]*)", host):
        host, port = found.groups()
    return host[1:-1] if host.startswith("[") and host.endswith("]") else host, port


def _escaped_path(text: str) -> str:
    path = urls.parse_url(text).path
    if re.fullmatch(r"[-\w.~/!$&'()*+,;=:@\[\]%]*", path, re.A):
        return path
    return quote(unquote_to_bytes(path), safe="$&+,/:;=@")


def _parse_query(text: str) -> dict[str, list[str]]:
    query: dict[str, list[str]] = {}
    for pair in urls.parse_url(text).query.split("&"):
        if pair and ";" not in pair and not re.search(urls.BAD_ESCAPE, pair):
            key, _, value = pair.partition("=")
            query.setdefault(unquote_plus(key), []).append(unquote_plus(value))
    return query


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "url": _normalize_url,
    "isURL": as_predicate(urls.parse_request_uri),
    "getScheme": lambda url: urls.parse_url(url).scheme,
    "getHost": lambda url: unquote(urls.parse_url(url).host),
    "getHostname": lambda url: _split_host_and_port(url)[0],
    "getPort": lambda url: _split_host_and_port(url)[1],
    "getEscapedPath": _escaped_path,
    "getQuery": _parse_query,
}
