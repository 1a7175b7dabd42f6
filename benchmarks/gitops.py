"""gitops on generated repositories: one around KEDA, one of 100 small charts, and two of many Applications."""

import hashlib
import json
import os
import shutil
import statistics
import subprocess
import tarfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from benchmarks.measuring import DRIFTCHECK, KEDA, cold, measure, render

_PINS, _OBJECTS_OF_EACH, _WITH_JOBS, _ROUNDS = 70, 5, 39, 7
_VERSION = "2.16.1"
_FLUX = "kustomize.toolkit.fluxcd.io/v1"
_HELM = "helm.toolkit.fluxcd.io/v2"
_ARGO = "argoproj.io/v1alpha1"
_MANY_PINS = 100


def gitops(directory: Path, url: str) -> Iterator[str]:
    """Measure a change that touches no pin, in a Flux repository of 70 pins and 350 objects."""
    top = directory / "gitops"
    _write_repository(top, f"{url}/repo")
    _commit(top)
    path = top / "apps" / "app-1" / "app" / "deployment.yaml"
    path.write_text(path.read_text().replace(":1", ":2"))
    arguments, chart = ("gitops", top, "--base", "main"), KEDA / "repo" / f"keda-{_VERSION}.tgz"
    rounds = [
        (render(chart), cold(*arguments).seconds, measure(DRIFTCHECK, *arguments).seconds) for _ in range(_ROUNDS)
    ]
    least, empty, warm = map(statistics.median, zip(*rounds, strict=True))
    yield "| `gitops --base`, 70 pins and 350 objects | One render of KEDA | Empty cache | Warm cache |"
    yield "|---|---|---|---|"
    yield f"| A Deployment's image changes | {least:.2f} s | {empty / least:.2f}x | {warm / least:.2f}x |"


def gitops_at_scale(directory: Path, url: str) -> Iterator[str]:
    """Measure, once and in CPU seconds, how the cost grows with the pins. `url` serves `directory`."""
    archives = _publish_charts(directory / "charts")
    top = directory / "cluster"
    _write_cluster(top, f"{url}/charts")
    _commit(top)
    floor = sum(measure("helm", "template", "--include-crds", archive).cpu_seconds for archive in archives)
    arguments = ("gitops", top, "--base", "main")
    title = f"`gitops --base`, {_MANY_PINS} pins that take {floor:.1f} s to render"
    yield f"| {title} | Empty cache | Warm cache | Renders |"
    yield "|---|---|---|---|"
    pin = top / "apps" / "operator.yaml"
    before = pin.read_text()
    for name, version in (("A breaking bump", "2.0.0"), ("A harmless bump", "1.1.0")):
        pin.write_text(before.replace("1.0.0", version))
        shutil.rmtree(os.environ["DRIFTCHECK_CACHE_DIR"], ignore_errors=True)
        with open(log := directory / "debug.log", "w") as file:
            empty = measure("env", "DRIFTCHECK_DEBUG=1", DRIFTCHECK, *arguments, stderr=file).cpu_seconds
        warm, renders = measure(DRIFTCHECK, *arguments).cpu_seconds, log.read_text().count("helm template ")
        yield f"| {name} | {empty / floor:.2f}x | {warm / floor:.2f}x | {renders} |"

    yield "\n| `gitops --base`, one harmless bump | Empty cache |\n|---|---|"
    costs = [_measure_applications(directory / f"argo-{count}", f"{url}/charts", count) for count in (100, 1000)]
    yield f"| 100 Applications | {costs[0]:.1f} s |"
    yield f"| 1,000 Applications | {costs[1]:.1f} s, {costs[1] / costs[0]:.1f}x |"


def _publish_charts(site: Path) -> list[Path]:
    """Publish an operator's chart in three versions, and the other charts. Return each chart's first archive."""
    charts = {("operator", "1.0.0"): ["size", "window"], ("operator", "1.1.0"): ["size", "window", "note"]}
    templates = {key: {"crd.yaml": yaml.safe_dump(_crd(fields))} for key, fields in charts.items()}
    templates["operator", "2.0.0"] = {"crd.yaml": yaml.safe_dump(_crd(["size"]))}
    for number in range(1, _MANY_PINS):
        name = f"app-{number}"
        pod = {"template": {"spec": {"containers": [{"name": name, "image": "{{ .Chart.Name }}:1"}]}}}
        objects = [_object("apps/v1", "Deployment", name, **pod), _object("v1", "Service", name, ports=[{"port": 80}])]
        templates[name, "1.0.0"] = {"app.yaml": yaml.safe_dump_all(objects)}
        if number % 3 == 0:
            queue = yaml.safe_dump(_object("example.test/v1", "Queue", name, window="1h"))
            gated = '{{ if .Capabilities.APIVersions.Has "example.test/v1" }}\n' + queue + "{{ end }}"
            templates[name, "1.0.0"]["queue.yaml"] = gated
    entries: dict[str, list[dict[str, Any]]] = {}
    site.mkdir()
    for (name, version), files in templates.items():
        metadata = yaml.safe_dump({"apiVersion": "v2", "name": name, "version": version})
        source = site.with_name("chart-sources") / f"{name}-{version}"
        _write_files(source, {"Chart.yaml": metadata} | {f"templates/{file}": text for file, text in files.items()})
        with tarfile.open(archive := site / f"{name}-{version}.tgz", "w:gz") as packed:
            packed.add(source, name)
        digest = hashlib.sha256(archive.read_bytes()).hexdigest()
        entries.setdefault(name, []).append({"version": version, "urls": [archive.name], "digest": digest})
    (site / "index.yaml").write_text(yaml.safe_dump({"apiVersion": "v1", "entries": entries}))
    return [site / f"{name}-1.0.0.tgz" for name in entries]


def _crd(fields: list[str]) -> dict[str, Any]:
    spec = {"type": "object", "properties": {field: {"type": "string"} for field in fields}}
    schema = {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "queues.example.test"},
        "spec": {
            "group": "example.test",
            "scope": "Namespaced",
            "names": {"kind": "Queue", "plural": "queues"},
            "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
        },
    }


def _write_cluster(top: Path, url: str) -> None:
    """Write a Flux repository with a HelmRelease for each published chart."""
    files = {
        "cluster/apps.yaml": _kustomization("apps", "./apps"),
        "apps/source.yaml": _object("source.toolkit.fluxcd.io/v1", "HelmRepository", "charts", url=url),
    }
    for name in ("operator", *(f"app-{number}" for number in range(1, _MANY_PINS))):
        chart = {"chart": name, "version": "1.0.0", "sourceRef": {"kind": "HelmRepository", "name": "charts"}}
        files[f"apps/{name}.yaml"] = _object(_HELM, "HelmRelease", name, chart={"spec": chart})
    _write_files(top, {file: yaml.safe_dump(body) for file, body in files.items()})


def _measure_applications(top: Path, url: str, count: int) -> float:
    """Bump the operator among this many Applications. Half of the others deploy a directory, and half a chart."""
    sources = {"operator": {"repoURL": url, "chart": "operator", "targetRevision": "1.0.0"}}
    files = {}
    for number in range(1, count):
        name = f"app-{number}"
        sources[name] = {"repoURL": url, "chart": f"app-{number % _MANY_PINS or 1}", "targetRevision": "1.0.0"}
        if number % 2:
            sources[name] = {"repoURL": "https://git.example.test/ops.git", "path": f"manifests/{name}"}
            files[f"manifests/{name}/queue.yaml"] = _object("example.test/v1", "Queue", name, size="small")
    for name, source in sources.items():
        destination = {"server": "https://kubernetes.default.svc", "namespace": name}
        files[f"apps/{name}.yaml"] = _object(_ARGO, "Application", name, source=source, destination=destination)
    _write_files(top, {file: yaml.safe_dump(body) for file, body in files.items()})
    _commit(top)
    pin = top / "apps" / "operator.yaml"
    pin.write_text(pin.read_text().replace("1.0.0", "1.1.0"))
    return cold("gitops", top, "--base", "main").cpu_seconds


def _write_files(top: Path, files: dict[str, str]) -> None:
    for file, text in files.items():
        (top / file).parent.mkdir(parents=True, exist_ok=True)
        (top / file).write_text(text)


def _commit(top: Path) -> None:
    author = ["-c", "user.name=b", "-c", "user.email=b@b"]
    for words in (["init", "-qb", "main"], ["add", "."], [*author, "commit", "-qmb"]):
        subprocess.run(["git", "-C", top, *words], check=True)


def _write_repository(top: Path, url: str) -> None:
    """Each app has a Flux Kustomization, and a parent patches the CRD policy into all of them."""
    names = ["keda", *(f"app-{number}" for number in range(1, _PINS))]
    policy = _patch(_object(_HELM, "HelmRelease", "_", upgrade={"crds": "CreateReplace"}))
    patch = _patch(_object(_FLUX, "Kustomization", "_", patches=[policy]))
    files = {
        "cluster/apps.yaml": [_kustomization("apps", "./apps", patches=[patch])],
        "apps/kustomization.yaml": [{"resources": ["source.yaml", *(f"{name}/ks.yaml" for name in names)]}],
        "apps/source.yaml": [_object("source.toolkit.fluxcd.io/v1", "HelmRepository", "charts", url=url)],
    }
    for number, name in enumerate(names):
        chart = {"chart": name, "version": _VERSION, "sourceRef": {"kind": "HelmRepository", "name": "charts"}}
        pod = {"template": {"spec": {"containers": [{"name": name, "image": f"{name}:1"}]}}}
        objects = [
            _object("example.test/v1", "Route", f"{name}-{index}", hosts=[name]) for index in range(_OBJECTS_OF_EACH)
        ]
        if 1 <= number <= _WITH_JOBS:
            triggers = [{"type": "cron", "metadata": {"start": "0 6 * * *"}}]
            objects[0] = _object("keda.sh/v1alpha1", "ScaledJob", name, jobTargetRef=pod, triggers=triggers)
        own = {
            "release.yaml": [_object(_HELM, "HelmRelease", name, chart={"spec": chart})],
            "deployment.yaml": [_object("apps/v1", "Deployment", name, **pod)],
            "objects.yaml": objects,
        }
        files |= {f"apps/{name}/app/{file}": documents for file, documents in own.items()}
        files[f"apps/{name}/app/kustomization.yaml"] = [{"resources": list(own)}]
        files[f"apps/{name}/ks.yaml"] = [_kustomization(name, f"./apps/{name}/app")]
    _write_files(top, {file: yaml.safe_dump_all(documents) for file, documents in files.items()})


def _object(api_version: str, kind: str, name: str, **spec: Any) -> dict[str, Any]:
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": "apps"}, "spec": spec}


def _kustomization(name: str, path: str, **spec: Any) -> dict[str, Any]:
    return _object(
        _FLUX, "Kustomization", name, path=path, sourceRef={"kind": "GitRepository", "name": "flux-system"}, **spec
    )


def _patch(body: dict[str, Any]) -> dict[str, Any]:
    return {"patch": json.dumps(body), "target": {"kind": body["kind"]}}
