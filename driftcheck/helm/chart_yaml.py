"""Read Helm's own YAML files with every scalar as text, so that an unquoted `appVersion: 1.10` stays 1.10."""

from typing import Any

from driftcheck.errors import CheckError
from driftcheck.helm.chart_metadata import ChartMetadata
from driftcheck.normalizer import yaml_values
from driftcheck.runtime.files import Files
from driftcheck.values import decode, list_at


def read_as_text(name: str, data: bytes) -> dict[str, Any]:
    """Parse a YAML mapping, keeping every scalar as text. Any other document gives an empty mapping."""
    try:
        value = yaml_values.parse(decode(data), resolve=str).value
    except yaml_values.YamlError as error:
        raise CheckError(f"{name}:{error.line + 1} cannot be read as YAML: {error}. Mend the file.") from None
    return value if isinstance(value, dict) else {}


def text_entries(mapping: Any) -> dict[str, str]:
    """Return the entries of a mapping that are text, and are not empty or null."""
    items = mapping.items() if isinstance(mapping, dict) else ()
    return {key: value for key, value in items if isinstance(value, str) and value not in ("", "null", "~")}


def read_chart_yaml(files: Files) -> ChartMetadata:
    """Return a chart's name, version, appVersion, links and dependencies, from Chart.yaml and requirements.yaml."""
    chart = read_as_text("Chart.yaml", files["Chart.yaml"])
    requirements = read_as_text("requirements.yaml", files.get("requirements.yaml", b""))
    fields = text_entries(chart)
    links = [link for link in (*list_at(chart, "sources"), fields.get("home")) if isinstance(link, str)]
    listed = list_at(chart, "dependencies") or list_at(requirements, "dependencies")
    dependencies = [text_entries(item) for item in listed]
    name = fields.get("name", "chart")
    return ChartMetadata(name, fields.get("version"), fields.get("appVersion"), links, dependencies)
