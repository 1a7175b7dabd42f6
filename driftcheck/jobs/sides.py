"""Fetching a target's sides, at versions that match."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from driftcheck.config import Target
from driftcheck.errors import CheckError
from driftcheck.fetch import render, sources
from driftcheck.fetch.content import Content
from driftcheck.fetch.files import read_file
from driftcheck.fetch.source import PLACEHOLDER, Source
from driftcheck.net.session import Once, Session
from driftcheck.versions import DEFAULT_KUBE_VERSION, kube_minor

if TYPE_CHECKING:
    from driftcheck.normalize.crd import Bundle
    from driftcheck.normalize.documents import Specs


class Fetched:
    """One side. A chart starts rendering at once, while the other side is fetched and parsed."""

    def __init__(self, session: Session, target: Target, content: Content, specs: Specs | None = None) -> None:
        self.session, self.content = session, content
        self.specs = {} if specs is None else specs
        """Shared by the sides of one target."""
        self.bundle = Once(self._load)
        self.key: object = content.key
        self._output: Once[bytes] | None = None
        if content.read_chart:
            values = tuple(session.once(("values", path), partial(read_file, path)) for path in target.values)
            self._inputs = render.Inputs(kube_version(target), target.set, values, target.api_versions)
            self.key = render.render_key(session, content, self._inputs)
            self._output = Once(self._render)
            if not session.cache.has(self.key):
                self._output.start()

    @property
    def is_rendering(self) -> bool:
        return self._output is not None and self._output.is_running

    def _render(self) -> bytes:
        output = self.session.cache.get(self.key)
        if output is None:
            self.session.progress(f"rendering {self.content.source}")
            self.session.cache.put(self.key, output := render.render(self.session, self.content, self._inputs))
        return output

    def _load(self) -> Bundle:
        from driftcheck.fetch.load import load, no_crds

        bundle = load(self.session, self.content, self._output, self.specs)
        if not bundle.crds:
            raise no_crds(self.content)
        return bundle


def kube_version(target: Target) -> str:
    kube_minor(text := target.kube_version or DEFAULT_KUBE_VERSION)
    return text


def fetch_candidate(session: Session, target: Target, *, is_matched: bool) -> Fetched:
    """Where only the release has a version, a matched chart is the newest for it."""
    written = target.release[0].version if target.release else None
    pinned = written if written and not PLACEHOLDER.search(written) else None
    content = sources.fetch(
        session, target.chart.filled(pinned, None), pinned if is_matched and target.chart.kind != "git" else None
    )
    return Fetched(session, target, content)


def fetch_reference(session: Session, target: Target, source: Source, other: Fetched, *, is_matched: bool) -> Fetched:
    """A matched release without a version is the one for the chart's appVersion."""
    candidate, chart = other.content, other.content.chart
    # A release on the candidate's side stands for its own app version.
    app_version = chart.app_version if chart else candidate.version if candidate.source.kind == "github" else None
    source = source.filled(app_version, chart.version if chart else None)
    if is_matched and chart and not app_version and not source.version and source.kind == "github":
        raise CheckError(f"{source}: the chart has no appVersion to choose a release by. Name one with @TAG.")
    return Fetched(session, target, sources.fetch(session, source, app_version if is_matched else None), other.specs)
