"""One module for each format. Each is a pure function of a report."""

import importlib
from collections.abc import Callable
from typing import Literal, NamedTuple

from driftcheck.model import Report

Format = Literal["text", "json", "markdown", "sarif", "junit", "github", "html"]

# Imported on use: most runs need one, and some need a library.
_MODULES: dict[Format, str] = {
    "text": "text",
    "json": "saved",
    "markdown": "markdown",
    "sarif": "sarif",
    "junit": "junit",
    "github": "annotations",
    "html": "page",
}


class Style(NamedTuple):
    verbose: bool = False
    paint: Callable[[str, str], str] = lambda text, colour: text


def render(report: Report, name: Format, style: Style) -> str:
    text: str = importlib.import_module(f"driftcheck.report.{_MODULES[name]}").render(report, style)
    return text
