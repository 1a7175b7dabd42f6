"""A chart's subcharts and values, for the versions that they name."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from driftcheck.helm.chart_yaml import read_as_text, read_chart_yaml
from driftcheck.runtime.files import Files


def version_of(chart: Files) -> str | None:
    return read_chart_yaml(chart)[1]


def subcharts(files: Files) -> dict[str, Files]:
    """By alias, and by name. The files are those of a chart with its archives unpacked."""
    folders = (name.removesuffix("Chart.yaml") for name in files if re.fullmatch(r"charts/[^/]+/Chart\.yaml", name))
    charts = [
        {name.removeprefix(folder): data for name, data in files.items() if name.startswith(folder)}
        for folder in folders
    ]
    found = {read_chart_yaml(chart)[0]: chart for chart in charts}
    aliases = {
        item["alias"]: found[item["name"]]
        for item in read_chart_yaml(files)[4]
        if "alias" in item and item.get("name") in found
    }
    return found | aliases


def own_values(files: Files) -> dict[str, str]:
    """The values in its values.yaml that are text, by dotted key."""
    return _set_ones(_flat(read_as_text("values.yaml", files.get("values.yaml", b""))))


def flat_values(files: Files, given: Iterable[bytes] = (), settings: Iterable[str] = ()) -> dict[str, str]:
    """The same of all that applies: the subcharts' defaults, the chart's, values files, and then --set."""
    values = {
        f"{name}.{key}": value for name, inner in subcharts(files).items() for key, value in flat_values(inner).items()
    }
    for data in (files.get("values.yaml", b""), *given):
        values.update(_flat(read_as_text("values.yaml", data)))
    for setting in settings:
        values.update(re.findall(r"(?:^|(?<!\\),)([\w.-]+)=([^,]*)", setting))
    return _set_ones(values.items())


def _set_ones(values: Iterable[tuple[str, str]]) -> dict[str, str]:
    return {key: value for key, value in values if value not in ("", "null", "~")}


def _flat(mapping: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for key, value in mapping.items():
        if isinstance(value, str):
            yield key, value
        elif isinstance(value, dict):
            yield from ((f"{key}.{inner}", text) for inner, text in _flat(value))
