"""Apply a deployer's patches to CRDs and custom objects, with the real kustomize.

Kubernetes' own kinds are left as they are: no check looks at what a patch does to a Deployment.
"""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from driftcheck.apiserver.admit import value_at
from driftcheck.errors import CheckError
from driftcheck.helm.options import PostRenderer
from driftcheck.normalizer.documents import Document, DocumentReader
from driftcheck.runtime.files import Files, write_tree
from driftcheck.runtime.programs import ProgramError, Programs
from driftcheck.values import decode, json_equal

_CRD_KIND = "CustomResourceDefinition"
_METADATA_SETTINGS = ("commonAnnotations", "commonLabels", "labels")
_BUILT_IN_KINDS = frozenset(
    {
        *("ClusterRole", "ClusterRoleBinding", "ConfigMap", "CronJob", "DaemonSet", "Deployment", "Ingress", "Job"),
        *("HorizontalPodAutoscaler", "MutatingWebhookConfiguration", "Namespace", "PersistentVolumeClaim", "Pod"),
        *("PodDisruptionBudget", "Role", "RoleBinding", "Secret", "Service", "ServiceAccount", "StatefulSet"),
        "ValidatingWebhookConfiguration",
    }
)

Place = tuple[int, int]
"""The index of a text, and of a document in it."""


def build_post_renderers(
    settings: dict[str, Any], *, reaches_crds_directory: bool = False, only_crds: bool = False
) -> tuple[PostRenderer, ...]:
    """Return a post-renderer with those of a kustomization's settings that can matter, or none if none can.

    Only labels, annotations and inline patches are taken, so that kustomize finds nothing to read, fetch or run.
    """
    kept = {key: settings[key] for key in _METADATA_SETTINGS if settings.get(key)}
    patches = [
        patch
        for written in settings.get("patches") or ()
        for patch in _with_targets(written)
        if may_reach(patch["target"], only_crds=only_crds)
    ]
    if patches:
        kept["patches"] = patches
    return (PostRenderer(json.dumps(kept, sort_keys=True), reaches_crds_directory),) if kept else ()


def _with_targets(written: Any) -> Iterator[dict[str, Any]]:
    """Yield a patch with an explicit target, because kustomize lets only such a patch match nothing."""
    if not isinstance(written, dict) or not isinstance(text := written.get("patch"), str):
        return
    options = {"options": written["options"]} if written.get("options") else {}
    if isinstance(written.get("target"), dict):
        yield {"patch": text, "target": written["target"]} | options
        return
    for document in DocumentReader().file("a patch", text.encode(errors="replace")):
        _, kind, _, name = _identify(document)
        yield {"patch": json.dumps(document.body), "target": {"kind": kind, "name": re.escape(name)}} | options


def may_reach(target: dict[str, Any], *, only_crds: bool = False) -> bool:
    """Tell whether a patch's target can be a CRD or, unless `only_crds`, a custom object."""
    kinds = _list_kinds(target)
    if kinds is None:
        return True
    return _CRD_KIND in kinds if only_crds else not _BUILT_IN_KINDS.issuperset(kinds)


def _list_kinds(target: dict[str, Any]) -> list[str] | None:
    """Return the kinds that a target names, or None if its regular expression is more than a list of names."""
    kinds = str(target.get("kind") or "").strip("()").split("|")
    return kinds if all(kind.isalnum() for kind in kinds) else None


def patch_files(programs: Programs, files: Files, post_renderers: Sequence[PostRenderer]) -> Files:
    """Apply post-renderers to those of some plain files that hold CRDs."""
    files = dict(files)
    names = [name for name, data in files.items() if _CRD_KIND in decode(data)]
    for post_renderer in post_renderers:
        for index, documents in patch_texts(programs, [files[name] for name in names], post_renderer).items():
            files[names[index]] = b"---\n".join(documents)
    return files


def patch_texts(programs: Programs, texts: Sequence[bytes], post_renderer: PostRenderer) -> dict[int, list[bytes]]:
    """Apply a post-renderer to several YAML texts. Return the new documents of each text that it changes, by index."""
    settings = json.loads(post_renderer.settings)
    parsed = [_read_documents(text) if _may_be_patched(decode(text), settings) else [] for text in texts]
    # kustomize refuses two copies of one object, so each further copy goes into a later build.
    copies: dict[tuple[str, ...], list[Place]] = {}
    for text_index, documents in enumerate(parsed):
        for index, document in enumerate(documents):
            api_version, kind, _, name = identity = _identify(document)
            if "." in api_version and name and kind and kind not in _BUILT_IN_KINDS:
                copies.setdefault(identity, []).append((text_index, index))
    changes: dict[Place, list[Document]] = {}
    for number in range(max(map(len, copies.values()), default=0)):
        places = sorted(each[number] for each in copies.values() if number < len(each))
        changes |= _find_changes(programs, {place: parsed[place[0]][place[1]] for place in places}, settings)
    return {
        text_index: [
            _to_text(result)
            for index, document in enumerate(parsed[text_index])
            for result in changes.get((text_index, index), [document])
        ]
        for text_index in {text_index for text_index, _ in changes}
    }


def _may_be_patched(text: str, settings: dict[str, Any]) -> bool:
    """Tell whether a text is worth parsing. It is not if every patch is for a kind that the text never names."""
    targets = [_list_kinds(patch["target"]) for patch in settings.get("patches", ())]
    may_match = any(kinds is None or any(kind in text for kind in kinds) for kinds in targets)
    return settings.keys() != {"patches"} or may_match


def _read_documents(text: bytes) -> list[Document]:
    try:
        return DocumentReader().file("a manifest", text)
    except CheckError:
        return []  # It stays as it is, and is reported with its file and line when it is read for its CRDs.


def _find_changes(
    programs: Programs, documents: dict[Place, Document], settings: dict[str, Any]
) -> dict[Place, list[Document]]:
    """Build the documents with kustomize, and return what becomes of each one that is changed or deleted."""
    places = {_identify(document): place for place, document in documents.items()}
    results: dict[Place, list[Document]] = {place: [] for place in documents}
    place = next(iter(documents))
    for result in _run_kustomize(programs, list(documents.values()), settings):
        # An object that a patch renamed stays beside the one before it.
        place = places.get(_identify(result), place)
        results[place].append(result)
    return {
        place: found
        for place, found in results.items()
        if not json_equal([each.body for each in found], [documents[place].body])
    }


def _run_kustomize(programs: Programs, documents: list[Document], settings: dict[str, Any]) -> list[Document]:
    directory = programs.workspace.scratch()
    kustomization = settings | {"resources": ["objects.yaml"], "sortOptions": {"order": "fifo"}}
    objects = b"---\n".join(_to_json(document.body) for document in documents)
    write_tree(directory, {"kustomization.yaml": _to_json(kustomization), "objects.yaml": objects})
    try:
        output = programs.run("kustomize", ["build", "."], directory=directory, is_bounded=True)
    except ProgramError as error:
        # What kustomize quotes can be a whole object, with values from a Secret.
        words = re.sub(r"""[{\[].*[}\]]|".*"|`.*`""", "...", error.whole_text.removeprefix("Error: "))
        raise CheckError(f"kustomize cannot apply the patches for it: {words[-200:]}. Mend the patch.") from None
    return DocumentReader().file("the output of kustomize", output)


def _identify(document: Document) -> tuple[str, ...]:
    """Return an object's API version, kind, namespace and name."""
    paths = (("apiVersion",), ("kind",), ("metadata", "namespace"), ("metadata", "name"))
    return tuple(str(value_at(document.body, path) or "") for path in paths)


def _to_text(document: Document) -> bytes:
    if document.text and not document.within:
        return document.text.removesuffix("\n").encode(errors="replace") + b"\n"
    return _to_json(document.body)


def _to_json(value: Any) -> bytes:
    return json.dumps(value, ensure_ascii=False).encode(errors="replace") + b"\n"
