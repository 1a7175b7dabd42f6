"""Read files from disk into memory, within the limits on size, and write temporary copies."""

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


class SizeBudget:
    """How many more bytes and files one source may have before it passes the limits."""

    def __init__(self) -> None:
        self.bytes_left = limits.UNPACKED_BYTES
        self._files_left = limits.FILES

    def spend(self, name: str, size: int) -> None:
        """Count one file of this size, and raise CheckError if that passes a limit."""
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
        """Return the error for a file that takes its source past the limit on bytes."""
        return CheckError(
            f"{name} takes the source past the limit of {limits.UNPACKED_BYTES // limits.MIB} MiB unpacked. Select a "
            f"smaller part of it; {limits.HOW_TO_RAISE}."
        )


def is_manifest(path: str) -> bool:
    """Return whether a path names a YAML or JSON file, perhaps gzipped, that is not hidden."""
    return path.lower().removesuffix(".gz").endswith(_MANIFEST_ENDINGS) and not is_hidden(path)


def is_hidden(path: str) -> bool:
    """Return whether any part of a relative path starts with a dot."""
    return "/." in f"/{path}"


def files_below(files: Files, prefix: str) -> Files:
    """Return the files whose names start with a directory's prefix, named from that directory."""
    return {name.removeprefix(prefix): data for name, data in files.items() if name.startswith(prefix)}


def read_file(path: str | Path, budget: SizeBudget | None = None) -> bytes:
    """Read a file, pipe or device within the budget. Any failure is a CheckError that names the path."""
    budget = budget or SizeBudget()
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
        raise SizeBudget.too_large(str(path))
    return data


def boundary_of(directory: Path) -> Path:
    """Return how far links from a directory may lead: the top of its git checkout, or else the directory itself."""
    real = directory.resolve()
    return next((parent for parent in (real, *real.parents) if (parent / ".git").exists()), real)


def require_inside(path: Path, boundary: Path) -> Path:
    """Return the real path, or raise CheckError if it is outside `boundary` or inside `.git`."""
    real = Path(os.path.realpath(path))
    if not real.is_relative_to(boundary) or ".git" in real.relative_to(boundary).parts:
        raise CheckError(
            f"{path.name} is a link or path that leaves its directory and checkout. Replace it with a copy."
        )
    return real


def read_tree(directory: Path, wanted: Callable[[str, bool], bool], budget: SizeBudget) -> Files:
    """Read the files below a directory. `wanted` is asked about each relative path, and told if it is a directory."""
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
            real = require_inside(Path(entry), boundary) if entry.is_symlink() else parents[-1] / entry.name
            if is_folder and real not in parents:
                budget.spend(name, 0)
                pending.append((Path(entry), name + "/", (*parents, real)))
            elif not is_folder and (os.path.isfile(entry) or entry.is_symlink()):
                files[name] = read_file(entry.path, budget)
    return dict(sorted(files.items()))


def read_manifests(directory: Path, budget: SizeBudget) -> Files:
    """Read the YAML and JSON files below a directory, except for hidden ones."""
    return read_tree(directory, lambda path, is_folder: not is_hidden(path) if is_folder else is_manifest(path), budget)


def read_chart(directory: Path, budget: SizeBudget) -> Files:
    """Read the files of a chart's directory.

    Helm applies .helmignore itself. Its plain patterns are applied here too, to spare reading what they name.
    """
    ignore = directory / ".helmignore"
    data = read_file(require_inside(ignore, boundary_of(directory))) if ignore.is_file() else b""
    text = data.decode("utf-8-sig", "replace")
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
    """Write files below a temporary directory, creating the directories that they need."""
    for name, data in files.items():
        try:
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            (directory / name).write_bytes(data)
        except OSError as error:
            raise CheckError(f"{name} cannot be written to a temporary directory: {error.strerror}.") from None
