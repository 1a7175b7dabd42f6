"""Select the files of a source that its #SELECTOR means."""

import fnmatch
import posixpath

from driftcheck.errors import CheckError, NotFoundError, join_names
from driftcheck.runtime.files import Files, files_below, is_manifest


def select_files(files: Files, selector: str | None) -> tuple[Files, str]:
    """Return the files in a directory or matching a glob, and that directory.

    A lone top directory need not be named.
    """
    first = {name.partition("/")[0] for name in files if not name.startswith("._")}
    tops = [f"{min(first)}/", ""] if len(first) == 1 and any("/" in name for name in files) else [""]
    wanted = posixpath.normpath(selector or ".").strip("/")
    for top in tops:
        directory = top if wanted in (".", "") else f"{top}{wanted}/"
        if found := files_below(files, directory):
            return found, directory
        if found := {
            name.removeprefix(top): data for name, data in files.items() if fnmatch.fnmatchcase(name, top + wanted)
        }:
            return found, top
    raise NotFoundError(f"nothing in it matches #{wanted}. It holds: {join_names(sorted(files))}.")


def plain_files(files: Files) -> Files:
    """Return the YAML and JSON files, or raise CheckError if there is a chart among them."""
    if charts := [name.removesuffix("/Chart.yaml") for name in files if name.endswith("/Chart.yaml")]:
        raise CheckError(
            f"it holds a chart in {join_names(charts)}. Point at one chart, or at a directory of plain files."
        )
    return {name: data for name, data in files.items() if is_manifest(name)}
