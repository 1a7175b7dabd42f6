"""KEDA's chart 2.14.0 drops the labels of a ScaledJob's pods."""

import subprocess
from pathlib import Path

import pytest

from driftcheck.runtime.transport import free_ports
from tests.support import corpus, gitops, programs
from tests.support.build import tgz, write
from tests.support.gitops import at_base, put, run
from tests.support.toolbox import ROOT

JOB = """\
apiVersion: keda.sh/v1alpha1
kind: ScaledJob
metadata:
  name: worker
  namespace: jobs
spec:
  triggers:
  - {type: cron, metadata: {start: "0 6 * * *"}}
  jobTargetRef:
    template:
      spec:
        containers: [{name: worker, image: worker}]
"""
LABELS = "      metadata:\n        labels: {team: data}\n"
PAGE = (ROOT / "docs" / "guide" / "gitops.md").read_text()


def story(way, url):
    at_base(way(url, "keda", "2.13.2"), {"jobs/worker.yaml": JOB + LABELS})
    put(way(url, "keda", "2.14.0"))
    text = run("gitops", "--base", "main", code=1).stdout
    assert text.startswith("keda 2.13.2 → 2.14.0: not safe, 1 of 1 object affected\n")
    assert "ScaledJob jobs/worker loses" in text and "jobs/worker.yaml:14" in text
    assert text.replace("jobs/worker.yaml:14", "worker.yaml:13") in PAGE
    # The same bump with its migration.
    write("jobs/worker.yaml", JOB)
    lines = run("gitops", "--base", "main", code=0).stdout.splitlines()
    assert len(lines) == 3 and lines[0] == "keda 2.13.2 → 2.14.0: safe, 1 object tried"
    assert not list(Path().rglob("*.tgz"))


@pytest.mark.parametrize("way", gitops.WAYS)
def test_each_way_to_pin(keda, way):
    story(way, keda[1].removeprefix("helm:").removesuffix("/keda"))


@pytest.fixture(scope="module")
def registry(needs_corpus):
    (port,) = free_ports(1)
    with programs.serving(["crane", "registry", "serve", f"--address=127.0.0.1:{port}"], port) as host:
        for version in ("2.13.2", "2.14.0"):
            programs.push(host, corpus.keda_chart(version))
        yield f"oci://{host}/charts"


@pytest.mark.parametrize("way", [gitops.flux_oci, gitops.argocd])
def test_through_a_registry(registry, way):
    story(way, registry)


def test_fluxs_own_kind_of_artifact(registry, tmp_path_factory):
    def pinned(url, name, version):
        crds = subprocess.check_output(["helm", "template", corpus.keda_chart(version)])
        layer = write(tmp_path_factory.mktemp("layer") / "layer.tgz", tgz({"crds/all.yaml": crds, "README": ""}))
        image = f"{url.removeprefix('oci://')}/manifests:{version}"
        subprocess.run(["crane", "append", "-f", layer, "-t", image], check=True, capture_output=True)
        source = gitops.flux_source("OCIRepository", name, "flux-system", url=f"{url}/manifests", ref={"tag": version})
        reference = {"kind": "OCIRepository", "name": name}
        return {"keda.yaml": [source, gitops.flux_kustomization(name, "./crds", sourceRef=reference)]}

    story(pinned, registry)
