"""Types for what an operator needs beside its CRDs: its roles and its admission webhooks."""

from typing import Any, NamedTuple

from driftcheck.model import Location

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
        return str(self.metadata.get("name"))

    @property
    def labels(self) -> dict[str, Any]:
        labels = self.metadata.get("labels")
        return labels if isinstance(labels, dict) else {}

    @property
    def metadata(self) -> dict[str, Any]:
        metadata = self.body.get("metadata")
        return metadata if isinstance(metadata, dict) else {}


class OperatorSetup(NamedTuple):
    """The release's roles and webhooks, and the chart's."""

    release: tuple[SetupObject, ...] = ()
    chart: tuple[SetupObject, ...] = ()
    switched_off: frozenset[str] = frozenset()
    """The kinds that the chart's templates have, and that these values do not render."""


def list_mappings(holder: Any, key: str) -> list[dict[str, Any]]:
    """Return the mappings in the list under a key."""
    items = holder.get(key) if isinstance(holder, dict) else None
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []


def list_words(rule: dict[str, Any], key: str) -> list[str]:
    """Return the strings in the list under a key."""
    items = rule.get(key)
    return [item for item in items if isinstance(item, str)] if isinstance(items, list) else []


def is_listed(rule: dict[str, Any], key: str, word: str) -> bool:
    """Tell whether the list under a key has this word, or the wildcard."""
    return not {word, "*"}.isdisjoint(list_words(rule, key))
