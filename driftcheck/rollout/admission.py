"""Compares the requests for custom objects that the release's admission webhooks see with those that the chart's do."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from driftcheck.model import Location
from driftcheck.normalizer.definition import Crd
from driftcheck.rollout.operator_setup import SetupObject, is_listed, list_subresources
from driftcheck.rules.rule import Rule, Violation
from driftcheck.values import field_at, maps_at, texts_at

WEBHOOK_LACKS_RULE = Rule(
    "webhook-lacks-rule",
    "hazard",
    "An admission webhook of the release sees a request for a custom resource, and none of the chart's does.",
    "Add the rules that `driftcheck sync` prints to the chart's webhook configuration.",
)

_OPERATIONS = ("CREATE", "UPDATE", "DELETE")
_SUBRESOURCES = ("status", "scale")


def check_webhooks(
    crds: Iterable[Crd], kind: str, release: Sequence[SetupObject], chart: Sequence[SetupObject]
) -> Iterator[tuple[Violation, Location | None]]:
    """Report each of the release's webhooks of one kind that sees a request which no such webhook of the chart does."""
    theirs, ours = (
        [hook for each in side if each.kind == kind for hook in maps_at(each.body, "webhooks")]
        for side in (release, chart)
    )
    location = next((each.location for each in chart if each.kind == kind), None)
    manner = kind.removesuffix("WebhookConfiguration").lower()
    for crd in crds:
        seen = {request for hook in ours for request in _list_requests(crd, hook)}
        for hook in theirs:
            if missing := [request for request in _list_requests(crd, hook) if request not in seen]:
                rules = _build_rules(crd, missing)
                needs = "; ".join(f"{', '.join(rule['operations'])} of {rule['resources'][0]}" for rule in rules)
                if {version for *_, version in missing} != set(_list_served(crd)):
                    needs += f", in {', '.join(dict.fromkeys(version for *_, version in missing))}"
                message = (
                    f"The release's {manner} webhook {hook.get('name')} sees what no {manner} webhook of the chart "
                    f"does: {needs}."
                )
                path = field_at(hook, "clientConfig", "service", "path")
                wanted = {
                    "kind": kind,
                    "name": hook.get("name"),
                    "path": path if isinstance(path, str) else None,
                    "rules": rules,
                }
                yield Violation(WEBHOOK_LACKS_RULE, message, reference=wanted, crd=crd.name), location


def _list_served(crd: Crd) -> list[str]:
    return [each["name"] for each in maps_at(crd.body, "spec", "versions") if each.get("served") and "name" in each]


def _list_requests(crd: Crd, hook: dict[str, Any]) -> list[tuple[str, str, str]]:
    """List the resource, operation and API version of each request for a CRD's objects that a webhook is sent."""
    plural, served = crd.name.partition(".")[0], _list_served(crd)
    present = list_subresources(crd)
    found = []
    for rule in maps_at(hook, "rules"):
        if not is_listed(rule, "apiGroups", crd.group) or rule.get("scope") not in (None, "*", crd.spec.get("scope")):
            continue
        versions = [version for version in served if is_listed(rule, "apiVersions", version)]
        if versions and hook.get("matchPolicy") != "Exact":
            versions = served  # The server converts a request to the version that the webhook asks for.
        for subresource in ("", *(name for name in _SUBRESOURCES if name in present)):
            if any(_matches(pattern, plural, subresource) for pattern in texts_at(rule, "resources")):
                possible = ("UPDATE",) if subresource else _OPERATIONS
                operations = (each for each in possible if is_listed(rule, "operations", each))
                resource = f"{plural}/{subresource}".rstrip("/")
                found += [(resource, operation, version) for operation in operations for version in versions]
    return list(dict.fromkeys(found))


def _matches(pattern: str, plural: str, subresource: str) -> bool:
    """Match as the server does: `*` is no subresource, and `widgets/*` is also the resource itself."""
    resource, _, rest = pattern.partition("/")
    return resource in ("*", plural) and rest in ("*", subresource)


def _build_rules(crd: Crd, requests: list[tuple[str, str, str]]) -> list[dict[str, list[str]]]:
    """Write one webhook rule for each resource among these requests."""
    return [
        {
            "apiGroups": [crd.group],
            "apiVersions": list(dict.fromkeys(version for each, _, version in requests if each == resource)),
            "operations": list(dict.fromkeys(operation for each, operation, _ in requests if each == resource)),
            "resources": [resource],
        }
        for resource in dict.fromkeys(each for each, *_ in requests)
    ]
