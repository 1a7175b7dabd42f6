"""The command line of `targets`."""

import json
from typing import Annotated

from driftcheck.cli import flags
from driftcheck.cli.console import emit
from driftcheck.cli.flags import REPORT, option
from driftcheck.config.loading import find_config
from driftcheck.errors import CheckError


def run(
    config: flags.Config = None,
    shards: Annotated[
        int | None,
        option("--shards N", REPORT, "Print at most N groups of names, with one name on each line of a group."),
    ] = None,
) -> int:
    """Print the names of the config's targets as a JSON list, for a workflow's matrix."""
    names = [target.name or "" for target in find_config(config).select([])]
    if shards is not None:
        if shards < 1:
            raise CheckError("--shards must be 1 or more.")
        names = ["\n".join(names[start::shards]) for start in range(min(shards, len(names)))]
    emit(json.dumps(names) + "\n")
    return 0
