"""The command line of `init`."""

import re
from typing import Annotated

from driftcheck.cli import flags
from driftcheck.cli.console import open_runtime
from driftcheck.cli.flags import RENDERING, SOURCES, argument, option
from driftcheck.config.target import ChartValues
from driftcheck.errors import CheckError
from driftcheck.scaffold.command import run_init
from driftcheck.scaffold.workflow import ACTION_PLACEHOLDER

_FILES = "Files"


def run(
    charts: Annotated[
        list[str] | None,
        argument("[CHART]...", "Write targets for these charts. The default is all that are below here."),
    ] = None,
    release: Annotated[
        list[str] | None,
        option("--release SRC", SOURCES, "Use this upstream instead of guessing one. Can be repeated."),
    ] = None,
    settings: Annotated[
        list[str] | None,
        option("--set KEY=VALUE", RENDERING, "Render with this value, and write it in the config. Can be repeated."),
    ] = None,
    values: Annotated[
        list[str] | None,
        option("--values -f FILE", RENDERING, "Render with this file, and name it in the config. Can be repeated."),
    ] = None,
    offline: flags.Offline = False,
    config: Annotated[
        str | None, option("--config FILE", _FILES, "Write this file instead of driftcheck.toml.")
    ] = None,
    workflows: Annotated[bool, option("--workflows", _FILES, "Write the GitHub workflow too.")] = False,
    action: Annotated[
        str | None, option("--action OWNER/REPO@REF", _FILES, "Have the workflow take driftcheck's Action from here.")
    ] = None,
) -> int:
    """Write a config for the charts in this repository. No file is ever overwritten."""
    if action and not re.fullmatch(r"[\w.-]+/[\w./-]+@[\w./-]+", action):
        raise CheckError(f"--action {action} is not of the form OWNER/REPO@REF.")
    action = action or (ACTION_PLACEHOLDER if workflows else None)
    given = ChartValues(tuple(values or ()), tuple(settings or ()))
    with open_runtime(offline=offline) as runtime:
        for line in run_init(runtime, charts or [], release or [], given, config, action):
            runtime.progress.notice(line)
    return 0
