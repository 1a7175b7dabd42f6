"""Recognize a change that plainly touches no pin and no custom object, without reading the rest of the repository."""

import posixpath
from collections.abc import Sequence
from pathlib import PurePosixPath

from driftcheck.fetcher.tree import FileTree
from driftcheck.manifests.api_groups import is_custom_group
from driftcheck.manifests.checkout import Checkout
from driftcheck.manifests.texts import CRD_KIND, ManifestCache, is_named_as_data, is_prose
from driftcheck.model import ChangedFile
from driftcheck.runtime.files import KUSTOMIZATIONS
from driftcheck.values import decode

_PASSED_ON = ("ConfigMap", "Secret")
"""The kinds from which deployers take values."""
_COPYING = ("replacements", "objref")
"""The words with which kustomize copies a field of one object into another."""
_PINNING = ("HelmRelease", "targetRevision", "helmCharts", "dependencies:", "releases:")
"""The words of the usual pins. A repository without them may have no pin at all, which only a closer look tells."""


def account_for_plain_change(checkout: Checkout, base: FileTree, changed: Sequence[str]) -> list[ChangedFile] | None:
    """Say why each changed file is irrelevant, or return None if any of them needs a closer look."""
    trees = (base, checkout.tree)
    files = []
    for name in changed:
        if any(_is_in_chart(tree, name) for tree in trees):
            return None
        if is_prose(name):
            files.append(ChangedFile(name, "irrelevant", "It is a document or a picture."))
        elif is_named_as_data(name) and all(_has_only_built_in_objects(tree, name) for tree in trees):
            files.append(ChangedFile(name, "irrelevant", "It holds only objects of Kubernetes' own kinds."))
        else:
            return None
    if not all(map(is_prose, changed)):
        texts = ManifestCache(checkout.tree).of_manifests()
        if any(word in text for text in texts for word in _COPYING):
            return None
    names = filter(is_named_as_data, checkout.list_files(checkout.tree))
    starts = (decode(checkout.tree.peek(name)) for name in names)
    return files if any(word in text for text in starts for word in _PINNING) else None


def _has_only_built_in_objects(tree: FileTree, name: str) -> bool:
    """Return whether a file holds objects, none of which is custom, gives values or has one of Flux's variables."""
    resources = ManifestCache(tree).try_resources(name)
    if not resources or posixpath.basename(name) in KUSTOMIZATIONS:
        return False
    text = decode(tree.read(name))
    if "$" in text or CRD_KIND in text:
        return False
    groups = (each.group for each in resources)
    is_built_in = not any(is_custom_group(group) or group.endswith(".config.k8s.io") for group in groups)
    return is_built_in and all("metadata" in each.body and each.kind not in _PASSED_ON for each in resources)


def _is_in_chart(tree: FileTree, name: str) -> bool:
    return any(tree.is_file(str(folder / "Chart.yaml")) for folder in PurePosixPath(name).parents)
