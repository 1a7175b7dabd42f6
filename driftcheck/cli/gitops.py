"""The flags of gitops."""

from dataclasses import dataclass

from driftcheck.cli import flags
from driftcheck.cli.console import conclude, working, write
from driftcheck.cli.flags import ReportOptions
from driftcheck.cli.parsing import Invocation
from driftcheck.errors import CheckError
from driftcheck.gitops.command import run_gitops
from driftcheck.model import Command


@dataclass
class GitOpsOptions(ReportOptions):
    path: str = "."
    only_lists: bool = False


def main(invocation: Invocation) -> int:
    fail_on = flags.FAIL_ON._replace(details=flags.FAIL_ON.details | {"help": "What exits 1; by default affected."})
    lists = flags.switch("--list", "Report", "Print the pins, and make no connection.")
    options = invocation.parse(
        GitOpsOptions(),
        flags.argument("path", "PATH", "The repository, or a directory in it.", nargs="?", default="."),
        flags.CONFIG,
        flags.OFFLINE,
        flags.KUBE_VERSION,
        flags.many("--api-versions", "GROUP/VERSION", "Rendering", "As for helm."),
        flags.one("--base", "REF", "Verdict", "Check only what changed since this git ref, as an upgrade from there."),
        fail_on,
        flags.PROVE,
        lists._replace(details=lists.details | {"dest": "only_lists"}),
        *flags.REPORT,
        *flags.COMMENT,
    )
    if not options.only_lists:
        return conclude(Command.GITOPS, options, lambda runtime: run_gitops(runtime, options, options.path))
    if options.format not in ("text", "json") or options.base is not None or options.comment:
        raise CheckError("--list prints text or json, and takes neither --base nor --comment.")
    from driftcheck.gitops.listing import list_pins

    with working(offline=True) as runtime:
        text = list_pins(runtime, options.path, as_json=options.format == "json")
    write(text, options.output)
    return 0
