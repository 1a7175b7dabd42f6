"""Render a chart with the real helm."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from driftcheck.errors import CheckError
from driftcheck.helm.given_values import hide_values
from driftcheck.helm.options import PostRenderer, RenderOptions
from driftcheck.runtime.cache import code_version, digest
from driftcheck.runtime.files import Files, SizeBudget, write_tree
from driftcheck.runtime.programs import ProgramError, Programs
from driftcheck.versions import parse_kube_version

FLAG_ADVICE = " Give what it needs with --set, --values or --kube-version."
"""How a failed render's error ends. It is of no use for a pin, whose values are in the repository."""

_CRD_KIND = "apiextensions.k8s.io/v1/CustomResourceDefinition"
_ASKS_FOR_V1BETA1 = re.compile(rb'(APIVersions\.Has\s+"apiextensions\.k8s\.io/v1beta1)"')
_PATCHED = b"# Patched after the render\n"
_SOURCE = re.compile(rb"---\n# Source: ([^\n]+)\n")


class RenderError(CheckError):
    """helm refused to render the chart. `words` holds helm's own message."""

    def __init__(self, words: str) -> None:
        super().__init__(f"helm could not render the chart: {words.rstrip('.!')}.{FLAG_ADVICE}")
        self.words = words


class ChartPackage(NamedTuple):
    """A chart for helm to load: its files, and its archive if it was published as one."""

    key: str
    """Equal only where the files are."""
    files: Callable[[], Files]
    archive: bytes | None = None

    def unpacked_files(self) -> Files:
        """Return the files, with each packed subchart unpacked."""
        from driftcheck.runtime.archives import unpack_subcharts  # noqa: PLC0415

        return unpack_subcharts(self.files(), SizeBudget())


class RenderInputs(NamedTuple):
    """Everything that a render depends on, other than the chart and helm itself."""

    kube_version: str
    set: tuple[str, ...] = ()
    values: tuple[bytes, ...] = ()
    api_versions: tuple[str, ...] = ()
    offline: bool = False
    release_name: str = "release-name"
    namespace: str = "default"
    skips_crds: bool = False
    is_upgrade: bool = False
    options: RenderOptions = RenderOptions()

    def given_texts(self) -> list[bytes]:
        """List the contents of the values files, and the text of each `--set`."""
        return [*self.values, *(text.encode(errors="replace") for text in self.set)]

    def for_release(self, name: str | None, namespace: str | None) -> "RenderInputs":
        """Return the same inputs with the release's name and namespace, where those are known."""
        return self._replace(release_name=name or self.release_name, namespace=namespace or self.namespace)

    def write_values(self, directory: Path) -> list[str]:
        """Write the values files into a temporary directory, and return the flags that give helm all the values."""
        files = {f"values-{index}.yaml": data for index, data in enumerate(self.values)}
        write_tree(directory, files)
        return [f"--values={directory / name}" for name in files] + [f"--set={text}" for text in self.set]


class RenderedPiece(NamedTuple):
    """One part of helm's output, with the file of the chart that it came from."""

    file: str
    """Relative to the chart."""
    directory: Literal["crds", "templates"]
    """Which of the two it is in, in the chart or subchart that owns it."""
    data: bytes

    @property
    def is_patched(self) -> bool:
        """Whether a post-renderer changed it."""
        return self.data.startswith(_PATCHED)


def render_key(programs: Programs, chart: ChartPackage, inputs: RenderInputs) -> list[object]:
    """Return the cache key of a render."""
    values = [digest(data) for data in inputs.values]
    return [
        "render",
        code_version(),
        chart.key,
        programs.version_key("helm"),
        programs.version_key("kustomize") if inputs.options.post_renderers else None,
        *inputs._replace(values=(), offline=False),
        values,
    ]


def render(programs: Programs, chart: ChartPackage, inputs: RenderInputs) -> bytes:
    """Render a chart as its deployer does: with `helm template`, and then through its post-renderers."""
    options = inputs.options
    if options.fallback_values:
        own = chart.files().get("values.yaml", b"")
        inputs = inputs._replace(values=(options.fallback_values.encode(), own, *inputs.values))
    if options.default_values is not None:
        chart = _with_default_values(chart, options.default_values)
    output = _run_with_true_apis(programs, chart, inputs)
    for post_renderer in options.post_renderers:
        output = _post_render(programs, output, chart.files(), post_renderer)
    return _gather_crds(output, chart.files(), options.gathers_into_templates) if options.gathers_crds else output


def _with_default_values(chart: ChartPackage, values: str) -> ChartPackage:
    files = chart.files() | {"values.yaml": values.encode()}
    if chart.archive:
        files.pop(".helmignore", None)  # It does not apply to an archive.
    return ChartPackage(chart.key, lambda: files)


def _post_render(programs: Programs, output: bytes, files: Files, post_renderer: PostRenderer) -> bytes:
    """Apply a post-renderer to helm's output, and keep the marks that say which file each part came from."""
    from driftcheck.helm.post_render import patch_texts  # noqa: PLC0415

    pieces = list(split_render(output, files))
    is_all = post_renderer.reaches_crds_directory
    texts = [piece.data if is_all or piece.directory == "templates" else b"" for piece in pieces]
    changed = patch_texts(programs, texts, post_renderer)
    parts: list[bytes] = []
    for index, piece in enumerate(pieces):
        texts = [_PATCHED + document for document in changed[index]] if index in changed else [piece.data]
        parts += (b"---\n# Source: chart/%b\n%b" % (piece.file.encode(), text) for text in texts)
    return b"".join(parts)


def renders_crds_subdirectory(output: bytes, files: Files) -> bool:
    """Tell whether a render has something from the chart's own `templates/crds/`."""
    return any(piece.file.startswith("templates/crds/") for piece in split_render(output, files))


def _gather_crds(output: bytes, files: Files, into_templates: bool | None) -> bytes:
    """Move all of a render's CRDs to `crds/` or, if the chart renders a `templates/crds/` of its own, to that."""
    from driftcheck.normalizer.collect import read_crd_documents  # noqa: PLC0415
    from driftcheck.normalizer.documents import DocumentReader  # noqa: PLC0415

    are_templates = renders_crds_subdirectory(output, files) if into_templates is None else into_templates
    gathered = "templates/crds/patched_crds.yaml" if are_templates else "crds/patched_crds.yaml"
    parts = []
    for piece in split_render(output, files):
        is_crd = read_crd_documents(DocumentReader(), piece.file, piece.data)
        parts.append(b"---\n# Source: chart/%b\n%b" % ((gathered if is_crd else piece.file).encode(), piece.data))
    return b"".join(parts)


def _run_with_true_apis(programs: Programs, chart: ChartPackage, inputs: RenderInputs) -> bytes:
    """Run `helm template` on a chart and return its output.

    Without a cluster, helm says that the CRD kind is not served and that v1beta1 is. Both are corrected, because charts
    choose what to render by them.
    """
    kube = parse_kube_version(inputs.kube_version)
    if kube >= (1, 16):
        inputs = inputs._replace(api_versions=(*inputs.api_versions, _CRD_KIND))
    output = _run_template(programs, chart, inputs)
    if kube >= (1, 22) and b"apiextensions.k8s.io/v1beta1" in output:
        files = chart.unpacked_files()
        honest = {name: _ASKS_FOR_V1BETA1.sub(rb'\1-removed"', data) for name, data in files.items()}
        if honest != files:
            return _run_template(programs, ChartPackage(chart.key, lambda: honest), inputs)
    return output


def _run_template(programs: Programs, chart: ChartPackage, inputs: RenderInputs) -> bytes:
    """Write the chart and its values to a temporary directory, and run `helm template` there."""
    directory = programs.workspace.scratch()
    flags = inputs.write_values(directory) + [f"--api-versions={text}" for text in inputs.api_versions]
    if inputs.options.skips_schema_validation or (inputs.offline and _has_remote_schema(chart)):
        flags.append("--skip-schema-validation")
    if inputs.options.skips_hooks:
        flags.append("--no-hooks")
    # helm gets a copy of the very bytes that the cache key was made from.
    path = directory / ("chart.tgz" if chart.archive else "chart")
    if chart.archive:
        write_tree(directory, {path.name: chart.archive})
    else:
        write_tree(directory, {f"chart/{name}": data for name, data in chart.files().items()})
    if not inputs.skips_crds:
        flags.append("--include-crds")
    if inputs.is_upgrade:
        flags.append("--is-upgrade")
    flags += [f"--namespace={inputs.namespace}", f"--kube-version={inputs.kube_version}"]
    try:
        return programs.run("helm", ["template", *flags, "--", inputs.release_name, str(path)], is_bounded=True)
    except ProgramError as error:
        words = error.whole_text.replace(f"{directory}/", "")
        words = words.replace(" Use --debug flag to render out invalid YAML", "")
        raise RenderError(without_values(words, chart, inputs)) from None


def _has_remote_schema(chart: ChartPackage) -> bool:
    """Tell whether helm would fetch a schema to validate the chart's values."""
    schemas = (data for name, data in chart.files().items() if name.endswith("values.schema.json"))
    return any(re.search(rb'"\$ref"\s*:\s*"http', data) for data in schemas)


def without_values(error: str, chart: ChartPackage, inputs: RenderInputs) -> str:
    """Rewrite helm's error about this chart so that it quotes none of the given values."""
    names = {"release": f"{inputs.release_name} {inputs.namespace}".encode()}
    return hide_values(error, chart.unpacked_files() | names, inputs.set, inputs.values)


def split_render(output: bytes, files: Files) -> Iterator[RenderedPiece]:
    """Split helm's output by the file that each part came from."""
    marks = list(_SOURCE.finditer(output))
    piece = None
    for mark, following in zip(marks, [*marks[1:], None], strict=False):
        data = output[mark.end() : following.start() if following else len(output)]
        # A file in crds/ is printed as it is, and may itself be the output of helm template.
        if piece and piece.directory == "crds" and mark[0][4:] in files.get(piece.file, b""):
            piece = piece._replace(data=piece.data + mark[0] + data)
            continue
        if piece:
            yield piece
        file = mark[1].decode(errors="replace").replace("\\", "/").partition("/")[2]
        piece = RenderedPiece(file, "crds" if re.match(r"(charts/[^/]+/)*crds/", file) else "templates", data)
    if piece:
        yield piece
