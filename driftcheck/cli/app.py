"""The table of commands."""

import importlib
import sys

from driftcheck.cli.console import emit, guarded, say
from driftcheck.cli.parsing import Invocation
from driftcheck.errors import did_you_mean
from driftcheck.model import VERSION

# Each is run by `main` in the module of its name, which is imported only then.
COMMANDS = {
    "check": "Compare a chart's CRDs with its release's.",
    "diff": "Say what an upgrade from OLD to NEW breaks.",
    "lint": "Say whether CRDs will install, and which traps they hold.",
    "checklist": "Before publishing a chart: drift, installation and upgrade as one ticked list.",
    "history": "Check every published version of a chart against its release.",
    "gitops": "Say whether the charts that a GitOps repository pins are safe for its objects.",
    "sync": "Show the patch that mends a chart directory's CRDs; with --write, apply it.",
    "init": "Write a config for these charts. Never overwrites.",
    "explain": "Describe a rule.",
    "targets": "Print the names of the config's targets as a JSON list, for a workflow's matrix.",
    "report": "Merge saved JSON reports, render them, and exit as the check did.",
}
_HELP = """\
usage: driftcheck COMMAND [OPTIONS]

Says what the Kubernetes API server will do to users' objects when a chart's CRDs drift from the release's.

{commands}

driftcheck COMMAND --help lists its options, and driftcheck --version prints the version.
Exit status: 0 pass, 1 findings, 2 could not check.
"""


def dispatch(words: list[str]) -> int:
    """The exit status."""
    name, *rest = words or [""]
    if name in COMMANDS:
        command = importlib.import_module(f"driftcheck.cli.{name}").main
        return guarded(lambda: command(Invocation(name, COMMANDS[name], rest)))
    usage = _HELP.format(commands="\n".join(f"  {each:<10} {summary}" for each, summary in COMMANDS.items()))
    if name in ("--version", "--help", "-h"):
        emit(f"driftcheck {VERSION}\n" if name == "--version" else usage)
        return 0
    if name:
        say(f"error: there is no command {name!r}.{did_you_mean(name, COMMANDS)} driftcheck --help lists them.")
    else:
        sys.stdout.write(usage)
    return 2
