"""An entry of a kustomization's `helmCharts`.

With --enable-helm, kustomize would pull into the user's directory, and could be told to load helm's plugins.
"""

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from driftcheck.errors import CheckError
from driftcheck.helm import render
from driftcheck.helm.chart_yaml import listed, read_as_text, texts
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.files import Budget, inside, read_chart, read_file, read_tree, write_tree
from driftcheck.sources.content import from_files
from driftcheck.sources.helm_repository import HelmChart
from driftcheck.sources.oci import OciChart
from driftcheck.sources.tree import mapping_in
from driftcheck.versions import DEFAULT_KUBE_VERSION


def values_of(chart: dict[str, Any], read: Callable[[str], bytes]) -> tuple[bytes, ...]:
    """Its files of values, of which a later one wins."""
    file = [read(str(chart["valuesFile"]))] if chart.get("valuesFile") else []
    given = chart.get("valuesInline")
    inline = [json.dumps(given, sort_keys=True).encode()] if given and isinstance(given, dict) else []
    ways = {"merge": inline + file, "replace": inline or file}
    more = (read(str(name)) for name in listed(chart, "additionalValuesFiles"))
    return (*ways.get(str(chart.get("valuesMerge")), file + inline), *more)


def with_charts_inflated(runtime: Runtime, directory: Path, parts: dict[Path, Path], boundary: Path | None) -> Path:
    """The directory in a copy, in which each of `helmCharts` is a resource."""

    common, copy, budget = Path(os.path.commonpath(list(parts))), runtime.workspace.scratch(), Budget()
    for folder in parts:
        write_tree(copy / folder.relative_to(common), read_tree(folder, _is_no_hidden_directory, budget))
    for folder, file in parts.items():
        data = read_file(file)
        settings, as_written = mapping_in(file.name, data), read_as_text(file.name, data)
        home = texts(settings.get("helmGlobals")).get("chartHome", "charts")
        top = boundary or Path(folder.anchor)
        renders = {
            f".driftcheck-chart-{index}.yaml": _inflated(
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


def _inflated(runtime: Runtime, chart: dict[str, Any], version: str, home: str, directory: Path, top: Path) -> bytes:
    """What the chart renders. `version` is as it is written, and `home` is where charts without a `repo` are."""
    name, repository = str(chart.get("name")), str(chart.get("repo") or "").rstrip("/")
    if repository:
        source = (OciChart if repository.startswith("oci://") else HelmChart).parse(f"{repository}/{name}")
        content = source.matching(version).fetch(runtime)
    else:
        content = from_files(runtime.cache, read_chart(inside(directory / home / name, top), Budget()))
    if content.chart is None:
        raise CheckError(f"its helmCharts entry {name} is not a chart.")
    inputs = render.Inputs(
        str(chart.get("kubeVersion") or DEFAULT_KUBE_VERSION),
        values=values_of(chart, lambda file: read_file(inside(directory / file, top))),
        api_versions=tuple(map(str, listed(chart, "apiVersions"))),
        offline=runtime.offline,
        release_name=str(chart.get("releaseName") or "release-name"),
        namespace=str(chart.get("namespace") or "default"),
        skips_crds=chart.get("includeCRDs") is not True,
    )
    return render.render(runtime.programs, render.Package(content.key, content.files, content.archive), inputs)
