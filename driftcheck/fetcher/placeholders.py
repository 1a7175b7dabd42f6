"""Fill in the parts of a source's text that stand for something of the other side, such as {version}."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from driftcheck.errors import CheckError
from driftcheck.fetcher.content import FetchedContent

if TYPE_CHECKING:
    from driftcheck.helm.render import RenderInputs

_PLACEHOLDER = re.compile(r"\{(version|app_version|chart_version|(?:values|dependency)\.[\w.-]+)\}")
_LACKS = {
    "values": "the chart has no such value, or it is empty",
    "dependency": "the chart has no such dependency",
}


def has_any(text: str | None) -> bool:
    """Return whether the text has a placeholder."""
    return _PLACEHOLDER.search(text or "") is not None


def names_app_version(text: str) -> bool:
    """Return whether the text has a placeholder for the chart's appVersion."""
    return "{version}" in text or "{app_version}" in text


def fill_dummy(text: str, filler: str = "1") -> str:
    """Put `filler` in each placeholder's place, so that the rest can be validated."""
    return _PLACEHOLDER.sub(filler, text)


def fill(
    text: str, source: str, other: FetchedContent | None, app_version: str | None, inputs: RenderInputs | None
) -> str:
    """Replace each placeholder with its value from the other side, or raise CheckError. `source` is for the error."""

    def value(placeholder: re.Match[str]) -> str:
        kind, _, name = placeholder[1].partition(".")
        found = _chart_value(kind, name, other, inputs) if name else _version_value(kind, other, app_version)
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


def _version_value(name: str, other: FetchedContent | None, app_version: str | None) -> str | None:
    """Return the value of {version}, {app_version} or {chart_version}."""
    if name == "chart_version":
        return other.label if other and other.chart else None
    return app_version.removeprefix("v") if app_version and name == "version" else app_version


def _chart_value(kind: str, name: str, other: FetchedContent | None, inputs: RenderInputs | None) -> str | None:
    """Return the value of {values.KEY} or {dependency.NAME}, from the chart on the other side."""
    from driftcheck.helm import chart_values, chart_yaml  # noqa: PLC0415

    if other is None or other.chart is None:
        return None
    if kind == "dependency":
        subchart = chart_values.find_subcharts(other.unpacked_files()).get(name.removesuffix(".app_version"))
        if not subchart:
            return None
        chart = chart_yaml.read_chart_yaml(subchart)
        return chart.app_version if name.endswith(".app_version") else chart.version
    given = chart_values.effective_values(other.unpacked_files(), *((inputs.values, inputs.set) if inputs else ()))
    # An image's tag is often pinned to a digest.
    return given.get(name, "").partition("@sha256:")[0]
