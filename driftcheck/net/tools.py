"""The programs that driftcheck runs: from PATH, or else a pinned build from conda-forge."""

import contextlib
import os
import shutil
import sys
import threading
from pathlib import Path

from driftcheck import limits
from driftcheck.errors import CheckError
from driftcheck.net.session import Session, stop

PACKAGES = {
    "helm": ("kubernetes-helm", "4.2.0"),
    "kustomize": ("kustomize", "5.8.1"),
    "kubectl": ("kubernetes-client", "1.34.3"),
    "crane": ("crane", "0.21.6"),
    "kube-apiserver": ("kubernetes-server", "1.34.3"),
    "etcd": ("etcd", "3.4.16"),
}
# Collecting garbage less often takes an eighth off a render. Near our limit on memory, Go collects as it must.
_GO_TUNING = {"GOGC": "400", "GOMEMLIMIT": "600MiB"}
_SMALLEST_BINARY = 5 * limits.MIB


class ToolError(CheckError):
    """A program ran and failed. The message is its own words."""


def find(session: Session, name: str) -> str:
    return session.once(("tool", name), lambda: os.path.abspath(shutil.which(name) or _fetched(session, name)))


def helm_identity(session: Session) -> list[object]:
    """Differs between versions of helm. Asking helm takes a third of a render, so only wrappers and shims are asked."""
    real = Path(find(session, "helm")).resolve()
    status = real.stat()
    if real.stem == "helm" and status.st_size > _SMALLEST_BINARY:
        return [str(real), status.st_size, status.st_mtime_ns]
    return [session.once("helm version", lambda: run(session, "helm", ["version"])).decode(errors="replace")]


def run(
    session: Session,
    name: str,
    arguments: list[str],
    *,
    environment: dict[str, str] | None = None,
    is_bounded: bool = False,
) -> bytes:
    """The program's output. `is_bounded` limits its memory, for programs that run what a source wrote."""
    command, seconds = [find(session, name), *arguments], limits.seconds()
    directory = session.scratch()
    output, errors = directory / "output", directory / "errors"
    with output.open("wb") as stdout, errors.open("wb") as stderr:
        child = session.spawn(
            command,
            stdout=stdout,
            stderr=stderr,
            env=(_GO_TUNING if is_bounded else {}) | dict(os.environ) | (environment or {}),
        )
    if is_bounded and sys.platform == "linux":
        import resource

        with contextlib.suppress(OSError, ValueError):
            resource.prlimit(child.pid, resource.RLIMIT_DATA, (limits.TOOL_MEMORY_BYTES,) * 2)
    # Popen.wait polls when given a timeout, which would add up to 50 ms to every run.
    timer = threading.Timer(seconds, stop, [child])
    timer.daemon = True
    timer.start()
    try:
        status = child.wait()
        timed_out = timer.finished.is_set() or status < 0
    finally:
        timer.cancel()
    if status and timed_out:
        raise CheckError(
            f"{name} was stopped before it finished. The limit is {seconds:g} s; DRIFTCHECK_TIMEOUT raises it."
        )
    if status:
        raise ToolError(_complaint(name, errors))
    if output.stat().st_size > limits.UNPACKED_BYTES:
        raise CheckError(f"{name} printed more than the limit of {limits.UNPACKED_BYTES // limits.MIB} MiB.")
    data = output.read_bytes()
    shutil.rmtree(directory, ignore_errors=True)
    return data


def _complaint(name: str, errors: Path) -> str:
    with errors.open(errors="replace") as file:
        text = file.read(100_000)
    if "\ngoroutine " in text and ("out of memory" in text or "cannot allocate" in text or "pthread_create" in text):
        return f"{name} needed more than the limit of {limits.TOOL_MEMORY_BYTES // limits.MIB} MiB of memory"
    return " ".join(text.split())[:1500].rstrip(".") or f"{name} failed and said nothing"


def _fetched(session: Session, name: str) -> str:
    package, version = PACKAGES[name]
    prefix = session.cache.directory / "tools" / f"{package}-{version}"
    if found := _installed(prefix, name):
        return found
    if session.offline:
        raise CheckError(f"{name} is not on PATH or in the cache, and --offline forbids fetching it. Install it.")
    session.notice(f"{name} is not on PATH; fetching {package} {version} from conda-forge.")
    staging = session.scratch() / "prefix"
    _install(name, f"{package}=={version}", staging, session.scratch())
    binary = _binary(staging, name)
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
        if not _installed(prefix, name):
            shutil.rmtree(prefix, ignore_errors=True)
            partial.rename(prefix)
    except OSError:
        pass  # A read-only cache, or another run was first: the staged copy serves this one.
    finally:
        shutil.rmtree(partial, ignore_errors=True)
    return _installed(prefix, name) or binary


def _binary(prefix: Path, name: str) -> str | None:
    return shutil.which(name, path=os.pathsep.join((str(prefix / "bin"), str(prefix / "Library" / "bin"))))


def _installed(prefix: Path, name: str) -> str | None:
    binary = _binary(prefix, name)
    with contextlib.suppress(OSError, ValueError):
        if binary and int((prefix / "size").read_text()) == os.path.getsize(binary):
            return binary
    return None


def _install(name: str, spec: str, prefix: Path, downloads: Path) -> None:
    import asyncio

    import rattler
    from rattler.exceptions import SolverError

    async def install() -> None:
        gateway = rattler.Gateway(cache_dir=downloads / "index")
        records = await rattler.solve(
            ["conda-forge"], [spec], gateway=gateway, virtual_packages=rattler.VirtualPackage.detect()
        )
        await rattler.install(records, prefix, cache_dir=downloads / "packages", show_progress=False)

    try:
        asyncio.run(asyncio.wait_for(install(), 5 * limits.seconds()))
    except SolverError:
        raise CheckError(
            f"conda-forge has no build of {spec} for this platform ({sys.platform}). Put {name} on PATH."
        ) from None
    except Exception as error:  # rattler's errors share no base class.
        raise CheckError(
            f"{name} could not be fetched from conda-forge: {error or 'timed out'}. Put it on PATH."
        ) from None
