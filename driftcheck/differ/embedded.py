"""Tell whether a change inside one of Kubernetes' own types only follows Kubernetes itself."""

from driftcheck.apiserver import nodes
from driftcheck.differ import cel, core_types
from driftcheck.differ.fields import FIELD_MISSING
from driftcheck.differ.merging import LIST_KEYS_NARROWED, LIST_TYPE_NARROWED
from driftcheck.differ.narrowing import KEYWORDS, find_narrowings
from driftcheck.differ.pair import VersionPair
from driftcheck.model import ITEMS, VALUES, Schema, Steps
from driftcheck.rules.rule import Violation
from driftcheck.witness.samples import Sampler


def is_dropped_by_kubernetes(violation: Violation, pair: VersionPair) -> bool:
    """Tell whether a lost field is one that Kubernetes took out of its own type."""
    if violation.rule is not FIELD_MISSING:
        return False
    steps = violation.steps or ()
    for depth in range(len(steps)):
        core = core_types.recognize(nodes.descend(pair.old_root, steps[:depth]))
        if core and tuple(step for step in steps[depth:] if step != ITEMS) in core.dropped:
            return True
    return False


def is_in_template_status(violation: Violation, pair: VersionPair) -> bool:
    """Tell whether a change lies in the status of a Pod, claim or Service template, which Kubernetes discards.

    Go clients write such a status as empty objects, so a new demand counts only inside a list or a map.
    """
    steps = violation.steps or ()
    for depth, step in enumerate(steps):
        if depth and step == "status" and core_types.is_template(nodes.descend(pair.old_root, steps[:depth]) or {}):
            inside = steps[depth + 1 :]
            if violation.effect == "pruned" or violation.rule in (LIST_TYPE_NARROWED, LIST_KEYS_NARROWED):
                return bool(inside)
            return ITEMS in inside or VALUES in inside
    return False


def is_refused_by_kubernetes(violation: Violation, pair: VersionPair) -> bool:
    """Tell whether Kubernetes itself refuses everything that this change refuses."""
    steps, check = violation.steps or (), violation.check
    if violation.rule is cel.CEL_NARROWED:
        return _do_rules_follow_kubernetes(steps, pair)
    node = nodes.descend(pair.old_root, steps)
    if violation.effect != "rejected" or not check or node is None:
        return False
    if violation.rule in (LIST_TYPE_NARROWED, LIST_KEYS_NARROWED):
        core, keys = core_types.recognize(nodes.items(node)), check.get(nodes.LIST_KEYS, ())
        return core is not None and any(set(unique) <= set(keys) for unique in core.unique_by)
    restricted = nodes.descend(_restrict_along(pair.old_root, steps), steps)
    if restricted is None or restricted == node:
        return False
    if "required" in check:
        return set(check["required"]) <= set(restricted.get("required", ()))
    is_about_values = not check.keys().isdisjoint(KEYWORDS)
    return is_about_values and not any(find_narrowings(Sampler(pair.context.budget), restricted, check))


def refuses_repeats_in_pod(violation: Violation, pair: VersionPair) -> bool:
    """Tell whether a list of a pod template became a map, although a real Pod may repeat its items."""
    steps = violation.steps
    if violation.rule is not LIST_TYPE_NARROWED or not steps:
        return False
    core = core_types.recognize(nodes.descend(pair.old_root, (*steps, ITEMS)))
    holder = core_types.recognize(nodes.descend(pair.old_root, steps[:-1]))
    return holder is not None and (steps[-1] == "imagePullSecrets" or (core is not None and core.may_repeat))


def _do_rules_follow_kubernetes(steps: Steps, pair: VersionPair) -> bool:
    """Compare a node's CEL rules again, for only those objects that Kubernetes would take."""
    root = pair.old["versions"][pair.version]["schema"]
    restricted = _restrict_along(root, steps)
    if restricted == root:
        return False
    version = pair.old["versions"][pair.version] | {"schema": restricted}
    old = pair.old | {"versions": pair.old["versions"] | {pair.version: version}}
    stricter = VersionPair(old, pair.new, pair.version, pair.context)
    node = next((each for each in stricter.changed_nodes() if each.steps == steps), None)
    return node is not None and all(each.severity != "error" for each in cel.compare_cel_rules(node, stricter))


def _restrict_along(node: Schema, steps: Steps) -> Schema:
    """Add what Kubernetes asks to the nodes on the way to a place, to the place itself, and to its fields."""
    node = core_types.restrict(node)
    fields = node.get("properties", {})
    if not steps:
        restricted = {name: core_types.restrict(own) for name, own in fields.items()}
        return node | {"properties": restricted} if fields else node
    step, rest = steps[0], steps[1:]
    if step in fields:
        return node | {"properties": fields | {step: _restrict_along(fields[step], rest)}}
    keyword = "items" if step == ITEMS else "additionalProperties"
    return node | {keyword: _restrict_along(node[keyword], rest)} if isinstance(node.get(keyword), dict) else node
