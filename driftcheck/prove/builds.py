"""Choose the kube-apiserver binary that stands in for a version of Kubernetes."""

import contextlib
import os
import shutil
from typing import NamedTuple

from driftcheck.errors import CheckError
from driftcheck.runtime.conda import SERVER_VERSIONS
from driftcheck.runtime.programs import Programs
from driftcheck.versions import KubeVersion, parse_kube_version

_NAME = "kube-apiserver"


class ServerBuild(NamedTuple):
    """A kube-apiserver binary and its minor version."""

    minor: KubeVersion
    path: str


def find_nearest_server(programs: Programs, kube: KubeVersion) -> ServerBuild:
    """Return the build that is nearest to a version. If that cannot be fetched, return the nearest on this machine."""

    def distance(minor: KubeVersion) -> tuple[int, bool]:
        """Rank a build. Of two that are as near, the newer wins: it knows every field of the version asked for."""
        return abs(minor[1] - kube[1]), minor < kube

    installer = programs.installer
    pinned = {parse_kube_version(version): version for version in SERVER_VERSIONS}
    at_hand = {minor: path for minor, version in pinned.items() if (path := installer.find_cached(_NAME, version))}
    at_hand |= _find_on_path(programs)
    best = min(pinned | at_hand, key=distance)
    try:
        return ServerBuild(best, at_hand.get(best) or installer.ensure_installed(_NAME, pinned[best]))
    except CheckError:
        if not at_hand:
            raise
        best = min(at_hand, key=distance)
        return ServerBuild(best, at_hand[best])


def _find_on_path(programs: Programs) -> dict[KubeVersion, str]:
    """Return the kube-apiserver on PATH by its minor version, or an empty mapping."""
    if path := shutil.which(_NAME):
        with contextlib.suppress(CheckError):
            # It prints "Kubernetes v1.34.3".
            said = programs.run(_NAME, ["--version"]).decode(errors="replace")
            return {parse_kube_version(said.strip().rpartition(" ")[2]): os.path.abspath(path)}
    return {}
