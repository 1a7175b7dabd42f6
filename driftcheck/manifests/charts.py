"""Read and render a chart that the repository itself holds."""

import posixpath
import re
from collections import Counter
from dataclasses import replace
from functools import cache, lru_cache, partial, reduce
from typing import NamedTuple

from driftcheck.config.target import ChartValues
from driftcheck.errors import CheckError
from driftcheck.fetcher.content import content_from_files
from driftcheck.fetcher.dependencies import with_dependencies
from driftcheck.fetcher.staging import FileProblem
from driftcheck.fetcher.tree import FileTree, parse_mapping
from driftcheck.helm import render
from driftcheck.helm.given_values import public_texts
from driftcheck.manifests import stand_ins
from driftcheck.manifests.building import BuildResult
from driftcheck.manifests.texts import is_not_crd
from driftcheck.manifests.units import InstallSettings
from driftcheck.normalizer.documents import DocumentReader, find_kinds, split_documents
from driftcheck.normalizer.outline import mask_actions
from driftcheck.normalizer.resource import Resource
from driftcheck.normalizer.yaml_values import YamlError
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.files import Files, SizeBudget
from driftcheck.values import Fields, decode, maps_at, merge_values, omit_keys, text_at, to_json_bytes
from driftcheck.versions import DEFAULT_KUBE_VERSION

_DEEPEST = 8
_NAME = re.compile(r"""\n +name: *["']?([^\s"']*)["']?(?=\s)""")
_ASKED_FOR = re.compile(r'APIVersions\.Has\s+"(([^"/]+)/([^"/]+)[^"]*)"')


def read_dependencies(tree: FileTree, directory: str) -> tuple[str, list[Fields]]:
    """Return the file that lists a chart's dependencies, and its entries."""
    older = posixpath.join(directory, "requirements.yaml")
    file = older if tree.is_file(older) else posixpath.join(directory, "Chart.yaml")
    return file, maps_at(tree.read_mapping(file, as_text=True), "dependencies")


def local_dependency(tree: FileTree, directory: str, dependency: Fields) -> str | None:
    """Return the directory of a dependency, if the repository holds it too."""
    repository, name = text_at(dependency, "repository"), text_at(dependency, "name")
    path = repository.removeprefix("file://") if repository.startswith("file://") else f"charts/{name}"
    found = tree.resolve_path(directory, path)
    return found if tree.is_file(posixpath.join(found, "Chart.yaml")) and found != directory else None


def list_chart_files(tree: FileTree, directory: str, depth: int = 0) -> dict[str, str]:
    """Map each path in a chart to its name in the tree, with `file://` dependencies put into `charts/`."""
    start = len(directory) + bool(directory)
    names = {name[start:]: name for name in tree.files_under(directory) if "/." not in f"/{name[start:]}"}
    try:
        for dependency in read_dependencies(tree, directory)[1] if depth < _DEEPEST else ():
            inner = local_dependency(tree, directory, dependency)
            if inner is not None and text_at(dependency, "repository").startswith("file://"):
                prefix = "charts/" + re.sub(r"\W", "-", text_at(dependency, "name"))
                names |= {f"{prefix}/{path}": name for path, name in list_chart_files(tree, inner, depth + 1).items()}
    except CheckError:
        pass  # The reader of umbrella charts says why.
    return names


def read_own_files(tree: FileTree, directory: str) -> Files:
    """Read a chart's files, without the dependencies that would have to be fetched."""
    files = {path: tree.read(name) for path, name in list_chart_files(tree, directory).items()}
    for path in [path for path in files if re.fullmatch(r"(charts/[^/]+/)*(Chart|requirements)\.yaml", path)]:
        fields, folder = parse_mapping(path, files[path], as_text=True), posixpath.dirname(path)
        held = [
            omit_keys(each, "enabled")
            for each in maps_at(fields, "dependencies")
            if posixpath.join(folder, "charts", text_at(each, "name"), "Chart.yaml") in files
        ]
        kept = {key: fields[key] for key in ("apiVersion", "name", "version", "appVersion", "type") if key in fields}
        files[path] = to_json_bytes(kept | {"dependencies": held})
    return {path: data for path, data in files.items() if not re.search(r"charts/[^/]+\.tgz$", path)}


def with_groups_served(release: InstallSettings, text: str, groups: frozenset[str]) -> InstallSettings:
    """Add to the install's API versions those of `groups` that the chart's text asks for.

    Charts often make an object only where the cluster has its API. A group that the chart asks for in several versions
    is left for it to choose.
    """
    asked = set(_ASKED_FOR.findall(text))
    versions = Counter(group for group, _ in {(group, version) for _, group, version in asked})
    served = sorted(api for api, group, _ in asked if group in groups and versions[group] == 1)
    return replace(release, api_versions=(*release.api_versions, *served))


def add_chart_values(release: InstallSettings, files: list[bytes]) -> ChartValues:
    """Return a release's values, given the contents of its `chart_values`."""
    values = release.values
    if not (release.chart_values and release.replaces_default_values):
        return replace(values, files=(*files, *values.files))
    defaults: Fields = reduce(merge_values, (parse_mapping("a values file", data) for data in files), {})
    return replace(values, options=values.options._replace(default_values=to_json_bytes(defaults).decode()))


def build_chart(runtime: Runtime, tree: FileTree, directory: str, release: InstallSettings) -> BuildResult:
    """Render a chart's own objects. Unknown values that it requires get a stand-in, and those that matter are gaps."""
    files = cache(partial(read_own_files, tree, directory))

    def render_with(values: ChartValues) -> list[Resource]:
        return render_objects(runtime, tree, directory, replace(release, values=values))

    resources = stand_ins.render_with_stand_ins(release, release.values, files, render_with)
    file, advice = posixpath.join(directory, "Chart.yaml"), "Give the objects that it makes with --stored kube:."
    gaps = stand_ins.describe_unknown_values(release, files)
    problems = (FileProblem(file, f"{directory or '.'}: {gap}. {advice}", is_fault=False) for gap in gaps)
    return BuildResult(tuple(map(stand_ins.mark_stand_ins, resources) if gaps else resources), tuple(problems))


def render_objects(runtime: Runtime, tree: FileTree, directory: str, release: InstallSettings) -> list[Resource]:
    """Render the objects that a chart's own templates make."""
    names = list_chart_files(tree, directory)
    output, files = _render_own_templates(runtime, tree, directory, release)
    return [
        _locate_in_template(Resource(document), files[piece.file])
        for piece in render.split_render(output, files)
        if piece.file in names and piece.file in files
        for document in DocumentReader().file(names[piece.file], piece.data, is_not_crd)
    ]


def with_crds_placed(runtime: Runtime, tree: FileTree, directory: str, release: InstallSettings) -> InstallSettings:
    """Return the install for a chart's dependencies, saying where helmfile puts their CRDs if it has patches."""
    options = release.values.options
    if not options.gathers_crds:
        return release
    into_templates = bool(tree.files_under(posixpath.join(directory, "templates/crds")))
    if into_templates:
        into_templates = render.renders_crds_subdirectory(*_render_own_templates(runtime, tree, directory, release))
    values = replace(release.values, options=options._replace(gathers_into_templates=into_templates))
    return replace(release, values=values)


def _render_own_templates(
    runtime: Runtime, tree: FileTree, directory: str, release: InstallSettings
) -> tuple[bytes, Files]:
    """Return a chart's render and its files. Its dependencies are fetched only if its own templates need them."""
    try:
        files = read_own_files(tree, directory)
        output = _run_helm(runtime, files, release)
    except CheckError as error:
        if not read_dependencies(tree, directory)[1]:
            raise
        try:
            files = {path: tree.read(name) for path, name in list_chart_files(tree, directory).items()}
            files = with_dependencies(runtime, runtime.workspace.scratch(), files, SizeBudget())
        except CheckError:
            raise error from None
        output = _run_helm(runtime, files, release)
    return output, files


def _run_helm(runtime: Runtime, files: Files, release: InstallSettings) -> bytes:
    """Render a chart through the cache. An error has the values taken out."""
    content = content_from_files(runtime.cache, files)
    chart = render.ChartPackage(content.key, content.files)
    values = tuple(file for file in release.values.files if isinstance(file, bytes))
    options = release.values.options
    inputs = render.RenderInputs(
        options.kube_version or DEFAULT_KUBE_VERSION,
        release.values.set,
        values,
        release.api_versions,
        runtime.offline,
        options=options,
    ).for_release(release.name, release.namespace)
    key = render.render_key(runtime.programs, chart, inputs)

    def output() -> bytes:
        return runtime.cache.get_or_make(key, lambda: render.render(runtime.programs, chart, inputs))

    try:
        data = runtime.memo.once(repr(key), output)
    except CheckError as error:
        raise CheckError(str(error).removesuffix(render.FLAG_ADVICE)) from None
    runtime.secrets.add_render(inputs.given_texts(), lambda: data)
    runtime.secrets.add_public(lambda: public_texts(files))
    return data


def _locate_in_template(resource: Resource, template: bytes) -> Resource:
    """Place a rendered object at the template's document of its kind and, if there are several, of its name."""
    text, documents = _outline_template(template)
    of_kind = [each for each in documents if resource.kind in each.kinds]
    if not of_kind:
        return resource
    line = next((each for each in of_kind if resource.name in each.names), of_kind[0]).line
    return replace(resource, document=resource.document._replace(line=line, within=()), text=text)


class _TemplateDocument(NamedTuple):
    """One YAML document of a template, with the kinds and names that are written out in it."""

    line: int
    kinds: list[str]
    names: list[str]


@lru_cache(maxsize=256)
def _outline_template(template: bytes) -> tuple[bytes, list[_TemplateDocument]]:
    """Return a template with its actions masked, and its documents. One template can make hundreds of objects."""
    text = mask_actions(decode(template))
    try:
        chunks = list(split_documents(text))
    except YamlError:
        chunks = []
    documents = [_TemplateDocument(each.line, find_kinds(each.text), _NAME.findall(each.text)) for each in chunks]
    return text.encode(), documents
