"""Show changes to the user's files as a patch, or write them to disk."""

import contextlib
import difflib
import os
import shutil
from pathlib import Path
from typing import NamedTuple

from driftcheck.errors import CheckError, join_names


class FileChange(NamedTuple):
    """One file's content before and after an edit."""

    before: bytes | None
    """None for a new file."""
    after: bytes


FileChanges = dict[Path, FileChange]
"""By the file's real path, which no link is part of."""


def format_patch(changes: FileChanges, start: Path) -> str:
    """Format the changes as a patch for `git apply`, to be run in `start`."""
    lines: list[str] = []
    for path, (before, after) in sorted(changes.items()):
        name = Path(os.path.relpath(path, start.resolve())).as_posix()
        old_name = "/dev/null" if before is None else f"a/{name}"
        if not (_is_utf8(before or b"") and _is_utf8(after)):
            lines.append(f"Not shown, because it is not UTF-8: {name}. --write changes it too.\n")
            continue
        # A tab ends a name that has a space in it.
        end = "\t" if " " in name else ""
        lines += difflib.unified_diff(_diff_lines(before or b""), _diff_lines(after), old_name + end, f"b/{name}{end}")
    return "".join(lines)


def _is_utf8(data: bytes) -> bool:
    return data.decode(errors="replace").encode() == data


def _diff_lines(data: bytes) -> list[str]:
    """Split a file into lines for a diff, marking a last line that has no newline."""
    *ended, last = data.decode().split("\n")
    return [line + "\n" for line in ended] + ([last + "\n\\ No newline at end of file\n"] if last else [])


def write_changes(changes: FileChanges) -> None:
    """Write all of the changes to disk, or none.

    Every file is staged before any is replaced, so a full disk leaves all as it was. If one cannot be replaced even so,
    or the run is interrupted, those before it are put back.
    """
    staged: dict[Path, Path] = {}
    touched: FileChanges = {}
    try:
        for path, change in changes.items():
            if (path.read_bytes() if os.path.lexists(path) else None) != change.before:
                raise CheckError(f"Nothing was written: {path} changed in the meantime. Run the command again.")
            staged[path] = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
            staged[path].write_bytes(change.after)
        in_place = [path for path, partial in staged.items() if not _match_ownership(partial, path)]
        for path in in_place:
            path.open("r+b").close()
        for path, partial in staged.items():
            touched[path] = changes[path]
            if path in in_place:
                path.write_bytes(changes[path].after)
            else:
                partial.replace(path)
    except BaseException as error:
        _remove_staged(staged)
        lost = [str(each) for each, change in touched.items() if not _restore(each, change.before)]
        if not isinstance(error, OSError):
            raise
        outcome = f"Restore {join_names(lost)} yourself" if lost else "Nothing was written"
        raise CheckError(f"{outcome}: {path} cannot be replaced ({error.strerror}).") from None
    _remove_staged(staged)


def _restore(path: Path, before: bytes | None) -> bool:
    """Give a file its earlier content, or remove it if it is new. Return whether that worked."""
    try:
        if before is None:
            path.unlink(missing_ok=True)
        elif path.read_bytes() != before:
            path.write_bytes(before)
    except OSError:
        return False
    return True


def _match_ownership(partial: Path, path: Path) -> bool:
    """Give the staged file the owner and mode of the one that it replaces.

    Return False if it still cannot take that file's place, because the owner differs or the file has hard links.
    """
    is_new = not path.exists()
    status = (path.parent if is_new else path).stat()
    if hasattr(os, "chown"):
        with contextlib.suppress(PermissionError):
            os.chown(partial, status.st_uid, status.st_gid)
    if is_new:
        return True
    shutil.copystat(path, partial)
    os.utime(partial)
    made = partial.stat()
    return (made.st_uid, made.st_gid, 1) == (status.st_uid, status.st_gid, status.st_nlink)


def _remove_staged(staged: dict[Path, Path]) -> None:
    for partial in staged.values():
        partial.unlink(missing_ok=True)
