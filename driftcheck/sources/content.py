"""What a source gave, and what that content is: a chart, a kustomization, or plain files."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

from driftcheck.errors import CheckError
from driftcheck.runtime.cache import Cache, digest
from driftcheck.runtime.files import Budget, Files

CHART_FILES = ("Chart.yaml", "requirements.yaml")


class Chart(NamedTuple):
    """From Chart.yaml."""

    name: str
    version: str | None
    app_version: str | None
    links: list[str]
    dependencies: list[dict[str, str]]


@dataclass(frozen=True)
class Content:
    digest: str
    key: str
    """Equal only where the files, with their names, are."""
    files: Callable[[], Files]
    """Unpacks on first use, which a cached result spares."""
    read_chart: Callable[[], Chart] | None = None
    """Set for a chart. Helm can start before Chart.yaml is parsed."""
    archive: bytes | None = None
    """The chart as it was published, for helm to load."""
    version: str | None = None
    root: str | None = None
    """The directory on disk that the files' names start at."""
    is_traceable: bool = True
    """False where a tool printed the files, so that their lines are in no one's text."""
    hint: str = ""
    """What to try if there are no CRDs in it."""
    release: str | None = None
    """The tag, where the content is a project's release."""
    origin: str = ""
    """The source's text, for errors."""

    @cached_property
    def chart(self) -> Chart | None:
        try:
            return self.read_chart() if self.read_chart else None
        except CheckError as error:
            if not self.origin:
                raise
            raise CheckError(f"{self.origin}: {error}") from None

    def spread(self) -> Files:
        """The files, with the archives among them unpacked."""
        return dict(self._spread)

    @cached_property
    def _spread(self) -> Files:
        from driftcheck.runtime import archives

        if self.chart:
            return archives.with_subcharts(self.files(), Budget())
        return dict(archives.unpacked(self.files(), Budget()))

    @property
    def label(self) -> str | None:
        """The version that a report shows."""
        return self.version or (self.chart.version if self.chart else None)

    @property
    def app_version(self) -> str | None:
        """What the other side is matched to. A release stands for its own app version."""
        return self.chart.app_version if self.chart else self.release


def chart_of(cache: Cache, files: Files) -> Chart:
    def read() -> Chart:
        from driftcheck.helm.chart_yaml import read_chart_yaml

        return Chart(*read_chart_yaml(files))

    key = ["chart", [digest(files.get(name, b"")) for name in CHART_FILES]]
    return Chart(*cache.derived(key, read))


def from_files(cache: Cache, files: Files, **details: Any) -> Content:
    checksum = hashlib.sha256()
    for name, data in sorted(files.items()):
        checksum.update(f"{len(name)}:{name}{len(data)}:".encode())
        checksum.update(data)
    chart = partial(chart_of, cache, files) if "Chart.yaml" in files else None
    return Content(f"sha256:{checksum.hexdigest()}", checksum.hexdigest(), lambda: files, chart, **details)
