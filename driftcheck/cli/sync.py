"""The flags of sync."""

from dataclasses import dataclass

from driftcheck.cli import flags
from driftcheck.cli.console import emit, say, working
from driftcheck.cli.parsing import Invocation
from driftcheck.commands import sync
from driftcheck.commands.options import Options
from driftcheck.values import count


@dataclass
class SyncOptions(Options):
    write: bool = False


def main(invocation: Invocation) -> int:
    write = flags.switch("--write", "Repair", "Change the files. Without it, a patch exits 1.")
    options = invocation.parse(SyncOptions(), *flags.SIDES, write, flags.CONFIG, flags.OFFLINE, *flags.RENDERING)
    with working(offline=options.offline) as runtime:
        policy = options.policy()
        repairs = [sync.plan(runtime, target, policy) for target in options.targets(policy.config)]
    for repair in repairs:
        emit(repair.patch())
        files = count(len(repair.after), "file")
        if options.write:
            sync.write(repair)
        done = (
            f"wrote {files}; the chart now passes" if options.write else f"{files} would change; --write changes them"
        )
        say(f"{repair.directory}: {done if repair.after else 'nothing to change'}.")
    return 1 if not options.write and any(repair.after for repair in repairs) else 0
