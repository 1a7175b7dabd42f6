"""One install or upgrade: in which order the deployer sends a chart's parts, and what the cluster then holds."""

import enum
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from driftcheck.apiserver.admit import value_at
from driftcheck.crd.definition import KEEP, Bundle, Crd
from driftcheck.crd.rendering import ChartObject
from driftcheck.model import Deployer, Location
from driftcheck.rules.charts.deployers import Install, Ways
from driftcheck.rules.rule import Claim

Said = tuple[Claim, Crd | Location | None]
"""A claim, with the copy of a CRD or the place in the chart that it is about."""


class Phase(enum.IntEnum):
    CRDS = enum.auto()
    RENDER = enum.auto()
    """Helm renders, and checks that each template's kind is served and that no one else owns it."""
    PRE_HOOKS = enum.auto()
    TEMPLATES = enum.auto()
    POST_HOOKS = enum.auto()
    END = enum.auto()


class Moment(NamedTuple):
    phase: Phase
    order: int = 0


@dataclass(frozen=True)
class Rollout:
    chart: Bundle
    """As it is rendered for this run."""
    install: Install
    before: Mapping[str, Crd] | None = None
    """The old side's CRDs that are in the cluster. None for a first install."""
    neighbours: Mapping[str, Crd] = field(default_factory=dict)
    """The cluster's other CRDs."""

    @property
    def ways(self) -> Ways:
        return self.install.ways

    @property
    def is_upgrade(self) -> bool:
        return self.before is not None

    @property
    def name(self) -> str:
        """What messages call it."""
        return self.ways.upgrade if self.is_upgrade else self.ways.install

    @cached_property
    def present(self) -> dict[str, Crd]:
        """All CRDs that are there when it starts."""
        return {**self.neighbours, **(self.before or {})}

    def moments(self, part: Crd | ChartObject) -> Iterator[Moment]:
        """When this is sent: never, once, or for a hook perhaps twice."""
        if part.placement in ("templates", None):
            yield Moment(Phase.TEMPLATES)
        elif part.placement == "crds":
            exists = isinstance(part, Crd) and part.name in self.present
            if self.ways.updates_crds if exists else not self.is_upgrade or self.ways.creates_crds:
                yield Moment(Phase.CRDS, part.timing.order)
        else:
            # To Argo CD every sync is both.
            actions = ["upgrade" if self.is_upgrade else "install"] if self.ways.uses_helm else ["install", "upgrade"]
            for prefix, phase in (("pre", Phase.PRE_HOOKS), ("post", Phase.POST_HOOKS)):
                if any(f"{prefix}-{action}" in part.timing.events for action in actions):
                    yield Moment(phase, part.timing.order)

    @cached_property
    def sent(self) -> dict[str, list[tuple[Moment, Crd]]]:
        """By name, the copies that reach the cluster, in their order."""
        timed = {
            name: sorted(((at, crd) for crd in copies for at in self.moments(crd)), key=lambda pair: pair[0])
            for name, copies in self.chart.placements.items()
        }
        return {name: copies for name, copies in timed.items() if copies}

    def held(self, until: Moment) -> dict[str, Crd]:
        """The CRDs in the cluster just before that moment."""
        crds = dict(self.present)
        for name, copies in self.sent.items():
            if done := [crd for at, crd in copies if at < until]:
                # Helm owns whatever is among its templates, and Helm 3 skips all but the first copy in crds/.
                templates = [crd for crd in done if crd.placement == "templates"]
                crds[name] = done[0] if done[-1].placement == "crds" else (templates or done)[-1]
        return crds

    @cached_property
    def deleted(self) -> list[str]:
        """What left the templates, without the keep policy."""
        return [
            name
            for name, crd in (self.before or {}).items()
            if self.ways.uses_helm and crd.placement == "templates" and crd.annotations.get(KEEP) != "keep"
            if all(copy.placement != "templates" for copy in self.chart.placements.get(name, ()))
        ]

    @cached_property
    def after(self) -> dict[str, Crd]:
        return {name: crd for name, crd in self.held(Moment(Phase.END)).items() if name not in self.deleted}

    def identity(self, found: ChartObject) -> tuple[str, ...]:
        """Equal for two manifests of one object."""
        body = found.document.body
        namespace = value_at(body, ("metadata", "namespace"))
        home = namespace if isinstance(namespace, str) and namespace else self.install.namespace or "default"
        return str(body.get("kind")), home, str(value_at(body, ("metadata", "name")))

    def when_server_side(self, claim: Claim) -> Iterator[Claim]:
        """What only server-side apply refuses, and does no harm otherwise."""
        if self.install.deployer is not Deployer.ARGOCD:
            yield self.under_helm(4, claim)

    def under_helm(self, major: int, claim: Claim) -> Claim:
        """A failure that only one Helm has. `claim.message` goes on from "... fails"."""
        if self.install.deployer is Deployer.HELM:
            action = "upgrade" if self.is_upgrade else "install"
            message = f"Helm {major}'s {action} fails (Helm {7 - major}'s does not){claim.message}"
            return claim._replace(message=message, candidate=f"Helm {major}")
        # Which way Flux applies a release depends on the Flux that first installed it.
        side = "client" if major == 3 else "server"
        return as_warning(claim._replace(message=f"{self.name} fails where it applies {side}-side{claim.message}"))


def as_warning(claim: Claim) -> Claim:
    """The same rule, where this very run does not meet the harm."""
    return claim._replace(rule=replace(claim.rule, effect="hazard"))


def as_error(claim: Claim) -> Claim:
    """The same rule, where it stops this deployer."""
    return claim._replace(rule=replace(claim.rule, effect="invalid"))
