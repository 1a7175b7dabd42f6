"""Times `driftcheck audit` of a large cluster against kubectl listing the same CRDs, records and objects.

    python -m benchmarks.audit [SCALE]

A scale of 1 is 50 releases, 500 CRDs and 10,000 objects, on a throw-away server. The schemas are KEDA's,
and every tenth release has stale `crds/`. It exits 1 if the audit takes over three times as long as kubectl, or 1 GiB.
"""

import json
import os
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Any

import yaml

from benchmarks.measuring import DRIFTCHECK, KEDA, Cost, cold, measure
from driftcheck.prove import definitions
from driftcheck.prove.client import ApiClient
from driftcheck.prove.server import start_server
from driftcheck.runtime.context import Runtime

RELEASES, CRDS_IN_A_RELEASE, OBJECTS_OF_A_CRD = 50, 10, 20
ROUNDS = 3
MOST_RATIO, MOST_MEBIBYTES = 3, 1024


def read_schemas() -> list[dict[str, Any]]:
    """Return the schemas of a chart's CRDs: one of KEDA's that holds a pod template, and its smaller ones in turn."""
    command = ["helm", "template", str(next((KEDA / "repo").rglob("keda-2.16.1.tgz")))]
    documents = yaml.load_all(subprocess.check_output(command), yaml.CSafeLoader)
    crds = [each for each in documents if each and each["kind"] == "CustomResourceDefinition"]
    schemas = (crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"] for crd in crds)
    *small, large = sorted(schemas, key=lambda schema: len(json.dumps(schema)))
    return [large, *(small[index % len(small)] for index in range(CRDS_IN_A_RELEASE - 1))]


def build_crd(group: str, index: int, schema: dict[str, Any], fields: list[str]) -> dict[str, Any]:
    """Build a CRD with more string fields in its spec. No two have the same text, so no parse can be reused."""
    schema = json.loads(json.dumps(schema).replace('"description": "', f'"description": "{group} {index}. '))
    spec = schema["properties"]["spec"]
    spec.pop("required", None)
    spec["properties"] |= {field: {"type": "string"} for field in fields}
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
    names = {"kind": f"Kind{index}", "plural": f"kind{index}s"}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"kind{index}s.{group}"},
        "spec": {"group": group, "names": names, "scope": "Namespaced", "versions": [version]},
    }


def install_release(directory: Path, number: int, schemas: list[dict[str, Any]]) -> None:
    """Install one chart with real helm, and upgrade it if its CRDs are to be stale."""
    chart = directory / f"chart{number}"
    folder = chart / ("templates" if number % 2 else "crds")
    folder.mkdir(parents=True)
    (chart / "Chart.yaml").write_text(f"apiVersion: v2\nname: chart{number}\nversion: 1.0.0\n")
    for fields in (["note"], ["note", "added"]) if number % 10 == 0 else (["note"],):
        for index, schema in enumerate(schemas):
            crd = build_crd(f"group{number}.example.test", index, schema, fields)
            (folder / f"{index}.yaml").write_text(yaml.dump(crd, Dumper=yaml.CSafeDumper))
        command = ["helm", "upgrade", "--install", f"release{number}", str(chart), f"--set=token=secret{number}"]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def create_objects(client: ApiClient, resource: str, kind: str) -> None:
    """Create one CRD's objects, of about a kilobyte each."""
    plural, _, group = resource.partition(".")
    for number in range(OBJECTS_OF_A_CRD):
        body = {"apiVersion": f"{group}/v1", "kind": kind, "metadata": {"name": f"o{number}"}}
        answer = client.call(
            "POST", f"/apis/{group}/v1/namespaces/default/{plural}", body | {"spec": {"note": "x" * 600}}
        )
        assert answer.code == 201, answer.message


def main(scale: float) -> int:
    """Fill a server, measure both programs, and return the exit status."""
    releases = max(round(RELEASES * scale), 1)
    with Runtime() as runtime:
        client, directory = start_server(runtime), runtime.workspace.scratch()
        (directory / "kubeconfig").touch(0o600)
        (directory / "kubeconfig").write_text(json.dumps(client.kubeconfig()))
        os.environ.update(KUBECONFIG=str(directory / "kubeconfig"), DRIFTCHECK_CACHE_DIR=str(directory / "cache"))
        schemas = read_schemas()
        for number in range(releases):
            install_release(directory, number, schemas)
        definitions.wait_for_all(client)
        kinds = {
            f"kind{index}s.group{number}.example.test": f"Kind{index}"
            for number in range(releases)
            for index in range(CRDS_IN_A_RELEASE)
        }
        for resource, kind in kinds.items():
            create_objects(client, resource, kind)

        report = subprocess.run([DRIFTCHECK, "audit", "--format=json"], capture_output=True, check=False)
        failed = {each["target"] for each in json.loads(report.stdout)["results"] if each["status"] != "pass"}
        assert failed == {f"default/release{number}" for number in range(0, releases, 10)}, failed
        listing = ("kubectl", "get", ",".join(["crds", "secrets", *kinds]), "--all-namespaces", "--output=json")
        rounds = [
            (measure(*listing, f"--cache-dir={runtime.workspace.scratch()}"), cold("audit")) for _ in range(ROUNDS)
        ]

    print(f"{releases} releases, {len(kinds)} CRDs, {len(kinds) * OBJECTS_OF_A_CRD} objects; medians of {ROUNDS}")
    kubectl, audit = (Cost(*map(statistics.median, zip(*costs, strict=True))) for costs in zip(*rounds, strict=True))
    for name, cost in (("kubectl", kubectl), ("audit", audit)):
        print(f"{name:8}{cost.seconds:7.2f} s {cost.cpu_seconds:7.2f} CPU s {cost.mebibytes:6.0f} MiB")
    print(f"audit takes {audit.seconds / kubectl.seconds:.2f} times as long")
    return int(audit.seconds > MOST_RATIO * kubectl.seconds or audit.mebibytes >= MOST_MEBIBYTES)


if __name__ == "__main__":
    sys.exit(main(float(sys.argv[1]) if len(sys.argv) > 1 else 1))
