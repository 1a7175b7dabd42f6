"""The command line of `migrate`."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from driftcheck.cli import flags
from driftcheck.cli.console import emit, open_runtime, say
from driftcheck.cli.flags import RENDERING, SOURCES, argument, option
from driftcheck.migrate.run import plan_migration
from driftcheck.migrate.summary import describe_migration
from driftcheck.runtime.changes import write_changes
from driftcheck.runtime.private_files import format_patch_for_output


@dataclass
class MigrateFlags:
    """How the CRDs are fetched and rendered."""

    config: flags.Config = None
    offline: flags.Offline = False
    set: Annotated[
        list[str],
        option("--set KEY=VALUE", RENDERING, "Set a chart value for --to and --from. Can be repeated."),
    ] = field(default_factory=list)
    values: Annotated[
        list[str], option("--values -f FILE", RENDERING, "Read values for those charts from a file. Can be repeated.")
    ] = field(default_factory=list)
    kube_version: flags.KubeVersion = None
    api_versions: flags.ApiVersions = field(default_factory=list)


def run(
    rendering: MigrateFlags,
    path: Annotated[str, argument("[PATH]", "Move the manifests in this directory or file.")] = ".",
    to: Annotated[
        str | None,
        option("--to SRC", SOURCES, "Move to what these CRDs serve. The default is the repository's pins."),
    ] = None,
    written_for: Annotated[
        str | None,
        option("--from SRC", SOURCES, "Take the old versions' schemas from here, where the new CRDs lack them."),
    ] = None,
    write: Annotated[bool, option("--write", "Repair", "Change the files. Without this, a patch is printed.")] = False,
) -> int:
    """Move manifests off deprecated or unserved API versions: show the patch, or apply it."""
    options = flags.build_options(rendering)
    with open_runtime(offline=options.offline) as runtime:
        migration = plan_migration(runtime, options, path, to=to, written_for=written_for)
        patch = format_patch_for_output(runtime.programs, migration.changes, Path())
        lines = runtime.secrets.hide(describe_migration(migration, is_written=write))
    if write:
        write_changes(migration.changes)
    emit(patch)
    for line in lines:
        say(line)
    return migration.exit_code(is_written=write)
