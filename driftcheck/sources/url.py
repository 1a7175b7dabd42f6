"""A file or archive at a URL."""

from typing import Self
from urllib.parse import unquote, urlsplit

from driftcheck.runtime.access import origin, written_in
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.http import CHART_TYPES
from driftcheck.sources import placeholders
from driftcheck.sources.content import Content
from driftcheck.sources.one_file import from_bytes
from driftcheck.sources.source import Source


class Url(Source):
    form = "https://HOST/PATH"
    location_pattern = r"https?://[^/\s]+.*"

    @classmethod
    def _split(cls, text: str, signs: str = "") -> Self:
        address, _, selector = text.partition("#")
        origin(placeholders.blanked(address))
        return cls(address, None, selector or None)

    def _fetch(self, runtime: Runtime, app_version: str | None) -> Content:
        name = unquote(urlsplit(self.location).path.rpartition("/")[2]) or "download"
        accept = CHART_TYPES if name.endswith(".tgz") else None
        data = runtime.http.download(self.location, written_in(self.location), accept=accept)
        return from_bytes(runtime, name, data, self.selector)
