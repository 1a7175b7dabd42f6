"""Writes to the terminal: reports, progress and errors."""

import os
import sys
from collections.abc import Callable
from dataclasses import replace

from driftcheck.cli.flags import CommentFlags, ReportFlags
from driftcheck.engine.judge import build_error_report
from driftcheck.engine.options import CheckOptions
from driftcheck.errors import CheckError
from driftcheck.inputs.findings import rebase_paths
from driftcheck.model import Command, Report
from driftcheck.report.formats import render
from driftcheck.report.style import Style
from driftcheck.report.wording import printable
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.progress import Progress

_COLOURS = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "magenta": 35}


def say(text: str) -> None:
    """Print a line on standard error."""
    print(printable(text), file=sys.stderr)


def emit(text: str) -> None:
    """Write text to standard output."""
    try:
        sys.stdout.write(text)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader has seen enough, as head does. The verdict still stands.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def open_runtime(*, offline: bool) -> Runtime:
    """Make a runtime that shows its progress, if standard error is a terminal."""
    is_terminal = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"

    def show(text: str) -> None:
        if is_terminal:
            width = os.get_terminal_size(sys.stderr.fileno()).columns or 80
            print(f"\r\033[K{printable(text)[: width - 1]}", end="", file=sys.stderr, flush=True)

    def notice(text: str) -> None:
        show("")
        say(text)

    return Runtime(offline=offline, progress=Progress(show, notice))


def run_and_report(
    command: Command,
    job: Callable[[Runtime, CheckOptions], Report],
    options: CheckOptions,
    flags: ReportFlags,
    posting: CommentFlags | None = None,
    *,
    issue: bool = False,
) -> int:
    """Run a checking command, show and post its report, and return its exit status.

    Whatever goes wrong, there is a report.
    """
    posting = posting or CommentFlags()
    is_posted = flags.format == "github" or posting.comment or issue
    is_for_terminal = flags.format == "text" and flags.output in (None, "-") and sys.stdout.isatty() and not is_posted
    options = replace(options, shows_witnesses=flags.format != "text" or flags.verbose or is_posted)
    try:
        with open_runtime(offline=options.offline) as runtime:
            report = runtime.secrets.hide(job(runtime, options), keeps_flags=is_for_terminal)
    except Exception as error:
        report = build_error_report(command, error)
    _show_report(report, flags)
    if is_posted:
        from driftcheck.publish.deliver import Destinations, deliver  # noqa: PLC0415

        with open_runtime(offline=options.offline) as runtime:
            destinations = Destinations(flags.format == "github", posting.comment, posting.comment_key, issue)
            deliver(runtime.http, report, destinations)
    if report.status == "pass" and report.exit_code:
        say("The exit status is 1, because there are findings at the level that --fail-on names.")
    return report.exit_code


def _show_report(report: Report, flags: ReportFlags) -> None:
    """Write the report in its format, and its errors to standard error."""
    path = None if flags.output == "-" else flags.output
    is_terminal = not path and sys.stdout.isatty()
    # The text report has the errors already.
    if path or flags.format != "text" or not _are_streams_joined():
        for error in dict.fromkeys(result.error for result in report.results if result.error):
            say(f"error: {error}")
    report = rebase_paths(report) if flags.format in ("github", "sarif") else report
    is_coloured = is_terminal and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    style = Style(flags.verbose, _paint) if is_coloured else Style(flags.verbose)
    write_output(render(report, flags.format, style), path)


def _are_streams_joined() -> bool:
    """Tell whether standard output and standard error go to one place, such as a terminal or a log."""
    try:
        return os.path.sameopenfile(sys.stdout.fileno(), sys.stderr.fileno())
    except (OSError, ValueError):
        return False


def write_output(text: str, path: str | None) -> None:
    """Write text to a file or, without one, to standard output."""
    if not path or path == "-":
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
    return f"\033[{_COLOURS[colour]}m{text}\033[0m"
