"""Create, replace and delete CRDs on the throw-away server, and wait until the change has taken effect."""

import secrets
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any
from urllib.parse import quote

from driftcheck.normalizer import legacy
from driftcheck.prove.client import ApiClient, ApiResponse, wait_for
from driftcheck.values import field_at, list_at

CRDS = f"/apis/{legacy.V1}/customresourcedefinitions"
MARKER = "markers.driftcheck.invalid"
_LONG_AGO = "2001-01-01T00:00:00Z"


def new_group() -> str:
    """Return a random API group that no other CRD uses."""
    return f"g{secrets.token_hex(6)}.driftcheck.invalid"


def build_crd(group: str, spec: dict[str, Any]) -> dict[str, Any]:
    """Build a CRD with this spec, moved to another API group."""
    name = f"{field_at(spec, 'names', 'plural')}.{group}"
    head = {"apiVersion": legacy.V1, "kind": "CustomResourceDefinition", "metadata": {"name": name}}
    return head | {"spec": spec | {"group": group}}


def apply(server: ApiClient, body: dict[str, Any], *, is_dry_run: bool = False) -> ApiResponse:
    """Create a CRD, or replace the one of its name. `wait_until_served` waits for the effect."""
    path, query = _crd_path(body["metadata"]["name"]), "?dryRun=All" if is_dry_run else ""

    def write_unless_conflict() -> ApiResponse | None:
        found = server.call("GET", path)
        if found.code == 404:
            return server.call("POST", CRDS + query, body)
        metadata = body["metadata"] | {"resourceVersion": found.body["metadata"]["resourceVersion"]}
        answer = server.call("PUT", path + query, body | {"metadata": metadata})
        # The server's own controllers write the status.
        return None if answer.code == 409 else answer

    return wait_for("take a CRD", write_unless_conflict)


def wait_until_served(server: ApiClient, names: Sequence[str]) -> list[str]:
    """Wait until the server handles objects by these CRDs as they now are. Return the names of the established ones."""
    statuses = {name: wait_for(f"start serving {name}", partial(_established_status, server, name)) for name in names}
    established = [name for name in names if statuses[name] == "True"]
    _wait_for_marker(server)
    return established


def list_crds(server: ApiClient) -> dict[str, dict[str, Any]]:
    """Return the server's CRDs, by name."""
    found = {item["metadata"]["name"]: item for item in server.call("GET", CRDS).body["items"]}
    found.pop(MARKER, None)
    return found


def wait_for_all(server: ApiClient) -> list[str]:
    """Wait for what another program did to CRDs to take effect. Return the names of the established ones."""
    crds = list_crds(server)
    leaving = [name for name, body in crds.items() if "deletionTimestamp" in body["metadata"]]
    remove(server, leaving)
    return wait_until_served(server, [name for name in crds if name not in leaving])


def clear(server: ApiClient) -> None:
    """Remove every CRD with its objects, and every Helm release's record."""
    remove(server, list_crds(server))
    for secret in server.call("GET", "/api/v1/secrets?labelSelector=owner%3Dhelm").body["items"]:
        server.call("DELETE", "/api/v1/namespaces/{namespace}/secrets/{name}".format(**secret["metadata"]))


def remove(server: ApiClient, names: Iterable[str]) -> None:
    """Delete CRDs and their objects, and wait until they are gone."""
    paths = list(map(_crd_path, names))
    for path in paths:
        server.call("DELETE", path)
    wait_for("delete a CRD", lambda: not any(map(server.serves, paths)))


def _crd_path(name: str) -> str:
    return f"{CRDS}/{quote(name, safe='')}"


def _established_status(server: ApiClient, name: str) -> str | None:
    """Return the status of a CRD's Established condition, or None while that is being decided.

    The condition is also backdated, so that the server does not delay creates.
    """
    body = server.call("GET", _crd_path(name)).body
    conditions = {item["type"]: item for item in list_at(body, "status", "conditions")}
    established = conditions.get("Established")
    if not established or (established["status"] != "True" and established.get("reason") == "Installing"):
        return None
    if established["status"] == "True" and established["lastTransitionTime"] != _LONG_AGO:
        # The server holds back each create for 2 s while a CRD is new.
        established["lastTransitionTime"] = _LONG_AGO
        if server.call("PUT", f"{_crd_path(name)}/status", body).code == 409:
            return None
    return str(established["status"])


def _wait_for_marker(server: ApiClient) -> None:
    """Change a marker CRD and wait for the effect.

    The server takes up changes in order, so all earlier ones are done.
    """
    plural, _, group = MARKER.partition(".")
    text = secrets.token_hex(8)
    version = {"name": "v1", "served": True, "storage": True, "deprecated": True, "deprecationWarning": text}
    version["schema"] = {"openAPIV3Schema": {"type": "object"}}
    spec = {"scope": "Cluster", "names": {"kind": "Marker", "plural": plural}, "versions": [version]}
    apply(server, build_crd(group, spec))
    wait_for("take up a changed CRD", lambda: text in server.call("GET", f"/apis/{group}/v1/{plural}").warning)
