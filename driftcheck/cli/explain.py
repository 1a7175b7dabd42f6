"""The flags of explain."""

from dataclasses import dataclass

from driftcheck.cli import flags
from driftcheck.cli.console import emit
from driftcheck.cli.parsing import Invocation
from driftcheck.report.rules_page import explain


@dataclass
class ExplainOptions:
    rule: str | None = None


def main(invocation: Invocation) -> int:
    rule = flags.argument("rule", "RULE", "A rule's id; without one, all are listed.", nargs="?")
    emit(explain(invocation.parse(ExplainOptions(), rule).rule))
    return 0
