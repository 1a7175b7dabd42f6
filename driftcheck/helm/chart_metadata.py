"""The type for what a Chart.yaml says. It is apart from its reader, which a cached run need not import."""

from typing import NamedTuple


class ChartMetadata(NamedTuple):
    """What a chart's Chart.yaml says."""

    name: str
    version: str | None
    app_version: str | None
    links: list[str]
    dependencies: list[dict[str, str]]
