"""Send requests to the throw-away server. A busy or broken server is an error, never a verdict on what was sent."""

import json
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, TypeVar

from driftcheck import limits
from driftcheck.errors import CheckError
from driftcheck.runtime.access import Access
from driftcheck.runtime.http import Http

T = TypeVar("T")

_AT_ONCE = 8
# Storage's refusals come as HTTP 500, though they are about what was sent.
_TOO_LARGE = ("request is too large", "larger than max")
# So do those of a server-side apply that cannot be merged.
_NOT_MERGED = (
    *("failed to create typed", "failed to merge", "failed to prune", "failed to convert", "invalid group/version"),
    *("not declared in schema", ": expected ", "associative list"),
)
APPLY = "APPLY"
_PATCH_TYPES = {"PATCH": "application/merge-patch+json", APPLY: "application/apply-patch+yaml"}


class ApiResponse(NamedTuple):
    """The API server's response: its status code, JSON body and Warning header."""

    code: int
    body: dict[str, Any]
    warning: str

    @property
    def message(self) -> str:
        """The server's message on one line, cut to 1,000 characters."""
        return " ".join(str(self.body.get("message") or "").split())[:1000]


class ApiClient:
    """A client of the throw-away API server."""

    def __init__(self, http: Http, access: Access) -> None:
        self.http, self.access = http, access
        self.turn = threading.Lock()
        """Targets have the server to themselves, one after another: their CRDs may share names."""

    @property
    def version(self) -> str:
        """The server's Kubernetes version, such as 1.34.3."""
        answer = self.http.memo.once(("server version", self.access.home), lambda: self.call("GET", "/version"))
        return str(answer.body.get("gitVersion", "")).partition("-")[0].removeprefix("v")

    def call(self, method: str, path: str, body: Any = None) -> ApiResponse:
        """Send a request, and retry while the server is busy. A failure of the server itself raises CheckError.

        PATCH is a merge patch, and the method `APPLY` a server-side apply.
        """

        def send_unless_busy() -> ApiResponse | None:
            answer = self._send(method, path, body)
            # It says "is shutting down" while it replaces a new CRD's handler.
            is_busy = answer.code in (429, 503) or (answer.code >= 500 and "is shutting down" in answer.message)
            return None if is_busy else answer

        answer = wait_for("take a request", send_unless_busy)
        about_request = (*_TOO_LARGE, *_NOT_MERGED) if method == APPLY else _TOO_LARGE
        if answer.code >= 500 and not any(words in answer.message for words in about_request):
            raise CheckError(f"--prove's API server failed with HTTP {answer.code}: {answer.message}. Try again.")
        return answer

    def serves(self, path: str) -> bool:
        """Return whether a GET of the path succeeds."""
        return self._send("GET", path, None).code == 200

    def kubeconfig(self, context: str = "driftcheck") -> dict[str, Any]:
        """Return a kubeconfig with which helm and kubectl reach this server, and no other."""
        access = self.access
        return {
            "current-context": context,
            "clusters": [{"name": "c", "cluster": {"server": access.home, "certificate-authority": access.ca_file}}],
            "users": [{"name": "u", "user": {"token": (access.authorization or "").removeprefix("Bearer ")}}],
            "contexts": [{"name": context, "context": {"cluster": "c", "user": "u"}}],
        }

    def _send(self, method: str, path: str, body: Any) -> ApiResponse:
        headers = {"Content-Type": _PATCH_TYPES[method]} if method in _PATCH_TYPES else {}
        method = "PATCH" if method == APPLY else method
        try:
            response = self.http.request(method, self.access.home + path, self.access, headers, body)
        except CheckError as error:
            raise CheckError(f"--prove lost its API server: {error}") from None
        try:
            value = json.loads(response.body)
        except ValueError:
            value = {"message": response.body.decode(errors="replace")}
        return ApiResponse(response.status, value, response.headers.get("warning", ""))


def run_concurrently(job: Callable[..., T], arguments: Iterable[tuple[Any, ...]]) -> list[T]:
    """Call `job` with each tuple of arguments, several at a time, and return the results in order.

    After an error or Ctrl-C, no more calls are begun and none is waited for.
    """
    pool = ThreadPoolExecutor(_AT_ONCE)
    try:
        return list(pool.map(lambda each: job(*each), arguments))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def wait_for(deed: str, attempt: Callable[[], T | None]) -> T:
    """Call `attempt` until it returns a true value. `deed` says what was waited for, if time runs out.

    The pauses grow, since each attempt takes time from the server that is being waited for.
    """
    deadline, pause = time.monotonic() + limits.timeout_seconds(), 0.02
    while not (value := attempt()):
        if time.monotonic() > deadline:
            raise CheckError(
                f"--prove's API server did not {deed} within {limits.timeout_seconds():g} s; DRIFTCHECK_TIMEOUT "
                "raises that."
            )
        time.sleep(pause)
        pause = min(pause * 1.5, 0.5)
    return value
