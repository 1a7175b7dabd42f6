"""What Helm repositories and OCI registries share: choosing among a chart's versions."""

import re
from collections.abc import Callable
from typing import Self

from driftcheck import versions
from driftcheck.errors import NotFoundError, listing
from driftcheck.runtime.access import origin
from driftcheck.runtime.context import Runtime
from driftcheck.sources import placeholders
from driftcheck.sources.content import Content
from driftcheck.sources.source import Source


class ChartRepository(Source):
    has_versions = True

    @classmethod
    def parse(cls, text: str) -> Self:
        source = super().parse(text)
        origin(placeholders.blanked(source.location))
        return source

    def pinned(self, content: Content) -> Self:
        return self.at(content.label or self.version)

    def before(self, runtime: Runtime, current: Content) -> Self | None:
        """Its newest chart before the current one, which may itself be published by now."""
        if self.version or not versions.parse(current.label or ""):
            return self
        earlier = versions.older((item.version for item in self.published(runtime)), current.label or "")
        return self.at(earlier[0]) if earlier else None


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
