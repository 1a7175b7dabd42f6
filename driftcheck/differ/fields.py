"""Rules about which fields an object keeps and demands."""

import itertools
from collections.abc import Iterator

from driftcheck.differ.defaults import unusable_default
from driftcheck.differ.site import Site
from driftcheck.model import ITEMS, VALUES, Claim, Schema, Steps
from driftcheck.schema import nodes, samples
from driftcheck.values import show


def is_object(site: Site) -> bool:
    return "object" in nodes.kinds(site.old) & nodes.kinds(site.new)


def other_fields(site: Site) -> Iterator[Claim]:
    """What happens to the fields that no property declares."""
    old, new, sides = nodes.others(site.old), nodes.others(site.new), site.sides
    if not is_object(site):
        return
    keyword = "additionalProperties" if "additionalProperties" in site.old else nodes.PRESERVE
    if new is nodes.FORBIDDEN and old is not nodes.FORBIDDEN:
        message = f"Any field here is refused: {sides.new} has additionalProperties: false."
        yield site.claim("fields-forbidden", message, "additionalProperties", examples=({"example": "a"},))
    elif old is nodes.FORBIDDEN and new is not nodes.FORBIDDEN:
        yield site.claim("other-fields-kept", f"Fields here are accepted, which {sides.old} forbids.", keyword)
    elif old is not None and new is None:
        is_metadata = (
            site.steps[-1:] == ("metadata",) and old is nodes.ANYTHING and "labels" not in nodes.fields(site.new)
        )
        which = "Every undeclared field here" if nodes.fields(site.new) else "Every field here"
        which += ", such as labels and annotations," if is_metadata else ""
        if nodes.is_stand_in(site.old):
            cause = f"{sides.new} gives a schema to what {sides.old} leaves free-form"
        else:
            cause = f"{sides.new} lost {keyword}"
        rule = "preserve-unknown-fields-lost" if keyword == nodes.PRESERVE else "map-lost"
        claim = site.claim(rule, f"{which} is dropped: {cause}.", keyword, probe=(*site.steps, VALUES))
        yield claim._replace(probe=(*site.steps, "labels"), examples=({"app": "example"},)) if is_metadata else claim
    elif old is None and new is not None and not nodes.is_stand_in(site.new):
        keyword = "additionalProperties" if "additionalProperties" in site.new else nodes.PRESERVE
        yield site.claim("other-fields-kept", f"Undeclared fields here are kept: {sides.new} has {keyword}.", keyword)


def array_preserving(site: Site) -> Iterator[Claim]:
    """Preserving on an array is the cause, and its items are where it shows."""
    if nodes.PRESERVE not in site.old or nodes.PRESERVE in site.new or site.old.get("type") != "array":
        return
    old, new, steps = site.old, site.new, site.steps
    while old.get("type") == new.get("type") == "array" and "items" in old and "items" in new:
        old, new, steps = old["items"], new["items"], (*steps, ITEMS)
    if "object" in nodes.kinds(old) & nodes.kinds(new) and nodes.others(old) is None and nodes.others(new) is None:
        message = f"Every undeclared field of the items is dropped: {site.sides.new} lost {nodes.PRESERVE}."
        yield site.claim("preserve-unknown-fields-lost", message, nodes.PRESERVE, probe=(*steps, VALUES))


def required_fields(site: Site) -> Iterator[Claim]:
    if not is_object(site):
        return
    old, new, sides = _demanded(site.old), _demanded(site.new), site.sides
    added, removed = sorted(new - old), sorted(old - new)
    without = bare_objects(site.old) if added else ()
    for name in [name for name in added if name in site.old.get("required", ())]:
        added.remove(name)
        message = f"An object that omits this field is refused: it is required, and {sides.new} lost its default."
        default = nodes.fields(site.old)[name]["default"]
        yield Claim("required-default-lost", message, (*site.steps, name), default, probe=site.steps, examples=without)
    if added:
        message = f"An object without {_names(added)} here is refused: {sides.new} requires what {sides.old} does not."
        yield site.claim("required-added", message, "required", examples=without)
    if removed and not nodes.is_stand_in(site.new):
        message = f"An object without {_names(removed)} here is accepted: {sides.old} requires it."
        yield site.claim("required-removed", message, "required")


def missing_field(site: Site, name: str, field: Schema) -> Claim:
    steps: Steps = (*site.steps, name)
    if name in site.new.get("required", ()):
        message = f"Every object is refused: {site.sides.new} requires this field but lacks it, so it is dropped first."
        return Claim("required-field-missing", message, steps, _summary(field))
    return Claim("field-missing", f"The field is dropped: {site.sides.new} lacks it.", steps, _summary(field))


def extra_field(site: Site, name: str, field: Schema) -> Iterator[Claim]:
    steps: Steps = (*site.steps, name)
    if "default" in field and not samples.fits(field["default"], field):
        yield unusable_default(steps, None, field["default"], site)
    elif "default" in field:
        message = f"Objects gain this field, set to {show(field['default'])}: only {site.sides.new} has it."
        yield Claim("default-changed", message, steps, None, field["default"])
    elif name in site.old.get("required", ()) or name not in site.new.get("required", ()):
        yield Claim(
            "field-extra", f"The field is kept, though {site.sides.old} lacks it.", steps, None, _summary(field)
        )


def bare_objects(node: Schema) -> tuple[object, ...]:
    """Objects with only the fields that they must have."""
    with samples.bounded_effort():
        return tuple(itertools.islice(samples.samples(node | {"type": "object"}), 6))


def _demanded(node: Schema) -> set[str]:
    return nodes.demanded(node) | ({"apiVersion", "kind"} if nodes.EMBEDDED in node else set())


def _names(names: list[str]) -> str:
    return " or ".join(show(name) for name in names)


def _summary(field: Schema) -> Schema:
    return {key: field[key] for key in ("type", nodes.INT_OR_STRING, nodes.PRESERVE) if key in field}
