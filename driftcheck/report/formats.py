"""The table of report formats."""

import importlib

from driftcheck.model import Report
from driftcheck.report.style import Style

# The modules are imported on use: most runs need one, and some need a library.
FORMATS = {
    "text": "text",
    "json": "saved",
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
