"""The corpus of real charts, read in place."""

import functools
import gzip
import json
import os
from pathlib import Path

from driftcheck import versions
from tests.support.servers import GitHub, Server

CORPUS = Path(os.environ.get("DRIFTCHECK_CORPUS") or "no-corpus").absolute()
IS_PROMISED = bool(os.environ.get("DRIFTCHECK_CORPUS"))
"""CI always names it, so that its tests cannot be skipped there."""
KEDA = CORPUS / "keda"
PAIRS = sorted(path.parent for path in CORPUS.glob("pairs/*/*/truth.json"))


def sample(items):
    """Every eighth item, for what would take minutes over all of them. WHOLE_CORPUS=1 gives all."""
    return items if os.environ.get("WHOLE_CORPUS") else items[::8]


def truth(directory):
    return json.loads((directory / "truth.json").read_text())


def keda_release(version):
    return KEDA / "releases" / f"keda-{version}-crds.yaml.gz"


def keda_chart(version):
    return KEDA / "repo" / f"keda-{version}.tgz"


@functools.cache
def _read_keda_assets():
    """Each release's assets, under the names that they really have."""
    releases = {}
    for path in sorted((KEDA / "releases").iterdir()):
        version = path.name.removeprefix("keda-").removesuffix("-crds.yaml.gz")
        crds = gzip.decompress(path.read_bytes())
        assets = {f"keda-{version}.yaml": b"apiVersion: v1\nkind: Namespace\nmetadata:\n  name: keda\n---\n" + crds}
        assets |= {f"keda-{version}-crds.yaml": crds} if versions.parse(version) >= "2.12.0" else {}
        releases[version] = assets
    return releases


def keda_servers():
    """KEDA's releases and its Helm repository."""
    github = GitHub()
    for version, assets in _read_keda_assets().items():
        github.release(
            "kedacore/keda",
            f"v{version}",
            assets,
            prerelease="-" in version,
            digests=versions.parse(version) >= "2.17.2",
        )
    return github, Server({f"/charts/{path.name}": path.read_bytes() for path in (KEDA / "repo").iterdir()})


def wrong_answers(result, expected):
    """How a result departs from its truth.json."""
    found = {(finding["crd"], finding["version"], finding["path"], finding["effect"]) for finding in result["findings"]}
    drift = {entry[3] for entry in found} - {"cosmetic", "hazard"}
    faults = [
        entry
        for entry in expected["must_report"]
        if (entry["crd"], entry["version"], entry["path"], entry["effect"]) not in found
    ]
    is_right = {
        "fail": result["status"] == "fail",
        "clean": result["status"] == "pass" and not drift,
        "differs": result["status"] != "error" and bool(drift) and not drift & {"pruned", "rejected"},
    }
    return faults + [(expected["expect"], result["status"], result["error"], drift)] * (
        not is_right[expected["expect"]]
    )


def recorded(name):
    """The lines of objects.jsonl.gz or cel-mutants.jsonl.gz."""
    return [json.loads(line) for line in gzip.decompress((CORPUS / f"{name}.jsonl.gz").read_bytes()).splitlines()]
