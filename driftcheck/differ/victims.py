"""Make a warning of an upgrade's error that could harm no object which somebody would write.

None of this holds between a chart and its release, which should not differ at all.
"""

from driftcheck.apiserver import nodes
from driftcheck.apiserver.admit import has_status
from driftcheck.differ import embedded
from driftcheck.differ.fields import FIELD_MISSING, PRESERVE_UNKNOWN_FIELDS_LOST, REQUIRED_ADDED
from driftcheck.differ.first_bounds import excludes_only_unusable_values, last_word
from driftcheck.differ.merging import LIST_TYPE_NARROWED
from driftcheck.differ.pair import VersionPair
from driftcheck.differ.subresources import SCALE_SUBRESOURCE_CHANGED
from driftcheck.model import ITEMS, Steps, format_path
from driftcheck.normalizer.definition import Crd
from driftcheck.rules.rule import DiffContext, Violation

_COMMAND_LINES = ("args", "arguments", "command", "commands", "flags", "options", "opts")
"""The last words in the names of lists where it is usual to repeat a value."""
_REPEATS_IN_POD = (
    "A pod template that repeats an env name, a pull secret, a host alias or a port is refused, though Kubernetes "
    "accepts such a Pod: the list became a map, as it does with a newer Kubernetes library."
)
_REPEATS_REFUSED = "The list became a map, which refuses repeated items. Kubernetes refuses those too."


def weigh_change(violation: Violation, old_crd: Crd, new_crd: Crd, context: DiffContext) -> Violation:
    """Return a difference between two versions as a warning that says why, if it has no plausible victim."""
    version = violation.version
    if violation.severity != "error" or violation.effect == "invalid" or version is None:
        return violation
    old, new = old_crd.spec, new_crd.spec
    if version not in old["versions"] or version not in new["versions"]:
        return violation
    pair = VersionPair(old, new, version, context)
    if _starts_scaling_by_count(violation, pair):
        return _warn(violation, f"{violation.message} Any other count could never have worked.")
    if violation.steps is None:
        return violation
    is_status = violation.steps[:1] == ("status",) and has_status(old, version) and has_status(new, version)
    if message := _excuse_in_status(violation, pair) if is_status else _excuse_in_spec(violation, pair):
        return _warn(violation, message)
    if not is_status and embedded.refuses_repeats_in_pod(violation, pair):
        return violation._replace(message=_REPEATS_IN_POD)
    return violation


def _warn(violation: Violation, message: str) -> Violation:
    return violation._replace(message=message).with_severity("warning")


def _excuse_in_status(violation: Violation, pair: VersionPair) -> str | None:
    """Explain why a change under the status subresource is harmless, or return None.

    A new type breaks the operator that reads a stored status, and a new demand may refuse what it writes.
    """
    steps = violation.steps or ()
    if _is_field_lost(violation, pair) and not _is_read_for_scale(steps, pair):
        return f"{violation.message} Only the operator writes the status, so check only what else reads it."
    if violation.rule is REQUIRED_ADDED and violation.check == {"required": ["type"]} and steps[-1] == ITEMS:
        steps = steps[:-1]
    elif violation.rule is not LIST_TYPE_NARROWED:
        return None
    conditions = nodes.descend(pair.new_root, steps) or {}
    if last_word(steps) == "conditions" and conditions.get(nodes.LIST_KEYS) == ["type"]:
        return "Each condition now needs a type of its own, as is usual. Only the operator writes the status."
    if _becomes_set_of_scalars(violation, pair):
        return f"{violation.message} Only the operator writes the status."
    return None


def _excuse_in_spec(violation: Violation, pair: VersionPair) -> str | None:
    """Explain why a change to what users write is harmless, or return None."""
    if embedded.is_dropped_by_kubernetes(violation, pair):
        return f"{violation.message} Kubernetes dropped it from its own type."
    if embedded.is_in_template_status(violation, pair):
        return f"{violation.message} It is in the status of a template, which Kubernetes discards."
    if embedded.is_refused_by_kubernetes(violation, pair):
        is_list = violation.rule is LIST_TYPE_NARROWED
        return _REPEATS_REFUSED if is_list else f"{violation.message} Kubernetes refuses that too."
    if excludes_only_unusable_values(violation, pair):
        return f"{violation.message} Such a value could never have worked."
    if _demands_a_spec(violation, pair):
        return f"{violation.message} An empty spec was refused already, so such an object asked for nothing."
    if _becomes_set_of_scalars(violation, pair):
        return f"{violation.message} Giving a value twice adds nothing to such a list."
    return None


def _is_field_lost(violation: Violation, pair: VersionPair) -> bool:
    """Tell whether single fields go. The loss of the whole status, or of all that an object holds, is more."""
    steps = violation.steps or ()
    if violation.rule is PRESERVE_UNKNOWN_FIELDS_LOST:
        return bool((nodes.descend(pair.new_root, steps) or {}).get("properties"))
    return violation.rule is FIELD_MISSING and len(steps) > 1


def _is_read_for_scale(steps: Steps, pair: VersionPair) -> bool:
    """Tell whether the scale subresource, and so an autoscaler, reads a field that is lost at or below this place."""
    scale = pair.new["versions"][pair.version].get("subresources", {}).get("scale") or {}
    paths = [path for path in scale.values() if f"{path}.".startswith(f"{format_path(steps)}.")]
    return any(nodes.descend(pair.new_root, _split_path(path)) is None for path in paths)


def _demands_a_spec(violation: Violation, pair: VersionPair) -> bool:
    """Tell whether `spec` itself becomes required, in a kind whose spec has fields that users must write."""
    is_spec = violation.rule is REQUIRED_ADDED and violation.steps == () and violation.check == {"required": ["spec"]}
    spec = nodes.fields(pair.old_root).get("spec", {})
    return is_spec and bool(nodes.mandatory_fields(spec))


def _starts_scaling_by_count(violation: Violation, pair: VersionPair) -> bool:
    """Tell whether a new scale subresource reads fields that were of the right types already."""
    if violation.rule is not SCALE_SUBRESOURCE_CHANGED or violation.reference is not None:
        return False
    for key, path in violation.candidate.items():
        field = nodes.descend(pair.old_root, _split_path(path))
        if field and field.get("type") != ("string" if key == "labelSelectorPath" else "integer"):
            return False
    return True


def _split_path(path: str) -> Steps:
    return tuple(path.removeprefix(".").split("."))


def _becomes_set_of_scalars(violation: Violation, pair: VersionPair) -> bool:
    steps = violation.steps or ()
    if violation.rule is not LIST_TYPE_NARROWED or violation.candidate != "set":
        return False
    item = nodes.descend(pair.old_root, (*steps, ITEMS)) or {}
    return nodes.kinds(item).isdisjoint(("object", "array")) and last_word(steps) not in _COMMAND_LINES
