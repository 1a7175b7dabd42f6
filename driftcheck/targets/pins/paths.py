"""Whether a deployer's path is in this repository or in another."""

import posixpath
import re
from dataclasses import replace

from driftcheck.crd.documents import Chunk
from driftcheck.crd.outline import outline
from driftcheck.errors import CheckError
from driftcheck.model import Location, Steps
from driftcheck.sources.tree import Tree
from driftcheck.targets.pins import addresses
from driftcheck.targets.pins.applied import Applied
from driftcheck.targets.pins.units import Applier, Form, Pin, Unit
from driftcheck.values import decode


def directory_for(applied: Applied, file: str, path: str, url: str, is_tagged: bool) -> str | None:
    """The directory here that `file` means by a path in the repository at `url`, which is empty if not known.

    A fork or a mirror has another address, so a path that is here counts, unless a tag or commit is asked for.
    """
    path = posixpath.normpath(path.lstrip("/") or ".")
    is_own = not url or applied.is_own(url) or bool(addresses.placeholder_in(url))
    if not is_own and (is_tagged or path == "."):
        return None
    for start in _tops(file) if path != "." else [""]:
        try:
            directory = applied.tree.joined(start, path)
        except CheckError:
            return None
        if applied.tree.names(directory):
            return directory
    return None


def top_for(tree: Tree, file: str, path: str) -> str:
    """The top of the repository from which `file` names that other file."""
    return next((start for start in _tops(file) if tree.is_file(tree.joined(start, path))), "")


def _tops(file: str) -> list[str]:
    """The repository can itself be a directory of the checkout."""
    parts = file.split("/")[:-1]
    return ["/".join(parts[:end]) for end in range(len(parts) + 1)]


def chart_unit(applied: Applied, pin: Pin, directory: str, start: str) -> Pin | Unit:
    """The chart in that directory, installed as the pin says. Its files of values are named from `start`."""
    tree, release = applied.tree, pin.release
    if not tree.is_file(posixpath.join(directory, "Chart.yaml")):
        return addresses.unresolved(pin, f"{directory or '.'} holds no chart.", directory)
    files, gaps = [], list(release.gaps)
    for reference in release.chart_values:
        try:
            files.append(tree.read(tree.joined(start, reference)))
        except CheckError:
            gaps.append(f"its values file {reference} is not in this repository")
    values = replace(release.values, files=(*files, *release.values.files))
    release = replace(release, values=values, chart_values=(), gaps=tuple(gaps))
    return Unit(
        Form.CHART, directory, pin.home, Applier.OTHER, pin.deployer, release=release, flux_object=pin.flux_object
    )


def line_with(applied: Applied, template: Location, others: list[str], version: str) -> Location:
    """The line that has the version, where the pin's own line only refers to it."""
    written = re.compile(rf"""[:=] *["']?{re.escape(version)}["']? *(#|,|}}|$)""")
    for name in (template.file, *others):
        lines = decode(applied.tree.read(name)).split("\n") if version and applied.texts.text(name) else []
        found = [number for number, line in enumerate(lines, 1) if written.search(line)]
        if found:
            return Location(name, min(found, key=lambda number: abs(number - (template.line or 0))))
    return template


def location_in(tree: Tree, file: str, keys: Steps) -> Location:
    """Of a field in a file of settings."""
    top = outline(Chunk(decode(tree.read(file)), 0))
    return Location(file, top.nearest(keys).line + 1 if top else 1)
