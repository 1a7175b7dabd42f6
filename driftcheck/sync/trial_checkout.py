"""Runs `after_sync` for `--pr` in a copy of the checkout, and gathers what the commands changed there."""

import os
import shutil
import stat
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from driftcheck.errors import CheckError
from driftcheck.model import ShellCommand
from driftcheck.runtime.cache import digest
from driftcheck.runtime.changes import FileChanges
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.files import write_tree
from driftcheck.runtime.git import LFS, Repository
from driftcheck.sync.commands import run_commands
from driftcheck.sync.git_staging import EXECUTABLE, LINK, REGULAR, CommandEdits, WorkFile, find_ignored


class _FileState(NamedTuple):
    """Enough of a file to tell whether it changed."""

    digest: str
    mode: str


def try_commands(
    runtime: Runtime, checkout: Repository, changes: FileChanges, commands: Sequence[ShellCommand], home: Path
) -> CommandEdits:
    """Run the commands on the last commit with the planned changes. Return what `git add --all` would then add."""
    top, home = checkout.directory, home.resolve()
    if not home.is_relative_to(top):
        raise CheckError(f"after_sync runs in {home}, which is outside the chart's checkout. Use --write.")
    copy = _copy_checkout(checkout)
    write_tree(copy, {path.relative_to(top).as_posix(): change.after for path, change in changes.items()})
    (copy / home.relative_to(top)).mkdir(parents=True, exist_ok=True)
    before = _survey_files(copy)
    run_commands(runtime, commands, home, copy / home.relative_to(top))
    after = _survey_files(copy)

    edits: CommandEdits = dict.fromkeys(before.keys() - after.keys())
    for name in after.keys() - find_ignored(checkout, sorted(after.keys() - before.keys())):
        if after[name] != before.get(name):
            is_mode_kept = name in before and before[name].mode == after[name].mode != LINK
            edits[name] = WorkFile(_read_content(copy / name), None if is_mode_kept else after[name].mode)
    return dict(sorted(edits.items()))


def _copy_checkout(checkout: Repository) -> Path:
    """Check out the last commit in a temporary directory whose git has no remote and no credentials."""
    head = checkout.commit("HEAD")
    assert head is not None
    copy = checkout.copy_at(head)
    for config in copy.glob("**/.git/config"):
        repository = Repository(checkout.programs, config.parents[1])
        for key in set(repository.git.config(local=True, name_only=True, list=True).splitlines()):
            if key == "core.sshcommand" or not key.startswith(("core.", "extensions.")):
                repository.git.config(key, local=True, unset_all=True)
    # A copy gets only the pointers of files in Git LFS.
    for name in checkout.git.ls_files("--", f":(attr:filter={LFS})", z=True).split("\0"):
        if (checkout.directory / name).is_file() and (copy / name).is_file() and not (copy / name).is_symlink():
            shutil.copyfile(checkout.directory / name, copy / name)
    return copy


def _survey_files(top: Path) -> dict[str, _FileState]:
    """Note the state of every file and link of a checkout. Those of a submodule belong to another repository."""
    found = {}
    for directory, folders, files in os.walk(top):
        folders[:] = [name for name in folders if name != ".git" and not Path(directory, name, ".git").exists()]
        for path in (Path(directory, name) for name in (*folders, *files)):
            mode = path.lstat().st_mode
            if stat.S_ISLNK(mode) or stat.S_ISREG(mode):
                kind = LINK if stat.S_ISLNK(mode) else EXECUTABLE if mode & stat.S_IXUSR else REGULAR
                found[path.relative_to(top).as_posix()] = _FileState(digest(_read_content(path)), kind)
    return found


def _read_content(path: Path) -> bytes:
    """Return what git stores for a file, or for a link."""
    return os.fsencode(path.readlink()) if path.is_symlink() else path.read_bytes()
