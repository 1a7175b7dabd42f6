"""Make stand-ins: copies of a CRD in other API groups, so that several can be on the server at once."""

import json
from typing import Any, NamedTuple

from driftcheck.apiserver.nodes import PRESERVE, RULES, has_webhook
from driftcheck.apiserver.validate import accepts
from driftcheck.model import Schema
from driftcheck.normalizer.canonical import canonical_schema
from driftcheck.normalizer.definition import Crd
from driftcheck.prove.definitions import build_crd


class StandIn(NamedTuple):
    """A copy of a CRD that can be installed in any API group, and treats objects as the CRD would."""

    crd: Crd
    storage: str | None
    """The version to store, where it is not left as the CRD has it."""
    scope: str

    def body_in(self, group: str) -> dict[str, Any]:
        """Return the CRD to install in `group`, without its conversion webhook."""
        spec = dict(self.crd.body.get("spec", {}))
        spec.pop("conversion", None)
        versions = [self._adapt_version(item, group) for item in spec.get("versions", [])]
        return build_crd(group, spec | {"scope": self.scope, "versions": versions})

    def permissive_in(self, group: str) -> dict[str, Any]:
        """Return a CRD with the same names and versions that accepts any object whole.

        A cluster can hold objects that its present CRD would refuse, and this is how they are stored.
        """
        spec = self.body_in(group)["spec"]
        free = {"served": True, "schema": {"openAPIV3Schema": {"type": "object", PRESERVE: True}}}
        versions = [{"name": item.get("name"), "storage": item.get("storage")} | free for item in spec["versions"]]
        return build_crd(group, spec | {"versions": versions})

    def _adapt_version(self, version: dict[str, Any], group: str) -> dict[str, Any]:
        if self.storage:
            version = version | {"storage": version.get("name") == self.storage}
        if root := version.get("schema", {}).get("openAPIV3Schema"):
            version = version | {"schema": {"openAPIV3Schema": self._allow_group(root, version.get("name"), group)}}
        return version

    def _allow_group(self, root: Schema, version: str | None, group: str) -> Schema:
        """Make a schema accept the stand-in's group. Some constrain an object's apiVersion, and with it the group."""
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


def make_stand_in(crd: Crd, version: str, made_for: Crd) -> StandIn:
    """Make a stand-in for a CRD, for objects in `version`.

    A conversion webhook is left out. It is taken to lose nothing, so `version` is stored as it is. Objects of one name
    are kept apart by namespaces, so the scope that they were `made_for` becomes Namespaced.
    """
    is_converted = has_webhook(crd.spec) and version in crd.spec["versions"]
    scope = "Namespaced" if crd.spec.get("scope") == made_for.spec.get("scope") else "Cluster"
    return StandIn(crd, version if is_converted else None, scope)
