"""The differ's entry point, and the rules about a CRD as a whole."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from driftcheck.apiserver import nodes
from driftcheck.apiserver.nodes import Spec
from driftcheck.differ.changes import Change, RuleTable, report_changes
from driftcheck.differ.conversion import UNSERVED_VERSION_DROPPED, UNSERVED_VERSION_TRIMMED
from driftcheck.differ.defaults import NULL_ACCEPTED
from driftcheck.differ.equivalent import SCHEMA_EQUIVALENT, report_equivalent
from driftcheck.differ.fields import OTHER_FIELDS_KEPT, PRESERVE_UNKNOWN_FIELDS_LOST
from driftcheck.differ.metadata import compare_metadata
from driftcheck.differ.subresources import PRESENTATION_CHANGED, report_presentation
from driftcheck.differ.versions import compare_versions
from driftcheck.model import VALUES
from driftcheck.normalizer import legacy
from driftcheck.normalizer.definition import Crd
from driftcheck.rules.rule import DiffContext, Rule, Violation
from driftcheck.values import json_equal, quote_value

CRD_MISSING = Rule(
    "crd-missing",
    "rejected",
    "The candidate lacks a CRD, so no object of that kind can be created.",
    "Switch it on with `--set`, add it with `driftcheck sync`, or ignore it if another chart ships it.",
)
CRD_EXTRA = Rule(
    "crd-extra",
    "cosmetic",
    "Only the candidate has this CRD, so it was compared with nothing.",
    "If it comes from another project, add that project to `release`.",
)


def compare(old: Crd | None, new: Crd | None, context: DiffContext) -> list[Violation]:
    """Compare the reference's and the candidate's copy of one CRD, which either side may lack."""
    if old is None or new is None:
        present = old or new
        assert present is not None
        if new is None:
            message = f"Every object of this kind is refused: {context.new} lacks the CRD."
            violation = Violation(CRD_MISSING, message, None, present.name)
        else:
            violation = Violation(CRD_EXTRA, f"Only {context.new} has this CRD.", None, None, present.name)
        return [violation._replace(crd=present.name)]
    violations = [] if old.has_spec_of(new) else compare_specs(old.spec, new.spec, context)
    violations = [violation for violation in violations if not _is_settled_by_status(violation, old, context)]
    if context.is_upgrade:
        violations = [each.with_severity("info") if _only_allows_more(each) else each for each in violations]
    return [violation._replace(crd=new.name) for violation in (*violations, *compare_metadata(old, new, context))]


def _only_allows_more(violation: Violation) -> bool:
    """Tell whether a change leaves all that worked as it was, which is expected of a new version.

    A null that was dropped and is now kept does not: it can make a `oneOf` refuse the object.
    """
    return violation.effect == "loosened" and violation.rule is not NULL_ACCEPTED


def _is_settled_by_status(violation: Violation, old: Crd, context: DiffContext) -> bool:
    """Tell whether the installed CRD's `status.storedVersions` makes a warning about an unserved version needless.

    It lists the versions that objects may be stored in. Dropping one of those is an error of its own.
    """
    stored = old.body.get("status", {}).get("storedVersions")
    if not stored or not context.is_upgrade:
        return False
    is_trimmed_unstored = violation.rule is UNSERVED_VERSION_TRIMMED and violation.version not in stored
    return violation.rule is UNSERVED_VERSION_DROPPED or is_trimmed_unstored


def compare_specs(old: Spec, new: Spec, context: DiffContext) -> list[Violation]:
    """Compare two canonical specs. If they differ, there is at least one violation."""
    if json_equal(old, new):
        return []
    violations = [*report_changes(_SPEC_RULES, old, new, context, ("spec",)), *compare_versions(old, new, context)]
    return violations or [report_equivalent("The CRDs differ, but no object is treated differently.")]


def copies_conflict(copies: list[Crd]) -> bool:
    """Tell whether it matters to any object which of the copies is installed."""
    comparisons = (compare_specs(copies[0].spec, other.spec, DiffContext()) for other in copies[1:])
    violations = (violation for found in comparisons for violation in found)
    return any(violation.effect != "cosmetic" for violation in violations)


SCOPE_CHANGED = Rule(
    "scope-changed", "rejected", "One side is namespaced and the other is not, so requests go to the wrong address."
)
NAMES_CHANGED = Rule(
    "names-changed", "rejected", "The kind, plural or group differs, so existing manifests and clients are refused."
)
CONVERSION_STRATEGY_CHANGED = Rule(
    "conversion-strategy-changed",
    "altered",
    "One side converts between versions with a webhook, and the other only relabels objects. A webhook's "
    "address, port and `caBundle` are not compared. With one version on both sides nothing is converted, and "
    "this is not reported.",
    always_fails=True,
)


def _report_values(rule: Rule, consequence: str, change: Change) -> Iterator[Violation]:
    """Report a change with its consequence and both values."""
    contrast = change.context.contrast(quote_value(change.old), f"{change.keys[-1]} {quote_value(change.new)}")
    yield change.violation(rule, f"{consequence}: {contrast}.")


def _report_other_name(change: Change) -> Iterator[Violation]:
    """Report a name that only clients use, unless the kind changed too."""
    if change.old_holder["names"].get("kind") == change.new_holder["names"].get("kind"):
        yield from _report_values(PRESENTATION_CHANGED, "Clients know this CRD by other names", change)


def _report_strategy(change: Change) -> Iterator[Violation]:
    """Report another conversion strategy, which matters only with several versions."""
    if nodes.has_one_version(change.old_holder, change.new_holder):
        return _report_values(SCHEMA_EQUIVALENT, "With one version, no object is converted", change)
    return _report_values(CONVERSION_STRATEGY_CHANGED, "Objects are converted between versions differently", change)


def _report_review_versions(change: Change) -> Iterator[Violation]:
    """Report other formats for calling the webhook, unless the strategy changed too."""
    if change.old_holder["conversion"]["strategy"] == change.new_holder["conversion"]["strategy"]:
        as_written = change._replace(keys=("spec", "conversion", "webhook", "conversionReviewVersions"))
        yield from _report_values(PRESENTATION_CHANGED, "The webhook may be called in another format", as_written)


def _report_pruning(change: Change) -> Iterator[Violation]:
    """Report a change of `spec.preserveUnknownFields`."""
    values, new, context = (bool(change.old), bool(change.new)), change.new_holder, change.context
    if values[1]:
        message = f"Nothing is pruned: {context.new} has preserveUnknownFields."
        yield Violation(OTHER_FIELDS_KEPT, message, None, *values)
    elif any(_prunes(new["versions"][name]["schema"]) for name in nodes.served_versions(new)):
        message = (
            f"Every undeclared field is dropped: only {context.old} has preserveUnknownFields, the default of v1beta1."
        )
        yield Violation(PRESERVE_UNKNOWN_FIELDS_LOST, message, None, *values, probe=(VALUES,))


def _prunes(node: Any) -> bool:
    """Tell whether the schema drops undeclared fields anywhere."""
    if not isinstance(node, dict):
        return False
    children = [*node.get("properties", {}).values(), node.get("items"), node.get("additionalProperties")]
    return (node.get("type") == "object" and nodes.undeclared_schema(node) is None) or any(map(_prunes, children))


_SPEC_RULES: RuleTable = {
    ("scope",): partial(_report_values, SCOPE_CHANGED, "Requests go to the wrong address and are refused"),
    ("group",): partial(_report_values, NAMES_CHANGED, "Every request is refused"),
    **{("names", key): partial(_report_values, NAMES_CHANGED, "Every object is refused") for key in ("kind", "plural")},
    **{("names", key): _report_other_name for key in ("singular", "listKind", "shortNames", "categories")},
    ("conversion", "strategy"): _report_strategy,
    ("conversion", "conversionReviewVersions"): _report_review_versions,
    ("preserveUnknownFields",): _report_pruning,
    **{(key,): report_presentation for key in ("version", *legacy.SHARED_KEYS)},  # Left over from v1beta1.
    ("versions",): None,
}
