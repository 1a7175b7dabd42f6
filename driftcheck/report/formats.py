"""The table of report formats."""

import importlib
from typing import Literal

from driftcheck.model import Report
from driftcheck.report.style import Style

FormatName = Literal["text", "json", "markdown", "sarif", "junit", "github", "html"]

# The modules are imported on use: most runs need one, and some need a library.
FORMATS = {
    "text": "text",
    "json": "json_report",
    "markdown": "markdown",
    "sarif": "sarif",
    "junit": "junit",
    "github": "annotations",
    "html": "page",
}


def render(report: Report, name: str, style: Style) -> str:
    """Format a report in the format of this name."""
    text: str = importlib.import_module(f"driftcheck.report.{FORMATS[name]}").render(report, style)
    return text
