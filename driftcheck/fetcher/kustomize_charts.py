"""Render the `helmCharts` of a kustomization ourselves.

With --enable-helm, kustomize would pull into the user's directory, and could be told to load helm's plugins.
"""

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from driftcheck.errors import CheckError
from driftcheck.fetcher.content import content_from_files
from driftcheck.fetcher.helm_repository import HelmChart
from driftcheck.fetcher.oci import OciChart
from driftcheck.fetcher.tree import parse_mapping
from driftcheck.helm import render
from driftcheck.helm.chart_yaml import read_as_text, text_entries
from driftcheck.helm.options import RenderOptions
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.files import SizeBudget, is_hidden, read_chart, read_file, read_tree, require_inside, write_tree
from driftcheck.values import Fields, list_at, omit_keys
from driftcheck.versions import DEFAULT_KUBE_VERSION


def read_entry_values(chart: dict[str, Any], read: Callable[[str], bytes]) -> tuple[bytes, ...]:
    """Return the values files of a `helmCharts` entry, in the order in which a later one wins."""
    file = [read(str(chart["valuesFile"]))] if chart.get("valuesFile") else []
    inline = [text.encode()] if (text := _read_inline_values(chart)) else []
    ways = {"merge": inline + file if file else [], "replace": inline or file}
    more = (read(str(name)) for name in list_at(chart, "additionalValuesFiles"))
    return (*ways.get(str(chart.get("valuesMerge")), file + inline), *more)


def read_entry_options(chart: dict[str, Any]) -> RenderOptions:
    """Return what a `helmCharts` entry changes about the render, beside its values files."""
    # Without a `valuesFile`, kustomize merges the inline values with the chart's own values.yaml, which wins.
    is_below_chart = chart.get("valuesMerge") == "merge" and not chart.get("valuesFile")
    return RenderOptions(
        kube_version=str(chart.get("kubeVersion") or ""),
        skips_hooks=chart.get("skipHooks") is True,
        fallback_values=_read_inline_values(chart) if is_below_chart else "",
    )


def _read_inline_values(chart: dict[str, Any]) -> str:
    given = chart.get("valuesInline")
    return json.dumps(given, sort_keys=True) if given and isinstance(given, dict) else ""


def inflate_charts(runtime: Runtime, directory: Path, parts: dict[Path, Path], boundary: Path | None) -> Path:
    """Copy a kustomization with each of its `helmCharts` rendered as a resource, and return the copy's directory."""

    common, copy, budget = Path(os.path.commonpath(list(parts))), runtime.workspace.scratch(), SizeBudget()
    for folder in parts:
        files = read_tree(folder, lambda name, is_folder: not (is_folder and is_hidden(name)), budget)
        write_tree(copy / folder.relative_to(common), files)
    for folder, file in parts.items():
        data = read_file(file)
        settings, as_written = parse_mapping(file.name, data), read_as_text(file.name, data)
        home = text_entries(settings.get("helmGlobals")).get("chartHome", "charts")
        top = boundary or Path(folder.anchor)
        entries = zip(list_at(settings, "helmCharts"), list_at(as_written, "helmCharts"), strict=True)
        renders = {
            f".driftcheck-chart-{index}.yaml": _render_entry(runtime, chart, written, home, folder, top)
            for index, (chart, written) in enumerate(entries)
            if isinstance(chart, dict)
        }
        if renders:
            kept = omit_keys(settings, "helmCharts", "helmGlobals")
            text = json.dumps(kept | {"resources": [*list_at(settings, "resources"), *renders]})
            write_tree(copy / folder.relative_to(common), renders | {file.name: text.encode()})
    return copy / directory.relative_to(common)


def _render_entry(runtime: Runtime, chart: Fields, written: Any, home: str, directory: Path, top: Path) -> bytes:
    """Render one `helmCharts` entry. `written` is the entry as text, and `home` holds the charts with no `repo`."""
    name, repository = str(chart.get("name")), str(chart.get("repo") or "").rstrip("/")
    if repository:
        source = (OciChart if repository.startswith("oci://") else HelmChart).parse(f"{repository}/{name}")
        content = source.with_constraint(text_entries(written).get("version")).fetch(runtime)
    else:
        files = read_chart(require_inside(directory / home / name, top), SizeBudget())
        content = content_from_files(runtime.cache, files)
    if content.chart is None:
        raise CheckError(f"its helmCharts entry {name} is not a chart.")
    options = read_entry_options(chart)
    inputs = render.RenderInputs(
        options.kube_version or DEFAULT_KUBE_VERSION,
        values=read_entry_values(chart, lambda file: read_file(require_inside(directory / file, top))),
        api_versions=tuple(map(str, list_at(chart, "apiVersions"))),
        offline=runtime.offline,
        release_name=str(chart.get("releaseName") or "release-name"),
        namespace=str(chart.get("namespace") or "default"),
        skips_crds=chart.get("includeCRDs") is not True,
        options=options,
    )
    return render.render(runtime.programs, render.ChartPackage(content.key, content.files, content.archive), inputs)
