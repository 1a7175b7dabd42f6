"""Compares what the release's roles let the operator do with its custom objects, and what the chart's do."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from driftcheck.model import Location
from driftcheck.normalizer.definition import Crd
from driftcheck.rollout.operator_setup import BINDINGS, ROLES, SetupObject, is_listed, list_subresources
from driftcheck.rules.rule import Rule, Violation
from driftcheck.values import field_at, map_at, maps_at, texts_at

ROLE_LACKS_PERMISSION = Rule(
    "role-lacks-permission",
    "hazard",
    "The release's roles let the operator do something with a custom resource, and the chart's do not.",
    "Add the rules that `driftcheck sync` prints to the operator's role in the chart.",
)

_VERBS = ("create", "delete", "get", "list", "patch", "update", "watch")
# The server asks about no other verb for these, so granting another has no effect.
_SUBRESOURCE_VERBS = {
    "status": ("get", "patch", "update"),
    "scale": ("get", "patch", "update"),
    "finalizers": ("update",),
}
_FOR_PEOPLE = re.compile(r"(^|[-:])(view|viewer|edit|editor|admin)(-role)?$")
_AGGREGATES_TO_PEOPLE = "rbac.authorization.k8s.io/aggregate-to-"
_EVERYTHING = {"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}


class Grant(NamedTuple):
    """One rule of a role that the operator holds."""

    rule: dict[str, Any]
    is_cluster_wide: bool
    location: Location | None

    def reaches(self, crd: Crd) -> bool:
        """Tell whether the rule is for a CRD's group. One that holds in a namespace misses a cluster's objects."""
        is_in_scope = self.is_cluster_wide or crd.spec.get("scope") != "Cluster"
        return is_in_scope and is_listed(self.rule, "apiGroups", crd.group)

    def covers(self, resource: str) -> bool:
        """Tell whether the rule names a resource, such as widgets or widgets/status, or has a wildcard for it."""
        subresource = resource.partition("/")[2]
        return is_listed(self.rule, "resources", resource) or f"*/{subresource}" in texts_at(self.rule, "resources")

    def allows(self, resource: str, verb: str, names: Sequence[str]) -> bool:
        """Tell whether the rule allows a verb on the objects with these names, or on all if there are none."""
        own = texts_at(self.rule, "resourceNames")
        has_names = not own or (bool(names) and set(names) <= set(own))
        return has_names and self.covers(resource) and is_listed(self.rule, "verbs", verb)


def list_grants(objects: Sequence[SetupObject]) -> list[Grant]:
    """List the rules that the operator holds: those of the roles that are bound to a service account.

    A hook's roles are for its Job, and count only where there are no others. Where no binding is given for a
    role, as in a lone role.yaml, it counts unless it is meant for people.
    """
    lasting = [each for each in objects if not each.is_hook]
    if any(each.kind in ROLES for each in lasting):
        objects = [each for each in objects if not each.is_hook or each.kind in ROLES]
    roles = [each for each in objects if each.kind in ROLES]
    bindings = [each for each in objects if each.kind in BINDINGS]
    if not bindings:
        own = (role for role in roles if not is_for_people(role) and not (role.is_hook and lasting))
        return [grant for role in own for grant in _list_rules(role, roles, role.kind == "ClusterRole")]
    return [grant for binding in filter(_binds_service_account, bindings) for grant in _follow_binding(binding, roles)]


def is_for_people(role: SetupObject) -> bool:
    """Tell whether a role is one of the viewer, editor and admin roles that projects offer to their users."""
    return bool(_FOR_PEOPLE.search(role.name)) or any(str(key).startswith(_AGGREGATES_TO_PEOPLE) for key in role.labels)


def _binds_service_account(binding: SetupObject) -> bool:
    return any(
        subject.get("kind") == "ServiceAccount" or str(subject.get("name")).startswith("system:serviceaccount")
        for subject in maps_at(binding.body, "subjects")
    )


def _follow_binding(binding: SetupObject, roles: list[SetupObject]) -> Iterator[Grant]:
    named = field_at(binding.body, "roleRef", "kind"), field_at(binding.body, "roleRef", "name")
    is_cluster_wide = binding.kind == "ClusterRoleBinding"
    if named == ("ClusterRole", "cluster-admin"):
        yield Grant(_EVERYTHING, is_cluster_wide, binding.location)
    for role in roles:
        if (role.kind, role.name) == named:
            yield from _list_rules(role, roles, is_cluster_wide)


def _list_rules(role: SetupObject, roles: list[SetupObject], is_cluster_wide: bool) -> Iterator[Grant]:
    """Yield a role's rules, with those of the cluster roles that it aggregates."""
    selectors = maps_at(role.body.get("aggregationRule"), "clusterRoleSelectors")
    parts = [each for each in roles if each.kind == "ClusterRole" and any(_selects(one, each) for one in selectors)]
    for part in (role, *parts):
        yield from (Grant(rule, is_cluster_wide, part.location) for rule in maps_at(part.body, "rules"))


def _selects(selector: dict[str, Any], role: SetupObject) -> bool:
    """Tell whether a label selector matches a role."""
    labels = role.labels
    if any(labels.get(key) != value for key, value in map_at(selector, "matchLabels").items()):
        return False
    for expression in maps_at(selector, "matchExpressions"):
        key, operator = str(expression.get("key")), expression.get("operator")
        is_met = labels.get(key) in texts_at(expression, "values") if operator in ("In", "NotIn") else key in labels
        if is_met != (operator in ("In", "Exists")):
            return False
    return True


def find_missing_rules(crd: Crd, release: Iterable[Grant], chart: Iterable[Grant]) -> list[dict[str, list[str]]]:
    """Return the rules that the chart's roles need in order to allow all that the release's do with a CRD's objects."""
    held = [grant for grant in chart if grant.reaches(crd)]
    missing: dict[tuple[str, tuple[str, ...]], set[str]] = {}
    for grant in (grant for grant in release if grant.reaches(crd)):
        names = tuple(texts_at(grant.rule, "resourceNames"))
        for resource, verb in _list_needs(crd, grant):
            if not any(each.allows(resource, verb, names) for each in held):
                missing.setdefault((resource, names), set()).add(verb)
    return [
        {"apiGroups": [crd.group], "resources": [resource]}
        | ({"resourceNames": list(names)} if names else {})
        | {"verbs": sorted(verbs)}
        for (resource, names), verbs in sorted(missing.items())
    ]


def _list_needs(crd: Crd, grant: Grant) -> Iterator[tuple[str, str]]:
    """Yield each resource and verb that a rule allows for a CRD. A wildcard stands for what operators commonly use."""
    plural, written = crd.name.partition(".")[0], texts_at(grant.rule, "verbs")
    if grant.covers(plural):
        yield from ((plural, verb) for verb in (_VERBS if "*" in written else written))
    served = list_subresources(crd)
    for subresource, verbs in _SUBRESOURCE_VERBS.items():
        resource = f"{plural}/{subresource}"
        if resource in texts_at(grant.rule, "resources") or (subresource in served and grant.covers(resource)):
            yield from ((resource, verb) for verb in verbs if is_listed(grant.rule, "verbs", verb))


def check_roles(
    crds: Iterable[Crd], release: list[Grant], chart: list[Grant]
) -> Iterator[tuple[Violation, Location | None]]:
    """Report, for each CRD, what the operator may do in the release and not in the chart."""
    for crd in crds:
        if rules := find_missing_rules(crd, release, chart):
            needs = "; ".join(f"{', '.join(rule['verbs'])} on {rule['resources'][0]}" for rule in rules)
            message = f"The release's roles allow the operator what the chart's do not: {needs}."
            nearest = max(chart, key=lambda grant: crd.group in texts_at(grant.rule, "apiGroups"), default=None)
            violation = Violation(ROLE_LACKS_PERMISSION, message, reference=rules, crd=crd.name)
            yield violation, nearest.location if nearest else None
