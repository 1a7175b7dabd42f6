"""Hold the rules of one request to the server's limits on what they may cost while they run."""

from typing import NamedTuple

from driftcheck.apiserver.refusal import Refusal, RefusalKind, RuleNotRun, shorten_rule
from driftcheck.model import Steps

RULE_COST_LIMIT = 1_000_000
REQUEST_COST_LIMIT = 10_000_000


class RunCost(NamedTuple):
    """What one run of a rule costs. The count stops once it is past `RULE_COST_LIMIT`."""

    cost: int
    is_exact: bool


class CostBudget:
    """The cost of the rules that have run in one request. Once it `is_spent`, the server runs no more of them."""

    def __init__(self) -> None:
        self._total = RunCost(0, is_exact=True)
        self.is_spent = False

    def charge(self, run: RunCost, rule: str, keys: Steps) -> Refusal | RuleNotRun | None:
        """Add one run of a rule. Past a limit, return the refusal or, if the count is not exact, the doubt."""
        self._total = RunCost(self._total.cost + run.cost, self._total.is_exact and run.is_exact)
        if run.cost > RULE_COST_LIMIT:
            counted = run
            reason = f"is too large for the rule {shorten_rule(rule)}, which may cost {RULE_COST_LIMIT:,} in one run"
        elif self._total.cost > REQUEST_COST_LIMIT:
            counted, keys = self._total, ()
            reason = f"is too large for its CEL rules, which together may cost {REQUEST_COST_LIMIT:,} in one request"
        else:
            return None
        self.is_spent = True
        if counted.is_exact:
            return Refusal(keys, reason, rule, RefusalKind.UNFORGIVEN)
        return RuleNotRun(keys, rule, "the value is so large that the server may refuse it for the cost of its rules")
