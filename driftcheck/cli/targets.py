"""The flags of targets."""

import json

from driftcheck.cli import flags
from driftcheck.cli.console import emit
from driftcheck.cli.parsing import Invocation
from driftcheck.commands.options import Options
from driftcheck.targets.config import find_config


def main(invocation: Invocation) -> int:
    options = invocation.parse(Options(), flags.CONFIG)
    emit(json.dumps([target.name for target in find_config(options.config).select([])]) + "\n")
    return 0
