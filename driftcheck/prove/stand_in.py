"""A copy of a CRD that can stand beside others on the throw-away server, and treats objects as the CRD would."""

import json
from typing import Any, NamedTuple

from driftcheck.apiserver.nodes import PRESERVE, RULES, has_webhook
from driftcheck.apiserver.validate import accepts
from driftcheck.crd.canonical import canonical_schema
from driftcheck.crd.definition import Crd
from driftcheck.model import Schema
from driftcheck.prove.definitions import definition


class StandIn(NamedTuple):
    crd: Crd
    storage: str | None
    """The version to store, where it is not left as the CRD has it."""
    scope: str

    def body_in(self, group: str) -> dict[str, Any]:
        spec = dict(self.crd.body.get("spec", {}))
        spec.pop("conversion", None)
        versions = [self._version(item, group) for item in spec.get("versions", [])]
        return definition(group, spec | {"scope": self.scope, "versions": versions})

    def permissive_in(self, group: str) -> dict[str, Any]:
        """The same addresses, taking any object whole. A cluster can hold what its present CRD would refuse."""
        spec = self.body_in(group)["spec"]
        free = {"served": True, "schema": {"openAPIV3Schema": {"type": "object", PRESERVE: True}}}
        versions = [{"name": item.get("name"), "storage": item.get("storage")} | free for item in spec["versions"]]
        return definition(group, spec | {"versions": versions})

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


def stand_in(crd: Crd, version: str, made_for: Crd) -> StandIn:
    """A webhook is left out. It is taken to lose nothing, so `version` is stored as it is.

    Objects of one name are kept apart by namespaces, so the scope that they were `made_for` becomes Namespaced.
    """
    is_converted = has_webhook(crd.spec) and version in crd.spec["versions"]
    scope = "Namespaced" if crd.spec.get("scope") == made_for.spec.get("scope") else "Cluster"
    return StandIn(crd, version if is_converted else None, scope)
