"""List the files in another git repository that change what a deployer takes from it. They are not applied."""

import posixpath
from contextlib import suppress
from dataclasses import replace

from driftcheck.errors import CheckError, NotFoundError
from driftcheck.fetcher.git import GitRepository
from driftcheck.gitops.changes import PinChange
from driftcheck.manifests.field_tables import RENDER_ADVICE
from driftcheck.manifests.units import Pin
from driftcheck.model import Unchecked
from driftcheck.releases.pin_sources import resolve_tag
from driftcheck.runtime.context import Runtime


def list_remote_settings(runtime: Runtime, pair: PinChange) -> list[Unchecked]:
    """Return a gap for each such file of a pin. One that differs between the two versions blocks the verdict."""
    try:
        before, after = (_find_files(runtime, pin) if pin else {} for pin in pair)
    except CheckError as error:
        return [Unchecked("field", "", f"whether the pin's repository has files that override it: {error}")]
    return [
        Unchecked(
            "field",
            "",
            f"what {name}, in the pin's own repository, does to it. {RENDER_ADVICE}",
            blocking=bool(pair.old and pair.new) and before.get(name) != after.get(name),
        )
        for name in before | after
    ]


def _find_files(runtime: Runtime, pin: Pin) -> dict[str, str]:
    """Return the digest of each such file that the pin's repository has, by its path there."""
    found = {}
    if isinstance(pin.source, GitRepository):
        source = resolve_tag(runtime, pin.source, pin.tag_filter)
        for name in pin.settings_files:
            path = posixpath.join(source.selector or "", name).lstrip("/")
            with suppress(NotFoundError):
                found[path] = replace(source, selector=path).fetch(runtime).digest
    return found
