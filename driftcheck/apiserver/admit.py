"""One create, from the request to the stored object."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from driftcheck.apiserver import nodes
from driftcheck.apiserver.coerce import apply_defaults, prune
from driftcheck.apiserver.validate import Refusal, refusals
from driftcheck.model import ITEMS, VALUES, Schema, Steps

_INT32 = 2**31


class Admission(NamedTuple):
    code: int
    """The HTTP status: 201, 404 for an address that is not served, or 422."""
    stored: dict[str, Any] | None
    dropped: list[Steps]
    refusals: list[Refusal]


def admit(
    sent: dict[str, Any], spec: dict[str, Any], *, made_for: dict[str, Any] | None = None, with_status: bool = False
) -> Admission:
    """Send an object to the address that it has under the spec it was `made_for`, by default this one.

    `with_status` goes on to write `.status`, which a create leaves out where it is a subresource.
    """
    group, _, version = str(sent.get("apiVersion")).rpartition("/")
    if group != spec.get("group") or version not in nodes.served_versions(spec):
        return Admission(404, None, [], [Refusal((), f"{sent.get('apiVersion')} is not served")])
    if made_for and (made_for.get("scope"), made_for["names"].get("plural")) != (
        spec.get("scope"),
        spec["names"].get("plural"),
    ):
        return Admission(404, None, [], [Refusal((), "its address is not served: the scope or the plural differs")])
    if sent.get("kind") != spec["names"].get("kind"):
        return Admission(422, None, [], [Refusal((), f"the kind must be {spec['names'].get('kind')}")])
    schema = nodes.root_schema(spec, version)
    subresources = spec["versions"][version].get("subresources", {})
    dropped: list[Steps] = []
    value = apply_defaults(prune(sent, schema, dropped), schema)
    if "status" in subresources and not with_status:
        value.pop("status", None)
        dropped = [keys for keys in dropped if keys[0] != "status"]
    refused = [*refusals(value, schema), *_scale_refusals(value, subresources.get("scale", {}))]
    if refused:
        return Admission(422, None, dropped, refused)
    storage = nodes.storage_version(spec)
    # What a webhook makes of an object cannot be known here.
    if storage is None or storage == version or nodes.has_webhook(spec):
        return Admission(201, value, dropped, [])
    stored_schema = nodes.root_schema(spec, storage)
    value = apply_defaults(prune(value, stored_schema, dropped), stored_schema)
    return Admission(201, prune(value, schema, []), dropped, [])


def _scale_refusals(value: dict[str, Any], scale: dict[str, str]) -> Iterator[Refusal]:
    for name, path in scale.items():
        keys = tuple(path.removeprefix(".").split("."))
        found = value_at(value, keys)
        if found is MISSING:
            continue
        if name == "labelSelectorPath":
            if not isinstance(found, str):
                yield Refusal(keys, "must be a string, as the scale subresource reads it")
        elif type(found) is not int or not 0 <= found < _INT32:
            yield Refusal(keys, "must be a non-negative 32-bit integer, as the scale subresource reads it")


MISSING: Any = object()


def value_at(value: Any, keys: Steps) -> Any:
    for key in keys:
        if isinstance(value, list) and isinstance(key, int) and key < len(value):
            value = value[key]
        else:
            value = value.get(key, MISSING) if isinstance(value, dict) else MISSING
    return value


def version_of(body: dict[str, Any]) -> str:
    return str(body.get("apiVersion")).rpartition("/")[2]


def lost(before: Any, after: Any, keys: Steps = ()) -> Iterator[Steps]:
    """The highest places at which `before` has something and `after` has not."""
    if isinstance(before, dict | list) and type(before) is type(after):
        for key, value in before.items() if isinstance(before, dict) else enumerate(before):
            other = value_at(after, (key,))
            yield from [(*keys, key)] if other is MISSING else lost(value, other, (*keys, key))


def steps_of(keys: Steps, node: Schema | None) -> Steps:
    """A place in an object as a place in its schema."""
    steps: list[str | int] = []
    for key in keys:
        is_map_key = node is not None and type(node.get("additionalProperties")) is dict
        steps.append(ITEMS if isinstance(key, int) else VALUES if is_map_key else key)
        node = nodes.descend(node, (steps[-1],))
    return tuple(steps)


def keys_text(keys: Steps) -> str:
    return "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in keys) or "."
