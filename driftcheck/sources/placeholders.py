"""The parts of a source's text that stand for something of the other side, such as {version}."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from driftcheck.errors import CheckError
from driftcheck.sources.content import Content

if TYPE_CHECKING:
    from driftcheck.helm.render import Inputs

_PLACEHOLDER = re.compile(r"\{(version|app_version|chart_version|(?:values|dependency)\.[\w.-]+)\}")
_LACKS = {"values": "the chart has no such value, or it is empty", "dependency": "the chart has no such dependency"}


def has_any(text: str | None) -> bool:
    return _PLACEHOLDER.search(text or "") is not None


def names_app_version(text: str) -> bool:
    return "{version}" in text or "{app_version}" in text


def blanked(text: str, filler: str = "1") -> str:
    """With something in each one's place, so that the rest can be validated."""
    return _PLACEHOLDER.sub(filler, text)


def filled(text: str, source: str, other: Content | None, app_version: str | None, inputs: Inputs | None) -> str:
    def value(placeholder: re.Match[str]) -> str:
        kind, _, name = placeholder[1].partition(".")
        found = _inside(kind, name, other, inputs) if name else _version(kind, other, app_version)
        if not found:
            lack = _LACKS.get(kind) if other and other.chart else None
            raise CheckError(
                f"{source} needs {placeholder[0]}, but {lack or 'the other side is not a chart that has one'}. Write "
                "the version out."
            )
        if not re.fullmatch(r"\w[\w.+-]*", found):
            what = "value" if kind == "values" else repr(found)
            raise CheckError(
                f"{source} needs {placeholder[0]}, but the chart's {what} is not a version. Write the version out."
            )
        return found

    return _PLACEHOLDER.sub(value, text)


def _version(name: str, other: Content | None, app_version: str | None) -> str | None:
    if name == "chart_version":
        return other.label if other and other.chart else None
    return app_version.removeprefix("v") if app_version and name == "version" else app_version


def _inside(kind: str, name: str, other: Content | None, inputs: Inputs | None) -> str | None:
    from driftcheck.helm import chart_values

    if other is None or other.chart is None:
        return None
    if kind == "dependency":
        subchart = chart_values.subcharts(other.spread()).get(name)
        return chart_values.version_of(subchart) if subchart else None
    given = chart_values.flat_values(other.spread(), *((inputs.values, inputs.set) if inputs else ()))
    # An image's tag is often pinned to a digest.
    return given.get(name, "").partition("@sha256:")[0]
