"""sync on generated charts. SYNC_SEED and SYNC_EXAMPLES choose others, and more."""

import json
import os
import re
import subprocess
from collections import Counter
from pathlib import Path
from random import Random

import yaml

import driftcheck
from driftcheck.cli.app import dispatch
from driftcheck.prove import definitions
from tests.support.build import chart, write
from tests.support.generate_charts import case

FIRST = int(os.environ.get("SYNC_SEED", 0))
SEEDS = range(FIRST, FIRST + int(os.environ.get("SYNC_EXAMPLES", 12)))


def contents(directory):
    return {path: path.read_bytes() for path in Path(directory).rglob("*") if path.is_file()}


def rendered(directory, *flags):
    output = subprocess.check_output(["helm", "template", "--include-crds", directory, *flags])
    return {body["metadata"]["name"]: body for body in yaml.safe_load_all(output) if body}


def mend(seed, capsys):
    """The chart's CRDs as they were and as they are, or None where sync refused."""
    made = case(Random(seed))
    old, new = (chart(f"{seed}/{name}", made.files) for name in ("old", "new"))
    flags = ["--all"] * (seed % 2)
    arguments = ["sync", "--release", release := write(f"{seed}/release.yaml", made.release), "--chart", new, *flags]
    before = contents(new)
    status = dispatch([*arguments, "--write"])
    said = capsys.readouterr().err
    if status:
        assert status == 2 and "is untouched" in said and contents(new) == before, (seed, said)
        return None
    after = contents(new)
    assert driftcheck.check(release, new).exit_code == 0, seed
    assert dispatch(arguments) == 0 and capsys.readouterr().out == "", seed
    assert all(after[path].count(b"# ours") >= data.count(b"# ours") for path, data in before.items()), seed
    assert all(
        b"\n" not in data.replace(b"\r\n", b"") for path, data in after.items() if b"\r" in before.get(path, b"")
    )
    crds = rendered(new)
    for wanted in made.crds if flags else ():
        served = [each for each in crds[wanted["metadata"]["name"]]["spec"]["versions"] if each["served"]]
        assert by_name(served) == by_name(wanted["spec"]["versions"]) or "leaves it as it is" in said, seed
    off = ("--set", "install=false,sub.install=false")
    assert not rendered(new, *off) or rendered(old, *off), seed
    return rendered(old), crds


def by_name(versions):
    """Without the line ends that close a text, which helm trims at the end of a document."""
    return re.sub(r'(\\n)+"', '"', json.dumps({each["name"]: each for each in versions}, sort_keys=True))


def test_it_refuses_and_changes_nothing_or_the_chart_passes_upgrades_and_stays(cluster, capsys, monkeypatch):
    monkeypatch.delenv("DRIFTCHECK_DEBUG")
    outcomes = Counter()
    for seed in SEEDS:
        renders = mend(seed, capsys)
        outcomes[bool(renders)] += 1
        if renders:
            # Helm leaves crds/ to its user, so the server is given both renders.
            for crds in renders:
                answers = [definitions.apply(cluster.client, body) for body in crds.values()]
                assert [answer.message for answer in answers if answer.code >= 300] == [], seed
            cluster.clear()
    assert outcomes[True] > 2 * outcomes[False], outcomes
