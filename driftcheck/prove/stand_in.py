"""A copy of a CRD that can stand beside others on the throw-away server, and treats objects as the CRD would."""

import json
from typing import Any, NamedTuple

from driftcheck.apiserver.nodes import RULES, has_webhook
from driftcheck.apiserver.validate import accepts
from driftcheck.crd.canonical import canonical_schema
from driftcheck.crd.definition import Crd
from driftcheck.model import Schema


class StandIn(NamedTuple):
    crd: Crd
    storage: str | None
    """The version to store, where it is not left as the CRD has it."""

    def spec_in(self, group: str) -> dict[str, Any]:
        spec = dict(self.crd.body.get("spec", {}))
        spec.pop("conversion", None)
        return spec | {"group": group, "versions": [self._version(item, group) for item in spec.get("versions", [])]}

    def _version(self, version: dict[str, Any], group: str) -> dict[str, Any]:
        if self.storage:
            version = version | {"storage": version.get("name") == self.storage}
        if root := version.get("schema", {}).get("openAPIV3Schema"):
            version = version | {"schema": {"openAPIV3Schema": self._unpinned(root, version.get("name"), group)}}
        return version

    def _unpinned(self, root: Schema, version: str | None, group: str) -> Schema:
        """Some schemas constrain an object's apiVersion, and with it the group."""
        own, field = f"{self.crd.group}/", root.get("properties", {}).get("apiVersion")
        if field and accepts(f"{own}{version}", canonical_schema(field)):
            root = root | {"properties": root["properties"] | {"apiVersion": {"type": "string"}}}
        rules = [
            json.loads(json.dumps(rule).replace(own, f"{group}/"))
            if "self.apiVersion" in rule.get("rule", "")
            else rule
            for rule in root.get(RULES, ())
        ]
        return root | {RULES: rules} if rules else root


def stand_in(crd: Crd, version: str) -> StandIn:
    """A webhook is left out, or the server would call it. It is taken to lose nothing, so `version` is stored as is."""
    is_converted = has_webhook(crd.spec) and version in crd.spec["versions"]
    return StandIn(crd, version if is_converted else None)
