"""Plain manifests in a registry, as `flux push artifact` leaves them. Only a pin can name them."""

from dataclasses import replace

from driftcheck.errors import CheckError
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.programs import ProgramError
from driftcheck.sources.content import Content
from driftcheck.sources.oci import OciChart
from driftcheck.sources.one_file import from_bytes


class OciManifests(OciChart):
    def _pulled(self, runtime: Runtime, version: str) -> Content:
        sign = "@" if version.startswith("sha256:") else ":"
        image = f"{self.location.removeprefix('oci://')}{sign}{version.replace('+', '_')}"

        def pull() -> bytes:
            try:
                return runtime.programs.run("crane", ["export", "--", image, "-"], environment=self._logins(runtime))
            except ProgramError as error:
                raise CheckError(f"it cannot be pulled: {error}. Check the address and the tag.") from None

        data = self._remembered(runtime, f"manifests {version}", pull)
        return replace(from_bytes(runtime, f"{self.name}.tar", data, self.selector), version=version)
