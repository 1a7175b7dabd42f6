"""Files on disk, read into memory within limits."""

import fnmatch
import os
from collections.abc import Callable
from pathlib import Path

from driftcheck import limits
from driftcheck.errors import CheckError, NotFoundError

Files = dict[str, bytes]
"""By relative path, with forward slashes."""

KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")
_MANIFEST_ENDINGS = (".yaml", ".yml", ".json")


class Budget:
    """What is left of the limits on one source."""

    def __init__(self) -> None:
        self.bytes_left = limits.UNPACKED_BYTES
        self._files_left = limits.FILES

    def spend(self, name: str, size: int) -> None:
        self.bytes_left -= max(size, 0)
        self._files_left -= 1
        if self.bytes_left < 0:
            raise self.too_large(name)
        if self._files_left < 0:
            raise CheckError(
                f"{name} takes the source past the limit of {limits.FILES:,} files. Select a smaller part of it; "
                f"{limits.HOW_TO_RAISE}."
            )

    @staticmethod
    def too_large(name: str) -> CheckError:
        return CheckError(
            f"{name} takes the source past the limit of {limits.UNPACKED_BYTES // limits.MIB} MiB unpacked. Select a "
            f"smaller part of it; {limits.HOW_TO_RAISE}."
        )


def is_manifest(path: str) -> bool:
    is_hidden = any(part.startswith(".") for part in path.split("/"))
    return path.lower().removesuffix(".gz").endswith(_MANIFEST_ENDINGS) and not is_hidden


def read_file(path: str | Path, budget: Budget | None = None) -> bytes:
    budget = budget or Budget()
    try:
        with open(path, "rb") as file:
            # A pipe or a device has no size to ask for.
            size = os.fstat(file.fileno()).st_size or budget.bytes_left
            budget.spend(str(path), size if size > budget.bytes_left else 0)
            data = file.read(size + 1)
    except FileNotFoundError:
        raise NotFoundError(f"{path} does not exist. Check the path.") from None
    except (OSError, ValueError) as error:
        raise CheckError(f"{path} cannot be read: {getattr(error, 'strerror', error)}.") from None
    budget.bytes_left -= len(data)
    if budget.bytes_left < 0:
        raise Budget.too_large(str(path))
    return data


def boundary_of(directory: Path) -> Path:
    """How far links may lead: through the directory's git checkout, else only through the directory."""
    real = directory.resolve()
    return next((parent for parent in (real, *real.parents) if (parent / ".git").exists()), real)


def inside(path: Path, boundary: Path) -> Path:
    real = Path(os.path.realpath(path))
    if not real.is_relative_to(boundary) or ".git" in real.relative_to(boundary).parts:
        raise CheckError(
            f"{path.name} is a link or path that leaves its directory and checkout. Replace it with a copy."
        )
    return real


def read_tree(directory: Path, wanted: Callable[[str, bool], bool], budget: Budget) -> Files:
    """`wanted` is asked about each relative path, and told whether it is a directory."""
    boundary = boundary_of(directory)
    files: Files = {}
    pending: list[tuple[Path, str, tuple[Path, ...]]] = [(directory, "", (directory.resolve(),))]
    while pending:
        folder, prefix, parents = pending.pop()
        try:
            entries = list(os.scandir(folder))
        except OSError as error:
            raise CheckError(f"{folder} cannot be read: {error.strerror}.") from None
        for entry in entries:
            name, is_folder = prefix + entry.name.encode(errors="replace").decode(), os.path.isdir(entry)
            if entry.name == ".git" or not wanted(name, is_folder):
                continue
            real = inside(Path(entry), boundary) if entry.is_symlink() else parents[-1] / entry.name
            if is_folder and real not in parents:
                budget.spend(name, 0)
                pending.append((Path(entry), name + "/", (*parents, real)))
            elif not is_folder and (os.path.isfile(entry) or entry.is_symlink()):
                files[name] = read_file(entry.path, budget)
    return dict(sorted(files.items()))


def read_manifests(directory: Path, budget: Budget) -> Files:
    return read_tree(
        directory, lambda path, is_folder: "/." not in f"/{path}" if is_folder else is_manifest(path), budget
    )


def read_chart(directory: Path, budget: Budget) -> Files:
    """Helm applies .helmignore itself. Its plain patterns are applied here too, to spare reading what they name."""
    ignore = directory / ".helmignore"
    text = read_file(inside(ignore, boundary_of(directory))).decode("utf-8-sig", "replace") if ignore.is_file() else ""
    lines = [line.strip() for line in text.splitlines() if line.strip() and not line.startswith("#")]
    patterns = [] if any(line.startswith("!") for line in lines) else [line for line in lines if "[" not in line]

    def wanted(path: str, is_folder: bool) -> bool:
        usable = (pattern.removesuffix("/") for pattern in patterns if is_folder or not pattern.endswith("/"))
        name = path.rpartition("/")[2]
        is_ignored = any(
            pattern.removeprefix("/") == path if "/" in pattern else fnmatch.fnmatchcase(name, pattern)
            for pattern in usable
        )
        return path == ".helmignore" or not is_ignored

    return read_tree(directory, wanted, budget)


def write_tree(directory: Path, files: Files) -> None:
    for name, data in files.items():
        try:
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            (directory / name).write_bytes(data)
        except OSError as error:
            raise CheckError(f"{name} cannot be written to a temporary directory: {error.strerror}.") from None
