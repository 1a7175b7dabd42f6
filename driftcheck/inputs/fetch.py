"""Fetches a request's sources at matching versions, and starts rendering those that are charts."""

import os
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from driftcheck.config.target import ChartValues
from driftcheck.fetcher import placeholders
from driftcheck.fetcher.content import FetchedContent
from driftcheck.fetcher.git import GitRepository
from driftcheck.fetcher.local import LocalPath
from driftcheck.fetcher.matching import match_chart, match_release
from driftcheck.fetcher.source import Source
from driftcheck.helm import render
from driftcheck.helm.options import PostRenderer
from driftcheck.inputs.request import CheckRequest, UpgradeRequest
from driftcheck.inputs.secret_inputs import add_public_files, add_secret_values
from driftcheck.model import Side
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.files import Files, read_file
from driftcheck.runtime.memo import Memo, Once


@dataclass(frozen=True, eq=False)
class FetchedSide:
    """One side's files, with its render if it is a chart."""

    source: Source
    """With its placeholders filled in."""
    content: FetchedContent
    side: Side
    key: object
    """Equal only where the CRDs will be."""
    output: Once[bytes] | None = None
    """A chart's render, which starts at once and runs while the other side is fetched and parsed."""
    package: render.ChartPackage | None = None
    inputs: render.RenderInputs | None = None
    """What that render is made from."""
    patched_files: Once[Files] | None = None
    """For plain files that the deployer patches, what it makes of them."""


class FetchedSides(NamedTuple):
    """The side that is judged, and those that it is held to."""

    candidate: FetchedSide
    references: tuple[FetchedSide, ...]


def fetch_candidate(runtime: Runtime, request: CheckRequest) -> FetchedSide:
    """Fetch the side that is judged: the chart, or the new side of an upgrade."""
    chart, app_version = match_chart(request.target.chart, request.references)
    return fetch_side(runtime, request, chart, None if isinstance(request, UpgradeRequest) else app_version)


def fetch_reference(runtime: Runtime, request: CheckRequest, source: Source, candidate: FetchedSide) -> FetchedSide:
    """Fetch a side that the candidate is held to: a release, or the old side of an upgrade."""
    if isinstance(request, UpgradeRequest):
        old = source.fill_placeholders(candidate.content, candidate.content.app_version, candidate.inputs)
        return fetch_side(runtime, request, old, values=request.old_values)
    release, app_version = match_release(source, candidate.content, candidate.inputs)
    follows_chart = placeholders.has_any(source.version) and candidate.source.path
    if follows_chart and isinstance(release, GitRepository) and release.is_about_to_be_tagged(runtime):
        # The change that prepares a release comes before its tag, which will hold what is here now.
        release = LocalPath(os.path.normpath(os.path.join(release.location, release.selector or "")))
    return fetch_side(runtime, request, release, app_version)


def fetch_side(
    runtime: Runtime,
    request: CheckRequest,
    source: Source,
    app_version: str | None = None,
    values: ChartValues | None = None,
) -> FetchedSide:
    """Fetch one source and, if it is a chart, start rendering it."""
    content = source.fetch(runtime, app_version)
    values = values or request.target.values
    if not content.read_chart:
        add_public_files(runtime.secrets, source, content)
        side = FetchedSide(source, content, _describe_side(source, content), content.key)
        return _add_patches(runtime, side, values.options.post_renderers)
    package = render.ChartPackage(content.key, content.files, content.archive)
    inputs = _build_render_inputs(runtime.memo, request, values, offline=runtime.offline)
    add_secret_values(runtime, values, inputs)
    # helm starts first: the side's label takes a parse of Chart.yaml.
    key, output = start_render(runtime, content.origin, package, inputs)
    add_public_files(runtime.secrets, source, content)
    return FetchedSide(source, content, _describe_side(source, content), key, output, package, inputs)


def _add_patches(runtime: Runtime, side: FetchedSide, post_renderers: tuple[PostRenderer, ...]) -> FetchedSide:
    """Return a side of plain files with the deployer's patches, which are applied when its CRDs are first read."""
    if not post_renderers:
        return side
    from driftcheck.helm.post_render import patch_files  # noqa: PLC0415

    key = [side.key, runtime.programs.version_key("kustomize"), post_renderers]

    def patch() -> Files:
        return patch_files(runtime.programs, side.content.unpacked_files(), post_renderers)

    return replace(side, key=key, patched_files=Once(lambda: runtime.memo.once(("patched", repr(key)), patch)))


def _describe_side(source: Source, content: FetchedContent) -> Side:
    return Side(str(source.at(None)), content.label, content.digest)


def _build_render_inputs(
    memo: Memo, request: CheckRequest, values: ChartValues, *, offline: bool
) -> render.RenderInputs:
    files = tuple(
        memo.once(("values", file), partial(read_file, file)) if isinstance(file, str) else file
        for file in values.files
    )
    target = request.target
    kube_version = values.options.kube_version or request.kube_version
    inputs = render.RenderInputs(kube_version, values.set, files, target.api_versions, offline)
    inputs = inputs._replace(skips_crds=values.skips_crds, options=values.options)
    return inputs.for_release(target.release_name, target.namespace)


def start_render(
    runtime: Runtime, origin: str, chart: render.ChartPackage, inputs: render.RenderInputs
) -> tuple[object, Once[bytes]]:
    """Start helm in the background, unless the cache has the render.

    Return the render's key, and a function that waits for its output.
    """
    key = render.render_key(runtime.programs, chart, inputs)

    def run_helm() -> bytes:
        runtime.progress.step(f"rendering {origin}")
        return render.render(runtime.programs, chart, inputs)

    output = Once(partial(runtime.cache.get_or_make, key, run_helm))
    runtime.secrets.add_render(inputs.given_texts(), output)
    if not runtime.cache.has(key):
        output.start()
    return key, output
