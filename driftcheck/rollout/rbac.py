"""Check whether the chart's roles grant access to a new CRD."""

from collections.abc import Iterator

from driftcheck.apiserver.admit import value_at
from driftcheck.errors import join_names
from driftcheck.normalizer.definition import CrdSet
from driftcheck.normalizer.rendering import ChartObject
from driftcheck.rollout.rollout import LocatedViolation
from driftcheck.rules.rule import Rule, Violation
from driftcheck.values import field_at, list_at

RBAC_MISSES_CRD = Rule(
    "rbac-misses-crd",
    "hazard",
    "A CRD is new. The chart's roles name other resources of its group, and not this one, so a controller that "
    "watches it is forbidden to.",
    "Add the resource to the role.",
)


def check_roles(old: CrdSet, new: CrdSet) -> Iterator[LocatedViolation]:
    """Report each new CRD that no role grants, though a role names other resources of its group."""
    added = [copies[0] for name, copies in new.placements.items() if name not in old.placements]
    if not added or new.rendering is None:
        return
    roles = _roles_in_use(new.rendering.objects("rbac.authorization.k8s.io"))
    for crd in added:
        plural = crd.name.partition(".")[0]
        siblings = {name.partition(".")[0] for name, copies in old.placements.items() if copies[0].group == crd.group}
        granted = [(role, _granted_resources(role, crd.group)) for role in roles]
        role, named = max(granted, key=lambda pair: len(pair[1] & siblings), default=(None, set[str]()))
        if role and named & siblings and not any({plural, "*"} & resources for _, resources in granted):
            message = (
                "No role grants this new CRD, so a controller that watches it is forbidden to. The "
                f"{_describe_role(role)} names {join_names(sorted(named & siblings), 3)} of its group: add {plural}."
            )
            yield Violation(RBAC_MISSES_CRD, message, None, None, plural, crd=crd.name), role.location


def _roles_in_use(objects: list[ChartObject]) -> list[ChartObject]:
    """Return the roles that the chart binds or aggregates for its own use. The rest are offered to users."""
    bodies = [each.document.body for each in objects]
    roles = [each for each in objects if "rules" in each.document.body]
    bound = [field_at(body, "roleRef", "name") for body in bodies]
    if any("aggregationRule" in body for body in bodies):
        return roles
    return [role for role in roles if field_at(role.document.body, "metadata", "name") in bound] or roles


def _granted_resources(role: ChartObject, group: str) -> set[str]:
    return {
        str(resource)
        for rule in list_at(role.document.body, "rules")
        if any(each in (group, "*") for each in list_at(rule, "apiGroups"))
        for resource in list_at(rule, "resources")
    }


def _describe_role(role: ChartObject) -> str:
    return f"{role.document.body.get('kind')} {value_at(role.document.body, ('metadata', 'name'))}"
