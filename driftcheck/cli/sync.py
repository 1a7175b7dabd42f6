"""The command line of `sync`."""

import shlex
from pathlib import Path
from typing import Annotated

from driftcheck.cli import flags
from driftcheck.cli.console import emit, open_runtime, say
from driftcheck.cli.flags import option
from driftcheck.config.loading import Config, base_directory
from driftcheck.errors import CheckError
from driftcheck.runtime.changes import write_changes
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.private_files import format_patch_for_output
from driftcheck.sync.commands import run_commands
from driftcheck.sync.plan import SyncPlan, SyncScope, plan_sync
from driftcheck.values import pluralize

_REPAIR = "Repair"


def run(
    selection: flags.TargetFlags,
    rendering: flags.RenderFlags,
    config: flags.Config = None,
    offline: flags.Offline = False,
    write: Annotated[
        bool, option("--write", _REPAIR, "Change the files. Without this, a patch is printed and exits 1.")
    ] = False,
    brings_all: Annotated[
        bool, option("--all", _REPAIR, "Also bring over descriptions and version labels, in every CRD.")
    ] = False,
    app_version: Annotated[
        str | None,
        option(
            "--app-version VERSION",
            _REPAIR,
            "Set the chart's appVersion first. Give latest for the newest stable release.",
        ),
    ] = None,
    pr: Annotated[
        bool, option("--pr", _REPAIR, "Put the repair on a branch, and keep one pull request for each target.")
    ] = False,
) -> int:
    """Mend a chart's CRDs from its release: show the patch, apply it, or open a pull request."""
    if pr and (write or offline):
        why = "--write, as it leaves the files here as they are" if write else "--offline"
        raise CheckError(f"--pr cannot be used with {why}.")
    options = flags.build_options(selection, rendering, config=config, offline=offline)
    with open_runtime(offline=offline) as runtime:
        scope, policy = SyncScope(brings_all, app_version), options.build_policy(runtime)
        targets = options.select_targets(policy.config)
        if not options.names and (local := [target for target in targets if target.chart.path]):
            for target in (target for target in targets if not target.chart.path):
                say(f"note: {target.name or target.chart} is left out, as its chart is not here.")
            targets = local
        for target in (target for target in targets if not target.release):
            say(f"note: {target.name or target.chart} is left out, as it has no release to copy from.")
        targets = [target for target in targets if target.release]
        if pr:
            from driftcheck.sync.propose import keep_pull_requests  # noqa: PLC0415

            return keep_pull_requests(runtime, targets, policy, scope, emit)
        plan = plan_sync(runtime, targets, policy, scope)
        patch = format_patch_for_output(runtime.programs, plan.changes, Path())
        if write:
            write_changes(plan.changes)
        runtime.progress.end()
        emit(patch)
        for line in runtime.secrets.hide(_describe_plan(plan, is_written=write)):
            say(line)
        if write:
            _run_after_sync(runtime, plan, policy.config)
    return 1 if plan.changes and not write else 0


def _run_after_sync(runtime: Runtime, plan: SyncPlan, config: Config) -> None:
    """Run the commands of the targets whose chart changed. Targets that have the same ones share a run."""
    lists = dict.fromkeys(repair.target.after_sync for repair in plan.repairs if repair.draft.changed_files)
    for commands in filter(None, lists):
        assert config.file is not None
        try:
            run_commands(runtime, commands, base_directory(config.file))
        except CheckError as error:
            raise CheckError(
                f"{error} The chart's files stay written, so run the commands yourself once that is mended."
            ) from None
        runtime.progress.notice(f"Ran {' and '.join(map(shlex.join, commands))}.")


def _describe_plan(plan: SyncPlan, *, is_written: bool) -> list[str]:
    """List the repairs' notes, and say what became of each chart."""
    owners: dict[str, list[str]] = {}
    for repair in plan.repairs:
        for note in dict.fromkeys((*repair.notes, *repair.describe_breaks())):
            owners.setdefault(note, []).append(repair.drift.name)
    is_alone = len(plan.repairs) == 1
    lines = [f"note: {note}" if is_alone else f"note: {', '.join(names)}: {note}" for note, names in owners.items()]
    for repair in plan.repairs:
        for missing in repair.missing_rules:
            lead = missing.lead if is_alone else f"{repair.drift.name}: {missing.lead}"
            lines += [f"note: {lead}", *missing.text.splitlines()]
    for directory, paths in {repair.draft.directory: repair.draft.changed_paths for repair in plan.repairs}.items():
        files = pluralize(len(paths), "file")
        done = f"wrote {files}; the chart now passes" if is_written else f"{files} would change; --write changes them"
        lines.append(f"{directory}: {done if paths else 'nothing to change'}.")
    return lines
