"""Types for what an operator needs beside its CRDs: its roles and its admission webhooks."""

from typing import Any, NamedTuple

from driftcheck.model import Location
from driftcheck.normalizer.definition import Crd
from driftcheck.values import field_at, map_at, maps_at, texts_at

ROLES = ("Role", "ClusterRole")
BINDINGS = ("RoleBinding", "ClusterRoleBinding")
WEBHOOKS = ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration")


class SetupObject(NamedTuple):
    """A role, a binding or a webhook configuration."""

    body: dict[str, Any]
    location: Location | None = None
    is_hook: bool = False

    @property
    def kind(self) -> str:
        return str(self.body.get("kind"))

    @property
    def name(self) -> str:
        return str(field_at(self.body, "metadata", "name"))

    @property
    def labels(self) -> dict[str, Any]:
        return map_at(self.body, "metadata", "labels")


class OperatorSetup(NamedTuple):
    """The release's roles and webhooks, and the chart's."""

    release: tuple[SetupObject, ...] = ()
    chart: tuple[SetupObject, ...] = ()
    switched_off: frozenset[str] = frozenset()
    """The kinds that the chart's templates have, and that these values do not render."""


def is_listed(rule: dict[str, Any], key: str, word: str) -> bool:
    """Tell whether the list under a key has this word, or the wildcard."""
    return not {word, "*"}.isdisjoint(texts_at(rule, key))


def list_subresources(crd: Crd) -> set[str]:
    """Return the subresources that any version of a CRD has."""
    return {name for version in maps_at(crd.body, "spec", "versions") for name in version.get("subresources", {})}
