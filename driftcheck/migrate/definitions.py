"""Find the CRDs that decide where an object moves: those of `--to`, or of the pins in the object's cluster."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from driftcheck.apiserver import nodes
from driftcheck.apiserver.admit import Spec
from driftcheck.engine.options import CheckOptions
from driftcheck.errors import CheckError
from driftcheck.inputs.fetch import fetch_candidate
from driftcheck.inputs.load import read_crd_set
from driftcheck.inputs.request import InstallRequest
from driftcheck.manifests.units import ClusterScope, Pin
from driftcheck.model import Command
from driftcheck.normalizer.definition import Crd
from driftcheck.releases.cluster import ClusterView
from driftcheck.releases.rendering import is_in_repository, read_crds
from driftcheck.runtime.context import Runtime
from driftcheck.values import group_by


class Definition(NamedTuple):
    """A CRD, and where it comes from."""

    crd: Crd
    origin: str
    pin: Pin | None = None

    def is_outdated(self, version: str) -> bool:
        """Return whether a version is deprecated or not served."""
        entry = self.crd.spec["versions"].get(version, {})
        return not entry.get("served") or bool(entry.get("deprecated"))

    def list_destinations(self, version: str) -> list[str]:
        """Return the versions that an object can move to, the preferred first."""
        served = nodes.served_versions(self.crd.spec)
        current = [name for name in served if not self.is_outdated(name)]
        # A deprecated version is still better than one that is not served.
        return sorted(current or (() if version in served else served), key=nodes.rank_version)


class Definitions:
    """The CRDs that objects move to, and those that they were written for."""

    def __init__(
        self,
        runtime: Runtime,
        options: CheckOptions,
        view: ClusterView,
        groups: Collection[str],
        *,
        to: str | None,
        written_for: str | None,
    ) -> None:
        """`groups` are those that the repository's files name. The last two arguments are `--to` and `--from`."""
        self._runtime, self._options, self._view = runtime, options, view
        self._earlier = self._read_source(written_for)[1] if written_for else []
        self.pinned: list[Definition] = []
        """With `--to`, the same CRDs as the repository pins them today."""
        if to:
            chart, self.all = self._read_source(to)
            self.pinned = list(self._read_namesakes(chart))
        else:
            self.all = [each for group in sorted(groups) for each in self._read_providers(group)]
        self._by_kind = group_by(self.all, lambda each: (each.crd.group, each.crd.kind))

    def find(self, group: str, kind: str, home: ClusterScope | None = None) -> list[Definition]:
        """Return the CRDs that an object of this kind meets in a cluster or, without one, in any."""
        found, clusters = self._by_kind.get((group, kind), []), self._view.inventory.clusters
        return [each for each in found if not (each.pin and home) or clusters.serves(each.pin, home)] or found

    def find_old_spec(self, definition: Definition, version: str) -> Spec | None:
        """Return the spec that says what a version means today, or None if no known copy of the CRD has it."""
        copies = (each.crd for each in (*self._earlier, *self.pinned, definition, *self.all))
        specs = (crd.spec for crd in copies if crd.name == definition.crd.name)
        return next((spec for spec in specs if version in spec["versions"]), None)

    def _read_source(self, source: str) -> tuple[str, list[Definition]]:
        """Return the name of a source's chart, and its CRDs."""
        request = self._options.build_request(InstallRequest, self._options.build_target(source), Command.LINT)
        side = fetch_candidate(self._runtime, request)
        name = side.content.chart.name if side.content.chart else side.source.name
        pin = next((each for each in self._view.pins if each.chart == name), None)
        if pin and not read_crds(side):
            # The chart has its CRDs behind a switch, which the repository's own values turn on.
            side = self._view.render(replace(pin, source=side.source, tag_filter="")).side
        return name, [Definition(crd, str(side.source)) for crd in read_crd_set(side).in_force.values()]

    def _read_providers(self, group: str) -> Iterator[Definition]:
        for provider in self._view.find_providers(group):
            yield from (each for each in self._read_pin(provider.pin) if each.crd.group == group)

    def _read_namesakes(self, chart: str) -> Iterator[Definition]:
        """Yield the CRDs of the pins of one chart, and those that the repository holds. No other pin is fetched."""
        for pin in self._view.pins:
            if pin.chart == chart or is_in_repository(pin):
                with suppress(CheckError):  # A note says so where an old version's schema is then missing.
                    yield from self._read_pin(pin)

    def _read_pin(self, pin: Pin) -> list[Definition]:
        def read() -> list[Definition]:
            crds = read_crd_set(self._view.render(pin).side, may_be_empty=True).in_force.values()
            return [Definition(crd, f"{pin.name} {pin.version or ''}".strip(), pin) for crd in crds]

        return self._runtime.memo.once(("definitions", pin), read)
