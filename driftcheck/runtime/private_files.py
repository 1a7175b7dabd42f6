"""Tell which files a git filter keeps private, and write patches that do not show them."""

import os
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from driftcheck.errors import join_names
from driftcheck.runtime.changes import FileChanges, format_patch
from driftcheck.runtime.files import boundary_of
from driftcheck.runtime.git import LFS, Repository
from driftcheck.runtime.programs import Programs


def private_files(paths: Iterable[Path], programs: Programs) -> set[Path]:
    """Find the files, at or below these paths, that a git filter other than LFS may encrypt or redact."""
    names: dict[Path, list[str]] = defaultdict(list)
    for path in paths:
        for file in (path, *path.rglob("*")):
            real = Path(os.path.realpath(file))
            top = boundary_of(real.parent)
            if not real.is_dir() and (top / ".git").exists() and not real.is_relative_to(top / ".git"):
                names[top].append(real.relative_to(top).as_posix())
    drivers = {top: Repository(programs, top).filters(names[top]) for top in names}
    return {top / name for top in names for name, driver in drivers[top].items() if driver != LFS}


def public_patch(programs: Programs, changes: FileChanges, start: Path) -> str:
    """Write the patch for a log or a summary. Files that a git filter keeps private are named, and not shown."""
    private = private_files(changes, programs)
    shown = format_patch({path: change for path, change in changes.items() if path not in private}, start)
    if not private:
        return shown
    names = join_names(sorted(os.path.relpath(path, start.resolve()) for path in private), len(private))
    return f"Not shown, because of a git filter: {names}. --write makes the whole change.\n\n{shown}"


def format_patch_for_output(programs: Programs, changes: FileChanges, start: Path) -> str:
    """Write the patch for standard output. A CI job's log has more readers than an encrypted file's key has holders."""
    return public_patch(programs, changes, start) if os.environ.get("CI") else format_patch(changes, start)
