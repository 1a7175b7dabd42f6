"""A chart in a Helm repository."""

import re
from dataclasses import replace
from urllib.parse import unquote, urljoin, urlsplit

from driftcheck.errors import CheckError, NotFoundError
from driftcheck.helm import settings as helm_settings
from driftcheck.runtime.access import Access, basic, origin, without_user, written_in
from driftcheck.runtime.cache import digest
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.http import CHART_TYPES
from driftcheck.sources.chart_repository import ChartRepository
from driftcheck.sources.content import Content
from driftcheck.sources.oci import OciChart
from driftcheck.sources.one_file import from_bytes
from driftcheck.sources.source import Published


class HelmChart(ChartRepository):
    prefix = "helm:"
    form = "helm:https://HOST/PATH/CHART[@VERSION]"
    location_pattern = r"(https?://[^/\s]+/([^?]*/)?|\w[\w.-]*/)[^/?]+(\?.*)?"

    def _fetch(self, runtime: Runtime, app_version: str | None) -> Content:
        base, access, entries = self._index(runtime)
        by_version = {entry["version"]: entry for entry in reversed(entries)}
        version = self._choose_version(list(by_version), app_version, lambda text: by_version[text].get("appVersion"))
        entry = by_version[version]
        if entry["url"].startswith("oci://"):
            address = OciChart.parse(entry["url"])
            content = replace(address, version=address.version or version, selector=self.selector).fetch(runtime)
            return replace(content, version=version)
        promised = entry.get("digest", "").lower().removeprefix("sha256:")
        expected = f"sha256:{promised}" if re.fullmatch(r"[0-9a-f]{64}", promised) else None
        data = runtime.http.download(_resolve(base, entry["url"]), access, expected, CHART_TYPES)
        content = from_bytes(runtime, f"{self.name}-{version}.tgz", data, self.selector)
        if content.read_chart is None and not self.selector:
            raise CheckError(f"the download for version {version} is not a chart. Tell the repository's publisher.")
        return replace(content, version=version)

    def _published(self, runtime: Runtime) -> list[Published]:
        return [Published(entry["version"], entry.get("appVersion")) for entry in self._index(runtime)[2]]

    def _index(self, runtime: Runtime) -> tuple[str, Access, list[dict[str, str]]]:
        address, mark, query = self.location.partition("?")
        repository, _, chart = address.rpartition("/")
        base, access = _repository(repository + mark + query)
        data = runtime.http.download(_resolve(base, "index.yaml"), access)

        def read() -> list[dict[str, str]]:
            from driftcheck.helm import index as helm_index

            return helm_index.entries(data, unquote(chart))

        return (
            base,
            access,
            runtime.memo.once(
                ("index", base, chart), lambda: runtime.cache.derived(["index", digest(data), chart], read)
            ),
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
