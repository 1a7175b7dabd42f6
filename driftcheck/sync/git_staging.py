"""Stage files in a copy of a checkout as `git add` would."""

import contextlib
import re
from typing import NamedTuple

from driftcheck.errors import CheckError
from driftcheck.runtime.files import Files, write_tree
from driftcheck.runtime.git import LFS, Repository
from driftcheck.runtime.programs import ProgramError

_CONVERSIONS = ("text", "crlf", "eol", "ident", "working-tree-encoding")
_SETTINGS = ("core.autocrlf", "core.eol", "core.safecrlf")
_STATES = {"set": "{}", "unset": "-{}", "unspecified": "!{}"}
REGULAR, EXECUTABLE, LINK = "100644", "100755", "120000"
_PATHS_AT_ONCE = 500


class WorkFile(NamedTuple):
    """A file to be committed, or a link with its target as the data."""

    data: bytes
    mode: str | None = None
    """git's mode for it, or None to keep the one that it has."""


CommandEdits = dict[str, WorkFile | None]
"""What `after_sync` changed, by the path from the top of the checkout. None is a file that it removed."""


def find_ignored(checkout: Repository, names: list[str]) -> set[str]:
    """Return those of these untracked files that git ignores."""
    ignored: set[str] = set()
    for start in range(0, len(names), _PATHS_AT_ONCE):
        batch = names[start : start + _PATHS_AT_ONCE]
        with contextlib.suppress(ProgramError):  # That is how check-ignore says that none is.
            # Each path gets one line, with the file, line and pattern that decide about it, if any do.
            lines = checkout.git.check_ignore("--", [f"./{name}" for name in batch], verbose=True, non_matching=True)
            verdicts = zip(batch, lines.split("\n"), strict=True)
            ignored |= {name for name, line in verdicts if not re.match(r"::\t|[^\t]*?:\d+:!", line)}
    return ignored


def stage_edits(checkout: Repository, copy: Repository, edits: CommandEdits) -> list[str]:
    """Make the edits in the index of `copy`, and return the ids of the Git LFS objects that it now points to."""
    kept = {name: file for name, file in edits.items() if file is not None}
    for name in edits.keys() - kept.keys():
        copy.git.update_index("--", name, force_remove=True)
    lfs_objects = _stage_files(checkout, copy, {name: file.data for name, file in kept.items() if file.mode != LINK})
    for name, file in kept.items():
        if file.mode == LINK:
            write_tree(copy.directory, {name: file.data})
            blob = copy.git.hash_object("--", name, w=True, no_filters=True)
            copy.git.update_index("--cacheinfo", LINK, blob, name, add=True)
        elif file.mode:
            copy.git.update_index("--cacheinfo", file.mode, copy.git.rev_parse(f":0:{name}"), name)
    return lfs_objects


def _stage_files(checkout: Repository, copy: Repository, files: Files) -> list[str]:
    copy.configure((key, value) for key in _SETTINGS if (value := checkout.setting(key)))
    write_tree(copy.directory, files)
    lfs_objects = []
    drivers = checkout.filters(list(files))
    conversions = {key: checkout.attribute(key, list(files)) for key in _CONVERSIONS}
    for name in files:
        driver = drivers.get(name)
        if driver is None:
            _stage_plain(copy, name, {key: values[name] for key, values in conversions.items()})
        elif driver == LFS:
            pointer = copy.git.cat_file("blob", _stage_filtered(checkout, copy, name, driver))
            lfs_objects += [line.partition(":")[2] for line in pointer.splitlines() if line.startswith("oid ")]
        else:
            _stage_filtered(checkout, copy, name, driver)
    return lfs_objects


def _stage_plain(copy: Repository, name: str, values: dict[str, str]) -> None:
    """Add a file under the attributes that it has in the checkout, where not all of them need be committed."""
    attributes = " ".join(_STATES.get(value, "{}={}").format(key, value) for key, value in values.items())
    write_tree(copy.directory / ".git", {"info/attributes": f"* !filter {attributes}\n".encode()})
    copy.git.add("--", f":(literal){name}", force=True)


def _stage_filtered(checkout: Repository, copy: Repository, name: str, driver: str) -> str:
    """Run the clean filter in the checkout, where its scripts and keys are, and return the id of what it made."""
    # Unless a filter is required, git stores the file as it is when the filter fails or is not set up.
    settings = [f"filter.{driver}.required=true", f"lfs.storage={copy.directory / '.git/lfs'}"]
    try:
        git = checkout.with_objects_of(copy).git(c=settings)
        blob: str = git.hash_object("--", copy.directory / name, w=True, path=name)
    except ProgramError:
        # The filter's own words could quote the file.
        raise CheckError(
            f"Nothing was pushed: {name} must go through the git filter {driver}, which failed or is not set up in "
            "this checkout. Set it up, or use --write and commit the files yourself."
        ) from None
    mode, old_blob, *_ = copy.git.ls_files("--", f":(literal){name}", stage=True).split() or (REGULAR, "")
    if blob == old_blob:
        raise CheckError(
            f"Nothing was pushed: the git filter {driver} drops the change to {name}. Use --write and commit the "
            "files yourself."
        )
    copy.git.update_index("--cacheinfo", mode, blob, name, add=True)
    return blob
