"""Make HTTP requests, with limits on size, time and retries. requests is imported only when a connection is made."""

from __future__ import annotations

import io
import json
import re
import threading
import time
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import urljoin

from driftcheck import limits
from driftcheck.errors import CheckError, NotFoundError
from driftcheck.model import VERSION
from driftcheck.runtime.access import Access, redact, url_origin, without_user
from driftcheck.runtime.cache import Cache, digest
from driftcheck.runtime.log import debug
from driftcheck.runtime.memo import Memo
from driftcheck.runtime.progress import Progress

if TYPE_CHECKING:
    import requests

CHART_TYPES = "application/gzip,application/octet-stream"
"""What helm accepts for a chart. Some hosts send anything else a description of the file."""
PAST_LAST_PAGE = 422
"""GitHub's status for a page that is too deep in a list."""

_MOST_REDIRECTS = 10
_SECONDARY_LIMIT_SECONDS = 60
_PAGE = re.compile(rb"\s*(<!--.*?-->\s*)?(<!doctype html|<html|<head|<body|<form|<script)", re.I | re.S)


class Response(NamedTuple):
    """An HTTP response, read whole. The names of its headers are in lower case."""

    status: int
    headers: dict[str, str]
    body: bytes


class TransientError(CheckError):
    """The connection broke. The request may or may not have been carried out."""


class OfflineError(CheckError):
    """The cache lacks what --offline needs."""

    def __init__(self, what: str) -> None:
        super().__init__(f"{redact(what)} is not in the cache. Run once without --offline.")


class Http:
    """The run's HTTP client, with its cache."""

    def __init__(self, cache: Cache, progress: Progress, *, offline: bool) -> None:
        self.cache, self.progress, self.offline = cache, progress, offline
        self.memo = Memo()

    def get(self, url: str, access: Access, headers: dict[str, str] | None = None) -> Response:
        """GET a URL, asking the server whether the cached copy still holds. Offline, return the cached copy."""
        key = ["http", without_user(url), headers]
        saved = self.cache.get(key)
        head, _, body = (saved or b"{}\n").partition(b"\n")
        kept = json.loads(head)
        copy = Response(kept.pop("status", 200), kept, body) if saved else None
        del saved
        if self.offline:
            if copy is None:
                raise OfflineError(url)
            return copy
        # Last-Modified is not used: a change within the same second would go unseen.
        condition = {"If-None-Match": copy.headers["etag"]} if copy and "etag" in copy.headers else {}
        response = self.request("GET", url, access, (headers or {}) | condition)
        if copy and response.status == 304:
            return copy
        if response.status in (200, PAST_LAST_PAGE) and not _PAGE.match(response.body[:4096]):
            kept = {name: response.headers[name] for name in ("etag", "link") if name in response.headers}
            self.cache.put(key, json.dumps(kept | {"status": response.status}).encode() + b"\n" + response.body)
        return response

    def download(self, url: str, access: Access, expected: str | None = None, accept: str | None = None) -> bytes:
        """Download a file once in a run, and verify it if its digest is known.

        The server is asked even then, as it may have another file now.
        """

        def fetch() -> bytes:
            data = file_body(url, self.get(url, access, {"Accept": accept} if accept else None))
            return verify_digest(url, data, expected) if expected else data

        return self.memo.once(("download", url, expected), fetch)

    def request(
        self, method: str, url: str, access: Access, headers: dict[str, str] | None = None, body: Any = None
    ) -> Response:
        """Send a request, with redirects and retries.

        A POST is sent again only if the server said that it did nothing.
        """
        if access.is_ours:
            return self._send(method, url, access, headers or {}, body)
        if self.offline:
            raise OfflineError(url)
        waited = 0.0
        for attempt in range(limits.RETRIES + 1):
            is_last, backoff = attempt == limits.RETRIES, 0.25 * 2**attempt
            try:
                response = self._follow_redirects(method, url, access, headers or {}, body)
            except TransientError:
                if is_last or method == "POST":
                    raise
                wait: float | None = backoff
            else:
                wait = _retry_delay(response, backoff) if response.status < 500 or method != "POST" else None
                if is_last or wait is None or waited + wait > limits.LONGEST_WAIT_SECONDS:
                    break
            assert wait is not None
            waited += wait
            self.progress.step(f"waiting {wait:.0f} s for {url_origin(url)[1]}")
            time.sleep(wait)
        return response

    def _follow_redirects(self, method: str, url: str, access: Access, headers: dict[str, str], body: Any) -> Response:
        """Send a request and follow its redirects.

        Each hop gets only its own credentials, and a write keeps its body.
        """
        first = url
        for _ in range(_MOST_REDIRECTS):
            if url_origin(url)[0] not in (("https",) if url_origin(first)[0] == "https" else ("http", "https")):
                raise CheckError(f"{redact(first)} leads to {redact(url)}, which is not HTTPS.")
            allowed = access if url_origin(url) == url_origin(first) else access._replace(any_host=False)
            response = self._send(method, url, allowed, headers, body)
            if response.status not in (301, 302, 303, 307, 308) or "location" not in response.headers:
                return response
            url_origin(response.headers["location"])
            url = urljoin(url, response.headers["location"])
        raise CheckError(f"{redact(first)} redirects more than {_MOST_REDIRECTS} times.")

    def _send(self, method: str, url: str, access: Access, headers: dict[str, str], body: Any) -> Response:
        """Send one request, with no redirect or retry, and turn network failures into CheckError."""
        import requests  # noqa: PLC0415
        import urllib3  # noqa: PLC0415

        from driftcheck.runtime.transport import new_session  # noqa: PLC0415

        def authorize(prepared: requests.PreparedRequest) -> requests.PreparedRequest:
            # As a hook, this also keeps requests from adding credentials of its own from .netrc.
            if authorization := access.authorization_for(url):
                prepared.headers["Authorization"] = authorization
            return prepared

        shown, seconds = redact(url), limits.timeout_seconds()
        # Our own server is silent only while it works, on the processors that it shares with us.
        silence = seconds if access.is_ours else min(limits.STALL_SECONDS, seconds)
        encoding = "identity" if _is_archive(url) else "gzip"
        defaults = {"User-Agent": f"driftcheck/{VERSION}", "Accept-Encoding": encoding}
        scheme, tls = url_origin(url)[0], access._replace(home="", authorization=None)
        connection = self.memo.once(("client", threading.get_ident(), scheme, tls), lambda: new_session(scheme, tls))
        try:
            with connection.request(
                method,
                without_user(url),
                headers=defaults | headers,
                json=body,
                auth=authorize,
                stream=True,
                allow_redirects=False,
                timeout=silence,
                verify=False if access.is_unverified else access.ca_file,
                proxies={"http": "", "https": "", "all": ""} if access.is_ours else None,
            ) as answer:
                debug(f"{method} {shown}: {answer.status_code}")
                found = {name.lower(): value for name, value in answer.headers.items()}
                return Response(answer.status_code, found, _read_body(answer, shown, time.monotonic() + seconds))
        except (requests.Timeout, urllib3.exceptions.TimeoutError):
            stalled = TransientError if method == "POST" else CheckError
            raise stalled(f"{shown} stalled for {silence:g} s. Try again later.") from None
        except requests.exceptions.SSLError as error:
            raise CheckError(
                f"{shown} failed TLS: {_root_cause(error)}. For a private CA, set SSL_CERT_FILE."
            ) from None
        except (requests.ConnectionError, urllib3.exceptions.HTTPError) as error:
            raise TransientError(
                f"{shown} could not be fetched whole: {_root_cause(error)}. Check the address and the network."
            ) from None
        except (OSError, ValueError) as error:
            raise CheckError(
                f"{shown} could not be requested: {type(error).__name__}. Check the address and its credentials."
            ) from None


def verify_digest(url: str, data: bytes, expected: str) -> bytes:
    """Return the data if it has the expected digest, or raise CheckError."""
    if (found := digest(data)) != expected:
        raise CheckError(
            f"{redact(url)} has the digest {found}, but {expected} was promised. Try again, or tell its publisher."
        )
    return data


def file_body(url: str, response: Response) -> bytes:
    """Return the file in a response, or raise CheckError for an error status or an HTML page."""
    shown = redact(url)
    if response.status in (404, 410):
        raise NotFoundError(f"{shown} was not found (HTTP {response.status}). Check the address and the version.")
    if response.status in (401, 403):
        raise CheckError(f"{shown} refused access (HTTP {response.status}). Give credentials, as with helm repo add.")
    if response.status != 200:
        seconds = response.headers.get("retry-after")
        wait = "" if seconds is None else f" It asks for a wait of {seconds} s."
        raise CheckError(f"{shown} answered HTTP {response.status}.{wait} Try again later.")
    if _PAGE.match(response.body[:4096]):
        raise CheckError(
            f"{shown} answered with an HTML page, perhaps a login page. Give the raw file's address, or credentials."
        )
    return response.body


def _retry_delay(response: Response, backoff: float) -> float | None:
    """Return the seconds to wait before asking again, or None if a retry would not help."""
    status, headers = response.status, response.headers
    if status not in (403, 408, 429, 500, 502, 503, 504):
        return None
    if "retry-after" in headers:
        from urllib3.exceptions import InvalidHeader  # noqa: PLC0415
        from urllib3.util import Retry  # noqa: PLC0415

        try:
            return Retry().parse_retry_after(headers["retry-after"])
        except InvalidHeader:
            return backoff
    if headers.get("x-ratelimit-remaining") == "0" and status in (403, 429):
        reset = headers.get("x-ratelimit-reset", "")
        return max(int(reset) - time.time(), 0) + 1 if reset.isdecimal() else None
    if status in (403, 429) and b"secondary rate limit" in response.body:
        return _SECONDARY_LIMIT_SECONDS
    return None if status == 403 else backoff


def _read_body(answer: requests.Response, shown: str, deadline: float) -> bytes:
    """Read a response's body, within the limit on size and before the deadline."""
    too_large = CheckError(
        f"{shown} is larger than the limit of {limits.DOWNLOAD_BYTES // limits.MIB} MiB; {limits.HOW_TO_RAISE}."
    )
    if (answer.raw.length_remaining or 0) > limits.DOWNLOAD_BYTES:
        raise too_large
    data = io.BytesIO()
    while part := answer.raw.read1(256 * 1024, decode_content=not _is_archive(answer.url)):
        data.write(part)
        if data.tell() > limits.DOWNLOAD_BYTES:
            raise too_large
        if time.monotonic() > deadline:
            raise CheckError(
                f"{shown} took longer than the limit of {limits.timeout_seconds():g} s; DRIFTCHECK_TIMEOUT raises it."
            )
    return data.getvalue()


def _is_archive(url: str) -> bool:
    """Return whether a URL names a gzip file, which must not be decoded on the way.

    Some servers label an archive as gzip-encoded, but its digest is of the bytes as they are sent.
    """
    return re.search(r"\.t?gz($|\?)", url) is not None


def _root_cause(error: BaseException) -> str:
    """Return the message of the innermost error. The outer ones quote the URL, with its query."""
    while (inner := error.__cause__ or error.__context__) is not None:
        error = inner
    return str(error) or type(error).__name__
