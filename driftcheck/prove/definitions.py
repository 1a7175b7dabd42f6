"""CRDs on the throw-away server: putting them there, and knowing when they have taken effect."""

import secrets
from collections.abc import Iterable
from functools import partial
from typing import Any
from urllib.parse import quote

from driftcheck.crd import legacy
from driftcheck.prove.client import Answer, Client, wait_for

CRDS = f"/apis/{legacy.V1}/customresourcedefinitions"
_MARKER = "markers.driftcheck.invalid"
_LONG_AGO = "2001-01-01T00:00:00Z"


def new_group() -> str:
    return f"g{secrets.token_hex(6)}.driftcheck.invalid"


def definition(group: str, spec: dict[str, Any]) -> dict[str, Any]:
    """A CRD with this spec, in another API group."""
    head = {"apiVersion": legacy.V1, "kind": "CustomResourceDefinition"}
    return head | {
        "metadata": {"name": f"{spec.get('names', {}).get('plural')}.{group}"},
        "spec": spec | {"group": group},
    }


def apply(server: Client, body: dict[str, Any], *, is_dry_run: bool = False) -> Answer:
    """Create a CRD, or replace the one of its name. `settle` waits for the effect."""
    path, query = _path(body["metadata"]["name"]), "?dryRun=All" if is_dry_run else ""

    def unless_overtaken() -> Answer | None:
        found = server.call("GET", path)
        if found.code == 404:
            return server.call("POST", CRDS + query, body)
        metadata = body["metadata"] | {"resourceVersion": found.body["metadata"]["resourceVersion"]}
        answer = server.call("PUT", path + query, body | {"metadata": metadata})
        # The server's own controllers write the status.
        return None if answer.code == 409 else answer

    return wait_for("take a CRD", unless_overtaken)


def settle(server: Client, names: Iterable[str]) -> list[str]:
    """Wait until objects meet these CRDs as they now are. Gives the names of those that are established."""
    established = [name for name in names if wait_for(f"start serving {name}", partial(_state, server, name)) == "True"]
    _pass_marker(server)
    return established


def live(server: Client) -> dict[str, dict[str, Any]]:
    """The server's CRDs, by name."""
    found = {item["metadata"]["name"]: item for item in server.call("GET", CRDS).body["items"]}
    found.pop(_MARKER, None)
    return found


def settle_all(server: Client) -> list[str]:
    """Wait for what another program did to CRDs to take effect. Gives the names of those that are established."""
    crds = live(server)
    leaving = [name for name, body in crds.items() if "deletionTimestamp" in body["metadata"]]
    remove(server, leaving)
    return settle(server, [name for name in crds if name not in leaving])


def clear(server: Client) -> None:
    """Remove every CRD with its objects, and every Helm release's record."""
    remove(server, live(server))
    for secret in server.call("GET", "/api/v1/secrets?labelSelector=owner%3Dhelm").body["items"]:
        server.call("DELETE", "/api/v1/namespaces/{namespace}/secrets/{name}".format(**secret["metadata"]))


def remove(server: Client, names: Iterable[str]) -> None:
    """Delete CRDs and their objects, and wait until they are gone."""
    paths = list(map(_path, names))
    for path in paths:
        server.call("DELETE", path)
    wait_for("delete a CRD", lambda: not any(map(server.serves, paths)))


def _path(name: str) -> str:
    return f"{CRDS}/{quote(name, safe='')}"


def _state(server: Client, name: str) -> str | None:
    """The status of its Established condition, or None while that is being decided."""
    body = server.call("GET", _path(name)).body
    conditions = {item["type"]: item for item in (body.get("status") or {}).get("conditions") or ()}
    established = conditions.get("Established")
    if not established or (established["status"] != "True" and established.get("reason") == "Installing"):
        return None
    if established["status"] == "True" and established["lastTransitionTime"] != _LONG_AGO:
        # The server holds back each create for 2 s while a CRD is new.
        established["lastTransitionTime"] = _LONG_AGO
        if server.call("PUT", f"{_path(name)}/status", body).code == 409:
            return None
    return str(established["status"])


def _pass_marker(server: Client) -> None:
    """The server takes up changes to CRDs in order, so once it has taken up this one, it has all before it."""
    plural, _, group = _MARKER.partition(".")
    text = secrets.token_hex(8)
    version = {"name": "v1", "served": True, "storage": True, "deprecated": True, "deprecationWarning": text}
    version["schema"] = {"openAPIV3Schema": {"type": "object"}}
    spec = {"scope": "Cluster", "names": {"kind": "Marker", "plural": plural}, "versions": [version]}
    apply(server, definition(group, spec))
    wait_for("take up a changed CRD", lambda: text in server.call("GET", f"/apis/{group}/v1/{plural}").warning)
