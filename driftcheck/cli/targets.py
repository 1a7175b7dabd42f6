"""The flags of targets."""

import json
from dataclasses import dataclass

from driftcheck.cli import flags
from driftcheck.cli.console import emit
from driftcheck.cli.parsing import Invocation
from driftcheck.config.loading import find_config
from driftcheck.errors import CheckError


@dataclass
class TargetsOptions:
    config: str | None = None
    shards: int | None = None


def main(invocation: Invocation) -> int:
    shards = flags.one("--shards", "N", "Report", "Print at most N groups of names, one name a line in each.", type=int)
    options = invocation.parse(TargetsOptions(), flags.CONFIG, shards)
    names = [target.name or "" for target in find_config(options.config).select([])]
    if options.shards is not None:
        if options.shards < 1:
            raise CheckError("--shards must be 1 or more.")
        names = ["\n".join(names[start :: options.shards]) for start in range(min(options.shards, len(names)))]
    emit(json.dumps(names) + "\n")
    return 0
