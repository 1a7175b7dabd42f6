"""A chart in a Helm repository."""

import re
from collections.abc import Callable
from dataclasses import replace
from urllib.parse import unquote, urljoin, urlsplit

from driftcheck import versions
from driftcheck.errors import CheckError, NotFoundError, listing
from driftcheck.fetch import helm_settings, sources
from driftcheck.fetch.content import Content, from_bytes
from driftcheck.fetch.source import Source, parse_source
from driftcheck.fetch.sources import Published
from driftcheck.net import http
from driftcheck.net.access import Access, basic, origin, without_user, written_in
from driftcheck.net.cache import digest
from driftcheck.net.session import Session


def fetch(session: Session, source: Source, app_version: str | None) -> Content:
    base, access, entries = _index(session, source)
    by_version = {entry["version"]: entry for entry in reversed(entries)}
    version = choose_version(
        list(by_version), source.version, app_version, lambda text: by_version[text].get("appVersion")
    )
    entry = by_version[version]
    if entry["url"].startswith("oci://"):
        address = parse_source(entry["url"])
        content = sources.fetch(session, address._replace(version=address.version or version, selector=source.selector))
        return replace(content, source=source, version=version)
    promised = entry.get("digest", "").lower().removeprefix("sha256:")
    expected = f"sha256:{promised}" if re.fullmatch(r"[0-9a-f]{64}", promised) else None
    data = http.download(session, _resolve(base, entry["url"]), access, expected)
    content = from_bytes(session, source, f"{source.name}-{version}.tgz", data, source.selector)
    if content.read_chart is None and not source.selector:
        raise CheckError(f"the download for version {version} is not a chart. Tell the repository's publisher.")
    return replace(content, version=version)


def published(session: Session, source: Source) -> list[Published]:
    return [Published(entry["version"], entry.get("appVersion")) for entry in _index(session, source)[2]]


def choose_version(
    known: list[str], wanted: str | None, app_version: str | None, app_version_of: Callable[[str], str | None]
) -> str:
    """An exact version never falls back to a neighbour, as it can in helm. A range takes its newest."""
    if wanted:
        exact = [text for text in versions.spellings(wanted) if text in known]
        is_range = not exact and re.search(r"[<>=~^*|]|\.[xX]\b", wanted)
        found, sought = (versions.in_range(known, wanted) if is_range else exact), f"version {wanted}"
    elif app_version:
        ordered = dict.fromkeys([*versions.newest_first(known), *versions.newest_first(known, prereleases=True)])
        first = next((text for text in ordered if app_version_of(text) in versions.spellings(app_version)), None)
        found, sought = [first] if first else [], f"version with the appVersion {app_version}"
    else:
        found, sought = versions.newest_first(known), "stable version"
    if not found:
        raise NotFoundError(
            f"the chart has no {sought}. Choose one with @VERSION; the newest are: "
            f"{listing(versions.newest_first(known, prereleases=True))}."
        )
    return found[0]


def _index(session: Session, source: Source) -> tuple[str, Access, list[dict[str, str]]]:
    address, mark, query = source.location.partition("?")
    repository, _, chart = address.rpartition("/")
    base, access = _repository(repository + mark + query)
    data = http.download(session, _resolve(base, "index.yaml"), access)

    def read() -> list[dict[str, str]]:
        from driftcheck.fetch import helm_index

        return helm_index.entries(data, unquote(chart))

    return (
        base,
        access,
        session.once(("index", base, chart), lambda: session.cache.derived(["index", digest(data), chart], read)),
    )


def _repository(written: str) -> tuple[str, Access]:
    """A repository's URL, with the credentials and certificates that helm has for it."""
    for stored in helm_settings.repositories():
        url = stored.get("url", "")
        if url and (stored.get("name") == written or without_user(url).rstrip("/") == written.rstrip("/")):
            return url, Access(
                url,
                basic(stored["username"], stored.get("password", ""))
                if "username" in stored
                else written_in(url).authorization,
                stored.get("pass_credentials_all") == "true",
                stored.get("caFile"),
                (stored["certFile"], stored.get("keyFile", stored["certFile"])) if "certFile" in stored else None,
                stored.get("insecure_skip_tls_verify") == "true",
            )
    if "://" not in written:
        raise NotFoundError(f"helm knows no repository named {written}. Give its URL, or run helm repo add.")
    return written, written_in(written)


def _resolve(base: str, url: str) -> str:
    """Unlike urljoin alone, keep the repository's last segment and its query."""
    if origin(url)[0]:
        return url
    parts = urlsplit(base)
    joined = urljoin(parts._replace(path=parts.path.rstrip("/") + "/", query="").geturl(), url)
    return urlsplit(joined)._replace(query=parts.query).geturl() if parts.query else joined
