"""Build a kustomization's objects, each with the places where it was written."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from driftcheck.errors import CheckError
from driftcheck.fetcher.staging import FileProblem, Settings, StagedKustomization
from driftcheck.helm.given_values import values_in_secret
from driftcheck.manifests.texts import ManifestCache
from driftcheck.normalizer.documents import Document, DocumentReader
from driftcheck.normalizer.resource import Resource
from driftcheck.runtime.cache import digest
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.files import Files, write_tree
from driftcheck.runtime.programs import ProgramError
from driftcheck.values import Fields, map_at, maps_at, merge_values, omit_keys, text_at, to_json_bytes

_ORIGIN = "config.kubernetes.io/origin"
# kustomize reads these unlike kubectl: `on` as text, a date as a time, and an object that is only for itself.
_READ_DIFFERENTLY = re.compile(r"[:,\[-] *(y|n|yes|no|on|off|\d{4}-\d\d-\d\d) *($|[,#\]}])|/local-config", re.I | re.M)
_PATCH_LISTS = ("patches", "patchesStrategicMerge")


class BuildResult(NamedTuple):
    """The objects of a unit, and the problems met in building them."""

    resources: tuple[Resource, ...] = ()
    problems: tuple[FileProblem, ...] = ()
    failure: str | None = None
    """Why it could not be built. The resources are then as they are written, without their patches."""


def list_unpatched(texts: ManifestCache, staged: StagedKustomization) -> BuildResult:
    """Return the objects that a kustomization lists, without running kustomize.

    A file that cannot be read is left out, and stops no other.
    """
    written, problems = _read_manifests(texts, staged)
    return BuildResult(tuple(_collect_resources(staged, written, "k0", {})), tuple(problems))


def build_kustomization(
    runtime: Runtime, texts: ManifestCache, staged: StagedKustomization, groups: frozenset[str] | None
) -> BuildResult:
    """Build a kustomization's objects.

    kustomize is started only if it would change an object or, given `groups`, an object of those API groups.
    """
    written, problems = _read_manifests(texts, staged)
    wanted = [each for resources in written.values() for each in resources if groups is None or each.group in groups]
    files = {each.document.file for each in wanted} if staged.kustomizations else set()
    kinds = None if groups is None else {each.kind for each in wanted}
    if all(_leaves_alone(each, kinds) for each in staged.settings.values()) and not any(
        _READ_DIFFERENTLY.search(texts.text(name)) for name in files
    ):
        return list_unpatched(texts, staged)
    top = staged.kustomizations[0] if staged.kustomizations else next(iter(staged.manifests), ".")
    try:
        output = _build_staged(runtime, texts, staged, written)
        bodies = [document.body for document in DocumentReader().file(top, output)]
    except CheckError as error:
        failure = f"{top} cannot be built: {_redact_error(str(error), staged).rstrip('.')}. Try kustomize build on it."
        resources = tuple(resource for each in written.values() for resource in each)
        return BuildResult(resources, (*problems, FileProblem(top, failure)), failure)
    if any(settings.get("replacements") or settings.get("vars") for settings in staged.settings.values()):
        # These can copy a Secret's value into any other object.
        for secret in (body for body in bodies if body.get("kind") == "Secret"):
            runtime.secrets.add(values_in_secret(secret))
    patches = list(_list_patches(texts, staged))
    return BuildResult(tuple(_trace_origin(body, staged, written, patches, top) for body in bodies), tuple(problems))


def _read_manifests(
    texts: ManifestCache, staged: StagedKustomization
) -> tuple[dict[str, list[Resource]], list[FileProblem]]:
    """Parse each manifest. Return the objects by file, and the problems."""
    written: dict[str, list[Resource]] = {}
    problems = list(staged.problems)
    for name in staged.manifests:
        try:
            written[name] = texts.resources(name)
        except CheckError as error:
            problems.append(FileProblem(name, str(error)))
    return written, problems


def _leaves_alone(settings: Settings, kinds: set[str] | None) -> bool:
    """Return whether a kustomization does no more to objects of these kinds, or of any, than list them in a
    namespace.
    """
    keys = settings.keys() - {"kind", "resources", "components"}
    if settings.get("kind") != "Component":
        keys -= {"namespace"}
    if kinds is None:
        return not keys
    targets = [text_at(patch, "target", "kind") for patch in maps_at(settings, "patches")]
    can_make_one = any("allowKindChange" in map_at(patch, "options") for patch in maps_at(settings, "patches"))
    are_for_others = all(kind.isalnum() and kind not in kinds for kind in targets) and not can_make_one
    return are_for_others and keys <= {"patches", "configMapGenerator", "secretGenerator", "generatorOptions"}


def _collect_resources(
    staged: StagedKustomization, written: dict[str, list[Resource]], folder: str, done: dict[str, list[Resource]]
) -> list[Resource]:
    """Return the objects that a staged kustomization and its bases list.

    A base that is listed many times is gone through once, and gives each object once in each namespace.
    """
    if folder not in done:
        done[folder] = []
        settings, found = staged.settings[folder], []
        for entry in (*settings.get("resources", ()), *settings.get("components", ())):
            if entry.startswith("../"):
                found += _collect_resources(staged, written, entry.removeprefix("../"), done)
            else:
                found += written.get(staged.copies[f"{folder}/{entry}"], ())
        if namespace := text_at(settings, "namespace"):
            found = [with_namespace(resource, namespace) for resource in found]
        distinct = {(each.document.file, each.document.line, each.document.within, each.label): each for each in found}
        done[folder] = list(distinct.values())
    return done[folder]


def with_namespace(resource: Resource, namespace: str) -> Resource:
    """Return a copy of an object in this namespace."""
    return with_body(resource, merge_values(resource.body, {"metadata": {"namespace": namespace}}))


def with_body(resource: Resource, body: Fields) -> Resource:
    """Return a copy of an object with another body, at the same location."""
    return replace(resource, document=resource.document._replace(body=body))


def _build_staged(
    runtime: Runtime, texts: ManifestCache, staged: StagedKustomization, written: dict[str, list[Resource]]
) -> bytes:
    """Run kustomize on the staged copy. If a patch matches nothing, run it again in a way that allows that."""
    files: Files = {}
    for copy, name in staged.copies.items():
        if name in staged.manifests:
            files[copy] = texts.text(name).encode() if written.get(name) else b""
        else:
            files[copy] = staged.tree.read(name)
    try:
        return _run_kustomize(runtime, files, staged.settings)
    except ProgramError as error:
        # A patch may be for what was left out: a CRD, a chart's object or a remote file's.
        if "no matches for" not in str(error) and "no resource matches" not in str(error):
            raise
        targeted = {folder: _with_patch_targets(each, folder, files) for folder, each in staged.settings.items()}
        return _run_kustomize(runtime, files, targeted)


def _run_kustomize(runtime: Runtime, files: Files, settings: dict[str, Settings]) -> bytes:
    """Write the staged files and run `kustomize build` on them, through the cache."""
    top = settings["k0"] | {"kind": "Kustomization", "buildMetadata": ["originAnnotations"]}
    for folder, each in (settings | {"k0": top}).items():
        files = files | {f"{folder}/kustomization.yaml": to_json_bytes({"resources": []} | each)}
    key = ["build", runtime.programs.version_key("kustomize"), [(name, digest(data)) for name, data in files.items()]]

    def build() -> bytes:
        write_tree(directory := runtime.workspace.scratch(), files)
        return runtime.programs.run("kustomize", ["build", "k0"], directory=directory, is_bounded=True)

    return runtime.memo.once(json.dumps(key), lambda: runtime.cache.get_or_make(key, build))


def _with_patch_targets(settings: Settings, folder: str, files: Files) -> Settings:
    """Give each patch an explicit target, because kustomize lets only such a patch match nothing."""
    merges = [{"patch" if "\n" in item else "path": item} for item in settings.get("patchesStrategicMerge", ())]
    patches: list[Any] = []
    for patch in (*merges, *maps_at(settings, "patches")):
        if patch.get("target"):
            patches.append(patch)
            continue
        data = files.get(f"{folder}/{patch.get('path')}") or text_at(patch, "patch").encode()
        for body in (document.body for document in DocumentReader().file("a patch", data)):
            target = {"kind": text_at(body, "kind"), "name": re.escape(text_at(body, "metadata", "name"))}
            patches.append({"patch": to_json_bytes(body).decode(), "target": target})
    return omit_keys(settings, *_PATCH_LISTS) | {"patches": patches}


def _list_patches(texts: ManifestCache, staged: StagedKustomization) -> Iterator[tuple[Resource, Fields]]:
    """Yield each patch that is an object in a file of its own, with its target. A base's come before its overlay's."""
    for folder, settings in staged.settings.items():
        merges = [{"path": item} for item in settings.get("patchesStrategicMerge", ())]
        for patch in (*merges, *maps_at(settings, "patches")):
            if name := staged.copies.get(f"{folder}/{patch.get('path')}"):
                yield from ((resource, map_at(patch, "target")) for resource in texts.try_resources(name) or ())


def _trace_origin(
    body: Fields,
    staged: StagedKustomization,
    written: dict[str, list[Resource]],
    patches: list[tuple[Resource, Fields]],
    top: str,
) -> Resource:
    """Match an object in kustomize's output to where it was written, and to the patches that changed it."""
    metadata = map_at(body, "metadata")
    origin = re.search(r"path: (?:\.\./(k\d+)/)?(f\d+)", str(map_at(metadata, "annotations").pop(_ORIGIN, "")))
    if not metadata.get("annotations"):
        metadata.pop("annotations", None)
    file = staged.copies.get(f"{origin[1] or 'k0'}/{origin[2]}", "") if origin else ""
    name = text_at(metadata, "name")
    candidates = written.get(file) or (each for resources in written.values() for each in resources)
    of_kind = [each for each in candidates if each.kind == body.get("kind") and (file or each.name in name)]
    if not of_kind:
        return Resource(Document(body, top))
    # A prefix or a suffix may have been added to its name.
    namespace = text_at(metadata, "namespace")
    first = max(of_kind, key=lambda each: (each.name in name, len(each.name), each.namespace == namespace))
    own = (
        patch
        for patch, target in patches
        if target.get("kind", patch.kind) == first.kind
        and (target.get("name", name) if target else patch.name) in (first.name, name)
    )
    return replace(with_body(first, body), patches=tuple(own))


def _redact_error(words: str, staged: StagedKustomization) -> str:
    """Remove what kustomize's error quotes, which may be values. Keep its last words, which are the cause."""
    words = re.sub(r"""[{\[].*[}\]]|".*"|`.*`""", "...", words.removeprefix("Error: "))
    words = re.sub(r"\S*/(k\d+/f\d+)\b", lambda found: staged.copies.get(found[1], ""), words)
    return words if len(words) < 200 else "..." + words[-200:]
