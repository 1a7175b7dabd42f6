"""Writes out the role and webhook rules that a mended chart still lacks, ready to paste.

They are not edited in, since charts build their roles from helpers, loops and values.
"""

from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import yaml

from driftcheck.engine.check_run import CheckRun
from driftcheck.errors import join_names
from driftcheck.inputs.operator_setup import read_setup_objects
from driftcheck.model import Finding, Location
from driftcheck.rollout.admission import WEBHOOK_LACKS_RULE
from driftcheck.rollout.operator_setup import ROLES
from driftcheck.rollout.roles import ROLE_LACKS_PERMISSION, is_for_people
from driftcheck.values import maps_at, texts_at

RoleRule = dict[str, list[str]]


class MissingRules(NamedTuple):
    """Rules to add by hand, with a sentence that says where."""

    lead: str
    text: str
    """The items of a `rules` list, as YAML."""


def list_missing_rules(found: CheckRun, added: Collection[str]) -> list[MissingRules]:
    """List what the chart's roles and webhooks lack. `added` names the CRDs that this sync brings."""
    warnings = found.active("warning")
    return [
        *_describe_operator_roles([each for each in warnings if each.rule == ROLE_LACKS_PERMISSION.id]),
        *map(_describe_webhook, (each for each in warnings if each.rule == WEBHOOK_LACKS_RULE.id)),
        *(_describe_user_roles(found, added) if added else ()),
    ]


def _describe_operator_roles(findings: list[Finding]) -> Iterator[MissingRules]:
    for location in dict.fromkeys(each.location for each in findings):
        rules = [rule for each in findings if each.location == location for rule in each.reference]
        lead = f"The release's roles allow more than the chart's. Add to the operator's role{_name_place(location)}:"
        yield MissingRules(lead, _format_rules(_merge_rules(rules)))


def _describe_webhook(finding: Finding) -> MissingRules:
    hook = finding.reference
    served = f", which the operator serves at {hook['path']}" if hook["path"] else ""
    lead = (
        f"The {hook['kind']}{_name_place(finding.location)} needs these rules in a webhook like {hook['name']}{served}:"
    )
    return MissingRules(lead, _format_rules(hook["rules"]))


def _describe_user_roles(found: CheckRun, added: Collection[str]) -> Iterator[MissingRules]:
    """Extend to the new CRDs each viewer or editor rule of the chart that names most other CRDs of their group."""
    assert found.candidate is not None
    roles = (each for each in read_setup_objects(found.candidate) if each.kind in ROLES and is_for_people(each))
    for role in roles:
        own, rules = maps_at(role.body, "rules"), []
        for plural, _, group in (name.partition(".") for name in sorted(added)):
            earlier = (name.partition(".") for name in found.crds if name not in added)
            others = {plural for plural, _, its_group in earlier if its_group == group}
            of_group = [rule for rule in own if group in texts_at(rule, "apiGroups")]
            if not any(plural in texts_at(rule, "resources") for rule in of_group):
                rules += [
                    {"apiGroups": [group], "resources": [plural], "verbs": texts_at(rule, "verbs")}
                    for rule in of_group
                    if len(others.intersection(texts_at(rule, "resources"))) > max(1, len(others) / 2)
                ]
        if rules:
            new = join_names(dict.fromkeys(rule["resources"][0] for rule in rules))
            place = _name_place(role.location)
            lead = f"The role {role.name}{place} is for the chart's users. To have it cover {new} too, add:"
            yield MissingRules(lead, _format_rules(_merge_rules(rules)))


def _merge_rules(rules: list[RoleRule]) -> list[RoleRule]:
    """Join the rules that differ only in their resources."""
    merged: dict[str, RoleRule] = {}
    for rule in rules:
        key = repr(rule | {"resources": []})
        merged[key] = rule | {"resources": [*merged.get(key, {}).get("resources", []), *rule["resources"]]}
    return list(merged.values())


def _name_place(location: Location | None) -> str:
    return f" in {location.file}" if location else ""


def _format_rules(rules: list[dict[str, Any]]) -> str:
    return "".join(yaml.safe_dump([rule]) for rule in rules)
