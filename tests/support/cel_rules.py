"""Random CEL rules over one schema, most of which compile, and what a real server makes of them."""

import re
from random import Random

from driftcheck.apiserver.cel.checker import CompileError
from driftcheck.apiserver.cel.compile import Expression, compile_expression
from driftcheck.apiserver.cel.declarations import CelEnvironment, declared_functions
from driftcheck.apiserver.cel.schema_types import CelNode
from driftcheck.apiserver.cel.types import BOOL, DYN, INT, STRING, CelUndecidedError, Type
from driftcheck.apiserver.nodes import INT_OR_STRING, LIST_KEYS, LIST_TYPE, RULES
from driftcheck.prove.definitions import CRDS
from tests.support.build import FREE, crd, obj

BUDGET = 10_000_000


def text(most=None, **more):
    return {"type": "string"} | ({"maxLength": most} if most else {}) | more


def array(items, most=None):
    return {"type": "array", "items": items} | ({"maxItems": most} if most else {})


def mapping(values, most=None):
    return {"type": "object", "additionalProperties": values} | ({"maxProperties": most} if most else {})


_PORT = obj(["n"], n={"type": "integer"}, s=text(30), t=text(70), l=array(text(11), 3))
SCHEMA = obj(
    ["s", "o"],
    s=text(20),
    long=text(),
    e=text(enum=["a", "béé"]),
    n={"type": "integer"},
    d={"type": "number"},
    b={"type": "boolean"},
    y=text(50, format="byte"),
    at=text(format="date-time"),
    day=text(format="date"),
    wait=text(format="duration"),
    either={INT_OR_STRING: True, "maxLength": 9},
    l=array(text(13), 5),
    ns=array({"type": "integer"}, 7),
    many=array({"type": "boolean"}),
    m=mapping(text(17), 4),
    ml=mapping(array(text(5), 2), 6),
    o=obj(["ps"], s=text(40), ps=array(obj(ps=array(_PORT, 2), s=text(90)), 3), free=FREE),
    ps=array(_PORT, 8),
    namespace=text(63),
    **{"a-b": text(25)},
)
_CONSTANTS = {
    "bool": ["true", "false"],
    "int": ["0", "1", "3", "-1"],
    "uint": ["2u"],
    "double": ["1.5"],
    "string": ["''", "'a'", "'^[a-z]+(x|yy)*$'", "'1'", "'%s'", "'1h'"],
    "bytes": ["b'abc'"],
    "duration": ["duration('1h')"],
    "timestamp": ["timestamp('2020-01-01T00:00:00Z')"],
    "dyn": ["dyn(1)", "dyn(self.l)"],
    "Format": ["format.uuid()"],
    **{name: [f"{name.lower()}(self.s)"] for name in ("URL", "IP", "CIDR", "Quantity", "Semver")},
}
_TOKENS = re.findall(
    r"\S+", "( ) [ ] { } . , ? : ! - + == in && null self oldSelf x 1 1.0 'a' [] {} .? int type has `s`"
)


class Generator:
    def __init__(self, seed, kube):
        self.random = Random(seed)
        table = declared_functions(CelEnvironment(kube, is_stored=True))
        self.calls = [(name, overload) for name in table if name != "@sortBy" for overload in table[name]]
        usual = ("_==_", "_!=_", "_&&_", "_||_", "@in", "contains", "matches", "_[_]", "split")
        self.calls += [call for call in self.calls if call[0] in usual] * 12
        self.root = CelNode(SCHEMA, ("spec",), kube)
        self.objects = {}

    def rule(self):
        scope = self.fields("self", self.root) + self.fields("oldSelf", self.root)[:4]
        rule = self.expression(BOOL, scope, self.random.randint(1, 4))
        if self.random.random() > 0.15:
            return rule
        tokens = re.findall(r"\w+|\W", rule)
        at = self.random.randrange(len(tokens))
        tokens[at : at + self.random.randint(0, 1)] = [self.random.choice(_TOKENS)]
        return "".join(tokens).strip() or "x"

    def fields(self, prefix, node):
        found = [(prefix, node.type)]
        if node.element:
            self.objects[node.element.type] = node.element
        for name in node.properties:
            found += self.fields(f"{prefix}.{name.replace('-', '__dash__')}", node.child(name))
        return found

    def expression(self, wanted, scope, depth):
        choose, chance = self.random.choice, self.random.random()
        if chance < 0.02:
            wanted = choose(scope)[1]
        if depth > 0 and chance > 0.7 and (made := self.macro(wanted, scope, depth - 1)):
            return made
        if depth > 0 and chance > 0.1:
            return self.call(wanted, scope, depth - 1)
        named = [name for name, kind in scope if kind == wanted]
        if named and (self.random.random() < 0.8 or wanted.name.startswith("object")):
            return choose(named[-3:] if self.random.random() < 0.5 else named)
        if wanted.name == "list":
            items = (self.expression(wanted.params[0], scope, 0) for _ in range(self.random.randint(0, 2)))
            return f"[{', '.join(items)}]"
        if wanted.name == "map":
            return "{{{}: {}}}".format(*(self.expression(param, scope, 0) for param in wanted.params))
        if wanted.name == "optional":
            inner = self.expression(wanted.params[0], scope, 0)
            return (
                ".?".join(inner.rsplit(".", 1)) if re.fullmatch(r"[a-z]\w*(\.\w+)+", inner) else f"optional.of({inner})"
            )
        return choose(_CONSTANTS.get(wanted.name, ["null"]))

    def call(self, wanted, scope, depth):
        while True:
            name, overload = self.random.choice(self.calls)
            given = {}
            if _matches(overload.result, wanted, given) and (not given or self.random.random() < 0.3):
                break
        for variable in ("?A", "?B"):
            given.setdefault(variable, self.random.choice([STRING, INT, self.random.choice(scope)[1]]))
        kinds = (DYN if self.random.random() < 0.04 else _filled(param, given) for param in overload.params)
        args = [self.expression(kind, scope, depth) for kind in kinds]
        if overload.is_method:
            return f"({args[0]}).{name}({', '.join(args[1:])})"
        if name == "@in" or "_" in name:
            return "(" + name.replace("@in", "_ in _").replace("_", "{}").format(*args) + ")"
        return f"{name}({', '.join(args)})"

    def macro(self, wanted, scope, depth):
        choose = self.random.choice
        kind = choose([kind for _, kind in scope if kind.name in ("list", "map")][-self.random.choice([2, 20]) :])
        first, second = f"x{depth}", f"v{depth}"
        target, pair = self.expression(kind, scope, choose([0, 0, depth])), (INT, *kind.params)[-2:]

        def inside(result, *kinds):
            inner = list(scope)
            for name, kind in zip((first, second), kinds, strict=False):
                inner += self.fields(name, self.objects[kind]) if kind in self.objects else [(name, kind)]
            return self.expression(result, inner, depth)

        item, made = kind.params[0], (*wanted.params, BOOL)[0]
        options = {
            "bool": [
                lambda: f"{target}.{choose(['all', 'exists', 'exists_one'])}({first}, {inside(BOOL, item)})",
                lambda: f"{target}.{choose(['all', 'existsOne'])}({first}, {second}, {inside(BOOL, *pair)})",
                lambda: f"has({choose(scope)[0]})",
            ],
            "list": [
                lambda: f"{target}.map({first}, {inside(made, item)})",
                lambda: f"{target}.map({first}, {inside(BOOL, item)}, {inside(made, item)})",
                lambda: f"{self.expression(wanted, scope, depth)}.filter({first}, {inside(BOOL, made)})",
                lambda: f"{self.expression(wanted, scope, depth)}.sortBy({first}, {inside(STRING, made)})",
                lambda: f"{target}.transformList({first}, {second}, {inside(made, *pair)})",
            ],
            "map": [
                lambda: f"self.m.transformMap({first}, {second}, {inside(wanted.params[1], STRING, STRING)})",
                lambda: f"{target}.transformMapEntry({first}, {second}, {inside(wanted, *pair)})",
            ],
            "optional": [
                lambda: f"self.?s.optMap({first}, {inside(made, STRING)})",
                lambda: f"self.o.?s.optFlatMap({first}, {inside(wanted, STRING)})",
            ],
        }
        return choose(options[wanted.name])() if wanted.name in options else None


def _matches(declared, wanted, given):
    if declared.is_variable:
        given[declared.name] = wanted
        return True
    return declared.name == wanted.name and all(
        _matches(inner, other, given) for inner, other in zip(declared.params, wanted.params, strict=True)
    )


def _filled(declared, given):
    return given.get(declared.name) or Type(declared.name, tuple(_filled(param, given) for param in declared.params))


def our_answer(rule, kube, schema=SCHEMA):
    """The rule's cost, "refused" or "undecided"."""
    try:
        return compile_expression(
            Expression(rule, CelNode(schema, ("spec",), kube), "bool", False), CelEnvironment(kube)
        ).cost
    except CompileError:
        return "refused"
    except CelUndecidedError:
        return "undecided"


def disagreements(cluster, rules, kube, schema=SCHEMA):
    """Where the server's answer is not ours. It tells a cost only when just over the budget, so each is multiplied."""
    ours = [our_answer(rule, kube, schema) for rule in rules]
    times = [max(1, BUDGET * 12 // 10 // cost) if type(cost) is int and cost else BUDGET for cost in ours]
    lists = {
        f"r{index}": array(obj(["k"], k=text(), v=schema | {RULES: [{"rule": rule, "message": "m"}]}), n)
        | {LIST_TYPE: "map", LIST_KEYS: ["k"]}
        for index, (rule, n) in enumerate(zip(rules, times, strict=True))
    }
    answer = cluster.call("POST", f"{CRDS}?dryRun=All", crd(obj(**lists)))
    said = {}
    for cause in answer.body.get("details", {}).get("causes", []):
        if (index := re.search(r"\[r(\d+)\]", cause.get("field", ""))) and "contributed to" not in cause["message"]:
            said[int(index[1])] = cause["message"]
    found = []
    for index, (rule, cost, n) in enumerate(zip(rules, ours, times, strict=True)):
        factor = re.search(r"by factor of (.*?)x", said.get(index, ""))
        theirs = factor[1] if factor else "refused" if index in said else "cheap"
        if cost != "undecided" and theirs != (cost if cost == "refused" else _factor(cost * n)):
            found.append((rule, cost, float(theirs) * BUDGET / n if theirs[0].isdigit() else said.get(index, theirs)))
    return found


def _factor(cost):
    factor = cost / BUDGET
    return "cheap" if factor <= 1 else "more than 100" if factor > 100 else f"{factor:.{6 if factor < 1.5 else 1}f}"
