"""Fetch pinned builds from conda-forge, for the programs that are not on PATH."""

import contextlib
import os
import shutil
import sys
from pathlib import Path

from driftcheck import limits
from driftcheck.errors import CheckError
from driftcheck.runtime.progress import Progress
from driftcheck.runtime.workspace import Workspace

PACKAGES = {
    "helm": ("kubernetes-helm", "4.2.0"),
    "kustomize": ("kustomize", "5.8.1"),
    "kubectl": ("kubernetes-client", "1.34.3"),
    "helmfile": ("helmfile", "1.5.2"),
    "crane": ("crane", "0.21.6"),
    "helm-docs": ("helm-docs", "1.14.2"),
    "kube-apiserver": ("kubernetes-server", "1.34.3"),
    "etcd": ("etcd", "3.4.16"),
}
# The newest build of each minor version. conda-forge has none of 1.26 to 1.28, and 1.21 is the last to serve v1beta1.
SERVER_VERSIONS = (
    *("1.21.2", "1.22.4", "1.23.6", "1.24.3", "1.25.3"),
    *("1.29.4", "1.30.3", "1.31.4", "1.32.3", "1.33.4", PACKAGES["kube-apiserver"][1]),
)


class Installer:
    """A downloader of programs from conda-forge, which keeps them in the cache."""

    def __init__(self, directory: Path, workspace: Workspace, progress: Progress, *, offline: bool) -> None:
        self._directory, self._workspace, self._progress, self._offline = directory, workspace, progress, offline

    def find_cached(self, name: str, version: str) -> str | None:
        """Return the path of a program that an earlier run fetched, or None."""
        return _find_intact_binary(self._prefix(name, version), name)

    def ensure_installed(self, name: str, version: str | None = None) -> str:
        """Return the path of a program, fetching it if it is not cached. The version is the pinned one by default."""
        if name not in PACKAGES:
            raise CheckError(f"{name} is not on PATH. Install it.")
        package, version = PACKAGES[name][0], version or PACKAGES[name][1]
        prefix = self._prefix(name, version)
        if found := _find_intact_binary(prefix, name):
            return found
        if self._offline:
            raise CheckError(f"{name} is not on PATH or in the cache, and --offline forbids fetching it. Install it.")
        self._progress.notice(f"{name} {version} is not on PATH; fetching {package} from conda-forge.")
        staging = self._workspace.scratch() / "prefix"
        _install(name, f"{package}=={version}", staging, self._workspace.scratch())
        binary = _find_binary(staging, name)
        if binary is None:
            raise CheckError(f"conda-forge's {package} {version} has no {name} for this platform. Put one on PATH.")
        (staging / "size").write_text(str(os.path.getsize(binary)))
        partial = prefix.with_name(f"{prefix.name}.{os.urandom(6).hex()}")
        try:
            prefix.parent.mkdir(parents=True, exist_ok=True)
            # The packages bring programs that are never run here, some of them large.
            unused = {path.name for path in Path(binary).parent.iterdir() if path.stem != name}
            shutil.copytree(
                staging, partial, symlinks=True, ignore=lambda at, _: unused if Path(at) == Path(binary).parent else ()
            )
            if not _find_intact_binary(prefix, name):
                shutil.rmtree(prefix, ignore_errors=True)
                partial.rename(prefix)
        except OSError:
            pass  # A read-only cache, or another run was first: the staged copy serves this one.
        finally:
            shutil.rmtree(partial, ignore_errors=True)
        return _find_intact_binary(prefix, name) or binary

    def _prefix(self, name: str, version: str) -> Path:
        """Return the directory in the cache for one version of a program."""
        return self._directory / f"{PACKAGES[name][0]}-{version}"


def _find_binary(prefix: Path, name: str) -> str | None:
    return shutil.which(name, path=os.pathsep.join((str(prefix / "bin"), str(prefix / "Library" / "bin"))))


def _find_intact_binary(prefix: Path, name: str) -> str | None:
    """Return the program's path in a prefix, if it has the size that was recorded when it was installed."""
    binary = _find_binary(prefix, name)
    with contextlib.suppress(OSError, ValueError):
        if binary and int((prefix / "size").read_text()) == os.path.getsize(binary):
            return binary
    return None


def _install(name: str, spec: str, prefix: Path, downloads: Path) -> None:
    """Solve a package spec against conda-forge, and install it into `prefix`."""
    import asyncio  # noqa: PLC0415

    import rattler  # noqa: PLC0415
    from rattler.exceptions import SolverError  # noqa: PLC0415

    async def install() -> None:
        gateway = rattler.Gateway(cache_dir=downloads / "index")
        virtual = rattler.VirtualPackage.detect()
        records = await rattler.solve(["conda-forge"], [spec], gateway=gateway, virtual_packages=virtual)
        await rattler.install(records, prefix, cache_dir=downloads / "packages", show_progress=False)

    try:
        asyncio.run(asyncio.wait_for(install(), 5 * limits.timeout_seconds()))
    except SolverError:
        raise CheckError(
            f"conda-forge has no build of {spec} for this platform ({sys.platform}). Put {name} on PATH."
        ) from None
    except Exception as error:  # rattler's errors share no base class.
        raise CheckError(
            f"{name} could not be fetched from conda-forge: {error or 'timed out'}. Put it on PATH."
        ) from None
