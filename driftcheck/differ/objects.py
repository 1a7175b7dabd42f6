"""What happens to the user's own objects."""

from collections.abc import Iterable, Iterator
from typing import Any

from driftcheck.differ.site import Sides
from driftcheck.model import Claim, Steps
from driftcheck.normalize.crd import Crd
from driftcheck.schema import nodes
from driftcheck.schema.admit import MISSING, admit, keys_text, steps_of, value_at, version_of


def crd_name_of(body: dict[str, Any], crds: Iterable[Crd]) -> str | None:
    """The name of the first CRD that the object is an instance of."""
    group, kind = str(body.get("apiVersion")).rpartition("/")[0], body.get("kind")
    return next((crd.name for crd in crds if crd.group == group and crd.spec["names"].get("kind") == kind), None)


def object_name(body: dict[str, Any]) -> str:
    parts = (value_at(body, ("metadata", key)) for key in ("namespace", "name"))
    return f"{body.get('kind')} {'/'.join(part for part in parts if isinstance(part, str)) or '(unnamed)'}"


def object_claims(body: dict[str, Any], old: Crd | None, new: Crd | None, sides: Sides) -> Iterator[Claim]:
    """Each field that the candidate drops or refuses, and the reference does not. `keys` lead into the object."""
    crd = new or old
    assert crd is not None
    version = version_of(body)
    schema = nodes.root_schema(crd.spec, version) if version in crd.spec["versions"] else None
    before = admit(body, old.spec) if old else None

    def claim(rule: str, keys: Steps, what: str) -> Claim:
        message = f"{object_name(body)} {what}."
        steps = steps_of(keys, schema) if keys else None
        return Claim(rule, message, steps, crd=crd.name, version=version, keys=keys, manifest=body)

    if new is None:
        if before and before.stored is not None:
            yield claim("object-rejected", (), f"is refused: {sides.new} lacks its CRD")
        return
    after = admit(body, new.spec, made_for=old.spec if old else None)
    for refusal in after.refusals:
        if not before or refusal not in before.refusals:
            subject = keys_text(refusal.keys) + " " if refusal.keys else ""
            yield claim("object-rejected", refusal.keys, f"is refused: {subject}{refusal.reason}")
    for keys in after.dropped:
        value = value_at(body, keys)
        was_dropped = before is not None and any(keys[: len(other)] == other for other in before.dropped)
        # A null is how people write "not set", so losing one matters only where the reference keeps it.
        if not was_dropped and value is not MISSING and (value is not None or (before and before.stored)):
            yield claim("object-pruned", keys, f"loses {keys_text(keys)}: {sides.new} does not keep it")
