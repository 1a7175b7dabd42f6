"""`diff` against `lint`, on the corpus's real pairs."""

import json
import statistics
from collections.abc import Iterator
from itertools import pairwise

from benchmarks.measuring import CORPUS, KEDA, cold


def pairs() -> Iterator[str]:
    """Compare each project's release with its chart, and every fourth of KEDA's releases with the next such one."""
    chosen: dict[str, tuple[object, ...]] = {}
    for truth in sorted(CORPUS.glob("pairs/*/*/truth.json")):
        settings = [f"--set={each}" for each in json.loads(truth.read_text()).get("helm_set") or ()]
        name = f"{truth.parent.parent.name} {truth.parent.name}"
        chosen[name] = truth.with_name("release.yaml.gz"), truth.with_name("chart.tgz"), "--offline", *settings
    releases = sorted(KEDA.glob("releases/*.gz"), key=lambda path: [int(x) for x in path.name.split("-")[1].split(".")])
    chosen |= {f"KEDA {new.name.split('-')[1]}": (old, new) for old, new in pairwise(releases[::4])}
    ratios = {
        name: cold("diff", old, *new).cpu_seconds / cold("lint", *new).cpu_seconds
        for name, (old, *new) in chosen.items()
    }
    worst = max(ratios, key=ratios.__getitem__)
    yield "| `diff` as a multiple of `lint`, empty cache | Median | Worst |\n|---|---|---|"
    median = statistics.median(ratios.values())
    yield f"| {len(ratios)} pairs of the corpus | {median:.1f}x | {ratios[worst]:.1f}x ({worst}) |"
