"""Find the changes between two values with DeepDiff, and hand each to the rule that a table names for its path."""

import json
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from driftcheck.apiserver.admit import MISSING, value_at
from driftcheck.apiserver.nodes import Spec
from driftcheck.model import Steps
from driftcheck.rules.rule import READ_BOTH_SIDES, DiffContext, Rule, Violation
from driftcheck.values import canonical_json, json_equal, quote_value

KEYWORD_UNRECOGNISED = Rule(
    "keyword-unrecognised",
    "unknown",
    "An `x-kubernetes-` keyword or a key of the spec that driftcheck does not know differs.",
    READ_BOTH_SIDES,
)


class Change(NamedTuple):
    """A value that differs between two specs, or between their copies of one version."""

    keys: Steps
    old: Any
    """None where that side lacks the value, as for `new`."""
    new: Any
    old_holder: Spec
    """The whole spec or version, as is `new_holder`."""
    new_holder: Spec
    context: DiffContext

    def violation(self, rule: Rule, message: str) -> Violation:
        """Build a violation that shows the two values and points at their place."""
        return Violation(rule, message, None, self.old, self.new, keys=self.keys)


RuleTable = Mapping[Steps, Callable[[Change], Iterator[Violation]] | None]
"""The function that reports the changes at or below each path. None marks a key that is compared elsewhere."""


def report_changes(table: RuleTable, old: Spec, new: Spec, context: DiffContext, at: Steps = ()) -> Iterator[Violation]:
    """Run the table's function for each path that has changes, and report any other change as unrecognised.

    `at` holds the keys that lead to `old` and `new` in their documents.
    """
    elsewhere = {path[0] for path, report in table.items() if report is None}
    before, after = ({key: value for key, value in side.items() if key not in elsewhere} for side in (old, new))
    changed = find_changed_keys(before, after)
    paths = {next((path for path in table if keys[: len(path)] == path), keys[:1]) for keys in changed}
    for path in sorted(paths):
        was, now = (None if (value := value_at(side, path)) is MISSING else value for side in (old, new))
        report = table.get(path) or _report_unrecognised
        yield from report(Change((*at, *path), was, now, old, new, context))


def _report_unrecognised(change: Change) -> Iterator[Violation]:
    message = f"The unrecognised key {quote_value(change.keys[-1])} differs. A newer Kubernetes may act on it."
    yield change.violation(KEYWORD_UNRECOGNISED, message)


def find_changed_keys(old: Any, new: Any) -> tuple[Steps, ...]:
    """Return the keys of each place at which two JSON values differ. Lists are compared item by item."""
    return () if json_equal(old, new) else _run_deepdiff(canonical_json(old), canonical_json(new))


@lru_cache(maxsize=256)
def _run_deepdiff(old: str, new: str) -> tuple[Steps, ...]:
    """Compare two values that are given as JSON. All of a project's CRDs often change alike, so answers are kept."""
    from deepdiff import DeepDiff  # noqa: PLC0415

    changes = DeepDiff(
        json.loads(old),
        json.loads(new),
        view="tree",
        zip_ordered_iterables=True,
        ignore_private_variables=False,
        threshold_to_diff_deeper=0,
        custom_operators=[_WholeTexts()],
    )
    return tuple(tuple(change.path(output_format="list")) for kind in changes.values() for change in kind)


class _WholeTexts:
    """A DeepDiff operator that reports a changed text without the line diff, whose cost is quadratic."""

    def match(self, level: Any) -> bool:
        return isinstance(level.t1, str) and level.t1 != level.t2

    def give_up_diffing(self, level: Any, diff_instance: Any) -> bool:
        diff_instance.custom_report_result("text_changed", level)
        return True
