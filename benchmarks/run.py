"""Whole driftcheck processes, as multiples of the helm run that they cannot avoid. Arguments choose tables."""

import compileall
import gzip
import json
import os
import statistics
import sys
import tempfile
import threading
from collections.abc import Iterator
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from benchmarks.commands import commands
from benchmarks.gitops import gitops, gitops_at_scale
from benchmarks.hard_inputs import listed_objects, one_of_rules, wide_object
from benchmarks.largest import largest
from benchmarks.manifests import manifests
from benchmarks.measuring import DRIFTCHECK, KEDA, ROOT, ROUNDS, STACK, cold, measure, render
from benchmarks.pairs import pairs


class _Quiet(SimpleHTTPRequestHandler):
    def log_message(self, format: str, *args: Any) -> None:
        """Requests are not worth a line each."""


def checks(url: str) -> Iterator[str]:
    yield "| `check` | helm alone | Empty cache | Warm cache |\n|---|---|---|---|"
    keda_chart, keda_release = KEDA / "repo" / "keda-2.16.1.tgz", KEDA / "releases" / "keda-2.16.1-crds.yaml.gz"
    for name, chart, sources in (
        ("KEDA 2.16.1", keda_chart, (keda_release, keda_chart)),
        ("kube-prometheus-stack 88.0.0", STACK / "chart.tgz", (STACK / "release.yaml.gz", STACK / "chart.tgz")),
        (
            "KEDA 2.16.1, both sides over HTTP",
            keda_chart,
            (f"{url}/releases/{keda_release.name}", f"helm:{url}/repo/keda@2.16.1"),
        ),
    ):
        arguments = ("check", "--release", sources[0], "--chart", sources[1])
        rounds = [
            (render(chart), cold(*arguments).seconds, measure(DRIFTCHECK, *arguments).seconds) for _ in range(ROUNDS)
        ]
        floor, empty, warm = map(statistics.median, zip(*rounds, strict=True))
        yield f"| {name} | {floor:.2f} s | {empty / floor:.2f}x | {warm / floor:.2f}x |"


def history(url: str) -> Iterator[str]:
    versions = json.loads((KEDA / "truth.json").read_text())
    floor = sum(render(next((KEDA / "repo").glob(f"keda-{version}[. ]*tgz"))) for version in versions)
    arguments = (
        "history",
        "--release",
        url + "/releases/keda-{version}-crds.yaml.gz",
        "--chart",
        f"helm:{url}/repo/keda",
        "--versions",
        ">=2.0.0",
    )
    empty, warm = cold(*arguments).seconds, measure(DRIFTCHECK, *arguments).seconds
    yield "| `history` | The renders in sequence | Empty cache | Warm cache |\n|---|---|---|---|"
    yield f"| KEDA, {len(versions)} charts | {floor:.1f} s | {empty / floor:.2f}x | {warm / floor:.2f}x |"


def large_index(directory: Path, url: str) -> Iterator[str]:
    entry = b"  - description: %b\n    digest: %b\n    urls:\n    - c.tgz\n    version: 1.0.0\n" % (
        b"words " * 60,
        b"0" * 64,
    )
    wanted = b"  keda:\n  - version: 2.16.1\n    urls:\n    - ../repo/keda-2.16.1.tgz\n"
    yield "| `lint` of a chart in a 30 MB index | Time | Memory |\n|---|---|---|"
    (directory / "large").mkdir()
    for name, indent in (("As helm writes it", b""), ("Another layout, read as a stream", b"  ")):
        with (directory / "large" / "index.yaml").open("wb") as index:
            index.write(b"apiVersion: v1\nentries:\n")
            for block in _blocks(entry, wanted):
                index.writelines(indent + line for line in block.splitlines(keepends=True))
        cost = cold("lint", f"helm:{url}/large/keda")
        yield f"| {name} | {cost.seconds:.1f} s | {cost.mebibytes:.0f} MiB |"


def _blocks(entry: bytes, wanted: bytes) -> Iterator[bytes]:
    for number in range(30_000_000 // (len(entry) * 100) + 1):
        yield b"  chart-%d:\n" % number + entry * 100
    yield wanted


def growth(directory: Path) -> Iterator[str]:
    """KEDA 2.16.1's ScaledJob against 2.14.0's, which differ in many places."""
    yield "| `diff`, empty cache | 2 copies | 20 copies | Time | Memory |\n|---|---|---|---|---|"
    for name, grow in (("The number of CRDs", _more_crds), ("The size of one schema", _wider_schema)):
        costs = []
        for factor in (2, 20):
            for version in ("2.16.1", "2.14.0"):
                documents = gzip.decompress((KEDA / "releases" / f"keda-{version}-crds.yaml.gz").read_bytes()).split(
                    b"\n---\n"
                )
                with (directory / f"{version}.yaml").open("wb") as file:
                    file.writelines(
                        grow(next(text for text in documents if b"  name: scaledjobs." in text) + b"\n", factor)
                    )
            costs.append(min(cold("diff", directory / "2.16.1.yaml", directory / "2.14.0.yaml") for _ in range(3)))
        small, large = costs
        yield (
            f"| {name} | {small.seconds:.1f} s | {large.seconds:.1f} s | {large.seconds / small.seconds:.1f}x | "
            f"{large.mebibytes / small.mebibytes:.1f}x |"
        )


def _more_crds(text: bytes, factor: int) -> Iterator[bytes]:
    return (b"---\n" + text.replace(b"keda.sh", b"keda%d.sh" % number) for number in range(factor))


def _wider_schema(text: bytes, factor: int) -> Iterator[bytes]:
    start, stop = text.index(b"\n          spec:\n"), text.index(b"\n          status:\n")
    yield text[:stop]
    yield from (text[start:stop].replace(b"spec:", b"spec%d:" % number, 1) for number in range(1, factor))
    yield text[stop:]


def main() -> None:
    os.environ["PATH"] = f"{ROOT / '.tools' / 'main' / 'bin'}{os.pathsep}{os.environ['PATH']}"
    compileall.compile_dir(ROOT / "driftcheck", quiet=1)  # As an install does.
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        os.environ["DRIFTCHECK_CACHE_DIR"] = str(directory / "cache")
        for part in ("repo", "releases"):
            (directory / part).symlink_to(KEDA / part)
        server = ThreadingHTTPServer(("127.0.0.1", 0), partial(_Quiet, directory=name))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        tables = {
            "check": checks(url),
            "history": history(url),
            "index": large_index(directory, url),
            "growth": growth(directory),
            "commands": commands(directory, url),
            "pairs": pairs(),
            "one-of": one_of_rules(directory),
            "list": listed_objects(directory),
            "wide": wide_object(directory),
            "manifests": manifests(directory),
            "gitops": gitops(directory, url),
            "gitops-scale": gitops_at_scale(directory, url),
            "largest": largest(directory),
        }
        for chosen in sys.argv[1:] or tables:
            print(*tables[chosen], "", sep="\n", flush=True)


if __name__ == "__main__":
    main()
