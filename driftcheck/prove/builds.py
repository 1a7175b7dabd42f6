"""Which kube-apiserver stands in for a version of Kubernetes."""

import contextlib
import os
import shutil
from typing import NamedTuple

from driftcheck.errors import CheckError
from driftcheck.runtime.conda import SERVER_VERSIONS
from driftcheck.runtime.context import Runtime
from driftcheck.versions import KubeVersion, kube_minor

_NAME = "kube-apiserver"


class Build(NamedTuple):
    minor: KubeVersion
    path: str


def nearest_server(runtime: Runtime, kube: KubeVersion) -> Build:
    """Where the nearest build cannot be fetched, it is the nearest that is at hand."""

    def distance(minor: KubeVersion) -> tuple[int, bool]:
        """Of two that are as near, the newer: it knows every field that the version asked for has."""
        return abs(minor[1] - kube[1]), minor < kube

    installer = runtime.programs.installer
    pinned = {kube_minor(version): version for version in SERVER_VERSIONS}
    at_hand = {minor: path for minor, version in pinned.items() if (path := installer.cached(_NAME, version))}
    at_hand |= _on_path(runtime)
    best = min(pinned | at_hand, key=distance)
    try:
        return Build(best, at_hand.get(best) or installer.fetched(_NAME, pinned[best]))
    except CheckError:
        if not at_hand:
            raise
        best = min(at_hand, key=distance)
        return Build(best, at_hand[best])


def _on_path(runtime: Runtime) -> dict[KubeVersion, str]:
    if path := shutil.which(_NAME):
        with contextlib.suppress(CheckError):
            # It prints "Kubernetes v1.34.3".
            said = runtime.programs.run(_NAME, ["--version"]).decode(errors="replace")
            return {kube_minor(said.strip().rpartition(" ")[2]): os.path.abspath(path)}
    return {}
