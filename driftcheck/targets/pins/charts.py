"""A chart that the repository itself holds."""

import posixpath
import re
from collections import Counter
from dataclasses import replace

from driftcheck.crd.documents import Reader, kinds_in, split
from driftcheck.crd.outline import mask_actions
from driftcheck.crd.resource import Resource
from driftcheck.crd.yaml_values import YamlError
from driftcheck.errors import CheckError
from driftcheck.helm import render
from driftcheck.helm.given_values import public_texts
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.files import Budget, Files
from driftcheck.sources.content import from_files
from driftcheck.sources.dependencies import with_dependencies
from driftcheck.sources.tree import Tree, mapping_in
from driftcheck.targets.pins.fields import Fields, as_file, maps_at, text_at
from driftcheck.targets.pins.texts import is_not_crd
from driftcheck.targets.pins.units import Release
from driftcheck.values import decode
from driftcheck.versions import DEFAULT_KUBE_VERSION

_DEEPEST = 8
_ASKED_FOR = re.compile(r'APIVersions\.Has\s+"(([^"/]+)/([^"/]+)[^"]*)"')


def dependencies_of(tree: Tree, directory: str) -> tuple[str, list[Fields]]:
    """The file that lists them, and its entries."""
    older = posixpath.join(directory, "requirements.yaml")
    file = older if tree.is_file(older) else posixpath.join(directory, "Chart.yaml")
    return file, maps_at(tree.mapping(file, as_text=True), "dependencies")


def local_dependency(tree: Tree, directory: str, dependency: Fields) -> str | None:
    """The directory of a dependency that the repository holds too."""
    repository, name = text_at(dependency, "repository"), text_at(dependency, "name")
    path = repository.removeprefix("file://") if repository.startswith("file://") else f"charts/{name}"
    found = tree.joined(directory, path)
    return found if tree.is_file(posixpath.join(found, "Chart.yaml")) and found != directory else None


def chart_names(tree: Tree, directory: str, depth: int = 0) -> dict[str, str]:
    """The name in the tree of each of its files, with its `file://` dependencies put into `charts/`."""
    start = len(directory) + bool(directory)
    names = {name[start:]: name for name in tree.names(directory) if "/." not in f"/{name[start:]}"}
    try:
        for dependency in dependencies_of(tree, directory)[1] if depth < _DEEPEST else ():
            inner = local_dependency(tree, directory, dependency)
            if inner is not None and text_at(dependency, "repository").startswith("file://"):
                prefix = "charts/" + re.sub(r"\W", "-", text_at(dependency, "name"))
                names |= {f"{prefix}/{path}": name for path, name in chart_names(tree, inner, depth + 1).items()}
    except CheckError:
        pass  # The reader of umbrella charts says why.
    return names


def own_files(tree: Tree, directory: str) -> Files:
    """The chart without the dependencies that would have to be fetched."""
    files = {path: tree.read(name) for path, name in chart_names(tree, directory).items()}
    for path in [path for path in files if re.fullmatch(r"(charts/[^/]+/)*(Chart|requirements)\.yaml", path)]:
        fields, folder = mapping_in(path, files[path], as_text=True), posixpath.dirname(path)
        held = [
            {key: value for key, value in each.items() if key != "enabled"}
            for each in maps_at(fields, "dependencies")
            if posixpath.join(folder, "charts", text_at(each, "name"), "Chart.yaml") in files
        ]
        kept = {key: fields[key] for key in ("apiVersion", "name", "version", "appVersion", "type") if key in fields}
        files[path] = as_file(kept | {"dependencies": held})
    return {path: data for path, data in files.items() if not re.search(r"charts/[^/]+\.tgz$", path)}


def with_groups_served(release: Release, text: str, groups: frozenset[str]) -> Release:
    """Charts often make an object only where the cluster has its API. One that chooses among versions is left to it."""
    asked = set(_ASKED_FOR.findall(text))
    versions = Counter(group for group, _ in {(group, version) for _, group, version in asked})
    served = sorted(api for api, group, _ in asked if group in groups and versions[group] == 1)
    return replace(release, api_versions=(*release.api_versions, *served))


def rendered(runtime: Runtime, tree: Tree, directory: str, release: Release) -> list[Resource]:
    """The objects that its own templates make. Its dependencies are fetched only if those need them."""
    names = chart_names(tree, directory)
    try:
        files = own_files(tree, directory)
        output = _output(runtime, files, release)
    except CheckError as error:
        if not dependencies_of(tree, directory)[1]:
            raise
        try:
            files = {path: tree.read(name) for path, name in names.items()}
            files = with_dependencies(runtime, runtime.workspace.scratch(), files, Budget())
        except CheckError:
            raise error from None
        output = _output(runtime, files, release)
    return [
        _in_template(Resource(document), files[piece.file])
        for piece in render.pieces(output, files)
        if piece.file in names and piece.file in files
        for document in Reader().file(names[piece.file], piece.data, is_not_crd)
    ]


def _output(runtime: Runtime, files: Files, release: Release) -> bytes:
    content = from_files(runtime.cache, files)
    chart = render.Package(content.key, content.files)
    values = tuple(file for file in release.values.files if isinstance(file, bytes))
    inputs = render.Inputs(DEFAULT_KUBE_VERSION, release.values.set, values, release.api_versions, runtime.offline)
    inputs = inputs._replace(
        release_name=release.name or inputs.release_name, namespace=release.namespace or inputs.namespace
    )
    key = render.render_key(runtime.programs, chart, inputs)

    def output() -> bytes:
        if (data := runtime.cache.get(key)) is None:
            runtime.cache.put(key, data := render.render(runtime.programs, chart, inputs))
        return data

    try:
        data = runtime.memo.once(repr(key), output)
    except CheckError as error:
        raise CheckError(str(error).removesuffix(render.FLAG_ADVICE)) from None
    runtime.secrets.add_render(inputs.given_texts(), lambda: data)
    runtime.secrets.add_public(lambda: public_texts(files))
    return data


def _in_template(resource: Resource, template: bytes) -> Resource:
    """Placed at the template's document of its kind, and if there are several, of its name."""
    text = mask_actions(decode(template))
    try:
        chunks = [chunk for chunk in split(text) if resource.kind in kinds_in(chunk.text)]
    except YamlError:
        chunks = []
    named = re.compile(rf"""\n +name: *["']?{re.escape(resource.name)}["']?\s""")
    chunk = next((chunk for chunk in chunks if named.search(chunk.text)), chunks[0] if chunks else None)
    if chunk is None:
        return resource
    return replace(resource, document=resource.document._replace(line=chunk.line, within=()), text=text.encode())
