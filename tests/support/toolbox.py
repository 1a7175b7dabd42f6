"""The real programs that the tests run, installed from conda-forge into .tools by `python -m tests.support.toolbox`."""

import asyncio
import tempfile
from pathlib import Path

from driftcheck.runtime.conda import PACKAGES

ROOT = Path(__file__).parents[2]
BIN = ROOT / ".tools" / "main" / "bin"
HELM3_BIN = ROOT / ".tools" / "helm3" / "bin"
_ENVIRONMENTS = {
    BIN.parent: [f"{package}=={version}" for package, version in PACKAGES.values()] + ["actionlint==1.7.12"],
    HELM3_BIN.parent: ["kubernetes-helm==3.19.0"],
}


async def install():
    import rattler

    for prefix, specs in _ENVIRONMENTS.items():
        stamp = prefix / "specs"
        if not stamp.exists() or stamp.read_text() != str(specs):
            print("installing", *specs)
            with tempfile.TemporaryDirectory() as downloads:
                records = await rattler.solve(
                    ["conda-forge"],
                    specs,
                    gateway=rattler.Gateway(cache_dir=downloads),
                    virtual_packages=rattler.VirtualPackage.detect(),
                )
                await rattler.install(records, prefix, cache_dir=downloads, show_progress=False)
            stamp.write_text(str(specs))


if __name__ == "__main__":
    asyncio.run(install())
