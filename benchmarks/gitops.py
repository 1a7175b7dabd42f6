"""gitops on a Flux repository of 70 pins and 350 objects, one of whose pins is KEDA."""

import json
import statistics
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import yaml

from benchmarks.measuring import DRIFTCHECK, KEDA, cold, measure, render

_PINS, _OBJECTS_OF_EACH, _WITH_JOBS, _ROUNDS = 70, 5, 39, 7
_OLD, _NEW = "2.16.1", "2.17.2"
_FLUX = "kustomize.toolkit.fluxcd.io/v1"
_HELM = "helm.toolkit.fluxcd.io/v2"


def gitops(directory: Path, url: str) -> Iterator[str]:
    top = directory / "gitops"
    _write_repository(top, f"{url}/repo")
    for words in (
        ["init", "-qb", "main"],
        ["add", "."],
        ["-c", "user.name=b", "-c", "user.email=b@b", "commit", "-qmb"],
    ):
        subprocess.run(["git", "-C", top, *words], check=True)
    old, new = (KEDA / "repo" / f"keda-{version}.tgz" for version in (_OLD, _NEW))

    def renders_and_builds() -> float:
        builds = (measure("kustomize", "build", top / f"apps/app-{number}/app") for number in range(1, _WITH_JOBS + 1))
        return render(old) + render(new) + sum(cost.seconds for cost in builds)

    yield "| `gitops --base`, 70 pins and 350 objects | Against | That takes | Empty cache | Warm cache |"
    yield "|---|---|---|---|---|"
    arguments = ("gitops", top, "--base", "main")
    for name, file, texts, against, floor in (
        ("A Deployment's image", "app-1/app/deployment.yaml", (":1", ":2"), "one render", partial(render, old)),
        (
            f"KEDA {_OLD} to {_NEW}",
            "keda/app/release.yaml",
            (_OLD, _NEW),
            f"two renders and {_WITH_JOBS} builds",
            renders_and_builds,
        ),
    ):
        path = top / "apps" / file
        path.write_text((before := path.read_text()).replace(*texts))
        rounds = [(floor(), cold(*arguments).seconds, measure(DRIFTCHECK, *arguments).seconds) for _ in range(_ROUNDS)]
        least, empty, warm = map(statistics.median, zip(*rounds, strict=True))
        yield f"| {name} | {against} | {least:.2f} s | {empty / least:.2f}x | {warm / least:.2f}x |"
        path.write_text(before)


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
        chart = {"chart": name, "version": _OLD, "sourceRef": {"kind": "HelmRepository", "name": "charts"}}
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
    for file, documents in files.items():
        (top / file).parent.mkdir(parents=True, exist_ok=True)
        (top / file).write_text(yaml.safe_dump_all(documents))


def _object(api_version: str, kind: str, name: str, **spec: Any) -> dict[str, Any]:
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": "apps"}, "spec": spec}


def _kustomization(name: str, path: str, **spec: Any) -> dict[str, Any]:
    return _object(
        _FLUX, "Kustomization", name, path=path, sourceRef={"kind": "GitRepository", "name": "flux-system"}, **spec
    )


def _patch(body: dict[str, Any]) -> dict[str, Any]:
    return {"patch": json.dumps(body), "target": {"kind": body["kind"]}}
