"""A file or archive at a URL."""

from urllib.parse import unquote, urlsplit

from driftcheck.fetch.content import Content, from_bytes
from driftcheck.fetch.source import Source
from driftcheck.net import http
from driftcheck.net.access import written_in
from driftcheck.net.session import Session


def fetch(session: Session, source: Source, app_version: str | None) -> Content:
    data = http.download(session, source.location, written_in(source.location))
    name = unquote(urlsplit(source.location).path.rpartition("/")[2]) or "download"
    return from_bytes(session, source, name, data, source.selector)
