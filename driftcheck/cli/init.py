"""The flags of init."""

import re
from dataclasses import dataclass, field

from driftcheck.cli import flags
from driftcheck.cli.console import working
from driftcheck.cli.parsing import Invocation
from driftcheck.errors import CheckError
from driftcheck.scaffold.command import ACTION_PLACEHOLDER, run_init


@dataclass
class InitOptions:
    charts: list[str] = field(default_factory=list)
    release: list[str] = field(default_factory=list)
    config: str | None = None
    workflows: bool = False
    action: str | None = None
    offline: bool = False


def main(invocation: Invocation) -> int:
    options = invocation.parse(
        InitOptions(),
        flags.argument("charts", "CHART", "Sources of charts; by default those found below here.", nargs="*"),
        flags.many("--release", "SRC", "Sources", "The upstream to use instead of guessing. Can be repeated."),
        flags.OFFLINE,
        flags.one("--config", "FILE", "Files", "Write this instead of driftcheck.toml."),
        flags.switch("--workflows", "Files", "Add the GitHub workflows too."),
        flags.one("--action", "OWNER/REPO@REF", "Files", "Where the workflows get the Action."),
    )
    if options.action and not re.fullmatch(r"[\w.-]+/[\w./-]+@[\w./-]+", options.action):
        raise CheckError(f"--action {options.action} is not of the form OWNER/REPO@REF.")
    action = options.action or (ACTION_PLACEHOLDER if options.workflows else None)
    with working(offline=options.offline) as runtime:
        for words in run_init(runtime, options.charts, options.release, options.config, action):
            runtime.progress.notice(words)
    return 0
