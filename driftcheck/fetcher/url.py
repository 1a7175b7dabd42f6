"""Fetch a file or archive from a URL."""

from typing import Self
from urllib.parse import unquote, urlsplit

from driftcheck.fetcher import placeholders
from driftcheck.fetcher.content import FetchedContent
from driftcheck.fetcher.one_file import content_from_bytes
from driftcheck.fetcher.source import Source
from driftcheck.runtime.access import access_from_url, url_origin
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.http import CHART_TYPES


class Url(Source):
    """The source `https://HOST/PATH`: one file or archive."""

    form = "https://HOST/PATH"
    location_pattern = r"https?://[^/\s]+.*"

    @classmethod
    def _split(cls, text: str, signs: str = "") -> Self:
        address, _, selector = text.partition("#")
        url_origin(placeholders.fill_dummy(address))
        return cls(address, None, selector or None)

    def _fetch(self, runtime: Runtime, app_version: str | None) -> FetchedContent:
        name = unquote(urlsplit(self.location).path.rpartition("/")[2]) or "download"
        accept = CHART_TYPES if name.endswith(".tgz") else None
        data = runtime.http.download(self.location, access_from_url(self.location), accept=accept)
        return content_from_bytes(runtime, name, data, self.selector)
