"""The largest public set of CRDs, in each form that it can come in."""

import os
import statistics
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measuring import cold

_ROUNDS = 3


def largest(directory: Path) -> Iterator[str]:
    """DRIFTCHECK_LARGEST holds v2.5.0/ and v2.6.0/: `package/crds` of provider-upjet-aws at those tags."""
    if not (chosen := os.environ.get("DRIFTCHECK_LARGEST")):
        yield "DRIFTCHECK_LARGEST is not set, so provider-upjet-aws was not measured."
        return
    old, new = Path(chosen, "v2.5.0"), Path(chosen, "v2.6.0")
    chart = directory / "provider"
    (chart / "templates").mkdir(parents=True)
    (chart / "Chart.yaml").write_text("apiVersion: v2\nname: provider\nversion: 2.6.0\n")
    with (directory / "provider.yaml").open("wb") as whole:
        for file in sorted(new.iterdir()):
            whole.write(text := file.read_bytes())
            (chart / "templates" / file.name).write_bytes(text.replace(b"{{", b'{{ "{{" }}'))
    yield "| provider-upjet-aws, empty cache | Time | Memory |\n|---|---|---|"
    commands = {
        "`lint` of v2.6.0": ("lint", new),
        "`diff` of v2.5.0 and v2.6.0": ("diff", old, new),
        "The same as JSON, with a witness for each error": ("diff", old, new, "--format", "json"),
        "`lint` as one file": ("lint", directory / "provider.yaml"),
        "`lint` in a chart's `templates/`": ("lint", chart),
    }
    rounds = [{name: cold(*arguments) for name, arguments in commands.items()} for _ in range(_ROUNDS)]
    for name in commands:
        seconds = statistics.median(costs[name].seconds for costs in rounds)
        yield f"| {name} | {seconds:.1f} s | {max(costs[name].mebibytes for costs in rounds):.0f} MiB |"
