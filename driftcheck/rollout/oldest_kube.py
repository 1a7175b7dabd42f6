"""Check the CRDs on the oldest Kubernetes that the chart's `kubeVersion` allows."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from driftcheck.apiserver.nodes import RULES
from driftcheck.errors import join_names
from driftcheck.linter.crds import LintChecks, lint
from driftcheck.linter.definition import check_api_version
from driftcheck.linter.hazards import FEATURE_TOO_NEW, check_newer_fields, check_newer_keywords
from driftcheck.linter.visit import NodeChecks, schema_nodes
from driftcheck.normalizer.definition import Crd, CrdSet
from driftcheck.rollout.rollout import LocatedViolation
from driftcheck.rules.rule import Violation, without_known
from driftcheck.versions import KubeVersion

_RULES_SINCE = (1, 25)
_BY_VERSION = LintChecks((check_api_version, check_newer_fields), NodeChecks(check_newer_keywords))


class OldestKube(NamedTuple):
    """The oldest Kubernetes that a chart allows, and the chart's CRDs on it."""

    kube: KubeVersion
    chart: CrdSet
    """As it is rendered there."""
    may_differ: Callable[[str], bool] | None = None
    """Set where it was not rendered again for that Kubernetes: whether that could change a template."""


def check_oldest_kube(floor: OldestKube, kube: KubeVersion, known: dict[str, Crd]) -> Iterator[LocatedViolation]:
    """Report what only the oldest Kubernetes objects to, once for each feature.

    What the other side has too is left out.
    """
    uses: dict[str, dict[str, tuple[Violation, Crd]]] = {}
    for name, (crd, *_) in floor.chart.by_name.items():
        if name in known and known[name].has_spec_of(crd):
            continue
        found = _lint_for_version(crd, floor.kube)
        excused = [*_lint_for_version(crd, kube), *_lint_for_version(known.get(name), floor.kube)] if found else []
        for violation in without_known(found, excused):
            uses.setdefault(violation.message, {}).setdefault(name, (violation, crd))
    for by_crd in uses.values():
        name, *others = by_crd
        violation, crd = by_crd[name]
        message = f"The chart's kubeVersion allows {floor.kube[0]}.{floor.kube[1]}. {violation.message}"
        message += "" if violation.rule is FEATURE_TOO_NEW else " Or raise kubeVersion."
        message += f" It is also in {join_names(others, 3)}." if others else ""
        yield violation._replace(rule=FEATURE_TOO_NEW, message=message, crd=name), crd


def _lint_for_version(crd: Crd | None, kube: KubeVersion) -> list[Violation]:
    """Return what this Kubernetes has against the CRD. A whole lint is slow, so it is run only to compile CEL rules."""
    if crd is None:
        return []
    nodes = schema_nodes(crd)
    found = _BY_VERSION.apply(crd, kube, nodes)
    if kube >= _RULES_SINCE and any(RULES in node.schema for _, node in nodes):
        found += (violation for violation in lint(crd, kube) if violation.effect == "invalid")
    return found
