"""The commands that write files or describe things."""

import json
import re
from typing import Annotated

import typer

from driftcheck.cli import options as o
from driftcheck.cli.console import emit, guarded, say, working
from driftcheck.cli.request import settings_of, targets_of
from driftcheck.config import find_config
from driftcheck.errors import CheckError
from driftcheck.values import count


def sync(
    names: o.Names = None,
    release: o.Release = None,
    chart: o.Chart = None,
    write: Annotated[bool, typer.Option("--write", help="Change the files. Without it, a patch exits 1.")] = False,
    config: o.Config = None,
    offline: o.Offline = False,
    set: o.Set = None,
    values: o.Values = None,
    kube_version: o.KubeVersion = None,
    api_versions: o.ApiVersions = None,
) -> None:
    """Show the patch that mends a chart directory's CRDs; with --write, apply it."""
    options = dict(locals())
    with guarded():
        from driftcheck.jobs import sync as job

        with working(options) as session:
            settings = settings_of(options)
            repairs = [job.plan(session, target, settings) for target in targets_of(options, settings)]
        for repair in repairs:
            emit(repair.patch())
            files = count(len(repair.after), "file")
            if write:
                job.write(repair)
            done = f"wrote {files}; the chart now passes" if write else f"{files} would change; --write changes them"
            say(f"{repair.directory}: {done if repair.after else 'nothing to change'}.")
    raise typer.Exit(int(not write and any(repair.after for repair in repairs)))


def init(
    charts: Annotated[
        list[str] | None,
        typer.Argument(metavar="[CHART]...", help="Sources of charts; by default those found below here."),
    ] = None,
    config: Annotated[str | None, typer.Option(metavar="FILE", help="Write this instead of driftcheck.toml.")] = None,
    workflows: Annotated[bool, typer.Option("--workflows", help="Add the three GitHub workflows too.")] = False,
    action: Annotated[
        str | None, typer.Option(metavar="OWNER/REPO@REF", help="Where the workflows get the Action.")
    ] = None,
    offline: o.Offline = False,
) -> None:
    """Write a config for these charts. Never overwrites."""
    with guarded(), working({"offline": offline}) as session:
        from driftcheck.jobs import init as job

        if action and not re.fullmatch(r"[\w.-]+/[\w./-]+@[\w./-]+", action):
            raise CheckError(f"--action {action} is not of the form OWNER/REPO@REF.")
        for words in job.init(session, charts or [], config, action or (job.ACTION_PLACEHOLDER if workflows else None)):
            session.notice(words)


def explain(
    rule: Annotated[str | None, typer.Argument(help="A rule's id; without one, all are listed.")] = None,
) -> None:
    """Describe a rule."""
    with guarded():
        from driftcheck.report import rules_page

        emit(rules_page.explain(rule))


def targets(config: o.Config = None) -> None:
    """Print the names of the config's targets as a JSON list, for a workflow's matrix."""
    with guarded():
        emit(json.dumps([target.name for target in find_config(config).select([])]) + "\n")
