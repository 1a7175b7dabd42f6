"""Propose an `[[environment]]` for each environment's values file that nothing in a GitOps repository uses."""

import json
import os
import posixpath
from pathlib import Path

from driftcheck.manifests.checkout import open_checkout
from driftcheck.manifests.environment_files import list_environment_files, list_unused_values
from driftcheck.manifests.inventory import build_inventory
from driftcheck.manifests.readers.table import has_pins_as_objects
from driftcheck.manifests.units import UnitForm
from driftcheck.runtime.context import Runtime


def draft_environments(runtime: Runtime, start: Path) -> dict[str, str]:
    """Return the text of a table for each environment, by name. Its paths start at the directory `start`."""
    checkout = open_checkout(runtime, ".")
    inventory, tree = build_inventory(runtime, checkout), checkout.tree
    charts = [unit for unit in inventory.units if unit.form is UnitForm.CHART]
    # An app-of-apps chart is a better root than a chart that only has such a file.
    roots = (unit for unit in charts if unit.home.root == unit.path)
    files: dict[str, dict[str, str]] = {}
    for unit in sorted(roots, key=lambda unit: not has_pins_as_objects(inventory.applied, unit)):
        if has_pins_as_objects(inventory.applied, unit):
            named = list_environment_files(tree, unit.path)
            found = {file: name for file, name in named.items() if name == unit.home.cluster}
        else:
            found = list_unused_values(tree, unit.path, (each for each in charts if each.path == unit.path))
        for file, name in found.items():
            files.setdefault(name, {}).setdefault(unit.path, file)

    def relocate(name: str) -> str:
        return Path(os.path.relpath(tree.top / name, start)).as_posix()

    drafts = {}
    for name, by_chart in sorted(files.items()):
        root, first = next(iter(by_chart.items()))
        values = [posixpath.basename(file) for chart, file in by_chart.items() if posixpath.dirname(file) == chart]
        if posixpath.dirname(first) != root:
            values.insert(0, relocate(first))
        keys = {"name": name, "root": relocate(root), "values": list(dict.fromkeys(values))}
        lines = (f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in keys.items())
        drafts[name] = "\n".join(["[[environment]]  # guessed from the names of values files", *lines])
    return drafts
