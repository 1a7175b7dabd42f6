"""The CRDs on the oldest Kubernetes that the chart's `kubeVersion` allows."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from driftcheck.crd.definition import Bundle, Crd
from driftcheck.rules.charts.rollout import Said
from driftcheck.rules.lint.crds import lint
from driftcheck.rules.lint.hazards import FEATURE_TOO_NEW
from driftcheck.rules.rule import Claim, without_known
from driftcheck.versions import KubeVersion


class Floor(NamedTuple):
    kube: KubeVersion
    chart: Bundle
    """As it is rendered there."""
    may_differ: Callable[[str], bool] | None = None
    """Set where it was not rendered again for that Kubernetes: whether that could change a template."""


def on_floor(floor: Floor, kube: KubeVersion, known: dict[str, Crd]) -> Iterator[Said]:
    """What only that Kubernetes objects to, once for each feature. A spec that the other side has too is left out."""
    for name, (crd, *_) in floor.chart.by_name.items():
        if name in known and known[name].has_spec_of(crd):
            continue
        found = [
            claim
            for claim in lint(crd, floor.kube, known=known.get(name))
            if claim.rule is FEATURE_TOO_NEW or claim.rule.effect == "invalid"
        ]
        first: dict[str, Claim] = {}
        for claim in without_known(found, lint(crd, kube)) if found else ():
            first.setdefault(claim.message, claim)
        for claim in first.values():
            message = f"The chart's kubeVersion allows {floor.kube[0]}.{floor.kube[1]}. {claim.message}"
            message += "" if claim.rule is FEATURE_TOO_NEW else " Or raise kubeVersion."
            yield claim._replace(rule=FEATURE_TOO_NEW, message=message), crd
