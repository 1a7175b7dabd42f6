"""The real programs that the tests run, installed from conda-forge into .tools by `python -m tests.support.toolbox`."""

import asyncio
import os
import shutil
import tempfile
from functools import partial
from pathlib import Path

import pytest

from driftcheck.runtime.conda import PACKAGES
from tests.support import quick

ROOT = Path(__file__).parents[2]
BIN = ROOT / ".tools" / "main" / "bin"
HELM3_BIN = ROOT / ".tools" / "helm3" / "bin"
SERVER = ("etcd", "kube-apiserver", "kubectl")
# Other tests keep the cores busy. By default, Go spends a third of its time on garbage and on idle threads.
THRIFTY_GO = {"GOGC": "400", "GOMAXPROCS": "1"}
_USERS_PATH = os.environ["PATH"]
_ENVIRONMENTS = {
    BIN.parent: [f"{package}=={version}" for package, version in PACKAGES.values()]
    + ["actionlint==1.7.12", "flux==2.8.8", "git-lfs==3.7.1"],
    HELM3_BIN.parent: ["kubernetes-helm==3.19.0"],
}


def need(*programs):
    """Skips the test, saying why, where conda-forge has no build of a program and PATH has none either."""
    if quick.is_on:
        quick.skip()
    for name in programs:
        if not shutil.which(name, path=f"{BIN}{os.pathsep}{_USERS_PATH}"):
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"there is no {name} on this platform")


async def install():
    import rattler

    for prefix, specs in _ENVIRONMENTS.items():
        stamp = prefix / "specs"
        if not stamp.exists() or stamp.read_text() != str(specs):
            print("installing", *specs)
            with tempfile.TemporaryDirectory() as downloads:
                gateway, virtual = rattler.Gateway(cache_dir=downloads), rattler.VirtualPackage.detect()
                solve = partial(rattler.solve, ["conda-forge"], gateway=gateway, virtual_packages=virtual)
                available = [spec for spec in specs if await _exists(solve, spec)]
                await rattler.install(await solve(available), prefix, cache_dir=downloads, show_progress=False)
            stamp.write_text(str(specs))


async def _exists(solve, spec):
    from rattler.exceptions import SolverError

    try:
        return bool(await solve([spec]))
    except SolverError:
        print(f"conda-forge has no {spec} for this platform. Without one on PATH, the tests that need it skip.")
        return False


if __name__ == "__main__":
    asyncio.run(install())
