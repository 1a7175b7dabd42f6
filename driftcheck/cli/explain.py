"""The command line of `explain`."""

from typing import Annotated

from driftcheck.cli.console import emit
from driftcheck.cli.flags import argument
from driftcheck.report.rules_page import explain


def run(
    rule: Annotated[
        str | None, argument("[RULE]", "Describe the rule with this id. Without one, all are listed.")
    ] = None,
) -> int:
    """Describe a rule, and what to do about its findings."""
    emit(explain(rule))
    return 0
