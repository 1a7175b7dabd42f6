"""Read a chart's subcharts and values, to find the versions that they name."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from driftcheck.helm.chart_yaml import read_as_text, read_chart_yaml
from driftcheck.runtime.files import Files, files_below


def find_subcharts(files: Files) -> dict[str, Files]:
    """Return each subchart's files, by name and by alias. `files` must have its archives unpacked."""
    folders = (name.removesuffix("Chart.yaml") for name in files if re.fullmatch(r"charts/[^/]+/Chart\.yaml", name))
    charts = [files_below(files, folder) for folder in folders]
    found = {read_chart_yaml(chart).name: chart for chart in charts}
    aliased = (item for item in read_chart_yaml(files).dependencies if "alias" in item)
    aliases = {item["alias"]: found[item["name"]] for item in aliased if item.get("name") in found}
    return found | aliases


def read_own_values(files: Files) -> dict[str, str]:
    """Return the non-empty scalars in the chart's own values.yaml as text, by dotted key."""
    return _drop_unset(_flatten(read_as_text("values.yaml", files.get("values.yaml", b""))))


def effective_values(files: Files, given: Iterable[bytes] = (), settings: Iterable[str] = ()) -> dict[str, str]:
    """Return the non-empty scalar values that a render sees, as text, by dotted key.

    A later source wins: the subcharts' defaults, the chart's, values files, and then --set.
    """
    subcharts = find_subcharts(files).items()
    values = {f"{name}.{key}": value for name, inner in subcharts for key, value in effective_values(inner).items()}
    for data in (files.get("values.yaml", b""), *given):
        values.update(_flatten(read_as_text("values.yaml", data)))
    for setting in settings:
        values.update(re.findall(r"(?:^|(?<!\\),)([\w.-]+)=([^,]*)", setting))
    return _drop_unset(values.items())


def _drop_unset(values: Iterable[tuple[str, str]]) -> dict[str, str]:
    return {key: value for key, value in values if value not in ("", "null", "~")}


def _flatten(mapping: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Yield each scalar of a nested mapping with its dotted key."""
    for key, value in mapping.items():
        if isinstance(value, str):
            yield key, value
        elif isinstance(value, dict):
            yield from ((f"{key}.{inner}", text) for inner, text in _flatten(value))
