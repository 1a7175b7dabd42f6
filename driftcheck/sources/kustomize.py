"""A kustomization, built by the real kustomize."""

import json
import os
from pathlib import Path

from driftcheck.errors import CheckError
from driftcheck.helm.chart_yaml import listed, read_as_text, texts
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.files import KUSTOMIZATIONS, Budget, read_file, read_tree, write_tree
from driftcheck.runtime.programs import ProgramError
from driftcheck.sources.content import Content, from_files

_LISTS_OF_SOURCES = ("resources", "bases", "components", "crds", "transformers", "generators", "patchesStrategicMerge")


def built(runtime: Runtime, directory: Path, boundary: Path | None) -> Content:
    """`boundary` is the top of a checkout or archive that is not the user's own."""
    files = {"kustomization.yaml": build(runtime, directory, boundary)}
    hint = "Only what its kustomization lists was read. Point at the files or the kustomization that has the CRDs."
    return from_files(runtime.cache, files, is_traceable=False, hint=hint)


def build(runtime: Runtime, directory: Path, boundary: Path | None = None) -> bytes:
    parts: dict[Path, Path] = {}
    _vet(directory.resolve(), boundary, runtime.offline, parts)
    if any(listed(read_as_text(file.name, read_file(file)), "helmCharts") for file in parts.values()):
        directory = _with_charts_inflated(runtime, directory.resolve(), parts, boundary)
    try:
        return runtime.programs.run(
            "kustomize",
            ["build", str(directory.absolute())],
            is_bounded=True,
        )
    except ProgramError as error:
        raise CheckError(f"kustomize could not build it: {error}. Try kustomize build on that directory.") from None


def _with_charts_inflated(runtime: Runtime, directory: Path, parts: dict[Path, Path], boundary: Path | None) -> Path:
    """The directory in a copy, in which each of `helmCharts` is a resource."""
    from driftcheck.sources.helm_charts import inflated
    from driftcheck.sources.tree import mapping_in

    common, copy, budget = Path(os.path.commonpath(list(parts))), runtime.workspace.scratch(), Budget()
    for folder in parts:
        write_tree(copy / folder.relative_to(common), read_tree(folder, _is_no_hidden_directory, budget))
    for folder, file in parts.items():
        data = read_file(file)
        settings, as_written = mapping_in(file.name, data), read_as_text(file.name, data)
        home = texts(settings.get("helmGlobals")).get("chartHome", "charts")
        top = boundary or Path(folder.anchor)
        renders = {
            f".driftcheck-chart-{index}.yaml": inflated(
                runtime, chart, texts(written).get("version", ""), home, folder, top
            )
            for index, (chart, written) in enumerate(
                zip(listed(settings, "helmCharts"), listed(as_written, "helmCharts"), strict=True)
            )
            if isinstance(chart, dict)
        }
        if renders:
            kept = {key: value for key, value in settings.items() if key not in ("helmCharts", "helmGlobals")}
            text = json.dumps(kept | {"resources": [*listed(settings, "resources"), *renders]})
            write_tree(copy / folder.relative_to(common), renders | {file.name: text.encode()})
    return copy / directory.relative_to(common)


def _is_no_hidden_directory(name: str, is_directory: bool) -> bool:
    return not (is_directory and "/." in f"/{name}")


def _vet(directory: Path, boundary: Path | None, is_offline: bool, seen: dict[Path, Path]) -> None:
    """kustomize keeps files inside their kustomization, but follows a base anywhere, also over the network.

    `seen` gets the file of each kustomization, by its directory.
    """
    for file in (directory / name for name in KUSTOMIZATIONS if (directory / name).is_file()):
        seen[directory] = file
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
