"""The command line of `gitops`."""

from dataclasses import dataclass, field
from functools import partial
from typing import Annotated

from driftcheck.cli import flags
from driftcheck.cli.console import open_runtime, run_and_report, write_output
from driftcheck.cli.flags import REPORT, VERDICT, argument, option
from driftcheck.config.loading import find_config
from driftcheck.errors import CheckError
from driftcheck.gitops.command import run_gitops
from driftcheck.model import Command, FailOn


@dataclass
class GitOpsFlags:
    """How a repository's pins are rendered and judged."""

    config: flags.Config = None
    offline: flags.Offline = False
    kube_version: flags.KubeVersion = None
    api_versions: flags.ApiVersions = field(default_factory=list)
    base: Annotated[
        str | None,
        option("--base REF", VERDICT, "Check only what changed since this git ref, as an upgrade from there."),
    ] = None
    fail_on: Annotated[
        FailOn | None,
        option(
            "--fail-on",
            VERDICT,
            "Choose what exits 1: what affects your objects (the default), any error, any warning, or nothing.",
        ),
    ] = None
    prove: flags.Prove = False


def run(
    checking: GitOpsFlags,
    objects: flags.ObjectFlags,
    report: flags.ReportFlags,
    posting: flags.CommentFlags,
    path: Annotated[str, argument("[PATH]", "Check this repository, or this directory of one.")] = ".",
    only_lists: Annotated[bool, option("--list", REPORT, "Print the pinned charts, and make no connection.")] = False,
) -> int:
    """Say whether the charts that a GitOps repository pins are safe for its objects."""
    options = flags.build_options(checking, objects)
    if not only_lists:
        return run_and_report(Command.GITOPS, partial(run_gitops, path=path), options, report, posting)
    if report.format not in ("text", "json") or options.base is not None or posting.comment:
        raise CheckError("--list prints text or json, and takes neither --base nor --comment.")
    from driftcheck.gitops.listing import list_pins  # noqa: PLC0415

    with open_runtime(offline=True) as runtime:
        text = list_pins(runtime, path, find_config(options.config), as_json=report.format == "json")
    write_output(text, report.output)
    return 0
