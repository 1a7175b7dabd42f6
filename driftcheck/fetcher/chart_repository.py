"""What Helm repositories and OCI registries share: choosing among a chart's versions."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

from driftcheck import versions
from driftcheck.errors import NotFoundError, join_names
from driftcheck.fetcher import placeholders
from driftcheck.fetcher.content import FetchedContent
from driftcheck.fetcher.previous import PublishedChart, choose_previous
from driftcheck.fetcher.source import Source
from driftcheck.fetcher.source_classes import load_source_class
from driftcheck.runtime.access import url_origin
from driftcheck.runtime.context import Runtime


@dataclass(frozen=True)
class ChartRepository(Source):
    """A source that publishes versions of one chart: a Helm repository or an OCI registry."""

    is_range: bool = False
    """The version is a range even where it has all three parts, so 1.2.3 also takes 1.2.3+build."""

    has_versions = True

    @classmethod
    def parse(cls, text: str) -> Self:
        """Parse the text of a source, and check that its location is a valid URL."""
        source = super().parse(text)
        url_origin(placeholders.fill_dummy(source.location))
        return source

    def with_constraint(self, constraint: str | None) -> Self:
        """Return the source at the version that helm picks for a dependency's or a pin's `version`."""
        return replace(self, version=constraint or None, is_range=True)

    def pinned_to(self, content: FetchedContent) -> Self:
        """Return the source at the exact version that was fetched."""
        return self.at(content.label or self.version)

    def previous_to(self, runtime: Runtime, current: FetchedContent) -> Self | None:
        """Choose the chart that users upgrade from among the stable versions."""
        now = current.label or ""
        if self.fixed_version:
            return self
        if not versions.parse(now) or versions.is_placeholder(now):
            return self.at(None)
        known = versions.newest_first(item.version for item in self.list_versions(runtime))
        found = choose_previous(runtime, current, now, (PublishedChart(self.at(each), each) for each in known))
        return found.source if found else None

    def _moved_to(self, address: str) -> Source:
        """Return the chart at another address. A Helm repository can mirror a registry, and the other way round."""
        is_oci = address.startswith("oci://")
        if is_oci == self.location.startswith("oci://"):
            return super()._moved_to(address)
        # Only a registry knows a chart by its digest.
        version = self.version and self.version.partition("@sha256:")[0]
        kind = load_source_class("oci" if is_oci else "helm")
        moved = replace(kind.parse(address), version=version, selector=self.selector)
        return moved.with_constraint(version) if self.is_range and isinstance(moved, ChartRepository) else moved

    def _choose_version(
        self, known: list[str], app_version: str | None, app_version_of: Callable[[str], str | None]
    ) -> str:
        """Choose the version to fetch: the one asked for, else the newest with this appVersion, else the newest
        stable one.
        """
        if self.version:
            found, sought = self._matching_versions(known, self.version), f"version {self.version}"
        elif app_version:
            ordered = dict.fromkeys([*versions.newest_first(known), *versions.newest_first(known, prereleases=True)])
            first = next((text for text in ordered if app_version_of(text) in versions.spellings(app_version)), None)
            found, sought = [first] if first else [], f"version with the appVersion {app_version}"
        else:
            found, sought = versions.newest_first(known), "stable version"
        if not found:
            raise NotFoundError(
                f"the chart has no {sought}. Choose one with @VERSION; the newest are: "
                f"{join_names(versions.newest_first(known, prereleases=True))}."
            )
        return found[0]

    def _matching_versions(self, known: list[str], wanted: str) -> list[str]:
        """Return the known versions that `wanted` allows, best first.

        The same text wins. An exact version never falls back to a neighbour, as it can in helm.
        """
        if wanted in known:
            return [wanted]
        if self.is_range:
            return versions.in_range(known, wanted)
        same = [text for text in versions.spellings(wanted) if text in known]
        is_word = re.fullmatch(r"(?!v?(\d|[xX]\b))[\w.-]+", wanted)
        return same if same or is_word or versions.is_exact(wanted) else versions.in_range(known, wanted)
