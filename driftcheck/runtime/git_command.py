"""Connect GitPython to `Programs`, so that git has the limits and the clean environment of every other program.

GitPython builds each command and writes config files. Its `Repo`, and the commits and refs that need one, are not used:
they follow a hook's GIT_COMMON_DIR and GIT_OBJECT_DIRECTORY into the user's repository, keep git processes of their own
running, and cannot read a SHA-256 repository.
"""

import itertools
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from driftcheck.runtime.programs import ProgramError, Programs

# Importing GitPython runs `git version` with no time limit, and fails without git. So it is given nothing to run.
# The variables are then reset and not deleted, because another thread may be copying the environment.
_DEFAULTS = {"GIT_PYTHON_GIT_EXECUTABLE": "git", "GIT_PYTHON_REFRESH": "raise"}
_previous = {name: os.environ.get(name, default) for name, default in _DEFAULTS.items()}
os.environ.update(GIT_PYTHON_GIT_EXECUTABLE=os.devnull, GIT_PYTHON_REFRESH="quiet")
try:
    from git import Git, GitConfigParser
finally:
    os.environ.update(_previous)


class GitCommand(Git):
    """GitPython's `Git` in one directory: `git.ls_files("--", name, z=True)` runs `git ls-files -z -- NAME`."""

    if TYPE_CHECKING:

        def __getattribute__(self, name: str) -> Callable[..., str]: ...  # Any other name is a git command.

    def __init__(self, programs: Programs, directory: Path) -> None:
        super().__init__(directory)
        self._programs = programs

    def execute(self, command: list[str], *, stdout_as_string: bool = True) -> Any:  # type: ignore[override]
        """Run a command that GitPython built. Return its output as text without the last newline, or else as bytes."""
        try:
            output = self._programs.run("git", command[1:], environment=self.environment(), directory=self.working_dir)
        except ProgramError as error:
            name = next(word for before, word in itertools.pairwise(command) if before != "-c" and word[0] != "-")
            raise ProgramError(f"git {name} failed: {error}.") from None
        return os.fsdecode(output).removesuffix("\n") if stdout_as_string else output


def add_setting(file: Path, key: str, value: str) -> None:
    """Add a value to a config file, under a key such as `remote.origin.url`."""
    section, *middle, name = key.split(".")
    if middle:
        section += " " + json.dumps(".".join(middle), ensure_ascii=False)
    with GitConfigParser(file, read_only=False, merge_includes=False) as config:
        config.add_value(section, name, value)
