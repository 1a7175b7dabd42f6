"""Each command on a generated project, and on one of ten times its size."""

import contextlib
import hashlib
import subprocess
import tarfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from benchmarks.measuring import cold

_CRDS = 30
_FIELDS, _OBJECTS_OF_EACH = 30, 5


def commands(directory: Path, url: str) -> Iterator[str]:
    """Measure each command once, in CPU seconds. `url` serves `directory`."""
    small, large = (_measure_project(directory, url, count) for count in (_CRDS, 10 * _CRDS))
    yield f"| Empty cache | {_CRDS} CRDs | {10 * _CRDS} CRDs |\n|---|---|---|"
    for name, seconds in small.items():
        yield f"| {name} | {seconds:.1f} s | {large[name] / seconds:.1f}x |"


def _measure_project(directory: Path, url: str, count: int) -> dict[str, float]:
    """Every CRD of the chart lacks a field that the release, the earlier charts and the objects have."""
    top = directory / f"project-{count}"
    _write_project(top, count)
    published, sides = f"helm:{url}/{top.name}/site/widgets", ("--release", "config/crd", "--chart", "chart")
    runs = {
        "`check`": ("check", *sides, "--format", "json", "--output", "report.json"),
        "`report`, as Markdown": ("report", "report.json", "--format", "markdown"),
        "`lint --manifests`": ("lint", "chart", "--manifests", "objects"),
        "`diff --stored`": ("diff", f"{published}@1.0.0", "chart", "--stored", "objects"),
        "`checklist`": ("checklist", *sides, "--previous", published),
        "`history`": ("history", "--release", "config/crd", "--chart", published),
        "`plan --stored`": ("plan", f"{published}@1.0.0", published, "--stored", "objects"),
        "`migrate`": ("migrate", "objects", "--to", "config/crd"),
        "`init`": ("init", "chart", "--offline"),
        "`sync --write`": ("sync", *sides, "--write"),
    }
    with contextlib.chdir(top):
        return {name: cold(*arguments).cpu_seconds for name, arguments in runs.items()}


def _write_project(top: Path, count: int) -> None:
    entries = []
    (top / "site").mkdir(parents=True)
    for version, fields in (("1.0.0", _FIELDS), ("1.1.0", _FIELDS + 1), ("2.0.0", _FIELDS - 1)):
        _write(top / "chart" / "Chart.yaml", {"apiVersion": "v2", "name": "widgets", "version": version})
        for number in range(count):
            _write(top / "chart" / "templates" / f"widget{number}.yaml", _build_crd(number, fields))
        if version != "2.0.0":
            with tarfile.open(archive := top / "site" / f"widgets-{version}.tgz", "w:gz") as packed:
                packed.add(top / "chart", "widgets")
            digest = hashlib.sha256(archive.read_bytes()).hexdigest()
            entries.append({"version": version, "urls": [archive.name], "digest": digest})
    _write(top / "site" / "index.yaml", {"apiVersion": "v1", "entries": {"widgets": entries}})
    for number in range(count):
        _write(top / "config" / "crd" / f"widget{number}.yaml", _build_crd(number, _FIELDS))
        head = {"apiVersion": "example.test/v1beta1", "kind": f"Widget{number}"}
        for name in (f"w{each}" for each in range(_OBJECTS_OF_EACH)):
            body = head | {"metadata": {"name": name}, "spec": {f"field{_FIELDS - 1}": "a"}}
            _write(top / "objects" / f"{number}-{name}.yaml", body)
    subprocess.run(["git", "init", "--quiet", top], check=True)


def _build_crd(number: int, fields: int) -> dict[str, Any]:
    def build_schema() -> dict[str, Any]:
        properties = {f"field{each}": {"type": "string", "description": f"Of {number}."} for each in range(fields)}
        spec = {"type": "object", "properties": properties}
        return {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}}

    versions = [
        {"name": "v1", "served": True, "storage": True, "schema": build_schema()},
        {"name": "v1beta1", "served": True, "storage": False, "deprecated": True, "schema": build_schema()},
    ]
    names = {"kind": f"Widget{number}", "plural": f"widget{number}s"}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"widget{number}s.example.test"},
        "spec": {"group": "example.test", "scope": "Namespaced", "names": names, "versions": versions},
    }


def _write(path: Path, body: dict[str, Any]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(yaml.dump(body, Dumper=yaml.CSafeDumper))
