"""Run the CEL rules of one schema node on its value."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from cel_expr_python import cel

from driftcheck.apiserver import nodes
from driftcheck.apiserver.cel.budget import CostBudget
from driftcheck.apiserver.cel.long_rules import LongRule
from driftcheck.apiserver.cel.meter import CostMeter
from driftcheck.apiserver.cel.program import CelProgram, RuleFailedError, TooManyStepsError, bind_variables
from driftcheck.apiserver.cel.syntax import parse
from driftcheck.apiserver.cel.values import CannotRunError, Reads, holds_mistyped, is_mistyped
from driftcheck.apiserver.refusal import Refusal, RefusalKind, RuleNotRun, shorten_rule
from driftcheck.model import Schema, Steps

_LONGEST_MESSAGE = 5 * 1024


class _PreparedRule(NamedTuple):
    """An entry of x-kubernetes-validations, with its program."""

    written: dict[str, Any]
    program: CelProgram
    meter: CostMeter


class NodeRules:
    """The CEL rules of one schema node, prepared once and run on many values."""

    def __init__(self, node: Schema) -> None:
        self._node = node
        self._rules: list[_PreparedRule] = []
        self._unusable: dict[str, str] = {}
        for written in node[nodes.RULES]:
            text = written.get("rule", "")
            try:
                program = CelProgram(text, node, is_old_optional="optionalOldSelf" in written)
                self._rules.append(_PreparedRule(written, program, CostMeter(parse(text))))
            except CannotRunError as error:
                self._unusable[text] = str(error)
        self._on_create = [
            rule for rule in self._rules if not rule.program.uses_old or "optionalOldSelf" in rule.written
        ]
        self._uses_old = any(rule.program.uses_old for rule in self._rules)
        self._reads = _merge_reads([rule.program.reads for rule in self._rules])
        self._reads_on_create = _merge_reads([rule.program.reads for rule in self._on_create])

    def run(
        self, value: Any, old: Any, keys: Steps, is_forgiven: Callable[[Steps], bool], budget: CostBudget
    ) -> Iterator[Refusal | RuleNotRun]:
        """Run the rules on a value, and yield each refusal and each rule that could not be run."""
        yield from (RuleNotRun(keys, text, why) for text, why in self._unusable.items())
        is_update = old is not None
        old = old if self._uses_old else None
        rules, reads = (self._on_create, self._reads_on_create) if old is None else (self._rules, self._reads)
        shared = None
        if len(rules) > 1:
            with suppress(CannotRunError):  # A value that one rule cannot read need not stop the others.
                shared = bind_variables(value, old, self._node, reads)
        for written, program, meter in rules:
            text = written["rule"]
            if too_costly := budget.charge(meter.measure(value, old), text, keys):
                yield too_costly
                return
            try:
                if program.uses_self and is_mistyped(value, self._node):
                    raise RuleFailedError("the value is not of the schema's type")
                if is_update and holds_mistyped(value, self._node, program.reads):
                    raise CannotRunError("it may read a stored value that is not of the schema's type")
                variables = shared or bind_variables(value, old, self._node, program.reads)
                if self._evaluate(written, program, variables) is True:
                    continue
            except CannotRunError as error:
                yield RuleNotRun(keys, text, str(error))
            except RuleFailedError as error:
                reason = f"makes the rule {shorten_rule(text)} end in an error"
                yield Refusal(keys, f"{reason}: {error}", text, RefusalKind.UNFORGIVEN, reason)
            else:
                if program.uses_old:
                    fault = RefusalKind.UNFORGIVEN
                else:
                    fault = RefusalKind.FORGIVEN if is_forgiven(keys) else RefusalKind.INVALID
                fixed = _describe_failure(text, written.get("message", ""))
                made = self._run_message(written, value, old)
                place = (*keys, *_parse_field_path(written.get("fieldPath", "")))
                yield Refusal(place, _describe_failure(text, made) if made else fixed, text, fault, fixed)

    def _evaluate(self, written: dict[str, Any], program: CelProgram, variables: cel.Activation) -> Any:
        try:
            return program.run(variables)
        except TooManyStepsError:
            compile_part = partial(CelProgram, node=self._node, is_old_optional="optionalOldSelf" in written)
            return LongRule(parse(written["rule"]), lambda part: compile_part(part).run(variables)).evaluate()

    def _run_message(self, written: dict[str, Any], value: Any, old: Any) -> str:
        """Return what `messageExpression` gives, or an empty text if the server would not use it."""
        if "messageExpression" in written:
            with suppress(CannotRunError, RuleFailedError):
                is_old_optional = "optionalOldSelf" in written
                program = CelProgram(written["messageExpression"], self._node, is_old_optional=is_old_optional)
                made = str(program.run(bind_variables(value, old, self._node, program.reads))).strip()
                return made if "\n" not in made and len(made) <= _LONGEST_MESSAGE else ""
        return ""


def _describe_failure(rule: str, message: str) -> str:
    message = " ".join(message.split()).rstrip(".")
    return f"fails a rule: {message}" if message else f"fails the rule {shorten_rule(rule)}"


def _merge_reads(each: list[Reads]) -> Reads:
    """Combine the fields that several rules read."""
    merged: dict[str, bool] = {}
    for reads in each:
        if reads is None:
            return None
        merged |= {name: is_read or merged.get(name, False) for name, is_read in reads.items()}
    return merged


def _parse_field_path(path: str) -> Steps:
    """Return the keys of a path such as `.spec['a.b']`."""
    parts = re.findall(r"\.([^.\[]+)|\['((?:[^'\\]|\\.)*)'\]", path)
    return tuple(plain or re.sub(r"\\(.)", r"\1", quoted) for plain, quoted in parts)
