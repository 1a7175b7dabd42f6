"""A client for GitHub's REST API."""

import json
import os
import re
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any, TypeVar
from urllib.parse import urljoin, urlsplit

from driftcheck.errors import CheckError, NotFoundError
from driftcheck.runtime.access import Access, basic_auth, redact, url_origin
from driftcheck.runtime.http import PAST_LAST_PAGE, Http, Response, TransientError, file_body, verify_digest

PUBLIC_API = "https://api.github.com"
_HEADERS = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
_MOST_PAGES = 100
_SECONDS_BETWEEN_WRITES = 1

T = TypeVar("T")


class ForbiddenError(CheckError):
    """The token lacks a permission."""


class _UnprocessableError(CheckError):
    """GitHub answered HTTP 422. Among other things, that is its answer for a page that is too deep in a list."""


class _BarredError(ForbiddenError):
    """The token is refused whatever its permissions, as by an organization's IP allow list."""


def connect(http: Http, host: str | None = None) -> "GitHub":
    """Return the client for a host, with the token that is meant for it.

    The default is the workflow's, or github.com.
    """
    own = (os.environ.get("GITHUB_API_URL") or PUBLIC_API).rstrip("/")
    if host is None or urlsplit(own).netloc in (host, f"api.{host}"):
        api, token = own, os.environ.get("GITHUB_TOKEN") or os.environ.get("GH_TOKEN")
    else:
        api = PUBLIC_API if host == "github.com" else f"https://{host}/api/v3"
        token = os.environ.get("GH_ENTERPRISE_TOKEN") if os.environ.get("GH_HOST") == host != "github.com" else None
    return http.memo.once(("github", api), lambda: GitHub(http, api, (token or "").strip()))


class GitHub:
    """A client for one GitHub API. Calls go one at a time, as GitHub asks. Downloads do not wait for each other."""

    def __init__(self, http: Http, api: str, token: str) -> None:
        self.http, self.api, self.has_token = http, api, bool(token)
        self.git_authorization = basic_auth("x-access-token", token)
        self.is_app = token.startswith("ghs_")
        self.access = Access(api, f"Bearer {token}" if token else None)
        self._turn = threading.Lock()
        self._next_write = 0.0
        self._spent: CheckError | None = None

    @property
    def site(self) -> str:
        """The URL that its repositories are cloned from."""
        derived = "https://github.com" if self.api == PUBLIC_API else self.api.removesuffix("/api/v3")
        return os.environ.get("GITHUB_SERVER_URL") or derived

    def read_public(self, read: Callable[["GitHub"], T]) -> T:
        """Call `read` with this client, and again without the token if that is barred.

        An organization that bars the token still serves public data to requests that have none.
        """
        try:
            return read(self)
        except _BarredError as refusal:
            if not self.has_token:
                raise
            try:
                return read(self.http.memo.once(("anonymous", self.api), lambda: GitHub(self.http, self.api, "")))
            except CheckError as error:
                raise type(error)(f"{refusal} Without the token: {error}") from None

    def get(self, path: str, *, permission: str = "contents: read") -> Any:
        """Fetch one JSON object. `permission` is what an error says that the token needs."""
        return self._parse_json(self._read(self.api + path, permission, is_cached=True), dict)

    def pages(
        self, path: str, *, permission: str = "contents: read", is_cached: bool = True, may_be_cut: bool = False
    ) -> Iterator[dict[str, Any]]:
        """Yield the items of a paged list.

        With `may_be_cut`, the list ends where GitHub stops paging, which can be after 1,000 items.
        """
        url = f"{self.api}{path}{'&' if '?' in path else '?'}per_page=100"
        for page in range(_MOST_PAGES):
            try:
                response = self._read(url, permission, is_cached=is_cached)
            except _UnprocessableError:
                if may_be_cut and page:
                    return
                raise
            yield from (item for item in self._parse_json(response, list) if isinstance(item, dict))
            following = re.search(r'<([^>]+)>\s*;\s*rel="next"', response.headers.get("link", ""))
            if not following:
                return
            url = urljoin(url, following[1])
        if not may_be_cut:
            raise CheckError(f"GitHub's list at {path} is longer than the limit of {_MOST_PAGES} pages.")

    def write(self, method: str, path: str, body: dict[str, Any], *, permission: str, answer: type = dict) -> Any:
        """Send a request that changes something. Raise TransientError if it is not known whether it was carried out."""
        with self._turn:
            time.sleep(max(self._next_write - time.monotonic(), 0))
            try:
                response = self.http.request(method, self.api + path, self.access, _HEADERS, body)
            finally:
                self._next_write = time.monotonic() + _SECONDS_BETWEEN_WRITES
        return self._parse_json(self._raise_for_status(response, path, permission), answer)

    def download(self, asset: dict[str, Any]) -> bytes:
        """Download a release's asset, verify it and cache it.

        With a token it goes through the API, which private assets need. Otherwise it goes as a browser does, which
        costs no quota.
        """
        url = str((self.has_token and asset.get("url")) or asset.get("browser_download_url") or asset.get("url"))
        promised = asset.get("digest")
        expected = promised if isinstance(promised, str) and promised.startswith("sha256:") else None
        # An asset that is uploaded again keeps its name but not its id.
        identity = [self.api, *map(asset.get, ("url", "id", "name", "updated_at", "size"))]
        key = ["file", expected or identity]

        def fetch() -> bytes:
            response = self.http.request("GET", url, self.access, _HEADERS | {"Accept": "application/octet-stream"})
            if url_origin(url) == url_origin(self.api):
                self._raise_for_status(response, f"the asset {asset.get('name')}", "contents: read")
            data = file_body(url, response)
            if expected:
                verify_digest(url, data, expected)
            elif asset.get("size") not in (None, len(data)):
                raise CheckError(f"{redact(url)} has {len(data)} bytes, but {asset['size']} were promised. Try again.")
            return data

        return self.http.memo.once((json.dumps(key), self.has_token), lambda: self.http.cache.get_or_make(key, fetch))

    def _read(self, url: str, permission: str, *, is_cached: bool) -> Response:
        """Send a GET in its turn, unless the rate limit is known to be spent."""
        with self._turn:
            if self._spent:
                raise self._spent
            if is_cached:
                response = self.http.get(url, self.access, _HEADERS)
            else:
                response = self.http.request("GET", url, self.access, _HEADERS)
            return self._raise_for_status(response, urlsplit(url).path, permission)

    def _raise_for_status(self, response: Response, what: str, permission: str) -> Response:
        """Return a successful response, or raise an error that says what GitHub refused and what to do."""
        status, headers = response.status, response.headers
        if status < 300:
            return response
        said = re.search(rb'"message"\s*:\s*"([^"]{0,300})', response.body)
        words = f" ({said[1].decode(errors='replace')})" if said else ""
        if status in (403, 429) and headers.get("x-ratelimit-remaining") == "0":
            advice = "Try again then." if self.has_token else "Set GITHUB_TOKEN for a larger one."
            self._spent = CheckError(
                f"GitHub's rate limit is spent; it resets at {_format_time(headers.get('x-ratelimit-reset'))}. {advice}"
            )
            raise self._spent
        if status == 429 or (status == 403 and ("retry-after" in headers or "rate limit" in words)):
            wait = headers.get("retry-after", "")
            reset = _format_time(str(int(time.time()) + (int(wait) if wait.isdecimal() else 60)))
            raise CheckError(f"GitHub's secondary rate limit was reached; it resets at {reset}. Try again then.")
        if status == 403:
            accepted = headers.get("x-accepted-github-permissions")
            if "allow list" in words:
                raise _BarredError(f"GitHub refused {what}{words}.")
            needs = f"{permission} (GitHub accepts {accepted})" if accepted else permission
            refusal = ForbiddenError if accepted else _BarredError
            raise refusal(f"GitHub refused {what}{words}. The token needs the permission {needs}.")
        if status == 401:
            raise CheckError(f"GitHub refused the credentials for {what}{words}. Set GITHUB_TOKEN to a valid token.")
        if status == 404:
            raise NotFoundError(f"GitHub has no {what}: it is missing, or not permitted without {permission}.")
        answer = f"GitHub answered HTTP {status} for {what}{words}."
        if status >= 500:
            raise TransientError(f"{answer} Try again later.")
        raise (_UnprocessableError if status == PAST_LAST_PAGE else CheckError)(answer)

    def _parse_json(self, response: Response, kind: type) -> Any:
        try:
            value = json.loads(response.body)
        except (ValueError, RecursionError):
            value = None
        if not isinstance(value, kind):
            raise CheckError(
                f"{self.api} did not answer with GitHub's JSON, perhaps with a login page. Check GITHUB_API_URL and "
                "any proxy."
            )
        return value


def _format_time(epoch: str | None) -> str:
    if not epoch or not epoch.isdecimal() or len(epoch) > 11:
        return "an unknown time"
    return time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(int(epoch)))
