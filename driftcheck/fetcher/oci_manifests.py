"""Fetch plain manifests from an OCI registry, as `flux push artifact` leaves them."""

from dataclasses import replace

from driftcheck.errors import CheckError
from driftcheck.fetcher.content import FetchedContent
from driftcheck.fetcher.oci import OciChart
from driftcheck.fetcher.one_file import content_from_bytes
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.programs import ProgramError


class OciManifests(OciChart):
    """An OCI artifact that holds manifests, not a chart. Only a pin can name one."""

    def _pull(self, runtime: Runtime, version: str) -> FetchedContent:
        sign = "@" if version.startswith("sha256:") else ":"
        image = f"{self.location.removeprefix('oci://')}{sign}{version.replace('+', '_')}"

        def pull() -> bytes:
            try:
                return self._run_crane(runtime, "export", image, "-")
            except ProgramError as error:
                raise CheckError(f"it cannot be pulled: {error}. Check the address and the tag.") from None

        data = self._fetch_or_cached(runtime, f"manifests {version}", pull)
        return replace(content_from_bytes(runtime, f"{self.name}.tar", data, self.selector), version=version)


class OciArtifact(OciManifests):
    """An Application's `oci://` source, which can hold a chart or manifests."""

    def _pull(self, runtime: Runtime, version: str) -> FetchedContent:
        """Pull the artifact as a chart or, failing that, as plain manifests."""
        try:
            return OciChart._pull(replace(self, selector=None), runtime, version)
        except CheckError as error:
            try:
                return super()._pull(runtime, version)
            except CheckError:
                raise error from None
