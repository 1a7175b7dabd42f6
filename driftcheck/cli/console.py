"""Standard output, standard error and the exit status."""

import os
import sys
from collections.abc import Callable

from driftcheck.cli.flags import ReportOptions
from driftcheck.engine.judge import build_error_report
from driftcheck.engine.paths import rebase_paths
from driftcheck.errors import CheckError
from driftcheck.model import Command, Report
from driftcheck.report.formats import render
from driftcheck.report.style import Style
from driftcheck.report.wording import printable
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.failure import error_text
from driftcheck.runtime.progress import Progress

_INTERRUPTED = 130
_COLOURS = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "magenta": 35}


def say(text: str) -> None:
    print(printable(text), file=sys.stderr)


def emit(text: str) -> None:
    try:
        sys.stdout.write(text)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader has seen enough, as head does. The verdict still stands.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def guarded(command: Callable[[], int]) -> int:
    """The command's exit status. Python's own for a crash is 1, which here would mean drift."""
    try:
        return command()
    except KeyboardInterrupt:
        say("Interrupted.")
        return _INTERRUPTED
    except Exception as error:
        say(f"error: {error_text(error)}")
        return 2


def working(*, offline: bool) -> Runtime:
    """A runtime that shows its progress on a terminal."""
    is_terminal = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"

    def show(text: str) -> None:
        if is_terminal:
            width = os.get_terminal_size(sys.stderr.fileno()).columns or 80
            print(f"\r\033[K{printable(text)[: width - 1]}", end="", file=sys.stderr, flush=True)

    def notice(text: str) -> None:
        show("")
        say(text)

    return Runtime(offline=offline, progress=Progress(show, notice))


def conclude(command: Command, options: ReportOptions, job: Callable[[Runtime], Report]) -> int:
    """Run a checking command, and give its exit status. Whatever goes wrong, there is a report."""
    try:
        with working(offline=options.offline) as runtime:
            report = runtime.secrets.hide(job(runtime), keeps_flags=_is_for_terminal_only(options))
    except Exception as error:
        report = build_error_report(command, error)
    _show(report, options)
    if options.format == "github" or options.comment or options.issue:
        from driftcheck.publish.deliver import Destinations, deliver

        with working(offline=options.offline) as runtime:
            destinations = Destinations(options.format == "github", options.comment, options.comment_key, options.issue)
            deliver(runtime.http, report, destinations)
    if report.status == "pass" and report.exit_code:
        say("The exit status is 1, because there are findings at the level that --fail-on names.")
    return report.exit_code


def _is_for_terminal_only(options: ReportOptions) -> bool:
    is_published = options.comment or options.issue or options.output not in (None, "-")
    return options.format == "text" and sys.stdout.isatty() and not is_published


def _show(report: Report, options: ReportOptions) -> None:
    path = None if options.output == "-" else options.output
    is_terminal = not path and sys.stdout.isatty()
    # Where both streams are one screen, the text report has the errors already.
    if not (is_terminal and sys.stderr.isatty() and options.format == "text"):
        for error in dict.fromkeys(result.error for result in report.results if result.error):
            say(f"error: {error}")
    report = rebase_paths(report) if options.format in ("github", "sarif") else report
    is_coloured = is_terminal and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    write(
        render(report, options.format, Style(options.verbose, _paint) if is_coloured else Style(options.verbose)), path
    )


def write(text: str, path: str | None) -> None:
    """To the file, or without one to standard output."""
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
