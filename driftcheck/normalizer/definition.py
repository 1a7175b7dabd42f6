"""One CRD, and the set of CRDs on one side of a check."""

from __future__ import annotations

import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

from driftcheck.model import ITEMS, VALUES, Steps
from driftcheck.normalizer import legacy, shape
from driftcheck.normalizer.canonical import canonical_spec
from driftcheck.normalizer.documents import Document
from driftcheck.normalizer.rendering import Placement, Rendering, Timing
from driftcheck.values import field_at, group_by, json_equal, map_at, maps_at, omit_keys

KEEP = "helm.sh/resource-policy"
"""The annotation that stops Helm from deleting an object."""
MANAGED_BY = "app.kubernetes.io/managed-by"
RELEASE_NAME = "meta.helm.sh/release-name"
RELEASE_NAMESPACE = "meta.helm.sh/release-namespace"


class HelmReleaseId(NamedTuple):
    """The namespace and name of a Helm release."""

    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


@dataclass(frozen=True, eq=False)
class Crd:
    """One copy of a CRD, with its decoded and canonical forms.

    Each form is made on first use: a CRD whose text did not drift needs few of them.
    """

    document: Document
    placement: Placement | None = None
    """How a chart ships it, which decides what `helm upgrade` does. None outside a chart."""
    timing: Timing = field(default_factory=Timing)

    @cached_property
    def name(self) -> str:
        """`metadata.name` or, where that is missing, the plural and the group."""
        name = field_at(self.document.body, "metadata", "name")
        if isinstance(name, str) and name:
            return name
        spec = self.body.get("spec", {})
        return f"{spec.get('names', {}).get('plural', '')}.{spec.get('group', '')}".strip(".") or "(unnamed)"

    @property
    def group(self) -> str:
        return self.name.partition(".")[2]

    @cached_property
    def names(self) -> dict[str, Any]:
        """`spec.names` as in `body`, but without decoding the schemas."""
        return self._decode_alone("names")

    @cached_property
    def conversion(self) -> dict[str, Any]:
        """`spec.conversion` as in `body`, but without decoding the schemas."""
        return self._decode_alone("conversion")

    def _decode_alone(self, key: str) -> dict[str, Any]:
        """Decode one mapping of the spec, and nothing else."""
        written = field_at(legacy.to_v1(self.document.body), "spec", key)
        return map_at(shape.decode({"spec": {key: written}}).body, "spec", key)

    @property
    def kind(self) -> str | None:
        return self.names.get("kind")

    @property
    def is_legacy(self) -> bool:
        """Whether it is written as apiextensions.k8s.io/v1beta1."""
        return self.document.body.get("apiVersion") == legacy.V1BETA1

    def has_spec_of(self, other: Crd) -> bool:
        """Tell whether the two CRDs' specs were written with equal values."""
        ours, theirs = self.document.body.get("spec"), other.document.body.get("spec")
        return self.is_legacy == other.is_legacy and json_equal(ours, theirs)

    def has_schemas_of(self, other: Crd) -> bool:
        """Tell whether the two CRDs have the same versions with the same schemas, whichever is served or stored.

        A schema's own description does not count, since that is where a version is called deprecated.
        """
        if self.is_legacy or other.is_legacy:
            return self.has_spec_of(other)
        return json_equal(self._list_schemas(), other._list_schemas())

    def _list_schemas(self) -> list[Any]:
        """List each version's name, schema and subresources, as they are written."""
        listed = []
        for version in maps_at(self.document.body, "spec", "versions"):
            schema = field_at(version, "schema", "openAPIV3Schema")
            bare = omit_keys(schema, "description") if isinstance(schema, dict) else schema
            listed.append([version.get("name"), bare, version.get("subresources")])
        return listed

    @cached_property
    def without_schemas(self) -> Crd:
        """This CRD without its versions' schemas, which are most of its size and slow to decode."""
        body = self.document.body
        if not isinstance(field_at(body, "spec", "versions"), list):
            return self
        versions = [omit_keys(each, "schema") for each in maps_at(body, "spec", "versions")]
        spec = body["spec"] | {"versions": versions}
        return replace(self, document=self.document._replace(body=body | {"spec": spec}))

    @cached_property
    def decoded(self) -> shape.DecodedCrd:
        """The CRD as the API server decodes it, with its mistyped values and unknown keys."""
        return shape.decode(legacy.to_v1(self.document.body))

    @property
    def body(self) -> dict[str, Any]:
        """The document as written, but in v1's layout and with every value of the right type."""
        return self.decoded.body

    @cached_property
    def spec(self) -> dict[str, Any]:
        """The canonical spec."""
        return canonical_spec(self.body.get("spec", {}))

    @cached_property
    def stored_spec(self) -> dict[str, Any]:
        """The canonical spec without the unknown keys, which the server drops."""
        if not self.decoded.unknown:
            return self.spec
        body = copy.deepcopy(self.body)
        for *keys, last in self.decoded.unknown:
            holder: Any = body
            for key in keys:
                holder = holder[key]
            holder.pop(last, None)
        return canonical_spec(body.get("spec", {}))

    @property
    def annotations(self) -> dict[str, Any]:
        return self.written_metadata("annotations")

    @property
    def owner(self) -> HelmReleaseId | None:
        """The Helm release that its ownership label and annotations name. Helm wants all three."""
        namespace, name = (self.annotations.get(key) for key in (RELEASE_NAMESPACE, RELEASE_NAME))
        if self.written_metadata("labels").get(MANAGED_BY) != "Helm":
            return None
        return HelmReleaseId(namespace, name) if isinstance(namespace, str) and isinstance(name, str) else None

    def written_metadata(self, key: str) -> dict[str, Any]:
        """Return the `labels` or `annotations` as they are written, or an empty mapping."""
        return map_at(self.document.body, "metadata", key)

    def document_keys(self, version: str | None, steps: Steps | None, keys: Steps) -> Steps:
        """Return the keys that lead from the top of the document to the place that a violation names."""
        names = [item.get("name") for item in self.body.get("spec", {}).get("versions", [])]
        if version not in names:
            return keys if version is None else ("spec", "versions")
        base: Steps = ("spec", "versions", names.index(version))
        if steps is None:
            return (*base, *keys)
        is_shared = self.is_legacy and "validation" in self.document.body["spec"]
        found = [*(("spec", "validation") if is_shared else (*base, "schema")), "openAPIV3Schema"]
        for step in steps:
            keyword = "items" if step == ITEMS else "additionalProperties"
            found += ["properties", step] if isinstance(step, str) else [keyword]
        return (*found, *keys)

    def split_keys(self, keys: Steps) -> tuple[str | None, Steps | None, Steps]:
        """Split document keys into a version, the steps in its schema, and the keys left over.

        This is the reverse of `document_keys`.
        """
        versions = self.body.get("spec", {}).get("versions", [])
        index = keys[2] if keys[:2] == ("spec", "versions") and len(keys) > 3 else None
        if not isinstance(index, int) or index >= len(versions):
            return None, None, keys
        version, rest = versions[index].get("name"), keys[3:]
        if rest[:2] != ("schema", "openAPIV3Schema"):
            return version, None, rest if version is not None else keys
        steps: list[str | int] = []
        rest = rest[2:]
        while len(rest) > 1 and rest[0] in ("properties", "items", "additionalProperties"):
            steps.append(rest[1] if rest[0] == "properties" else ITEMS if rest[0] == "items" else VALUES)
            rest = rest[2:] if rest[0] == "properties" else rest[1:]
        return version, tuple(steps), rest


@dataclass(frozen=True)
class CrdSet:
    """All the CRDs on one side of a check and, for a chart, what else it renders."""

    crds: list[Crd]
    rendering: Rendering | None = None
    swallowed: list[Document] = field(default_factory=list)
    """Documents in which a missing `---` let another object replace a CRD."""

    @cached_property
    def placements(self) -> dict[str, list[Crd]]:
        """Every copy of each CRD, by name, wherever and however often it is shipped."""
        return dict(sorted(group_by(self.crds, lambda crd: crd.name).items()))

    @cached_property
    def by_name(self) -> dict[str, list[Crd]]:
        """The copies of each CRD, by name, with one copy for each distinct spec."""
        distinct: dict[str, list[Crd]] = {name: [] for name in self.placements}
        for crd in self.crds:
            if not any(map(crd.has_spec_of, distinct[crd.name])):
                distinct[crd.name].append(crd)
        return distinct

    @cached_property
    def in_force(self) -> dict[str, Crd]:
        """The copy of each CRD that counts, by name. Where copies differ, a Job's overwrites the others."""
        return {name: min(copies, key=lambda crd: crd.placement != "job") for name, copies in self.by_name.items()}

    @property
    def has_unusable_files(self) -> bool:
        """Whether the chart's `crds/` has a file that cannot be sent to a cluster."""
        return bool(self.rendering and self.rendering.unusable)

    def first(self, name: str) -> Crd | None:
        """Return the first copy of the named CRD, or None."""
        copies = self.placements.get(name)
        return copies[0] if copies else None


def is_crd(document: Document) -> bool:
    """Tell whether the document's kind is CustomResourceDefinition."""
    return document.body.get("kind") == "CustomResourceDefinition"
