"""Inputs whose shape, and not their size, can make a check slow."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from benchmarks.measuring import cold

Schema = dict[str, Any]

_OBJECTS = 2500


def one_of_rules(directory: Path) -> Iterator[str]:
    """Compare CRDs with nested "exactly one of" rules.

    DRIFTCHECK_AGENTGATEWAY holds v1.3.0/ and v1.4.0/: the templates of the chart agentgateway-crds at those tags.
    """
    pairs = {
        "Three levels of such rules": (
            _write_crd(directory / "one-of-old.json", _nest_choices({"type": "string"})),
            _write_crd(directory / "one-of-new.json", _nest_choices({"type": "string", "maxLength": 10})),
        )
    }
    if chosen := os.environ.get("DRIFTCHECK_AGENTGATEWAY"):
        pairs["agentgateway 1.3.0 to 1.4.0"] = Path(chosen, "v1.3.0"), Path(chosen, "v1.4.0")
    yield '| "Exactly one of" rules, empty cache | `lint` | `diff` |\n|---|---|---|'
    for name, (old, new) in pairs.items():
        lint, diff = (min(cold(*words).seconds for _ in range(2)) for words in (("lint", new), ("diff", old, new)))
        yield f"| {name} | {lint:.1f} s | {diff / lint:.1f}x |"


def listed_objects(directory: Path) -> Iterator[str]:
    """Try objects that all lose a field, as separate documents and as the one `List` that kubectl writes."""
    old, new = (_write_crd(directory / f"{name}.json", _object({name: {"type": "string"}})) for name in ("old", "new"))
    objects = [
        {"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": f"w{number}"}, "spec": {"old": "a"}}
        for number in range(_OBJECTS)
    ]
    seconds = []
    for documents in (objects, [{"apiVersion": "v1", "kind": "List", "items": objects}]):
        (directory / "stored.yaml").write_text(yaml.dump_all(documents, Dumper=yaml.CSafeDumper))
        seconds.append(min(cold("diff", old, new, "--stored", directory / "stored.yaml").seconds for _ in range(2)))
    yield "| `diff --stored`, empty cache | As documents | As a `List` |\n|---|---|---|"
    yield f"| {_OBJECTS:,} affected objects | {seconds[0]:.1f} s | {seconds[1] / seconds[0]:.1f}x |"


def wide_object(directory: Path) -> Iterator[str]:
    """Lose every field of an object whose fields all have defaults, so that each witness is as large as the schema."""
    new, seconds = _write_crd(directory / "new.json", _object({"kept": {"type": "string"}})), []
    for count in (500, 5000):
        fields = {f"field{number}": {"type": "string", "default": "a"} for number in range(count)}
        old = _write_crd(directory / "old.json", _object(fields))
        seconds.append(min(cold("diff", old, new, "--format", "json").seconds for _ in range(2)))
    yield "| `diff` as JSON, empty cache | 500 fields | 5,000 fields |\n|---|---|---|"
    yield f"| One object loses all its defaulted fields | {seconds[0]:.1f} s | {seconds[1] / seconds[0]:.1f}x |"


def _object(properties: dict[str, Schema]) -> Schema:
    return {"type": "object", "properties": properties}


def _nest_choices(leaf: Schema) -> Schema:
    """Build three levels of eight fields, of which exactly one may be set. Two on each level lead down to the leaf."""
    names = [f"choice{number}" for number in range(8)]
    rule = f"[{','.join(f'has(self.{name})' for name in names)}].filter(x, x == true).size() == 1"
    schema = leaf
    for _ in range(3):
        fields = dict.fromkeys(names, _object({})) | dict.fromkeys(names[:2], schema)
        schema = _object(fields) | {"x-kubernetes-validations": [{"rule": rule}]}
    return schema


def _write_crd(path: Path, spec: Schema) -> Path:
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": _object({"spec": spec})}}
    names = {"kind": "Widget", "plural": "widgets"}
    crd = {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "widgets.example.com"},
        "spec": {"group": "example.com", "scope": "Namespaced", "names": names, "versions": [version]},
    }
    path.write_text(json.dumps(crd))
    return path
