"""Standard output, standard error and the exit status."""

import contextlib
import os
import sys
from collections.abc import Callable, Iterator
from typing import NoReturn

import typer

from driftcheck.cli.request import Options
from driftcheck.errors import CheckError
from driftcheck.jobs.compare import error_report, error_text
from driftcheck.jobs.paths import from_top_of_checkout
from driftcheck.model import Report
from driftcheck.net.session import Session
from driftcheck.report import Style, render
from driftcheck.report.wording import plain

_INTERRUPTED = 130


def say(text: str) -> None:
    print(plain(text), file=sys.stderr)


def emit(text: str) -> None:
    try:
        sys.stdout.write(text)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader has seen enough, as head does. The verdict still stands.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@contextlib.contextmanager
def guarded() -> Iterator[None]:
    """Python's own status for a crash is 1, which here would mean drift."""
    try:
        yield
    except typer.Exit:
        raise
    except KeyboardInterrupt:
        say("Interrupted.")
        raise typer.Exit(_INTERRUPTED) from None
    except Exception as error:
        say(f"error: {error_text(error)}")
        raise typer.Exit(2) from None


@contextlib.contextmanager
def working(options: Options) -> Iterator[Session]:
    """A session that shows its progress on a terminal."""
    is_terminal = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"

    def progress(text: str) -> None:
        if is_terminal and (not text or not session.is_closed):
            width = os.get_terminal_size(sys.stderr.fileno()).columns or 80
            print(f"\r\033[K{plain(text)[: width - 1]}", end="", file=sys.stderr, flush=True)

    def notice(text: str) -> None:
        progress("")
        say(text)

    session = Session(offline=options.get("offline", False), progress=progress, notice=notice)
    try:
        with session:
            yield session
    finally:
        progress("")


def conclude(command: str, options: Options, job: Callable[[Session], Report]) -> NoReturn:
    """Run a checking command. Whatever goes wrong, there is a report."""
    with guarded():
        try:
            with working(options) as session:
                report = job(session)
        except Exception as error:
            report = error_report(command, error)
        _show(report, options)
        if options["format"] == "github" or options.get("comment") or options.get("issue"):
            from driftcheck.jobs.deliver import Destinations, deliver

            with working(options) as session:
                deliver(
                    session,
                    report,
                    Destinations(
                        options["format"] == "github",
                        options.get("comment", False),
                        options.get("comment_key"),
                        options.get("issue", False),
                    ),
                )
    raise typer.Exit(report.exit_code)


def _show(report: Report, options: Options) -> None:
    path = None if options["output"] == "-" else options["output"]
    is_terminal = not path and sys.stdout.isatty()
    # Where both streams are one screen, the text report has the errors already.
    if not (is_terminal and sys.stderr.isatty() and options["format"] == "text"):
        for error in dict.fromkeys(result.error for result in report.results if result.error):
            say(f"error: {error}")
    report = from_top_of_checkout(report) if options["format"] in ("github", "sarif") else report
    is_coloured = is_terminal and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    text = render(
        report, options["format"], Style(options["verbose"], _paint) if is_coloured else Style(options["verbose"])
    )
    if not path:
        emit(text)
        return
    try:
        os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
        with open(path, "w", encoding="utf-8", errors="replace") as file:
            file.write(text)
    except OSError as error:
        emit(text)
        raise CheckError(
            f"{path} cannot be written ({error.strerror}), so the report went to standard output."
        ) from None


def _paint(text: str, colour: str) -> str:
    return typer.style(
        text,
        fg=None if colour in ("bold", "dim") else colour,
        bold=colour == "bold" or None,
        dim=colour == "dim" or None,
    )
