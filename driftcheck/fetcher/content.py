"""What fetching a source gives: a chart, the build of a kustomization, or plain files."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from driftcheck.errors import CheckError
from driftcheck.helm.chart_metadata import ChartMetadata
from driftcheck.runtime.cache import Cache, digest
from driftcheck.runtime.files import Files, SizeBudget

CHART_FILES = ("Chart.yaml", "requirements.yaml")


@dataclass(frozen=True)
class FetchedContent:
    """The files that a source gave, with their digest, their version and, for a chart, its metadata."""

    digest: str
    key: str
    """Equal only where the files, with their names, are."""
    files: Callable[[], Files]
    """Unpacks on first use, which a cached result spares."""
    read_chart: Callable[[], ChartMetadata] | None = None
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
    commit: str | None = None
    """Where the content was read from a git repository."""
    origin: str = ""
    """The source's text, for errors."""

    @cached_property
    def chart(self) -> ChartMetadata | None:
        """The chart's metadata, or None if this is not a chart."""
        try:
            return self.read_chart() if self.read_chart else None
        except CheckError as error:
            if not self.origin:
                raise
            raise CheckError(f"{self.origin}: {error}") from None

    def unpacked_files(self) -> Files:
        """Return the files, with the archives among them unpacked."""
        return dict(self._unpacked)

    @cached_property
    def _unpacked(self) -> Files:
        from driftcheck.runtime import archives  # noqa: PLC0415

        if self.chart:
            return archives.unpack_subcharts(self.files(), SizeBudget())
        return dict(archives.expand_archives(self.files(), SizeBudget()))

    @property
    def label(self) -> str | None:
        """The version that a report shows."""
        return self.version or (self.chart.version if self.chart else None)

    @property
    def app_version(self) -> str | None:
        """The version that the other side is matched to: a chart's appVersion, or a release's tag."""
        return self.chart.app_version if self.chart else self.release


def read_chart_metadata(cache: Cache, files: Files) -> ChartMetadata:
    """Read a chart's metadata from its files, through the cache."""

    def read() -> ChartMetadata:
        from driftcheck.helm.chart_yaml import read_chart_yaml  # noqa: PLC0415

        return read_chart_yaml(files)

    key = ["chart", [digest(files.get(name, b"")) for name in CHART_FILES]]
    return ChartMetadata(*cache.get_or_compute(key, read))


def content_from_files(cache: Cache, files: Files, **details: Any) -> FetchedContent:
    """Wrap files as content, with a digest of their names and bytes. `details` sets its other fields."""
    checksum = hashlib.sha256()
    for name, data in sorted(files.items()):
        checksum.update(f"{len(name)}:{name}{len(data)}:".encode())
        checksum.update(data)
    chart = partial(read_chart_metadata, cache, files) if "Chart.yaml" in files else None
    return FetchedContent(f"sha256:{checksum.hexdigest()}", checksum.hexdigest(), lambda: files, chart, **details)
