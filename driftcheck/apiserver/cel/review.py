"""Review a CRD's CEL rules as the server does: compile each at its node, and charge it for every run."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from driftcheck.apiserver.cel.checker import CompileError
from driftcheck.apiserver.cel.compile import CompiledExpr, Expression, compile_expression, find_costly_nodes
from driftcheck.apiserver.cel.declarations import CelEnvironment
from driftcheck.apiserver.cel.schema_types import REQUEST_BYTES, CelNode
from driftcheck.apiserver.cel.sizes import LARGEST
from driftcheck.apiserver.cel.types import CelUndecidedError
from driftcheck.apiserver.nodes import RULES
from driftcheck.model import ITEMS, Schema, Steps
from driftcheck.versions import NEWEST_KNOWN_KUBE, KubeVersion

_RESULTS = {"rule": "bool", "messageExpression": "string"}
_MOST_CHARACTERS = 300_000
"""Of the rules of one CRD, so that the check ends within seconds."""


class MissingBound(NamedTuple):
    """A size keyword, such as maxItems, that a node lacks."""

    steps: Steps
    keyword: str


class RuleReview(NamedTuple):
    """The result for one rule or messageExpression: it is compiled, or has a fault, or there is a doubt."""

    number: int
    """Its place among the node's rules."""
    key: str
    expression: Expression
    environment: CelEnvironment
    runs: int = 1
    """How often the server takes it to run on one object."""
    missing_above: tuple[MissingBound, ...] = ()
    compiled: CompiledExpr | None = None
    fault: str = ""
    doubt: str = ""

    @property
    def cost(self) -> int:
        """The estimated cost of all its runs on one object."""
        return min(self.compiled.cost * self.runs, LARGEST) if self.compiled else 0

    @property
    def has_unknown_size(self) -> bool:
        """Whether the cost comes from a value whose size the server cannot tell at all."""
        return self.compiled is not None and self.compiled.cost > LARGEST // 100

    def missing_bounds(self) -> list[MissingBound]:
        """Return the size keywords that would bring the cost down."""
        if not self.compiled:
            return []
        below = find_costly_nodes(self.expression, self.compiled, self.environment)
        above = () if self.has_unknown_size else self.missing_above
        return [*above, *(MissingBound(node.steps, node.missing_bound or "") for node in below)]

    def compiles_from(self) -> KubeVersion | None:
        """Return the first later Kubernetes that accepts the expression in a new CRD, or None."""
        later = [(1, minor) for minor in range(self.environment.kube[1] + 1, NEWEST_KNOWN_KUBE[1] + 1)]

        def compiles_on(kube: KubeVersion) -> bool:
            return _try_compile(self._replace(environment=CelEnvironment(kube))).compiled is not None

        return next(filter(compiles_on, later)) if later and compiles_on(later[-1]) else None


class RuleReviewer:
    """The reviewer of one CRD's rules. `installed` has the key and text of each expression in the CRD it replaces."""

    def __init__(self, kube: KubeVersion, installed: Collection[tuple[str, str]]) -> None:
        self._kube, self._installed = kube, installed
        self._characters_left = _MOST_CHARACTERS

    def review_node(self, root: Schema, steps: Steps) -> Iterator[RuleReview]:
        """Review each rule and messageExpression of the node at these steps."""
        schema, node, runs, missing = self._descend(root, steps)
        for index, entry in enumerate(schema[RULES]):
            is_old_optional = bool(entry.get("optionalOldSelf")) and self._kube >= (1, 30)
            for key in ("rule", "messageExpression") if self._kube >= (1, 27) else ("rule",):
                if not entry.get(key, "").strip():
                    continue
                expression = Expression(entry[key], node, _RESULTS[key], is_old_optional)
                environment = CelEnvironment(self._kube, (key, entry[key]) in self._installed)
                one = RuleReview(index, key, expression, environment)
                # A message is charged once, wherever it stands.
                charged = one._replace(runs=runs, missing_above=missing) if key == "rule" else one
                yield self._compile_within_limit(charged)

    def _compile_within_limit(self, one: RuleReview) -> RuleReview:
        """Compile an expression, unless the CRD's rules have used up the limit on their length."""
        if self._characters_left < 0:
            return one._replace(doubt=f"the rules before it have over {_MOST_CHARACTERS:,} characters")
        self._characters_left -= len(one.expression.text)
        return _try_compile(one)

    def _descend(self, schema: Schema, steps: Steps) -> tuple[Schema, CelNode, int, tuple[MissingBound, ...]]:
        """Return a node's schema, its CEL view, how often its rules can run, and the size bounds missing above it."""
        runs, missing = 1, []
        # Below a node with rules, the server keeps that node's view of the fields, which differs for metadata.
        seen_from_above = None
        for depth, step in enumerate(steps):
            if not seen_from_above and schema.get(RULES):
                seen_from_above = CelNode(schema, steps[:depth], self._kube)
            seen_from_above = seen_from_above and seen_from_above.child(step)
            keyword = "maxItems" if step == ITEMS else "maxProperties" if "additionalProperties" in schema else None
            if keyword in schema:
                runs *= max(0, int(schema[keyword]))
            elif keyword:
                missing.append(MissingBound(steps[:depth], keyword))
            schema = _child_schema(schema, step)
        node = seen_from_above or CelNode(schema, steps, self._kube)
        return schema, node, REQUEST_BYTES // (node.least_bytes + 1) if missing else runs, tuple(missing)


def _child_schema(schema: Schema, step: str | int) -> Any:
    if isinstance(step, str):
        return schema["properties"][step]
    return schema["items" if step == ITEMS else "additionalProperties"]


def _try_compile(one: RuleReview) -> RuleReview:
    """Compile the expression, and record the result, the fault or the doubt in its review."""
    try:
        return one._replace(compiled=compile_expression(one.expression, one.environment))
    except CompileError as error:
        return one._replace(fault=str(error))
    except CelUndecidedError as error:
        return one._replace(doubt=str(error))
