"""What the server makes of the rules in a CRD's schema: each compiled at its node, and charged for every run."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from driftcheck.apiserver.cel.checker import CompileError
from driftcheck.apiserver.cel.compile import Compiled, Expression, bounds_that_help, compiled
from driftcheck.apiserver.cel.declarations import NEWEST_KNOWN, Environment
from driftcheck.apiserver.cel.schema_types import REQUEST_BYTES, Declared
from driftcheck.apiserver.cel.sizes import LARGEST
from driftcheck.apiserver.cel.types import UndecidedError
from driftcheck.apiserver.nodes import RULES
from driftcheck.model import ITEMS, Schema, Steps
from driftcheck.versions import KubeVersion

_RESULTS = {"rule": "bool", "messageExpression": "string"}
_MOST_CHARACTERS = 300_000
"""Of the rules of one CRD, so that the check ends within seconds."""


class Bound(NamedTuple):
    """A keyword that a node lacks."""

    steps: Steps
    keyword: str


class Reviewed(NamedTuple):
    """A rule or a messageExpression. It is compiled, or has a fault, or there is a doubt."""

    number: int
    """Its place among the node's rules."""
    key: str
    expression: Expression
    environment: Environment
    runs: int = 1
    """How often the server takes it to run on one object."""
    missing_above: tuple[Bound, ...] = ()
    compiled: Compiled | None = None
    fault: str = ""
    doubt: str = ""

    @property
    def cost(self) -> int:
        return min(self.compiled.cost * self.runs, LARGEST) if self.compiled else 0

    @property
    def has_unknown_size(self) -> bool:
        return self.compiled is not None and self.compiled.cost > LARGEST // 100

    def missing_bounds(self) -> list[Bound]:
        """The bounds that would bring the cost down."""
        if not self.compiled:
            return []
        below = bounds_that_help(self.expression, self.compiled, self.environment)
        above = () if self.has_unknown_size else self.missing_above
        return [*above, *(Bound(node.steps, node.missing_bound or "") for node in below)]

    def compiles_from(self) -> KubeVersion | None:
        """The first later Kubernetes that takes it in a new CRD."""
        later = [(1, minor) for minor in range(self.environment.kube[1] + 1, NEWEST_KNOWN[1] + 1)]
        takers = (kube for kube in later if _tried(self._replace(environment=Environment(kube))).compiled)
        return next(takers) if later and _tried(self._replace(environment=Environment(later[-1]))).compiled else None


class Reviewer:
    """For one CRD. `installed` has the key and text of each expression in the CRD that it replaces."""

    def __init__(self, kube: KubeVersion, installed: Collection[tuple[str, str]]) -> None:
        self._kube, self._installed = kube, installed
        self._characters_left = _MOST_CHARACTERS

    def at(self, root: Schema, steps: Steps) -> Iterator[Reviewed]:
        schema, node, runs, missing = self._follow(root, steps)
        for index, entry in enumerate(schema[RULES]):
            is_old_optional = bool(entry.get("optionalOldSelf")) and self._kube >= (1, 30)
            for key in ("rule", "messageExpression") if self._kube >= (1, 27) else ("rule",):
                if not entry.get(key, "").strip():
                    continue
                expression = Expression(entry[key], node, _RESULTS[key], is_old_optional)
                environment = Environment(self._kube, (key, entry[key]) in self._installed)
                one = Reviewed(index, key, expression, environment)
                # A message is charged once, wherever it stands.
                yield self._within_limit(one._replace(runs=runs, missing_above=missing) if key == "rule" else one)

    def _within_limit(self, one: Reviewed) -> Reviewed:
        if self._characters_left < 0:
            return one._replace(doubt=f"the rules before it have over {_MOST_CHARACTERS:,} characters")
        self._characters_left -= len(one.expression.text)
        return _tried(one)

    def _follow(self, schema: Schema, steps: Steps) -> tuple[Schema, Declared, int, tuple[Bound, ...]]:
        runs, missing = 1, []
        # Below a node with rules, the server keeps that node's view of the fields, which differs for metadata.
        seen_from_above = None
        for depth, step in enumerate(steps):
            if not seen_from_above and schema.get(RULES):
                seen_from_above = Declared(schema, steps[:depth], self._kube)
            seen_from_above = seen_from_above and seen_from_above.child(step)
            keyword = "maxItems" if step == ITEMS else "maxProperties" if "additionalProperties" in schema else None
            if keyword in schema:
                runs *= max(0, int(schema[keyword]))
            elif keyword:
                missing.append(Bound(steps[:depth], keyword))
            schema = _child(schema, step)
        node = seen_from_above or Declared(schema, steps, self._kube)
        return schema, node, REQUEST_BYTES // (node.least_bytes + 1) if missing else runs, tuple(missing)


def _child(schema: Schema, step: str | int) -> Any:
    if isinstance(step, str):
        return schema["properties"][step]
    return schema["items" if step == ITEMS else "additionalProperties"]


def _tried(one: Reviewed) -> Reviewed:
    try:
        return one._replace(compiled=compiled(one.expression, one.environment))
    except CompileError as error:
        return one._replace(fault=str(error))
    except UndecidedError as error:
        return one._replace(doubt=str(error))
