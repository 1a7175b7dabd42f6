"""The cost of a whole process."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import IO, NamedTuple

ROOT = Path(__file__).parents[1]
CORPUS = Path(os.environ.get("DRIFTCHECK_CORPUS", ROOT.parent / "shared" / "corpus")).resolve()
KEDA, STACK = CORPUS / "keda", CORPUS / "pairs" / "kube-prometheus-stack" / "88.0.0"
DRIFTCHECK = str(Path(sys.executable).with_name("driftcheck"))
ROUNDS = 21


class Cost(NamedTuple):
    seconds: float
    mebibytes: float
    cpu_seconds: float
    """Of the process and its children."""


def measure(*command: object, stderr: IO[str] | None = None) -> Cost:
    """Memory is the largest resident size among the process and its children."""
    start = time.perf_counter()
    process = subprocess.Popen([str(word) for word in command], stdout=subprocess.DEVNULL, stderr=stderr)
    _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, 1):
        sys.exit(f"{command} failed")
    return Cost(time.perf_counter() - start, usage.ru_maxrss / 1024, usage.ru_utime + usage.ru_stime)


def cold(*arguments: object) -> Cost:
    shutil.rmtree(os.environ["DRIFTCHECK_CACHE_DIR"], ignore_errors=True)
    return measure(DRIFTCHECK, *arguments)


def render(chart: Path) -> float:
    return measure("helm", "template", "--include-crds", chart).seconds
