"""A kustomization, built by the real kustomize."""

from pathlib import Path

from driftcheck.errors import CheckError
from driftcheck.fetch.chart_yaml import listed, read_as_text
from driftcheck.fetch.files import KUSTOMIZATIONS, read_file
from driftcheck.net import tools
from driftcheck.net.session import Session

_LISTS_OF_SOURCES = ("resources", "bases", "components", "crds", "transformers", "generators", "patchesStrategicMerge")


def build(session: Session, directory: Path, boundary: Path | None = None) -> bytes:
    _vet(directory.resolve(), boundary, session.offline, set())
    try:
        return tools.run(
            session,
            "kustomize",
            ["build", str(directory.absolute())],
            environment={"GIT_TERMINAL_PROMPT": "0"},
            is_bounded=True,
        )
    except tools.ToolError as error:
        raise CheckError(f"kustomize could not build it: {error}. Try kustomize build on that directory.") from None


def _vet(directory: Path, boundary: Path | None, is_offline: bool, seen: set[Path]) -> None:
    """kustomize keeps files inside their kustomization, but follows a base anywhere, also over the network."""
    seen.add(directory)
    for file in (directory / name for name in KUSTOMIZATIONS if (directory / name).is_file()):
        kustomization = read_as_text(file.name, read_file(file))
        for entry in (entry for key in _LISTS_OF_SOURCES for entry in listed(kustomization, key)):
            if not isinstance(entry, str) or not entry.isprintable() or len(entry) > 255:
                continue
            path = (directory / entry).resolve()
            if not path.exists() and is_offline:
                raise CheckError(f"its kustomization needs {entry}, which is not on disk. Run without --offline.")
            if path.is_dir() and boundary and not path.is_relative_to(boundary):
                raise CheckError(f"its kustomization names {entry}, which leaves the repository or archive.")
            if path.is_dir() and path not in seen:
                _vet(path, boundary, is_offline, seen)
