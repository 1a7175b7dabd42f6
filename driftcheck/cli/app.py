"""Builds the typer application from the table of commands."""

import importlib
from collections.abc import Iterable
from typing import Annotated

import typer

from driftcheck.cli.binding import bind_command
from driftcheck.model import VERSION

_MAINTAIN = "If you maintain a chart"
_INSTALL = "If you install charts"
_OTHER = "Reports and rules"

COMMANDS = {
    "init": _MAINTAIN,
    "check": _MAINTAIN,
    "sync": _MAINTAIN,
    "checklist": _MAINTAIN,
    "history": _MAINTAIN,
    "audit": _INSTALL,
    "gitops": _INSTALL,
    "diff": _INSTALL,
    "plan": _INSTALL,
    "lint": _INSTALL,
    "migrate": _INSTALL,
    "explain": _OTHER,
    "report": _OTHER,
    "targets": _OTHER,
}
"""Each command's group in the help. A command is the function `run` in the module of its name."""


def dispatch(words: list[str]) -> int:
    """Run a command line, and return its exit status."""
    # Importing every command would take longer than a cached check does.
    names = words[:1] if words and words[0] in COMMANDS else COMMANDS
    try:
        typer.main.get_command(_build_app(names)).main(words, prog_name="driftcheck")
    except SystemExit as stop:
        return int(stop.code or 0)
    return 0


def _build_app(names: Iterable[str]) -> typer.Typer:
    app = typer.Typer(
        no_args_is_help=True,
        context_settings={"help_option_names": ["--help", "-h"]},
        epilog="The exit status is 0 for a pass, 1 for findings, and 2 if something could not be checked.",
    )
    app.callback()(_root)
    for name in names:
        run = importlib.import_module(f"driftcheck.cli.{name}").run
        register = app.command(name, rich_help_panel=COMMANDS[name], context_settings={"allow_extra_args": True})
        register(bind_command(run))
    return app


def _print_version(is_asked: bool) -> None:
    if is_asked:
        typer.echo(f"driftcheck {VERSION}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", help="Print driftcheck's version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    """Say what the Kubernetes API server will do to users' objects when a chart's CRDs drift or change."""
