"""What running CEL rules adds to trying objects."""

import gzip
import json
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import yaml

from benchmarks.measuring import CORPUS, cold

_OBJECTS = 10_000


def manifests(directory: Path) -> Iterator[str]:
    """Gateway API's own valid objects in turn, on its CRD with and without the rules."""
    entries = map(json.loads, gzip.decompress((CORPUS / "objects.jsonl.gz").read_bytes()).splitlines())
    by_kind = {entry["crd"]["spec"]["names"]["kind"]: entry for entry in entries}
    yield f"| `lint` of {_OBJECTS:,} manifests | Without the rules | With them |\n|---|---|---|"
    for kind in ("HTTPRoute", "Gateway"):
        crd, cases = by_kind[kind]["crd"], by_kind[kind]["cases"]
        valid = [case["object"] for case in cases if case["accepted"]]
        objects = (body | {"metadata": {"name": f"o{at}"}} for at, body in enumerate(islice(cycle(valid), _OBJECTS)))
        (directory / "objects.yaml").write_text(yaml.dump_all(objects, Dumper=yaml.CSafeDumper))
        seconds = []
        for body in (_without_rules(crd), crd):
            (directory / "crd.json").write_text(json.dumps(body))
            arguments = ("lint", directory / "crd.json", "--manifests", directory / "objects.yaml")
            seconds.append(min(cold(*arguments).seconds for _ in range(2)))
        yield f"| {kind} | {seconds[0]:.1f} s | {seconds[1] / seconds[0]:.1f}x |"


def _without_rules(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_rules(item) for key, item in value.items() if key != "x-kubernetes-validations"}
    return [_without_rules(item) for item in value] if isinstance(value, list) else value
