"""CRDs on the throw-away server: putting them there, and knowing when they have taken effect."""

import secrets
from collections.abc import Iterable
from functools import partial
from typing import Any

from driftcheck.crd import legacy
from driftcheck.prove.client import Answer, Client, wait_for

CRDS = f"/apis/{legacy.V1}/customresourcedefinitions"
MARKER = "markers.driftcheck.invalid"
_LONG_AGO = "2001-01-01T00:00:00Z"


def definition(name: str, spec: dict[str, Any]) -> dict[str, Any]:
    return {"apiVersion": legacy.V1, "kind": "CustomResourceDefinition", "metadata": {"name": name}, "spec": spec}


def apply(server: Client, body: dict[str, Any]) -> Answer:
    """Create a CRD, or replace the one of its name. `settle` waits for the effect."""
    path = f"{CRDS}/{body['metadata']['name']}"

    def unless_overtaken() -> Answer | None:
        live = server.call("GET", path)
        if live.code == 404:
            return server.call("POST", CRDS, body)
        metadata = body["metadata"] | {"resourceVersion": live.body["metadata"]["resourceVersion"]}
        answer = server.call("PUT", path, body | {"metadata": metadata})
        # The server's own controllers write the status.
        return None if answer.code == 409 else answer

    return wait_for("take a CRD", unless_overtaken)


def settle(server: Client, names: Iterable[str]) -> list[str]:
    """Wait until objects meet these CRDs as they now are. Gives the names of those that are established."""
    established = [name for name in names if wait_for(f"start serving {name}", partial(_state, server, name)) == "True"]
    _pass_marker(server)
    return established


def remove(server: Client, names: Iterable[str]) -> None:
    """Delete CRDs and their objects, and wait until they are gone."""
    paths = [f"{CRDS}/{name}" for name in names]
    for path in paths:
        server.call("DELETE", path)
    wait_for("delete a CRD", lambda: not any(map(server.serves, paths)))


def _state(server: Client, name: str) -> str | None:
    """The status of its Established condition, or None while that is being decided."""
    live = server.call("GET", f"{CRDS}/{name}").body
    conditions = {item["type"]: item for item in (live.get("status") or {}).get("conditions") or ()}
    established = conditions.get("Established")
    if not established or (established["status"] != "True" and established.get("reason") == "Installing"):
        return None
    if established["status"] == "True" and established["lastTransitionTime"] != _LONG_AGO:
        # The server holds back each create for 2 s while a CRD is new.
        established["lastTransitionTime"] = _LONG_AGO
        if server.call("PUT", f"{CRDS}/{name}/status", live).code == 409:
            return None
    return str(established["status"])


def _pass_marker(server: Client) -> None:
    """The server takes up changes to CRDs in order, so once it has taken up this one, it has all before it."""
    plural, _, group = MARKER.partition(".")
    text = secrets.token_hex(8)
    version = {"name": "v1", "served": True, "storage": True, "deprecated": True, "deprecationWarning": text}
    version["schema"] = {"openAPIV3Schema": {"type": "object"}}
    spec = {"group": group, "scope": "Cluster", "names": {"kind": "Marker", "plural": plural}, "versions": [version]}
    with server.marking:
        apply(server, definition(MARKER, spec))
        wait_for("take up a changed CRD", lambda: text in server.call("GET", f"/apis/{group}/v1/{plural}").warning)
