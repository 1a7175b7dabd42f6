"""The API server's checks on the entries of x-kubernetes-validations, before it compiles them."""

import re
from collections.abc import Iterator

from driftcheck.apiserver.nodes import RULES
from driftcheck.linter.visit import LintNode, on_nodes
from driftcheck.model import Schema, Steps
from driftcheck.rules.rule import Rule, Violation
from driftcheck.values import quote_value
from driftcheck.versions import KubeVersion

_REASONS = ("FieldValueInvalid", "FieldValueForbidden", "FieldValueRequired", "FieldValueDuplicate")
_FIELD_PATH_STEP = re.compile(r"\.([^.\[\]]+)|\['((?>[^'\\]|\\.)*+)'\]")

CEL_RULE_INVALID = Rule.stopping_install(
    "cel-rule-invalid",
    "A CEL rule's `message`, `reason` or `fieldPath` is malformed, or it uses `oldSelf` where there is none.",
    "Correct the entry that the message names.",
)


def quote_rule(text: str) -> str:
    """Quote the start of a CEL rule on one line, for a message."""
    return quote_value(" ".join(text[:500].split()), 60)


def report_entry(rule: Rule, text: str, fault: str, steps: Steps, index: int, key: str = "rule") -> Violation:
    """Build the violation for one entry of x-kubernetes-validations that the server refuses."""
    noun = "CEL rule" if key == "rule" else key
    message = f"The CRD is refused: the {noun} {quote_rule(text)} {fault}"
    return Violation(rule, message, steps, None, text, keys=(RULES, index, key))


@on_nodes(RULES)
def check_entries(node: LintNode, kube: KubeVersion) -> Iterator[Violation]:
    """Report CEL rules that are empty, or whose message, messageExpression, reason or fieldPath is malformed."""
    for index, entry in enumerate(node.schema.get(RULES, ()) if kube >= (1, 25) else ()):
        text, message, path = entry.get("rule", ""), entry.get("message", ""), entry.get("fieldPath", "")
        if not text.strip():
            fault = "is empty. Write the rule, or remove the entry."
        elif re.search(r"[\r\n]", message.strip() or text.strip()) or (message and not message.strip()):
            fault = "needs a message of one line. Give it one."
        elif kube >= (1, 27) and entry.get("messageExpression", "").isspace():
            fault = "has a blank messageExpression. Remove it."
        elif kube >= (1, 28) and entry.get("reason", _REASONS[0]) not in _REASONS:
            fault = f"has the unknown reason {quote_value(entry['reason'])}. Use one of {', '.join(_REASONS)}."
        elif kube >= (1, 28) and (re.search(r"[\r\n]", path) or schema_at(node.schema, path) is None):
            fault = (
                f"has the fieldPath {quote_value(path)}, which is not a field below the rule, as in .name or ['a.b']."
            )
        else:
            continue
        yield report_entry(CEL_RULE_INVALID, text, fault, node.steps, index)


def schema_at(schema: Schema, path: str) -> Schema | None:
    """Return the schema at a path such as `.spec.labels['a.b']`, or None."""
    at = 0
    while at < len(path):
        step = _FIELD_PATH_STEP.match(path, at)
        if not step:
            return None
        name, at = step[1] or re.sub(r"\\(.)", r"\1", step[2]), step.end()
        found = schema["properties"].get(name) if schema.get("properties") else schema.get("additionalProperties")
        if found is None:
            return None
        schema = found if isinstance(found, dict) else {}
    return schema
