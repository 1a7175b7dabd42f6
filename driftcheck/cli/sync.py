"""The flags of sync."""

from dataclasses import dataclass
from pathlib import Path

from driftcheck.cli import flags
from driftcheck.cli.console import emit, say, working
from driftcheck.cli.parsing import Invocation
from driftcheck.commands import sync
from driftcheck.commands.options import Options
from driftcheck.runtime import changes
from driftcheck.values import count

_FLAGS = (
    flags.switch("--write", "Repair", "Change the files. Without it, a patch exits 1."),
    flags.switch("--all", "Repair", "Also bring over descriptions and version labels, in every CRD."),
    flags.one("--app-version", "VERSION", "Repair", "Set appVersion first; latest is the newest stable release."),
)


@dataclass
class SyncOptions(Options):
    write: bool = False
    all: bool = False
    app_version: str | None = None


def main(invocation: Invocation) -> int:
    options = invocation.parse(SyncOptions(), *flags.SIDES, *_FLAGS, flags.CONFIG, flags.OFFLINE, *flags.RENDERING)
    scope = sync.Scope(options.all, options.app_version)
    with working(offline=options.offline) as runtime:
        policy = options.policy()
        plan = sync.plan(runtime, options.targets(policy.config), policy, scope)
    if options.write:
        changes.write(plan.changes)
    emit(changes.patch(plan.changes, Path()))
    for note in dict.fromkeys(note for repair in plan.repairs for note in repair.notes):
        say(f"note: {note}")
    for directory, paths in {repair.draft.directory: repair.draft.paths for repair in plan.repairs}.items():
        files = count(len(paths), "file")
        done = (
            f"wrote {files}; the chart now passes" if options.write else f"{files} would change; --write changes them"
        )
        say(f"{directory}: {done if paths else 'nothing to change'}.")
    return 1 if plan.changes and not options.write else 0
