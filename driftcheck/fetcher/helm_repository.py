"""Fetch a chart from a Helm repository."""

import re
from dataclasses import replace
from urllib.parse import unquote, urljoin, urlsplit

from driftcheck.errors import CheckError, NotFoundError
from driftcheck.fetcher.chart_repository import ChartRepository
from driftcheck.fetcher.content import FetchedContent
from driftcheck.fetcher.oci import OciChart
from driftcheck.fetcher.one_file import content_from_bytes
from driftcheck.fetcher.source import PublishedVersion
from driftcheck.helm import settings as helm_settings
from driftcheck.runtime.access import Access, access_from_url, basic_auth, url_origin, without_user
from driftcheck.runtime.cache import digest
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.http import CHART_TYPES
from driftcheck.runtime.mirrors import find_mirrored


class HelmChart(ChartRepository):
    """The source `helm:https://HOST/PATH/CHART[@VERSION]`: a chart in a Helm repository."""

    prefix = "helm:"
    form = "helm:https://HOST/PATH/CHART[@VERSION]"
    location_pattern = r"(https?://[^/\s]+/([^?]*/)?|\w[\w.-]*/)[^/?]+(\?.*)?"

    def _fetch(self, runtime: Runtime, app_version: str | None) -> FetchedContent:
        base, access, entries = self._read_index(runtime)
        by_version = {entry["version"]: entry for entry in reversed(entries)}
        version = self._choose_version(list(by_version), app_version, lambda text: by_version[text].get("appVersion"))
        entry = by_version[version]
        if entry["url"].startswith("oci://"):
            address = OciChart.parse(entry["url"])
            content = replace(address, version=address.version or version, selector=self.selector).fetch(runtime)
            return replace(content, version=version)
        promised = entry.get("digest", "").lower().removeprefix("sha256:")
        expected = f"sha256:{promised}" if re.fullmatch(r"[0-9a-f]{64}", promised) else None
        url = _join_url(base, entry["url"])
        # An index can name its archives by their full address, and a copied one still names the original's.
        if (mirrored := find_mirrored(runtime.mirrors, url)) and not mirrored.startswith("oci://"):
            is_from_mirror = any(base.startswith(each.replacement.rstrip("/")) for each in runtime.mirrors)
            is_same_server = is_from_mirror and url_origin(mirrored) == url_origin(base)
            url, access = mirrored, access if is_same_server else access_from_url(mirrored)
        data = runtime.http.download(url, access, expected, CHART_TYPES)
        content = content_from_bytes(runtime, f"{self.name}-{version}.tgz", data, self.selector)
        if content.read_chart is None and not self.selector:
            raise CheckError(f"the download for version {version} is not a chart. Tell the repository's publisher.")
        return replace(content, version=version)

    def _list_versions(self, runtime: Runtime) -> list[PublishedVersion]:
        return [PublishedVersion(entry["version"], entry.get("appVersion")) for entry in self._read_index(runtime)[2]]

    def _address(self) -> str:
        """Return the chart's URL, also where it is written with the name that helm knows its repository by."""
        if "://" in self.location:
            return self.location
        repository, _, chart = self.location.rpartition("/")
        return f"{_find_repository(repository)[0].partition('?')[0].rstrip('/')}/{chart}"

    def _read_index(self, runtime: Runtime) -> tuple[str, Access, list[dict[str, str]]]:
        """Download index.yaml. Return the repository's URL, its credentials, and the chart's entries."""
        address, mark, query = self.location.partition("?")
        repository, _, chart = address.rpartition("/")
        base, access = _find_repository(repository + mark + query)
        data = runtime.http.download(_join_url(base, "index.yaml"), access)

        def read() -> list[dict[str, str]]:
            from driftcheck.helm import index as helm_index  # noqa: PLC0415

            return helm_index.read_entries(data, unquote(chart))

        entries = runtime.memo.once(
            ("index", base, chart), lambda: runtime.cache.get_or_compute(["index", digest(data), chart], read)
        )
        return base, access, entries


def _find_repository(written: str) -> tuple[str, Access]:
    """Return the URL for a repository's name or address, with the credentials and certificates that helm has for it."""
    for stored in helm_settings.read_repositories():
        url = stored.get("url", "")
        if url and (stored.get("name") == written or without_user(url).rstrip("/") == written.rstrip("/")):
            return url, Access(
                url,
                basic_auth(stored["username"], stored.get("password", ""))
                if "username" in stored
                else access_from_url(url).authorization,
                stored.get("pass_credentials_all") == "true",
                stored.get("caFile"),
                (stored["certFile"], stored.get("keyFile", stored["certFile"])) if "certFile" in stored else None,
                stored.get("insecure_skip_tls_verify") == "true",
            )
    if "://" not in written:
        raise NotFoundError(f"helm knows no repository named {written}. Give its URL, or run helm repo add.")
    return written, access_from_url(written)


def _join_url(base: str, url: str) -> str:
    """Resolve a URL against the repository's. Unlike urljoin alone, this keeps its last segment and its query."""
    if url_origin(url)[0]:
        return url
    parts = urlsplit(base)
    joined = urljoin(parts._replace(path=parts.path.rstrip("/") + "/", query="").geturl(), url)
    return urlsplit(joined)._replace(query=parts.query).geturl() if parts.query else joined
