"""One object on the throw-away server: creating, updating and reading it."""

from typing import Any, NamedTuple
from urllib.parse import quote

from driftcheck.apiserver.admit import version_of
from driftcheck.crd.definition import Crd
from driftcheck.errors import listing
from driftcheck.prove.client import Answer, Client

# What a cluster adds to an object, and what would keep it from being deleted.
NOT_SENT = (
    *("uid", "resourceVersion", "creationTimestamp", "generation", "managedFields", "selfLink"),
    *("deletionTimestamp", "deletionGracePeriodSeconds", "finalizers", "namespace"),
)


class Reply(NamedTuple):
    code: int
    """0 where the object was never sent."""
    stored: dict[str, Any] | None
    words: str


class Slot:
    """The place of one object: `crd`'s plural, under `group`, in `namespace` if it has one.

    The server quotes the values that it refuses. For an object that `is_private`, only their places are told.
    """

    def __init__(
        self, server: Client, crd: Crd, group: str, namespace: str | None, *, is_private: bool = False
    ) -> None:
        self._is_private = is_private
        self._server, self._crd, self._group, self._namespace = server, crd, group, namespace
        self._name = ""

    def create(self, body: dict[str, Any], *, is_kept: bool = True) -> Reply:
        answer = self._server.call("POST", self._path(body) + ("" if is_kept else "?dryRun=All"), self._own(body))
        if answer.code < 300:
            self._name = answer.body["metadata"]["name"]
        return self._reply(answer)

    def read(self, version: str) -> Reply:
        return self._reply(self._server.call("GET", self._own_path({"apiVersion": version})))

    def replace(self, body: dict[str, Any]) -> Reply:
        live = self.read(version_of(body))
        if live.stored is None:
            return live
        sent = self._own(body)
        sent["metadata"] |= {key: live.stored["metadata"][key] for key in ("name", "resourceVersion")}
        return self._reply(self._server.call("PUT", self._own_path(body), sent))

    def patch(self, body: dict[str, Any]) -> Reply:
        return self._reply(self._server.call("PATCH", self._own_path(body), self._own(body)))

    def with_status(self, written: Reply, body: dict[str, Any], crd: Crd) -> Reply:
        """Go on to write the body's status, where `crd` keeps it out of the write that was just made."""
        subresources = crd.spec["versions"].get(version_of(body), {}).get("subresources", {})
        if written.stored is None or "status" not in body or "status" not in subresources:
            return written
        sent = written.stored | {"status": body["status"]}
        return self._reply(self._server.call("PUT", f"{self._own_path(body)}/status", sent))

    def _own(self, body: dict[str, Any]) -> dict[str, Any]:
        return as_new(body) | {"apiVersion": f"{self._group}/{version_of(body)}"}

    def _path(self, body: dict[str, Any]) -> str:
        within = ("namespaces", self._namespace) if self._namespace else ()
        parts = (self._group, version_of(body), *within, self._crd.spec["names"].get("plural", ""))
        return "/apis/" + "/".join(quote(part, safe="") for part in parts)

    def _own_path(self, body: dict[str, Any]) -> str:
        return f"{self._path(body)}/{quote(self._name, safe='')}"

    def _reply(self, answer: Answer) -> Reply:
        if answer.code >= 300 and self._is_private:
            causes = (answer.body.get("details") or {}).get("causes") or ()
            places = listing(dict.fromkeys(f".{cause['field']}" for cause in causes if cause.get("field")))
            return Reply(answer.code, None, f"HTTP {answer.code}" + (f", for {places}." if places else "."))
        if answer.code >= 300:
            return Reply(answer.code, None, answer.message.replace(self._group, self._crd.group))
        warning = answer.warning.replace("299 - ", "").replace('\\"', "'").replace('"', "")
        words = warning and f"Warning: {warning}"[:1000]
        return Reply(answer.code, answer.body, words.replace(self._group, self._crd.group))


def as_new(body: dict[str, Any]) -> dict[str, Any]:
    """Without what a cluster added to it."""
    metadata = body.get("metadata")
    kept = {key: value for key, value in metadata.items() if key not in NOT_SENT} if isinstance(metadata, dict) else {}
    return body | {"metadata": kept}
