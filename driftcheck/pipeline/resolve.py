"""Step 1. A request's sources, fetched at versions that match."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from driftcheck.errors import CheckError
from driftcheck.helm import render
from driftcheck.model import Side
from driftcheck.pipeline.request import Question, Request
from driftcheck.pipeline.secret_inputs import add_public_files, add_secret_values
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.files import read_file
from driftcheck.runtime.memo import Once
from driftcheck.sources.content import Content
from driftcheck.sources.source import Source
from driftcheck.targets.target import Values


@dataclass(frozen=True, eq=False)
class Fetched:
    """One side's files."""

    source: Source
    """With its placeholders filled in."""
    content: Content
    side: Side
    key: object
    """Equal only where the CRDs will be."""
    output: Once[bytes] | None = None
    """A chart's render, which starts at once and runs while the other side is fetched and parsed."""
    package: render.Package | None = None
    inputs: render.Inputs | None = None
    """What that render is made from."""


class Sides(NamedTuple):
    candidate: Fetched
    references: tuple[Fetched, ...]


def candidate_of(runtime: Runtime, request: Request) -> Fetched:
    """Where only the release has a version, a matched chart is the newest for it."""
    target = request.target
    pinned = target.release[0].fixed_version if target.release else None
    is_matched = request.question is not Question.UPGRADE and target.chart.follows_release
    return fetched(runtime, request, target.chart.filled(None, pinned), pinned if is_matched else None)


def reference_of(runtime: Runtime, request: Request, source: Source, candidate: Fetched) -> Fetched:
    """A matched release without a version is the one for the chart's appVersion."""
    app_version = candidate.content.app_version
    source = source.filled(candidate.content, app_version, candidate.inputs)
    if request.question is Question.UPGRADE:
        return fetched(runtime, request, source, values=request.target.old_values)
    if source.needs_app_version and candidate.content.chart and not (app_version or source.version):
        raise CheckError(f"{source}: the chart has no appVersion to choose a release by. Name one with @TAG.")
    return fetched(runtime, request, source, app_version)


def fetched(
    runtime: Runtime, request: Request, source: Source, app_version: str | None = None, values: Values | None = None
) -> Fetched:
    content = source.fetch(runtime, app_version)
    if not content.read_chart:
        add_public_files(runtime, source, content)
        return Fetched(source, content, _side(source, content), content.key)
    package = render.Package(content.key, content.files, content.archive)
    values = values or request.target.values
    inputs = _inputs(runtime, request, values)
    add_secret_values(runtime, request, values, inputs)
    add_public_files(runtime, source, content)
    # helm starts first: the side's label takes a parse of Chart.yaml.
    key, output = start_render(runtime, content.origin, package, inputs)
    return Fetched(source, content, _side(source, content), key, output, package, inputs)


def _side(source: Source, content: Content) -> Side:
    return Side(str(source.at(None)), content.label, content.digest)


def _inputs(runtime: Runtime, request: Request, values: Values) -> render.Inputs:
    files = tuple(
        runtime.memo.once(("values", file), partial(read_file, file)) if isinstance(file, str) else file
        for file in values.files
    )
    target = request.target
    inputs = render.Inputs(request.kube_version, values.set, files, target.api_versions, runtime.offline)
    return inputs._replace(
        release_name=target.release_name or inputs.release_name,
        namespace=target.namespace or inputs.namespace,
        skips_crds=values.skips_crds,
    )


def start_render(
    runtime: Runtime, origin: str, chart: render.Package, inputs: render.Inputs
) -> tuple[object, Once[bytes]]:
    """The render's key, and its output once helm is done."""
    key = render.render_key(runtime.programs, chart, inputs)

    def rendered() -> bytes:
        data = runtime.cache.get(key)
        if data is None:
            runtime.progress.step(f"rendering {origin}")
            runtime.cache.put(key, data := render.render(runtime.programs, chart, inputs))
        return data

    output = Once(rendered)
    runtime.secrets.add_render(inputs.given_texts(), output)
    if not runtime.cache.has(key):
        output.start()
    return key, output
