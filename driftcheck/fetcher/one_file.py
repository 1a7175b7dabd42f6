"""Read one file as content. It may be an archive, of a chart or of anything else."""

from dataclasses import replace
from functools import cache, partial
from typing import Any

from driftcheck.errors import CheckError
from driftcheck.fetcher.content import CHART_FILES, FetchedContent, read_chart_metadata
from driftcheck.fetcher.selection import plain_files, select_files
from driftcheck.runtime.cache import digest
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.files import KUSTOMIZATIONS, Files, SizeBudget, write_tree
from driftcheck.values import decode


def content_from_bytes(runtime: Runtime, name: str, data: bytes, selector: str | None = None) -> FetchedContent:
    """Read one file as content: a manifest, or an archive of a chart, a kustomization or plain files."""
    found = digest(data)

    @cache
    def unpack_selected() -> tuple[Files, Files, str]:
        """Return the files that count, all files, and the directory that was selected."""
        from driftcheck.runtime.archives import unpack  # noqa: PLC0415

        everything = unpack(name, data, SizeBudget())
        if isinstance(everything, bytes):
            if selector:
                raise CheckError(f"{name} is not an archive, so #{selector} selects nothing. Remove it.")
            return {name: everything}, {}, ""
        selected, top = select_files(everything, selector)
        is_whole = "Chart.yaml" in selected or any(name in selected for name in KUSTOMIZATIONS)
        return selected if is_whole else plain_files(selected), everything, top

    def classify() -> dict[str, Any]:
        """Say what kind of content this is, in a form that can be cached so that a later run need not unpack it."""
        files, everything, top = unpack_selected()
        is_chart = bool(everything) and "Chart.yaml" in files
        return {
            "chart_files": {name: decode(files[name]) for name in CHART_FILES if is_chart and name in files},
            "is_packaged": is_chart and not selector and top.count("/") == 1 and data.startswith(b"\x1f\x8b"),
            "is_kustomization": bool(everything) and not is_chart and any(name in files for name in KUSTOMIZATIONS),
        }

    key = f"{found} {name} {selector}"
    facts = runtime.cache.get_or_compute(["survey", key], classify)
    if facts["is_kustomization"]:
        from driftcheck.fetcher.kustomize import content_from_kustomization  # noqa: PLC0415

        _, everything, top = unpack_selected()
        write_tree(directory := runtime.workspace.scratch(), everything)
        return replace(content_from_kustomization(runtime, directory / top, directory), digest=found)
    chart_files = {name: text.encode() for name, text in facts["chart_files"].items()}
    chart = partial(read_chart_metadata, runtime.cache, chart_files) if chart_files else None
    return FetchedContent(found, key, lambda: unpack_selected()[0], chart, data if facts["is_packaged"] else None)
