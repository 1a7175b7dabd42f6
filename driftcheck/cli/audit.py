"""The command line of `audit`."""

from dataclasses import dataclass
from typing import Annotated, Literal

from driftcheck.audit.command import AuditOptions, export_cure, run_audit
from driftcheck.cli import flags
from driftcheck.cli.console import open_runtime, run_and_report, write_output
from driftcheck.cli.flags import REPORT, SOURCES, VERDICT, option
from driftcheck.engine.options import CheckOptions
from driftcheck.model import Command


@dataclass
class AuditFlags:
    """Which releases are audited, and how they are judged."""

    kube_context: Annotated[
        str, option("--context NAME", SOURCES, "Use this context of the kubeconfig. The default is the current one.")
    ] = ""
    namespace: Annotated[
        str | None, option("--namespace NAME", SOURCES, "Audit only the releases in this namespace.")
    ] = None
    config: flags.Config = None
    offline: Annotated[
        bool, option("--offline", SOURCES, "Connect only to the cluster, and read other charts from the cache.")
    ] = False
    fail_on: Annotated[
        Literal["error", "warning", "never"] | None,
        option("--fail-on", VERDICT, "Choose what exits 1: an error (the default), any warning, or nothing."),
    ] = None


def run(
    auditing: AuditFlags,
    report: flags.ReportFlags,
    issue: flags.Issue = False,
    cured: Annotated[
        str | None,
        option("--print-cure NAMESPACE/NAME", REPORT, "Print the CRDs that cure this release, for kubectl to apply."),
    ] = None,
) -> int:
    """Say whether a cluster's CRDs are what its installed charts ship."""
    options = AuditOptions(**vars(auditing))
    if cured is None:
        # The cluster is read even with --offline, so the run itself has the default options.
        return run_and_report(
            Command.AUDIT, lambda runtime, _: run_audit(runtime, options), CheckOptions(), report, issue=issue
        )
    with open_runtime(offline=False) as runtime:
        text = export_cure(runtime, options, cured)
    write_output(text, report.output)
    return 0
