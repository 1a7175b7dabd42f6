"""One install or upgrade: in which order the deployer sends a chart's parts, and what the cluster then holds."""

import enum
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from driftcheck.apiserver.admit import value_at
from driftcheck.model import Deployer, Finding, Location
from driftcheck.normalizer.definition import KEEP, Crd, CrdSet
from driftcheck.normalizer.rendering import ChartObject
from driftcheck.rollout.deployers import DeployerBehaviour, DeploySettings
from driftcheck.rules.rule import Violation

LocatedViolation = tuple[Violation, Crd | Location | None]
"""A violation, with the copy of a CRD or the place in the chart that it is about."""

_HELM_NAMES = {3: "Helm 3", 4: "Helm 4"}
"""The `candidate` of a finding that only one major version of Helm has. JSON reports hold these, so they stay."""


class Phase(enum.IntEnum):
    """The stages of an install or an upgrade, in their order."""

    CRDS = enum.auto()
    RENDER = enum.auto()
    """Helm renders, and checks that each template's kind is served and that no one else owns it."""
    PRE_HOOKS = enum.auto()
    TEMPLATES = enum.auto()
    POST_HOOKS = enum.auto()
    END = enum.auto()


class Moment(NamedTuple):
    """A point in a rollout: a phase, and a hook's weight or a file's place within it."""

    phase: Phase
    order: int = 0


@dataclass(frozen=True)
class Rollout:
    """One install or upgrade of a chart, with the CRDs that the cluster holds before, during and after it."""

    chart: CrdSet
    """As it is rendered for this run."""
    install: DeploySettings
    before: Mapping[str, Crd] | None = None
    """The old side's CRDs that are in the cluster. None for a first install."""
    neighbours: Mapping[str, Crd] = field(default_factory=dict)
    """The cluster's other CRDs."""

    @property
    def ways(self) -> DeployerBehaviour:
        """How its deployer behaves."""
        return self.install.behaviour_in(is_upgrade=self.is_upgrade)

    @property
    def is_upgrade(self) -> bool:
        """Whether it replaces an earlier chart."""
        return self.before is not None

    @property
    def name(self) -> str:
        """What messages call it, such as "helm upgrade"."""
        return self.ways.upgrade if self.is_upgrade else self.ways.install

    @cached_property
    def present(self) -> dict[str, Crd]:
        """All CRDs that are there when it starts."""
        return {**self.neighbours, **(self.before or {})}

    def moments(self, part: Crd | ChartObject) -> Iterator[Moment]:
        """Yield the moments at which a CRD or an object is sent: never, once, or for a hook perhaps twice."""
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
        """The copies of each CRD that reach the cluster, by name and in their order."""
        timed = {
            name: sorted(((at, crd) for crd in copies for at in self.moments(crd)), key=lambda pair: pair[0])
            for name, copies in self.chart.placements.items()
        }
        return {name: copies for name, copies in timed.items() if copies}

    def crds_before(self, until: Moment) -> dict[str, Crd]:
        """Return the CRDs that are in the cluster just before that moment."""
        crds = dict(self.present)
        for name, copies in self.sent.items():
            if done := [crd for at, crd in copies if at < until]:
                # Helm owns whatever is among its templates, and Helm 3 skips all but the first copy in crds/.
                templates = [crd for crd in done if crd.placement == "templates"]
                crds[name] = done[0] if done[-1].placement == "crds" else (templates or done)[-1]
        return crds

    @cached_property
    def deleted(self) -> list[str]:
        """The names of the CRDs that Helm deletes: they left the templates, and lack the keep policy."""
        return [
            name
            for name, crd in (self.before or {}).items()
            if self.ways.uses_helm and crd.placement == "templates" and crd.annotations.get(KEEP) != "keep"
            if all(copy.placement != "templates" for copy in self.chart.placements.get(name, ()))
        ]

    @cached_property
    def after(self) -> dict[str, Crd]:
        """The CRDs that are in the cluster when it ends."""
        return {name: crd for name, crd in self.crds_before(Moment(Phase.END)).items() if name not in self.deleted}

    def identity(self, found: ChartObject) -> tuple[str, ...]:
        """Return an object's kind, namespace and name, which are equal for two manifests of one object."""
        body = found.document.body
        namespace = value_at(body, ("metadata", "namespace"))
        home = namespace if isinstance(namespace, str) and namespace else self.install.namespace or "default"
        return str(body.get("kind")), home, str(value_at(body, ("metadata", "name")))

    def as_failure(self, violation: Violation, how: str = "") -> Violation:
        """Word a violation as a failure of this rollout. Its message goes on from "... fails" and `how`."""
        return violation._replace(message=f"{self.name} fails{how}{violation.message}")

    def when_server_side(self, violation: Violation) -> Iterator[Violation]:
        """Yield a violation that only server-side apply has, unless the deployer is known to apply client-side."""
        if self.install.deployer is Deployer.ARGOCD_SSA:
            yield self.as_failure(violation, ", as it applies server-side")
        elif self.install.deployer is not Deployer.ARGOCD:
            yield self.under_helm(4, violation)

    def under_helm(self, major: int, violation: Violation) -> Violation:
        """Word a violation as a failure that only this major version of Helm has.

        Its message goes on from "... fails".
        """
        if self.install.deployer is Deployer.HELM:
            action = "upgrade" if self.is_upgrade else "install"
            other = 4 if major == 3 else 3
            message = f"Helm {major}'s {action} fails (Helm {other}'s does not){violation.message}"
            return violation._replace(message=message, candidate=_HELM_NAMES[major])
        # Which way Flux applies a release depends on the Flux that first installed it.
        side = "client" if major == 3 else "server"
        return self.as_failure(violation, f" where it applies {side}-side").as_hazard()


def failing_helm_major(finding: Finding) -> int | None:
    """Return the major version of Helm that fails, if the finding says that only one of them does."""
    return next((major for major, name in _HELM_NAMES.items() if finding.candidate == name), None)
