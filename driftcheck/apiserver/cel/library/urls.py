"""URLs."""

import re
from collections.abc import Callable
from typing import Any
from urllib.parse import quote, unquote, unquote_plus, unquote_to_bytes

from driftcheck.apiserver.go import parses, urls


def _url(text: str) -> str:
    scheme = urls.url(text).scheme
    return scheme + text[len(scheme) :]


def _host_and_port(text: str) -> tuple[str, str]:
    host, port = unquote(urls.url(text).host), ""
    if found := re.fullmatch(r"(.*):([0-9]*)", host):
        host, port = found.groups()
    return host[1:-1] if host.startswith("[") and host.endswith("]") else host, port


def _escaped_path(text: str) -> str:
    path = urls.url(text).path
    if re.fullmatch(r"[-\w.~/!$&'()*+,;=:@\[\]%]*", path, re.A):
        return path
    return quote(unquote_to_bytes(path), safe="$&+,/:;=@")


def _query(text: str) -> dict[str, list[str]]:
    query: dict[str, list[str]] = {}
    for pair in urls.url(text).query.split("&"):
        if pair and ";" not in pair and not re.search(urls.BAD_ESCAPE, pair):
            key, _, value = pair.partition("=")
            query.setdefault(unquote_plus(key), []).append(unquote_plus(value))
    return query


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "url": _url,
    "isURL": parses(urls.request_uri),
    "getScheme": lambda url: urls.url(url).scheme,
    "getHost": lambda url: unquote(urls.url(url).host),
    "getHostname": lambda url: _host_and_port(url)[0],
    "getPort": lambda url: _host_and_port(url)[1],
    "getEscapedPath": _escaped_path,
    "getQuery": _query,
}
