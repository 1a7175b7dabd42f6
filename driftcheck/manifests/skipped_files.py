"""List the files that hold custom objects, and that reading a directory of manifests passes over."""

import os
from collections.abc import Collection
from pathlib import Path

from driftcheck.errors import join_names
from driftcheck.fetcher.tree import FileTree
from driftcheck.manifests.api_groups import is_custom_group
from driftcheck.manifests.texts import ManifestCache
from driftcheck.model import Unchecked
from driftcheck.runtime.files import is_manifest


def list_skipped_files(directory: str, flag: str, used: Collection[str] = ()) -> list[Unchecked]:
    """Return a gap if a directory has custom objects in files that are hidden, or not named as YAML or JSON.

    `used` are the files, named from the directory, that a kustomization or a chart has read all the same.
    """
    tree = FileTree(Path(directory).resolve())
    texts = ManifestCache(tree)
    skipped = [
        os.path.join(directory, name)
        for name in tree.files_under("")
        if not is_manifest(name) and name not in used and texts.has_objects(name)
        if any(is_custom_group(each.group) for each in texts.try_resources(name) or ())
    ]
    detail = (
        f"the objects in {join_names(skipped, 3)}, since a directory is read without its hidden files and those that "
        f"are not named as YAML or JSON. If they are deployed, give each file to {flag}."
    )
    return [Unchecked("file", "", detail)] if skipped else []
