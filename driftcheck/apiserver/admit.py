"""Simulate one request (a create, an update or a read), from the object that is sent to the one that is stored."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from driftcheck.apiserver import metadata, nodes, ratchet
from driftcheck.apiserver.cel.rules import run_rules
from driftcheck.apiserver.coerce import apply_defaults, prune, prune_metadata
from driftcheck.apiserver.refusal import Refusal, RefusalKind, RuleNotRun
from driftcheck.apiserver.unknown import UnknownValue
from driftcheck.apiserver.validate import NUMBER_FORMATS_SINCE, check_number_formats, validate_value
from driftcheck.model import ITEMS, VALUES, Schema, Steps
from driftcheck.values import omit_keys
from driftcheck.versions import DEFAULT_KUBE_VERSION, KubeVersion, parse_kube_version

_INT32 = 2**31
_NEWEST = parse_kube_version(DEFAULT_KUBE_VERSION)
_STATUS_RULES_RATCHET_SINCE = (1, 33)

Body = dict[str, Any]
Spec = dict[str, Any]
"""A CRD's canonical spec."""


class ErasedField(NamedTuple):
    """A field or item of the stored object that another writer owns, and that a forced apply removes."""

    keys: Steps
    owner: str


class Admission(NamedTuple):
    """The server's response to one request: the stored object, the dropped fields and any refusals."""

    code: int
    """The HTTP status: 200 or 201, 404 for an address that is not served, or 422. An apply has more."""
    stored: Body | None
    """The object as the server answers with it."""
    dropped: list[Steps]
    refusals: list[Refusal]
    unchecked: tuple[RuleNotRun, ...] = ()
    """The rules that could not be run. One of them may yet refuse the object."""
    forgiven: tuple[Refusal, ...] = ()
    """What an update is not refused for, because it did not change."""
    erased: tuple[ErasedField, ...] = ()


def admit(
    sent: Body,
    spec: Spec,
    *,
    made_for: Spec | None = None,
    kube: KubeVersion = _NEWEST,
    with_status: bool = False,
    is_applied: bool = False,
) -> Admission:
    """Simulate the creation of an object, at its address under the spec that it was `made_for` (by default this one).

    `with_status` goes on to write `.status`, which a create leaves out where it is a subresource. An object that
    `is_applied` server-side is validated before it is pruned.
    """
    if misaddressed := check_address(sent, spec, made_for):
        return misaddressed
    version = version_of(sent)
    value, dropped = _prune_and_default(sent, spec, is_applied=is_applied)
    if has_status(spec, version) and not with_status:
        value, dropped = _with_status_of({}, value), [keys for keys in dropped if keys[0] != "status"]
    refused = []
    if isinstance(identity := value.setdefault("metadata", {}), dict):
        if not identity.get("name") and isinstance(prefix := identity.get("generateName"), str) and prefix:
            identity["name"] = type(prefix)(prefix[:58] + "xxxxx")
        refused = list(metadata.check_name(identity))
    refused += _validate_object(value, spec, kube)
    return _finish_write(value, None, spec, dropped, refused, ratchets=False)


def update(
    sent: Body,
    stored: Body,
    spec: Spec,
    *,
    made_for: Spec | None = None,
    kube: KubeVersion = _NEWEST,
    status: bool = False,
    is_applied: bool = False,
) -> Admission:
    """Simulate replacing an object that etcd holds as `stored`. With `status`, the request goes to that subresource."""
    if misaddressed := check_address(sent, spec, made_for):
        return misaddressed
    version = version_of(sent)
    if status and not has_status(spec, version):
        return _not_found("status is not a subresource")
    current = read_back(stored, spec, version)
    if (old := current.stored) is None:
        return current
    schema = nodes.root_schema(spec, version)
    value, dropped = _prune_and_default(sent, spec, is_applied=is_applied)
    if has_status(spec, version):
        value = _with_status_of(value, old) if status else _with_status_of(old, value)
        dropped = [keys for keys in dropped if (keys[0] == "status") == status]
    refused = _validate_object(value, spec, kube)
    if status:
        refused = [one for one in refused if _bears_on_status(one)]
    if refused and kube >= ratchet.SINCE:
        refused = [_mark_forgiven(one) if _is_unchanged(one, value, old, schema) else one for one in refused]
    # On every version, one repeated item in the stored object switches that check off for all of its lists.
    if _has_repeated_item(refused) and _has_repeated_item(list(validate_value(old, schema))):
        refused = [_mark_forgiven(one) if one.fault is RefusalKind.REPEATED else one for one in refused]
    ratchets = kube >= (_STATUS_RULES_RATCHET_SINCE if status else ratchet.SINCE)
    return _finish_write(value, old, spec, dropped, refused, ratchets=ratchets)


def read_back(stored: Body, spec: Spec, version: str | None = None) -> Admission:
    """Simulate reading an object that etcd holds as `stored`, in `version` or else its own.

    A read validates nothing.
    """
    version = version or version_of(stored)
    if version not in nodes.served_versions(spec):
        return _not_found(f"{spec.get('group')}/{version} is not served")
    if version_of(stored) not in spec["versions"]:
        return _not_found(f"it is stored as {version_of(stored)}, which the CRD lacks")
    value, dropped = _prune_and_default(stored, spec)
    return Admission(200, _convert(value, spec, version, dropped), dropped, [])


def to_storage(value: Body, spec: Spec) -> Body:
    """Return an object as etcd would hold it, valid or not. Under a conversion webhook it stays in its own version."""
    if version_of(value) not in spec["versions"]:
        return value
    value, _ = _prune_and_default(value, spec)
    storage = nodes.storage_version(spec)
    return value if storage is None or nodes.has_webhook(spec) else _convert(value, spec, storage, [])


def _not_found(reason: str) -> Admission:
    """Build a 404 response."""
    return Admission(404, None, [], [Refusal((), reason)])


def check_address(sent: Body, spec: Spec, made_for: Spec | None) -> Admission | None:
    """Return the refusal of a request whose group, version, scope, plural or kind is not served, or None."""
    group, _, version = str(sent.get("apiVersion")).rpartition("/")
    if group != spec.get("group") or version not in nodes.served_versions(spec):
        return _not_found(f"{sent.get('apiVersion')} is not served")
    if made_for and _scope_and_plural(made_for) != _scope_and_plural(spec):
        return _not_found("its address is not served: the scope or the plural differs")
    if sent.get("kind") != spec["names"].get("kind"):
        return Admission(422, None, [], [Refusal((), f"the kind must be {spec['names'].get('kind')}")])
    return None


def _scope_and_plural(spec: Spec) -> tuple[str | None, str | None]:
    return spec.get("scope"), spec["names"].get("plural")


def _validate_object(value: Body, spec: Spec, kube: KubeVersion) -> list[Refusal]:
    """Return what the schema's keywords and the scale subresource refuse."""
    schema = nodes.root_schema(spec, version_of(value))
    out_of_range = check_number_formats(value, schema) if kube >= NUMBER_FORMATS_SINCE else ()
    return [*validate_value(value, schema), *out_of_range, *_check_scale_fields(value, spec)]


def _prune_and_default(body: Body, spec: Spec, *, is_applied: bool = False) -> tuple[Body, list[Steps]]:
    """Prune and default an object by the schema of its own version. Return it with the dropped fields."""
    schema = nodes.root_schema(spec, version_of(body))
    dropped: list[Steps] = []
    value = apply_defaults(prune_metadata(body, schema) if is_applied else prune(body, schema, dropped), schema)
    if spec.get("scope") == "Cluster" and isinstance(value.get("metadata"), dict):
        value["metadata"].pop("namespace", None)
    return value, dropped


def _convert(value: Body, spec: Spec, version: str, dropped: list[Steps]) -> Body:
    """Convert an object to another version. What a webhook does cannot be known, so it is taken to keep everything."""
    if version == version_of(value):
        return value
    value = value | {"apiVersion": f"{spec.get('group')}/{version}"}
    return value if nodes.has_webhook(spec) else prune(value, nodes.root_schema(spec, version), dropped)


def _finish_write(
    value: Body, old: Body | None, spec: Spec, dropped: list[Steps], refused: list[Refusal], *, ratchets: bool
) -> Admission:
    """Run the CEL rules, unless a refusal stops them, and store the object if nothing refuses it."""
    version = version_of(value)
    schema = nodes.root_schema(spec, version)
    unchecked: list[RuleNotRun] = []
    if not any(refusal.stops_rules for refusal in refused):
        by_rules, unchecked = run_rules(value, schema, old, ratchets=ratchets)
        refused = refused + by_rules
    forgiven = tuple(refusal for refusal in refused if refusal.fault is RefusalKind.FORGIVEN)
    if refused := [refusal for refusal in refused if refusal.fault is not RefusalKind.FORGIVEN]:
        return Admission(422, None, dropped, refused, tuple(unchecked), forgiven)
    if "status" not in value and "status" in nodes.defaults(schema):
        value = apply_defaults(value, schema)  # The answer is read from etcd, which defaults what a create left out.
    storage = nodes.storage_version(spec)
    if storage not in (None, version) and not nodes.has_webhook(spec):
        in_storage = apply_defaults(_convert(value, spec, str(storage), dropped), nodes.root_schema(spec, storage))
        value = _convert(in_storage, spec, version, [])
    return Admission(201 if old is None else 200, value, dropped, [], tuple(unchecked), forgiven)


def has_status(spec: Spec, version: str) -> bool:
    """Tell whether a version has the status subresource."""
    return "status" in spec["versions"][version].get("subresources", {})


def _with_status_of(source: Body, value: Body) -> Body:
    """Return `value` with the `.status` of `source`."""
    rest = omit_keys(value, "status")
    return rest | {"status": source["status"]} if "status" in source else rest


def _bears_on_status(refusal: Refusal) -> bool:
    """Tell whether a refusal applies to a status write, which is held to the schema of `.status` alone."""
    is_about_root = refusal.fault is RefusalKind.MISSING and len(refusal.keys) == 1
    return refusal.fault is RefusalKind.REPEATED or (refusal.keys[:1] == ("status",) and not is_about_root)


def _mark_forgiven(refusal: Refusal) -> Refusal:
    return refusal._replace(fault=RefusalKind.FORGIVEN)


def _is_unchanged(refusal: Refusal, value: Body, old: Body, schema: Schema) -> bool:
    """Tell whether ratcheting forgives the refusal, because the update leaves that value as it was."""
    if refusal.fault in (RefusalKind.UNFORGIVEN, RefusalKind.REPEATED):
        return False
    keys = refusal.keys[:-1] if refusal.fault is RefusalKind.MISSING else refusal.keys
    return ratchet.is_forgiven(keys, value, old, schema)


def _has_repeated_item(refused: list[Refusal]) -> bool:
    return any(refusal.fault is RefusalKind.REPEATED for refusal in refused)


def _check_scale_fields(value: Body, spec: Spec) -> Iterator[Refusal]:
    """Yield a refusal for each field that the scale subresource reads and cannot use."""
    for name, path in spec["versions"][version_of(value)].get("subresources", {}).get("scale", {}).items():
        keys = tuple(path.removeprefix(".").split("."))
        found = value_at(value, keys)
        if found is MISSING or type(found) is UnknownValue:
            continue
        if name == "labelSelectorPath":
            if not isinstance(found, str):
                yield Refusal(keys, "must be a string, as the scale subresource reads it", fault=RefusalKind.UNFORGIVEN)
        elif type(found) is not int or not 0 <= found < _INT32:
            reason = "must be a non-negative 32-bit integer, as the scale subresource reads it"
            yield Refusal(keys, reason, fault=RefusalKind.UNFORGIVEN)


MISSING: Any = object()


def value_at(value: Any, keys: Steps) -> Any:
    """Return the value at these keys, or `MISSING`."""
    for key in keys:
        if isinstance(value, list) and isinstance(key, int) and key < len(value):
            value = value[key]
        else:
            value = value.get(key, MISSING) if isinstance(value, dict) else MISSING
    return value


def version_of(body: dict[str, Any]) -> str:
    """Return the version in an object's `apiVersion`."""
    return str(body.get("apiVersion")).rpartition("/")[2]


def find_lost_keys(before: Any, after: Any, keys: Steps = ()) -> Iterator[Steps]:
    """Yield the highest places at which `before` has something and `after` has not."""
    if isinstance(before, dict | list) and type(before) is type(after):
        for key, value in before.items() if isinstance(before, dict) else enumerate(before):
            other = value_at(after, (key,))
            yield from [(*keys, key)] if other is MISSING else find_lost_keys(value, other, (*keys, key))


def to_schema_steps(keys: Steps, node: Schema | None) -> Steps:
    """Turn a place in an object into the place in its schema: indexes become `ITEMS`, and map keys `VALUES`."""
    steps: list[str | int] = []
    for key in keys:
        is_map_key = node is not None and type(node.get("additionalProperties")) is dict
        steps.append(ITEMS if isinstance(key, int) else VALUES if is_map_key else key)
        node = nodes.descend(node, (steps[-1],))
    return tuple(steps)


def format_keys(keys: Steps) -> str:
    """Write a place in an object as a path, such as `.spec.ports[0]`."""
    return "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in keys) or "."
