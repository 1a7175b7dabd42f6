"""The flags of sync."""

import os
from dataclasses import dataclass
from pathlib import Path

from driftcheck.cli import flags
from driftcheck.cli.console import emit, say, working
from driftcheck.cli.parsing import Invocation
from driftcheck.engine.options import CheckOptions
from driftcheck.errors import CheckError
from driftcheck.runtime import changes
from driftcheck.sync import plan
from driftcheck.values import pluralize

_FLAGS = (
    flags.switch("--write", "Repair", "Change the files. Without it, a patch exits 1."),
    flags.switch("--all", "Repair", "Also bring over descriptions and version labels, in every CRD."),
    flags.one("--app-version", "VERSION", "Repair", "Set appVersion first; latest is the newest stable release."),
    flags.switch("--pr", "Repair", "Put the repair on a branch, and keep one pull request for each target."),
)


@dataclass
class SyncOptions(CheckOptions):
    write: bool = False
    all: bool = False
    app_version: str | None = None
    pr: bool = False


def main(invocation: Invocation) -> int:
    options = invocation.parse(SyncOptions(), *flags.SIDES, *_FLAGS, flags.CONFIG, flags.OFFLINE, *flags.RENDERING)
    if options.pr and (options.write or options.offline):
        why = "--write, as it leaves the files here as they are" if options.write else "--offline"
        raise CheckError(f"--pr cannot be used with {why}.")
    scope, policy = plan.SyncScope(options.all, options.app_version), options.build_policy()
    targets = options.select_targets(policy.config)
    if not options.names and (local := [target for target in targets if target.chart.path]):
        for target in (target for target in targets if not target.chart.path):
            say(f"note: {target.name or target.chart} is left out, as its chart is not here.")
        targets = local
    with working(offline=options.offline) as runtime:
        if options.pr:
            from driftcheck.sync.propose import keep_pull_requests

            return keep_pull_requests(runtime, targets, policy, scope, emit)
        plan = plan.plan_sync(runtime, targets, policy, scope)
        notes = runtime.secrets.hide(
            [note for repair in plan.repairs for note in (*repair.notes, *repair.describe_breaks())]
        )
        if os.environ.get("CI"):
            # A job's log has more readers than the key of an encrypted file has holders.
            from driftcheck.sync.propose import public_patch

            patch = public_patch(runtime, plan.changes, Path())
        else:
            patch = changes.format_patch(plan.changes, Path())
    if options.write:
        changes.write_changes(plan.changes)
    emit(patch)
    for note in dict.fromkeys(notes):
        say(f"note: {note}")
    for directory, paths in {repair.draft.directory: repair.draft.changed_paths for repair in plan.repairs}.items():
        files = pluralize(len(paths), "file")
        done = (
            f"wrote {files}; the chart now passes" if options.write else f"{files} would change; --write changes them"
        )
        say(f"{directory}: {done if paths else 'nothing to change'}.")
    return 1 if plan.changes and not options.write else 0
