"""Helm's own YAML files, read as text so that an unquoted `appVersion: 1.10` stays 1.10."""

from typing import Any

from driftcheck.crd import yaml_values
from driftcheck.errors import CheckError
from driftcheck.runtime.files import Files
from driftcheck.values import decode


def read_as_text(name: str, data: bytes) -> dict[str, Any]:
    try:
        value = yaml_values.parse(decode(data), resolve=str).value
    except yaml_values.YamlError as error:
        raise CheckError(f"{name}:{error.line + 1} cannot be read as YAML: {error}. Mend the file.") from None
    return value if isinstance(value, dict) else {}


def texts(mapping: Any) -> dict[str, str]:
    """The entries of a mapping that are text and not null."""
    items = mapping.items() if isinstance(mapping, dict) else ()
    return {key: value for key, value in items if isinstance(value, str) and value not in ("", "null", "~")}


def listed(mapping: dict[str, Any], key: str) -> list[Any]:
    value = mapping.get(key)
    return value if isinstance(value, list) else []


def read_chart_yaml(files: Files) -> tuple[str, str | None, str | None, list[str], list[dict[str, str]]]:
    chart = read_as_text("Chart.yaml", files["Chart.yaml"])
    requirements = read_as_text("requirements.yaml", files.get("requirements.yaml", b""))
    fields = texts(chart)
    links = [link for link in (*listed(chart, "sources"), fields.get("home")) if isinstance(link, str)]
    dependencies = [texts(item) for item in listed(chart, "dependencies") or listed(requirements, "dependencies")]
    return fields.get("name", "chart"), fields.get("version"), fields.get("appVersion"), links, dependencies
