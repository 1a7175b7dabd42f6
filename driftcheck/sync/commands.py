"""A target's `after_sync`: runs the project's own commands, such as helm-docs, without the GitHub token."""

import base64
import os
import re
import shlex
import shutil
from collections.abc import Sequence
from pathlib import Path

from driftcheck.errors import CheckError
from driftcheck.model import ShellCommand
from driftcheck.runtime.access import TOKEN_VARIABLES
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.failure import error_text
from driftcheck.runtime.files import boundary_of
from driftcheck.runtime.programs import Programs

# A workflow's runner has tokens of its own, and git can be given an Authorization header through its variables.
_CREDENTIAL_VARIABLES = re.compile(r"(ACTIONS|GITHUB)_\w*TOKEN\w*|GIT_CONFIG_(COUNT|PARAMETERS|KEY_\d+|VALUE_\d+)")


def run_commands(runtime: Runtime, commands: Sequence[ShellCommand], home: Path, copy: Path | None = None) -> None:
    """Run the commands in order, and raise CheckError at the first that fails.

    They run in `home`, the config's directory, or else in `copy`, which stands for it in a copy of the checkout.
    """
    directory = copy or home
    environment = _build_environment() | {"PWD": str(directory)}
    if copy and "GITHUB_WORKSPACE" in environment:
        environment["GITHUB_WORKSPACE"] = str(boundary_of(copy))
    for command in commands:
        runtime.progress.step(f"running {command[0]}")
        try:
            program = _find_program(runtime.programs, command[0], [directory, home])
            runtime.programs.run_foreign([program, *command[1:]], environment, directory)
        except CheckError as error:
            why = runtime.secrets.hide_in_program_output(error_text(error)).rstrip(".")
            raise CheckError(f"The after_sync command `{shlex.join(command)}` failed: {why}.") from None


def _find_program(programs: Programs, name: str, directories: list[Path]) -> str:
    """Return a program's path. One that git ignores, such as bin/helm-docs, is only in the user's own checkout."""
    if not os.path.dirname(name):
        return programs.find(name)
    for directory in directories:
        if found := shutil.which(str(directory / name)):
            return found
    raise CheckError(f"{name} does not exist, or is not executable.")


def _build_environment() -> dict[str, str]:
    """Return our own environment without any variable that holds the token, under whatever name."""
    tokens = {token for name in TOKEN_VARIABLES if (token := os.environ.get(name, "").strip())}
    spellings = tokens | {base64.b64encode(os.fsencode(f"x-access-token:{token}")).decode() for token in tokens}
    return {
        name: value
        for name, value in os.environ.items()
        if not _CREDENTIAL_VARIABLES.fullmatch(name) and not any(secret in value for secret in spellings)
    }
