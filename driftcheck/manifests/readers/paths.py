"""Resolve the paths that deployers name, in this repository or in another, and find the lines that state pins."""

import posixpath
import re
from dataclasses import replace
from functools import lru_cache

from driftcheck.errors import CheckError
from driftcheck.fetcher.tree import FileTree
from driftcheck.manifests.applied import AppliedRepository
from driftcheck.manifests.charts import add_chart_values
from driftcheck.manifests.field_tables import RENDER_ADVICE, UncheckedField, name_unchecked
from driftcheck.manifests.readers import addresses
from driftcheck.manifests.units import Applier, DeployUnit, Pin, UnitForm
from driftcheck.model import Location, Steps
from driftcheck.normalizer.documents import Chunk
from driftcheck.normalizer.outline import parse_outline
from driftcheck.runtime.access import redact
from driftcheck.values import decode


def find_directory(applied: AppliedRepository, file: str, path: str, url: str, is_tagged: bool) -> str | None:
    """Return the local directory that `file` means by a path in the repository at `url`, or None if it is elsewhere.

    `url` is empty if it is not known. A fork or a mirror has another address, so a path that is here counts, unless a
    tag or commit is asked for. `list_assumed_source` reports that.
    """
    path = posixpath.normpath(path.lstrip("/") or ".")
    if _is_other_url(applied, url) and (is_tagged or path == "."):
        return None
    for start in _possible_tops(file) if path != "." else [""]:
        try:
            directory = applied.tree.resolve_path(start, path)
        except CheckError:
            return None
        if applied.tree.files_under(directory):
            return directory
    return None


def list_assumed_source(applied: AppliedRepository, url: str, ref: str, is_tagged: bool) -> list[UncheckedField]:
    """Return a gap if the checkout's files stand for those of a source that may have others.

    That is a source at a tag or commit, or at an address that none of the checkout's remotes has. A revision that a
    generator fills in is that of a pull request's preview, which gets these very files.
    """
    if _is_other_url(applied, url) and applied.knows_own_address:
        name = f"the source {redact(url)}"
        advice = "The checkout's files were read in its place. If it is this repository, add it with git remote add."
    elif is_tagged and not ref.startswith(("<<", "{{")):
        name = "the tag or commit of its source"
        advice = f"The checkout's files were read in its place. {RENDER_ADVICE}"
    else:
        return []
    return [name_unchecked(name, ref)._replace(advice=advice)]


def _is_other_url(applied: AppliedRepository, url: str) -> bool:
    return bool(url) and not applied.is_own_url(url) and not addresses.find_placeholder(url)


def find_top(tree: FileTree, file: str, path: str) -> str:
    """Return the directory that `file` takes for the top of its repository when it names the file at `path`."""
    return next((start for start in _possible_tops(file) if tree.is_file(tree.resolve_path(start, path))), "")


def _possible_tops(file: str) -> list[str]:
    """Return each directory above a file, outermost first. The repository can itself be a directory of the checkout."""
    parts = file.split("/")[:-1]
    return ["/".join(parts[:end]) for end in range(len(parts) + 1)]


def chart_unit(applied: AppliedRepository, pin: Pin, directory: str, start: str) -> Pin | DeployUnit:
    """Return the unit for a local chart, installed as the pin says. Its values files are named from `start`."""
    tree, release = applied.tree, pin.release
    if not tree.is_file(posixpath.join(directory, "Chart.yaml")):
        return addresses.mark_unresolved(pin, f"{directory or '.'} holds no chart.", directory)
    files, gaps = [], list(release.gaps)
    for reference in release.chart_values:
        try:
            files.append(tree.read(tree.resolve_path(start, reference)))
        except CheckError:
            if not release.may_lack_chart_values:
                gaps.append(f"its values file {reference} is not in this repository")
    release = replace(release, values=add_chart_values(release, files), chart_values=(), gaps=tuple(gaps))
    unit = DeployUnit(UnitForm.CHART, directory, pin.home, Applier.OTHER, pin.deployer, release=release)
    return replace(unit, flux_object=pin.flux_object, sync_wave=pin.sync_wave)


def drop_missing_components(tree: FileTree, directory: str, components: list[str]) -> list[str]:
    """Return those of the components that a deployer adds to a kustomization which exist."""
    return [each for each in components if tree.files_under(tree.resolve_path(directory, each))]


def find_version_line(applied: AppliedRepository, template: Location, others: list[str], version: str) -> Location:
    """Find the line that has the version, for when the pin's own line only refers to it."""
    for name in (template.file, *others):
        if version and applied.texts.text(name) and (found := _list_lines_with(applied.tree.read(name), version)):
            return Location(name, min(found, key=lambda number: abs(number - (template.line or 0))))
    return template


# An app-of-apps chart has hundreds of Applications, which look for the same few versions in the same large files.
@lru_cache(maxsize=1024)
def _list_lines_with(data: bytes, version: str) -> list[int]:
    """Return the numbers of the lines on which a version is written as a value."""
    written = re.compile(rf"""[:=] *["']?{re.escape(version)}["']? *(#|,|}}|$)""")
    lines = enumerate(decode(data).split("\n"), 1)
    return [number for number, line in lines if version in line and written.search(line)]


def locate_field(tree: FileTree, file: str, keys: Steps) -> Location:
    """Return the location of a field in a YAML file, or of its nearest parent."""
    return Location(file, _find_field_line(tree.read(file), keys))


@lru_cache(maxsize=1024)
def _find_field_line(data: bytes, keys: Steps) -> int:
    top = parse_outline(Chunk(decode(data), 0))
    return top.nearest(keys).line + 1 if top else 1
