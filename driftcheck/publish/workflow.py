"""Write a GitHub workflow step's summary and outputs."""

import os
from collections.abc import Callable
from functools import partial

from driftcheck.model import Report
from driftcheck.report import markdown
from driftcheck.report.style import Style

_MOST_SUMMARY_BYTES = 1_000_000
"""A summary over 1 MiB is discarded whole."""


def write_summary(report: Report) -> bool:
    """Append the Markdown report to the step summary. Return False outside a workflow."""
    return append_to_summary(partial(markdown.render, report, Style(every_cause=True)))


def append_to_summary(render: Callable[[int], str]) -> bool:
    """Append what `render` gives for the number of bytes that are left. Return False outside a workflow."""
    path = os.environ.get("GITHUB_STEP_SUMMARY")
    if path:
        with open(path, "ab") as file:
            file.write(b"\n" * bool(file.tell()) + render(_MOST_SUMMARY_BYTES - file.tell()).encode())
    return bool(path)


def write_outputs(report: Report) -> None:
    """Set the step's outputs `status`, `errors` and `warnings`, if this is a workflow."""
    if path := os.environ.get("GITHUB_OUTPUT"):
        outputs = {
            "status": report.status,
            "errors": sum(len(result.active("error")) for result in report.results),
            "warnings": sum(len(result.active("warning")) for result in report.results),
        }
        with open(path, "a", encoding="utf-8") as file:
            file.writelines(f"{name}={value}\n" for name, value in outputs.items())
