"""Create, update and read one custom object on the throw-away server."""

from typing import Any, NamedTuple
from urllib.parse import quote, urlencode

from driftcheck.apiserver.admit import version_of
from driftcheck.apiserver.apply.applier import ServerSideApplier
from driftcheck.errors import join_names
from driftcheck.normalizer.definition import Crd
from driftcheck.prove.client import APPLY, ApiClient, ApiResponse
from driftcheck.values import map_at, omit_keys

# What a cluster adds to an object, and what would keep it from being deleted.
NOT_SENT = (
    *("uid", "resourceVersion", "creationTimestamp", "generation", "managedFields", "selfLink"),
    *("deletionTimestamp", "deletionGracePeriodSeconds", "finalizers", "namespace"),
)


class ObjectReply(NamedTuple):
    """What came of a request about an object: the status code, the object as stored, and the server's message."""

    code: int
    """0 where the object was never sent."""
    stored: dict[str, Any] | None
    words: str
    blames_stored: bool = False
    """A server-side apply failed on the stored object, whatever the manifest said."""


class ObjectClient:
    """A client for one object: of `crd`'s plural, under `group`, in `namespace` if it has one.

    The server quotes the values that it refuses. For an object that `is_private`, only their paths are reported.
    """

    def __init__(
        self, server: ApiClient, crd: Crd, group: str, namespace: str | None, *, is_private: bool = False
    ) -> None:
        self._is_private = is_private
        self._server, self._crd, self._group, self._namespace = server, crd, group, namespace
        self._name = ""

    def create(self, body: dict[str, Any], *, is_kept: bool = True) -> ObjectReply:
        """Create the object. Unless `is_kept`, this is a dry run."""
        path = self._collection_path(body) + ("" if is_kept else "?dryRun=All")
        answer = self._server.call("POST", path, self._prepare_body(body))
        if answer.code < 300:
            self._name = answer.body["metadata"]["name"]
        return self._to_reply(answer)

    def apply(self, body: dict[str, Any], applier: ServerSideApplier, *, is_kept: bool = True) -> ObjectReply:
        """Apply the object server-side, as that program does. Unless `is_kept`, this is a dry run."""
        sent = self._prepare_body(body)
        self._name = self._name or str(sent["metadata"].get("name", ""))
        query = {"fieldManager": applier.manager, "force": str(applier.forces).lower()}
        query |= {} if is_kept else {"dryRun": "All"}
        return self._to_reply(self._server.call(APPLY, f"{self._object_path(body)}?{urlencode(query)}", sent))

    def restore_owners(self, body: dict[str, Any]) -> None:
        """Give the stored object the `managedFields` that `body` has."""
        given = (entry for entry in body["metadata"]["managedFields"] if isinstance(entry, dict))
        entries = [entry | {"apiVersion": f"{self._group}/{version_of(body | entry)}"} for entry in given]
        self._server.call("PATCH", self._object_path(body), {"metadata": {"managedFields": entries}})

    def read(self, version: str) -> ObjectReply:
        """Read the object in an API version."""
        return self._to_reply(self._server.call("GET", self._object_path({"apiVersion": version})))

    def replace(self, body: dict[str, Any]) -> ObjectReply:
        """Replace the stored object with `body`."""
        live = self.read(version_of(body))
        if live.stored is None:
            return live
        sent = self._prepare_body(body)
        sent["metadata"] |= {key: live.stored["metadata"][key] for key in ("name", "resourceVersion")}
        return self._to_reply(self._server.call("PUT", self._object_path(body), sent))

    def patch(self, body: dict[str, Any]) -> ObjectReply:
        """Send `body` as a merge patch."""
        return self._to_reply(self._server.call("PATCH", self._object_path(body), self._prepare_body(body)))

    def write_status(self, written: ObjectReply, body: dict[str, Any], crd: Crd) -> ObjectReply:
        """Write the body's status too, where `crd`'s status subresource kept it out of the write that was just made."""
        subresources = map_at(crd.spec, "versions", version_of(body), "subresources")
        if written.stored is None or "status" not in body or "status" not in subresources:
            return written
        sent = written.stored | {"status": body["status"]}
        return self._to_reply(self._server.call("PUT", f"{self._object_path(body)}/status", sent))

    def _prepare_body(self, body: dict[str, Any]) -> dict[str, Any]:
        """Return the body as it is sent: in this client's group, and without what a cluster added."""
        return strip_cluster_fields(body) | {"apiVersion": f"{self._group}/{version_of(body)}"}

    def _collection_path(self, body: dict[str, Any]) -> str:
        within = ("namespaces", self._namespace) if self._namespace else ()
        parts = (self._group, version_of(body), *within, self._crd.spec["names"].get("plural", ""))
        return "/apis/" + "/".join(quote(part, safe="") for part in parts)

    def _object_path(self, body: dict[str, Any]) -> str:
        return f"{self._collection_path(body)}/{quote(self._name, safe='')}"

    def _to_reply(self, answer: ApiResponse) -> ObjectReply:
        """Turn the server's response into a reply that names the CRD's real group, and hides private values."""
        blames_stored = "typed live object" in answer.message
        if answer.code >= 300 and self._is_private:
            causes = (answer.body.get("details") or {}).get("causes") or ()
            places = join_names(dict.fromkeys(f".{cause['field']}" for cause in causes if cause.get("field")))
            words = f"HTTP {answer.code}" + (f", for {places}." if places else ".")
            return ObjectReply(answer.code, None, words, blames_stored)
        if answer.code >= 300:
            return ObjectReply(answer.code, None, answer.message.replace(self._group, self._crd.group), blames_stored)
        warning = answer.warning.replace("299 - ", "").replace('\\"', "'").replace('"', "")
        words = warning and f"Warning: {warning}"[:1000]
        return ObjectReply(answer.code, answer.body, words.replace(self._group, self._crd.group))


def strip_cluster_fields(body: dict[str, Any]) -> dict[str, Any]:
    """Return an object without the metadata that a cluster added to it."""
    kept = omit_keys(map_at(body, "metadata"), *NOT_SENT)
    return body | {"metadata": kept}
