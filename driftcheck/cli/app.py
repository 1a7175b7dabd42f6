"""The table of commands."""

from collections.abc import Callable
from typing import Annotated

import typer

from driftcheck.cli import checking, managing
from driftcheck.model import VERSION

COMMANDS: tuple[Callable[..., None], ...] = (
    checking.check,
    checking.diff,
    checking.lint,
    checking.checklist,
    checking.history,
    managing.sync,
    managing.init,
    managing.explain,
    managing.targets,
    checking.report,
)


def build(arguments: list[str]) -> typer.Typer:
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_root)
    # Typer inspects every option of every command that it is given, so it is given only the one that will run.
    for command in [command for command in COMMANDS if [command.__name__] == arguments[:1]] or COMMANDS:
        app.command()(command)
    return app


def _version(is_asked: bool) -> None:
    if is_asked:
        print(f"driftcheck {VERSION}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Says what the Kubernetes API server will do to users' objects when a chart's CRDs drift from the release's.

    Exit status: 0 pass, 1 findings, 2 could not check.
    """
