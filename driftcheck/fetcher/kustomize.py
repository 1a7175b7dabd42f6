"""Build a kustomization with the real kustomize."""

from collections.abc import Callable
from pathlib import Path

from driftcheck.errors import CheckError
from driftcheck.fetcher.content import FetchedContent, content_from_files
from driftcheck.helm.chart_yaml import read_as_text
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.files import KUSTOMIZATIONS, read_file
from driftcheck.runtime.programs import ProgramError
from driftcheck.values import list_at

Inflate = Callable[[Runtime, Path, dict[Path, Path], Path | None], Path]
"""From a kustomization and its parts to one in which their `helmCharts` are resources."""

_LISTS_OF_SOURCES = ("resources", "bases", "components", "crds", "transformers", "generators", "patchesStrategicMerge")


def content_from_kustomization(
    runtime: Runtime, directory: Path, boundary: Path | None, inflate: Inflate | None = None
) -> FetchedContent:
    """Build a kustomization as content. `boundary` is the top of a checkout or archive that is not the user's own."""
    files = {"kustomization.yaml": run_kustomize(runtime, directory, boundary, inflate)}
    hint = "Only what its kustomization lists was read. Point at the files or the kustomization that has the CRDs."
    return content_from_files(runtime.cache, files, is_traceable=False, hint=hint)


def run_kustomize(
    runtime: Runtime, directory: Path, boundary: Path | None = None, inflate: Inflate | None = None
) -> bytes:
    """Check where a kustomization's bases lead, run `kustomize build`, and return its output."""
    parts: dict[Path, Path] = {}
    _check_bases(directory.resolve(), boundary, runtime.offline, parts)
    if inflate and any(list_at(read_as_text(file.name, read_file(file)), "helmCharts") for file in parts.values()):
        directory = inflate(runtime, directory.resolve(), parts, boundary)
    try:
        return runtime.programs.run("kustomize", ["build", str(directory.absolute())], is_bounded=True)
    except ProgramError as error:
        raise CheckError(f"kustomize could not build it: {error}. Try kustomize build on that directory.") from None


def _check_bases(directory: Path, boundary: Path | None, is_offline: bool, seen: dict[Path, Path]) -> None:
    """Raise CheckError if a kustomization's bases leave `boundary`, or need the network under --offline.

    kustomize keeps files inside their kustomization, but follows a base anywhere, also over the network. `seen` gets
    the file of each kustomization, by its directory.
    """
    for file in (directory / name for name in KUSTOMIZATIONS if (directory / name).is_file()):
        seen[directory] = file
        kustomization = read_as_text(file.name, read_file(file))
        for entry in (entry for key in _LISTS_OF_SOURCES for entry in list_at(kustomization, key)):
            if not isinstance(entry, str) or not entry.isprintable() or len(entry) > 255:
                continue
            path = (directory / entry).resolve()
            if not path.exists() and is_offline:
                raise CheckError(f"its kustomization needs {entry}, which is not on disk. Run without --offline.")
            if path.is_dir() and boundary and not path.is_relative_to(boundary):
                raise CheckError(f"its kustomization names {entry}, which leaves the repository or archive.")
            if path.is_dir() and path not in seen:
                _check_bases(path, boundary, is_offline, seen)
