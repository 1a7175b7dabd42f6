"""Runs a step for each CRD on its own, on several cores where the set is large."""

import copyreg
from collections.abc import Callable, Sequence
from typing import TypeVar

from driftcheck.inputs.load import CheckInputs
from driftcheck.rules.rule import Rule
from driftcheck.runtime.processes import count_processes, map_in_processes
from driftcheck.witness.effort import SearchBudget, share_budget

Output = TypeVar("Output")

_COMPARING_COST = 3
"""Comparing a CRD that changed takes about so many times as long as linting it."""


def map_crds(step: Callable[[str, SearchBudget], Output], names: Sequence[str], inputs: CheckInputs) -> list[Output]:
    """Run the step for each of these CRDs' names, and return the results in their order.

    Each CRD has its own share of the searches' budget, so the results do not depend on the number of processes.
    """
    old, new = inputs.old, inputs.new
    present = [name for name in names if name in new]
    changed = [name for name in present if name in old and not old[name].has_spec_of(new[name])]

    def count_characters(chosen: list[str]) -> int:
        return sum(map(len, {new[name].document.text for name in chosen}))  # The items of a List share one text.

    processes = count_processes(count_characters(present) + _COMPARING_COST * count_characters(changed))
    return map_in_processes(lambda name: step(name, share_budget(len(changed))), names, processes)


def _find_rule(rule_id: str) -> Rule:
    # Importing every rule is needed only where there are forks.
    from driftcheck.catalog import RULES  # noqa: PLC0415

    return RULES[rule_id]


# Rules are compared by identity, so a fork sends a rule's id and not a copy.
copyreg.pickle(Rule, lambda rule: (_find_rule, (rule.id,)))
