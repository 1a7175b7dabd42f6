"""Fetch a chart from an OCI registry. helm pulls it; crane lists the tags, since helm hides those such as v1.2.3."""

import json
import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Self

from driftcheck import versions
from driftcheck.errors import CheckError
from driftcheck.fetcher.chart_repository import ChartRepository
from driftcheck.fetcher.content import FetchedContent
from driftcheck.fetcher.one_file import content_from_bytes
from driftcheck.fetcher.source import PublishedVersion
from driftcheck.helm import settings as helm_settings
from driftcheck.runtime.access import is_loopback
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.files import read_file
from driftcheck.runtime.http import OfflineError
from driftcheck.runtime.programs import ProgramError
from driftcheck.runtime.workspace import Workspace

_ADVICE = "Check the address and version; for a private registry, run helm registry login."


class OciChart(ChartRepository):
    """The source `oci://HOST/PATH/CHART[@VERSION]`: a chart in an OCI registry."""

    form = "oci://HOST/PATH/CHART[@VERSION]"
    location_pattern = r"oci://[^/@\s]+(/\w[\w.-]*)+"

    @classmethod
    def _split(cls, text: str, signs: str = "@:") -> Self:
        return super()._split(text, signs)

    def pinned_to(self, content: FetchedContent) -> Self:
        """Return the source at the version that was fetched, unless it already names a digest."""
        return self if _has_digest(self.version or "") else super().pinned_to(content)

    def _fetch(self, runtime: Runtime, app_version: str | None) -> FetchedContent:
        written = (self.version or "").replace("_", "+")
        # A tag that is named is pulled without a listing, which some registries refuse.
        if _has_digest(written) or versions.parse(written):
            try:
                return self._pull(runtime, written)
            except CheckError:
                if _has_digest(written) or (versions.is_exact(written) and not self.is_range):
                    raise
        known = [item.version for item in self._list_versions(runtime)]
        chosen = self.at(written or None)._choose_version(known, app_version, partial(self._read_app_version, runtime))
        return self._pull(runtime, chosen)

    def _list_versions(self, runtime: Runtime) -> list[PublishedVersion]:
        def tags() -> bytes:
            try:
                return self._run_crane(runtime, "ls", self.location.removeprefix("oci://"))
            except ProgramError as error:
                raise CheckError(f"its tags cannot be listed: {error}. {_ADVICE}") from None

        listing = self._fetch_or_cached(runtime, "tags", tags)
        found = listing.decode(errors="replace").replace("_", "+").split()
        return list(map(PublishedVersion, versions.drop_build_ids(found)))

    def _read_app_version(self, runtime: Runtime, version: str) -> str | None:
        """Pull the chart at a version to read its appVersion, which tags do not carry."""
        chart = replace(self, selector=None)._pull(runtime, version).chart
        return chart.app_version if chart else None

    def _pull(self, runtime: Runtime, version: str) -> FetchedContent:
        """Pull one version, by tag or by digest."""

        def pull() -> bytes:
            is_digest = _has_digest(version)
            # Given both a tag and a digest, helm checks that they agree.
            sign = "@" if version.startswith("sha256:") else ":"
            complaints = []
            for tag in [version] if is_digest else versions.spellings(version):
                # A registry on loopback may have no certificate.
                for flags in ([], ["--plain-http"]) if is_loopback(self.location) else ([],):
                    directory = runtime.workspace.scratch()
                    address = [f"{self.location}{sign}{tag}"] if is_digest else [self.location, f"--version={tag}"]
                    try:
                        runtime.programs.run("helm", ["pull", *address, f"--destination={directory}", *flags])
                        return read_file(next(directory.iterdir()))
                    except ProgramError as error:
                        complaint = error
                complaints.append(complaint)
            raise CheckError(f"helm could not pull it: {complaints[0]}. {_ADVICE}")

        archive = self._fetch_or_cached(runtime, version, pull)
        content = content_from_bytes(runtime, f"{self.name}.tgz", archive, self.selector)
        return content if content.chart else replace(content, version=version)

    def _fetch_or_cached(self, runtime: Runtime, what: str, compute: Callable[[], bytes]) -> bytes:
        """Call `compute` once in a run, and cache its answer. Tags move, so the cached answer serves only --offline."""
        key = ("oci", self.location, what)

        def answer() -> bytes:
            if not runtime.offline:
                runtime.cache.put(key, data := compute())
                return data
            if (saved := runtime.cache.get(key)) is None:
                raise OfflineError(f"{self.location} ({what})")
            return saved

        return runtime.memo.once(key, answer)

    def _run_crane(self, runtime: Runtime, verb: str, *operands: str) -> bytes:
        """Run a command of crane's with helm's login, and return its output."""
        environment = self._login_environment(runtime.workspace)
        return runtime.programs.run("crane", [verb, "--", *operands], environment=environment)

    def _login_environment(self, workspace: Workspace) -> dict[str, str]:
        """Return the environment that gives crane helm's login for this registry, if helm has one.

        crane reads only Docker's logins. helm's own comes first, as it does for helm.
        """
        path = helm_settings.config_path("HELM_REGISTRY_CONFIG", "registry", "config.json")
        host = self.location.split("/")[2]
        try:
            config = json.loads(read_file(path))
            names = (name for key in ("auths", "credHelpers") for name in config.get(key) or ())
            hosts = {re.sub(r"^https?://(index\.)?|/.*", "", name) for name in names}
        except (CheckError, ValueError, AttributeError, TypeError):
            return {}
        if host.removeprefix("registry-1.") not in hosts:
            return {}
        directory = workspace.scratch()
        (directory / "config.json").write_text(json.dumps(config))
        return {"DOCKER_CONFIG": str(directory)}


def _has_digest(version: str) -> bool:
    return re.match(r"([^@]+@)?sha256:", version) is not None
