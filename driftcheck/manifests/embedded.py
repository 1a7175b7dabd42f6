"""Find the objects that a pin's values spell out, for a chart to pass on as `extraObjects` or `resources`."""

import contextlib
from collections.abc import Iterator
from typing import Any

from driftcheck.apiserver.unknown import UnknownValue
from driftcheck.errors import CheckError
from driftcheck.fetcher.tree import parse_mapping
from driftcheck.manifests.applied import AppliedRepository
from driftcheck.manifests.building import with_namespace
from driftcheck.manifests.fields import Fields, text_at
from driftcheck.manifests.substitution import map_strings
from driftcheck.manifests.units import Pin
from driftcheck.normalizer.documents import Document
from driftcheck.normalizer.resource import Resource


def embedded_objects(pin: Pin, applied: AppliedRepository) -> list[Resource]:
    """Return the objects in a pin's values, placed at its file.

    What the chart or the cluster may fill in is unknown.
    """
    bodies: list[Fields] = []
    for data in pin.release.values.files:
        if isinstance(data, bytes) and b"apiVersion" in data:
            with contextlib.suppress(CheckError):  # helm says so.
                bodies += _find_objects(parse_mapping("values", data))

    def mask(text: str) -> str:
        is_filled_in = "{{" in text or ("${" in text and applied.may_substitute())
        return UnknownValue(text) if is_filled_in else text

    masked = (map_strings(body, mask) for body in bodies)
    found = (Resource(Document(body, pin.location.file)) for body in masked)
    return [each if each.namespace else with_namespace(each, pin.release.namespace) for each in found]


def _find_objects(value: Any) -> Iterator[Fields]:
    """Yield each mapping inside a value that has an apiVersion, a kind and a name."""
    if text_at(value, "apiVersion") and text_at(value, "kind") and text_at(value, "metadata", "name"):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _find_objects(item)
