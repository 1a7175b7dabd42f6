"""The objects that a pin's values spell out, for a chart to pass on as `extraObjects` or `resources`."""

import contextlib
from collections.abc import Iterator
from typing import Any

from driftcheck.apiserver.unknown import Unknown
from driftcheck.crd.documents import Document
from driftcheck.crd.resource import Resource
from driftcheck.errors import CheckError
from driftcheck.sources.tree import mapping_in
from driftcheck.targets.pins.applied import Applied
from driftcheck.targets.pins.building import in_namespace
from driftcheck.targets.pins.fields import Fields, text_at
from driftcheck.targets.pins.substitution import each_text
from driftcheck.targets.pins.units import Pin


def embedded_in(pin: Pin, applied: Applied) -> list[Resource]:
    """They are placed at the pin's file. What the chart or the cluster may still fill in is unknown."""
    bodies: list[Fields] = []
    for data in pin.release.values.files:
        if isinstance(data, bytes) and b"apiVersion" in data:
            with contextlib.suppress(CheckError):  # helm says so.
                bodies += _objects(mapping_in("values", data))

    def mask(text: str) -> str:
        is_filled_in = "{{" in text or ("${" in text and applied.may_substitute())
        return Unknown(text) if is_filled_in else text

    masked = (each_text(body, mask) for body in bodies)
    found = (Resource(Document(body, pin.location.file)) for body in masked)
    return [each if each.namespace else in_namespace(each, pin.release.namespace) for each in found]


def _objects(value: Any) -> Iterator[Fields]:
    if text_at(value, "apiVersion") and text_at(value, "kind") and text_at(value, "metadata", "name"):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _objects(item)
