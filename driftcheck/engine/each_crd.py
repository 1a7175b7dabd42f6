"""Runs a step for each CRD on its own, on several cores where the set is large."""

import copyreg
from collections.abc import Callable, Sequence
from typing import TypeVar

from driftcheck.inputs.load import CheckInputs
from driftcheck.rules.rule import Rule
from driftcheck.runtime.processes import count_processes, map_in_processes
from driftcheck.witness.effort import SearchBudget, share_budget

Output = TypeVar("Output")


def map_crds(step: Callable[[str, SearchBudget], Output], names: Sequence[str], inputs: CheckInputs) -> list[Output]:
    """Run the step for each of these CRDs' names, and return the results in their order.

    Each CRD has its own share of the searches' budget, so the results do not depend on the number of processes.
    """
    old, new = inputs.old, inputs.new
    both = [name for name in names if name in old and name in new]
    changed = sum(not old[name].has_spec_of(new[name]) for name in both)
    # The items of a List have one text between them.
    texts = {new[name].document.text for name in names if name in new}
    processes = count_processes(sum(map(len, texts)))
    return map_in_processes(lambda name: step(name, share_budget(changed)), names, processes)


def _find_rule(rule_id: str) -> Rule:
    # Importing every rule is needed only where there are forks.
    from driftcheck.catalog import RULES  # noqa: PLC0415

    return RULES[rule_id]


# Rules are compared by identity, so a fork sends a rule's id and not a copy.
copyreg.pickle(Rule, lambda rule: (_find_rule, (rule.id,)))
