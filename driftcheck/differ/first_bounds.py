"""Tell whether a field's first bound excludes only values that could never have worked."""

import re

from driftcheck.apiserver import nodes
from driftcheck.differ.constraints import BOUND_NARROWED, PATTERN_NARROWED
from driftcheck.differ.narrowing import find_narrowings
from driftcheck.differ.pair import VersionPair
from driftcheck.model import ITEMS, Schema, Steps
from driftcheck.rules.rule import Violation
from driftcheck.witness.samples import Sampler

_LONGEST = {"name": 253, "hostname": 253, "group": 253, "kind": 63, "namespace": 63}
"""The length that Kubernetes allows, by the last word of a field's name."""
_NEVER_EMPTY = ("name", "kind", "key")
_COUNTS = ("replicas", "minReplicas", "minReadySeconds", "revisionHistoryLimit")
"""Fields that are passed on to a workload, where Kubernetes refuses a negative number."""
_NAMES_AN_OBJECT = re.compile(r"(secret|configmap|serviceaccount)(key)?(ref|refs)?\.?name$", re.I)
"""Some kinds, such as Role, have freer names than these."""


def excludes_only_unusable_values(violation: Violation, pair: VersionPair) -> bool:
    """Tell whether a new bound or pattern lets through every value that could work in that field."""
    steps, check = violation.steps, violation.check
    if violation.rule not in (BOUND_NARROWED, PATTERN_NARROWED) or violation.reference is not None:
        return False
    node = nodes.descend(pair.old_root, steps) if steps else None
    if not steps or not check or node is None:
        return False
    usable = _find_usable_values(node, steps, pair.old_root)
    return bool(usable) and not any(find_narrowings(Sampler(pair.context.budget), usable | node, check))


def last_word(steps: Steps) -> str:
    """Return the last word of the nearest field's name, in lower case: "name" for `secretName` or `secret_name`."""
    name = next((step for step in reversed(steps) if isinstance(step, str)), "")
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)
    return words[-1].lower() if words else ""


def _find_usable_values(node: Schema, steps: Steps, root: Schema) -> Schema:
    """Return the bounds within which a value must lie to work, as far as the field's name and shape tell."""
    is_item = steps[-1] == ITEMS
    word = last_word(steps).removesuffix("s") if is_item else last_word(steps)
    is_needed = is_item or _is_needed(steps, root)
    if node.get("type") == "array":
        is_of_references = {"kind", "name"} <= nodes.mandatory_fields(nodes.items(node))
        return {"minItems": 1} if is_needed and is_of_references else {}
    if node.get("type") == "integer":
        return {"minimum": 0, "maximum": 65535} if word == "port" else {"minimum": 0} if steps[-1] in _COUNTS else {}
    if node.get("type") != "string" or not (is_item or isinstance(steps[-1], str)):
        return {}
    path = ".".join(step for step in steps if isinstance(step, str))
    if is_needed and _NAMES_AN_OBJECT.search(path):
        return nodes.NAME
    usable: Schema = {"maxLength": _LONGEST[word]} if word in _LONGEST else {}
    # An empty storageClassName asks for no class.
    if is_needed and word in _NEVER_EMPTY and not path.lower().endswith("classname"):
        usable["minLength"] = 1
    return usable


def _is_needed(steps: Steps, root: Schema) -> bool:
    """Tell whether users must fill in a field. In a block that can be switched off, they leave it blank."""
    holder = nodes.descend(root, steps[:-1]) or {}
    has_switch = not nodes.fields(holder).keys().isdisjoint(("enabled", "enable", "disabled"))
    return steps[-1] in nodes.mandatory_fields(holder) and not has_switch
