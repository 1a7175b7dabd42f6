"""The differ's entry point, and the rules about a CRD as a whole."""

from collections.abc import Iterator
from typing import Any

from driftcheck.apiserver import nodes
from driftcheck.apiserver.nodes import Spec
from driftcheck.differ.conversion import UNSERVED_VERSION_DROPPED, UNSERVED_VERSION_TRIMMED
from driftcheck.differ.equivalent import SCHEMA_EQUIVALENT, report_equivalent
from driftcheck.differ.fields import OTHER_FIELDS_KEPT, PRESERVE_UNKNOWN_FIELDS_LOST
from driftcheck.differ.metadata import compare_metadata
from driftcheck.differ.subresources import PRESENTATION_CHANGED, report_other_key
from driftcheck.differ.versions import compare_versions
from driftcheck.model import VALUES
from driftcheck.normalizer import legacy
from driftcheck.normalizer.definition import Crd
from driftcheck.rules.rule import DiffContext, Rule, Violation
from driftcheck.values import json_equal, quote_value

_HANDLED = {"versions", "group", "scope", "names", "conversion", "preserveUnknownFields"}


CRD_MISSING = Rule(
    "crd-missing",
    "rejected",
    "The candidate lacks a CRD, so no object of that kind can be created.",
    "Switch it on with `--set`, add it with `driftcheck sync`, or ignore it if another chart ships it.",
    folds_under="missing CRDs",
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
            violation = Violation(
                CRD_MISSING, f"Every object of this kind is refused: {context.new} lacks the CRD.", None, present.name
            )
        else:
            violation = Violation(CRD_EXTRA, f"Only {context.new} has this CRD.", None, None, present.name)
        return [violation._replace(crd=present.name)]
    violations = [] if old.has_spec_of(new) else compare_specs(old.spec, new.spec, context)
    violations = [violation for violation in violations if not _is_settled_by_status(violation, old, context)]
    return [violation._replace(crd=new.name) for violation in (*violations, *compare_metadata(old, new, context))]


def _is_settled_by_status(violation: Violation, old: Crd, context: DiffContext) -> bool:
    """Tell whether the installed CRD's `status.storedVersions` makes a warning about an unserved version needless.

    It lists the versions that objects may be stored in. Dropping one of those is an error of its own.
    """
    stored = old.body.get("status", {}).get("storedVersions")
    if not stored or not context.is_upgrade:
        return False
    return violation.rule is UNSERVED_VERSION_DROPPED or (
        violation.rule is UNSERVED_VERSION_TRIMMED and violation.version not in stored
    )


def compare_specs(old: Spec, new: Spec, context: DiffContext) -> list[Violation]:
    """Compare two canonical specs. If they differ, there is at least one violation."""
    if json_equal(old, new):
        return []
    violations = [*_compare_outside_versions(old, new, context), *compare_versions(old, new, context)]
    return violations or [report_equivalent("The CRDs differ, but no object is treated differently.")]


def copies_conflict(copies: list[Crd]) -> bool:
    """Tell whether it matters to any object which of the copies is installed."""
    violations = (
        violation for other in copies[1:] for violation in compare_specs(copies[0].spec, other.spec, DiffContext())
    )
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


def _compare_outside_versions(old: Spec, new: Spec, context: DiffContext) -> Iterator[Violation]:
    """Compare the scope, group, names, conversion and all else that is outside `spec.versions`."""

    def differs(rule: Rule, consequence: str, before: Any, after: Any, *keys: str) -> Iterator[Violation]:
        if before != after:
            message = (
                f"{consequence}: {context.new} has {keys[-1]} {quote_value(after)} where {context.old} has "
                f"{quote_value(before)}."
            )
            yield Violation(rule, message, None, before, after, keys=("spec", *keys))

    yield from differs(
        SCOPE_CHANGED, "Requests go to the wrong address and are refused", old.get("scope"), new.get("scope"), "scope"
    )
    yield from differs(NAMES_CHANGED, "Every request is refused", old.get("group"), new.get("group"), "group")
    for key in sorted(old["names"].keys() | new["names"].keys()):
        pair = old["names"].get(key), new["names"].get(key)
        if key in ("kind", "plural"):
            yield from differs(NAMES_CHANGED, "Every object is refused", *pair, "names", key)
        elif old["names"].get("kind") == new["names"].get("kind"):
            yield from differs(PRESENTATION_CHANGED, "Clients know this CRD by other names", *pair, "names", key)
    strategies = old["conversion"]["strategy"], new["conversion"]["strategy"]
    if nodes.has_one_version(old, new):
        rule, consequence = SCHEMA_EQUIVALENT, "With one version, no object is converted"
    else:
        rule, consequence = CONVERSION_STRATEGY_CHANGED, "Objects are converted between versions differently"
    yield from differs(rule, consequence, *strategies, "conversion", "strategy")
    if strategies[0] == strategies[1]:
        before, after = (spec["conversion"]["conversionReviewVersions"] for spec in (old, new))
        yield from differs(
            PRESENTATION_CHANGED,
            "The webhook may be called in another format",
            before,
            after,
            "conversion",
            "webhook",
            "conversionReviewVersions",
        )
    if old.get("preserveUnknownFields") != new.get("preserveUnknownFields"):
        yield from _compare_pruning(old, new, context)
    for key in sorted((old.keys() | new.keys()) - _HANDLED):
        if not json_equal(old.get(key), new.get(key)):
            is_leftover = key == "version" or key in legacy.SHARED_KEYS
            yield report_other_key(key, old.get(key), new.get(key), ("spec", key), is_known=is_leftover)


def _compare_pruning(old: Spec, new: Spec, context: DiffContext) -> Iterator[Violation]:
    """Report a change of `spec.preserveUnknownFields`."""
    values = bool(old.get("preserveUnknownFields")), bool(new.get("preserveUnknownFields"))
    if values[1]:
        yield Violation(
            OTHER_FIELDS_KEPT, f"Nothing is pruned: {context.new} has preserveUnknownFields.", None, *values
        )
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
