"""The commands that end in a report. Each passes its options on by name."""

from typing import Annotated, NoReturn

import typer

from driftcheck.cli import options as o
from driftcheck.cli.console import conclude
from driftcheck.cli.request import Options, settings_of, targets_of
from driftcheck.config import load_config
from driftcheck.errors import CheckError
from driftcheck.jobs.run import run
from driftcheck.model import Report
from driftcheck.net.session import Session


def check(
    names: o.Names = None,
    release: o.Release = None,
    chart: o.Chart = None,
    config: o.Config = None,
    manifests: o.Manifests = None,
    offline: o.Offline = False,
    set: o.Set = None,
    values: o.Values = None,
    kube_version: o.KubeVersion = None,
    api_versions: o.ApiVersions = None,
    fail_on: o.FailOn = None,
    base: o.Base = None,
    prove: o.Prove = False,
    why: o.Why = False,
    suspect: o.Suspect = None,
    format: o.Format = "text",
    output: o.Output = None,
    verbose: o.Verbose = False,
    comment: o.Comment = False,
    comment_key: o.CommentKey = None,
    issue: o.Issue = False,
) -> None:
    """Compare a chart's CRDs with its release's."""
    _run("check", locals())


def diff(
    old: Annotated[str, typer.Argument(help="What is installed: any source.")],
    new: Annotated[str, typer.Argument(help="What replaces it.")],
    config: o.Config = None,
    manifests: o.Manifests = None,
    offline: o.Offline = False,
    set: o.Set = None,
    values: o.Values = None,
    kube_version: o.KubeVersion = None,
    api_versions: o.ApiVersions = None,
    fail_on: o.FailOn = None,
    base: o.Base = None,
    prove: o.Prove = False,
    why: o.Why = False,
    suspect: o.Suspect = None,
    format: o.Format = "text",
    output: o.Output = None,
    verbose: o.Verbose = False,
    comment: o.Comment = False,
    comment_key: o.CommentKey = None,
    issue: o.Issue = False,
) -> None:
    """Say what an upgrade from OLD to NEW breaks."""
    _run("diff", locals() | {"release": [old], "chart": new})


def lint(
    source: Annotated[str, typer.Argument(metavar="SRC", help="Any source.")],
    config: o.Config = None,
    manifests: o.Manifests = None,
    offline: o.Offline = False,
    set: o.Set = None,
    values: o.Values = None,
    kube_version: o.KubeVersion = None,
    api_versions: o.ApiVersions = None,
    fail_on: o.FailOn = None,
    base: o.Base = None,
    prove: o.Prove = False,
    format: o.Format = "text",
    output: o.Output = None,
    verbose: o.Verbose = False,
    comment: o.Comment = False,
    comment_key: o.CommentKey = None,
    issue: o.Issue = False,
) -> None:
    """Say whether CRDs will install, and which traps they hold."""
    _run("lint", locals() | {"chart": source})


def checklist(
    names: o.Names = None,
    release: o.Release = None,
    chart: o.Chart = None,
    previous: o.Previous = None,
    config: o.Config = None,
    manifests: o.Manifests = None,
    offline: o.Offline = False,
    set: o.Set = None,
    values: o.Values = None,
    kube_version: o.KubeVersion = None,
    api_versions: o.ApiVersions = None,
    fail_on: o.FailOn = None,
    prove: o.Prove = False,
    why: o.Why = False,
    suspect: o.Suspect = None,
    format: o.Format = "text",
    output: o.Output = None,
    verbose: o.Verbose = False,
    comment: o.Comment = False,
    comment_key: o.CommentKey = None,
) -> None:
    """Before publishing a chart: drift, installation and upgrade as one ticked list."""
    options = dict(locals())

    def job(session: Session) -> Report:
        from driftcheck.jobs.checklist import checklist

        settings = settings_of(options)
        return checklist(session, targets_of(options, settings), settings)

    conclude("checklist", options, job)


def history(
    names: o.Names = None,
    release: o.Release = None,
    chart: o.Chart = None,
    versions: o.Versions = None,
    config: o.Config = None,
    manifests: o.Manifests = None,
    offline: o.Offline = False,
    set: o.Set = None,
    values: o.Values = None,
    kube_version: o.KubeVersion = None,
    api_versions: o.ApiVersions = None,
    fail_on: o.FailOn = None,
    prove: o.Prove = False,
    why: o.Why = False,
    suspect: o.Suspect = None,
    format: o.Format = "text",
    output: o.Output = None,
    verbose: o.Verbose = False,
) -> None:
    """Check every published version of a chart against its release."""
    options = dict(locals())

    def job(session: Session) -> Report:
        from driftcheck.jobs.history import history

        settings = settings_of(options)
        target, *others = targets_of(options, settings)
        if others:
            raise CheckError("history is for one chart. Name its target.")
        return history(session, target, versions, settings)

    conclude("history", options, job)


def report(
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help="Reports saved with --format json.")],
    config: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Count a target of this config that no report covers as an error."),
    ] = None,
    fail_on: o.FailOn = None,
    format: o.Format = "text",
    output: o.Output = None,
    verbose: o.Verbose = False,
    comment: o.Comment = False,
    comment_key: o.CommentKey = None,
    issue: o.Issue = False,
) -> None:
    """Merge saved JSON reports, render them, and exit as the check did."""
    options = dict(locals())

    def job(session: Session) -> Report:
        from driftcheck.jobs.merge import merge

        return merge(session, files, fail_on, load_config(config) if config else None)

    conclude("check", options, job)


def _run(command: str, options: Options) -> NoReturn:
    def job(session: Session) -> Report:
        settings = settings_of(options)
        return run(session, targets_of(options, settings), command, settings)

    conclude(command, options, job)
