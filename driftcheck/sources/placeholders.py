"""The parts of a source's text that stand for something of the other side, such as {version}."""

import re

from driftcheck.errors import CheckError
from driftcheck.sources.content import Content

_PLACEHOLDER = re.compile(r"\{(version|app_version|chart_version)\}")


def has_any(text: str | None) -> bool:
    return _PLACEHOLDER.search(text or "") is not None


def blanked(text: str) -> str:
    """With something in each one's place, so that the rest can be validated."""
    return _PLACEHOLDER.sub("1", text)


def filled(text: str, source: str, other: Content | None, app_version: str | None) -> str:
    def value(placeholder: re.Match[str]) -> str:
        found = _value(placeholder[1], other, app_version)
        if not found:
            raise CheckError(
                f"{source} needs {placeholder[0]}, but the other side is not a chart that has one. Write the version "
                "out."
            )
        if not re.fullmatch(r"\w[\w.+-]*", found):
            raise CheckError(
                f"{source} needs {placeholder[0]}, but the chart's {found!r} is not a version. Write the version out."
            )
        return found

    return _PLACEHOLDER.sub(value, text)


def _value(name: str, other: Content | None, app_version: str | None) -> str | None:
    if name == "chart_version":
        return other.label if other and other.chart else None
    return app_version.removeprefix("v") if app_version and name == "version" else app_version
