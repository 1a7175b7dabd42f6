"""Rules about legal but known traps in how a CRD is written."""

from collections.abc import Iterator

from driftcheck.apiserver import nodes
from driftcheck.apiserver.validate import INT64
from driftcheck.errors import did_you_mean
from driftcheck.linter.visit import LintNode, on_nodes
from driftcheck.model import Steps
from driftcheck.normalizer.definition import Crd, CrdSet
from driftcheck.normalizer.shape import SCHEMA_KEYWORDS, SPEC_KEYS, VERSION_KEYS
from driftcheck.rules.rule import Rule, Violation
from driftcheck.values import list_at, quote_value
from driftcheck.versions import KubeVersion

# The first Kubernetes in which each is on by default.
_KEYWORDS_SINCE = {"default": (1, 16), nodes.LIST_TYPE: (1, 16), nodes.MAP_TYPE: (1, 17), nodes.RULES: (1, 25)}
_RULE_KEYS_SINCE = {"messageExpression": (1, 27), "reason": (1, 28), "fieldPath": (1, 28), "optionalOldSelf": (1, 30)}
_VERSION_KEYS_SINCE = {"deprecated": (1, 19), "selectableFields": (1, 31)}
_FORMATS_SINCE = {"k8s-short-name": (1, 34), "k8s-long-name": (1, 34)}
_NEWEST_FEATURE = max((_KEYWORDS_SINCE | _RULE_KEYS_SINCE | _FORMATS_SINCE).values())
_UNKEPT_IN_VERSION = ("additionalPrinterColumns", "selectableFields", "deprecated")
_UNKEPT_WHEN_EMPTY = frozenset(
    {"required", "enum", "properties", "allOf", "anyOf", "oneOf", nodes.LIST_KEYS, nodes.RULES}
    | {"nullable", "uniqueItems", "exclusiveMinimum", "exclusiveMaximum", nodes.EMBEDDED, nodes.INT_OR_STRING}
)


PORTS_LIST_MAP = Rule(
    "ports-list-map",
    "hazard",
    "Container `ports` are a list map, which refuses one port under two names. A Pod accepts that.",
    "Drop the list type from `ports`, or tell users to give each port once.",
)


@on_nodes(nodes.LIST_KEYS)
def check_ports(node: LintNode, kube: KubeVersion) -> Iterator[Violation]:
    """Report container ports in a list map, which refuses one port under two names."""
    keys = node.schema.get(nodes.LIST_KEYS, ())
    if "containerPort" in keys and "name" not in keys and node.schema.get(nodes.LIST_TYPE) == "map":
        message = (
            "One port under two names is refused here, though a Pod accepts it: the list is a map keyed by "
            f"{quote_value(keys)}. Remove {nodes.LIST_TYPE} and its keys, or tell users to give each port once."
        )
        yield Violation(PORTS_LIST_MAP, message, node.steps, None, keys)


ENUM_BOOLEAN = Rule(
    "enum-boolean",
    "hazard",
    "A string enum holds a boolean, because YAML reads `on`, `off`, `yes`, `no`, `y` and `n` so.",
    "Quote the value.",
)


@on_nodes("enum")
def check_boolean_enum(node: LintNode, kube: KubeVersion) -> Iterator[Violation]:
    """Report a boolean in a string enum, which comes from an unquoted word such as `on`."""
    if "enum" in node.schema and node.schema.get("type") == "string" and bool in map(type, node.schema["enum"]):
        message = (
            "No string can match a boolean in this enum. YAML reads on, off, yes, no, y and n as booleans: quote them."
        )
        yield Violation(ENUM_BOOLEAN, message, node.steps, None, node.schema["enum"])


BOUND_MISCAST = Rule(
    "bound-miscast",
    "hazard",
    "The server casts a bound to int64 before it checks a whole number. `maximum: 9223372036854775807` overflows "
    "on amd64, and `multipleOf: 0.5` becomes 0. Both then refuse every whole number.",
    "Remove the bound, or state it as a CEL rule.",
)


@on_nodes("maximum", "multipleOf")
def check_cast_bounds(node: LintNode, kube: KubeVersion) -> Iterator[Violation]:
    """Report a maximum or a multipleOf that refuses every integer once the server casts it to int64."""
    if node.schema.get("maximum", 0) >= INT64 - 512:  # As a float, which is how the server holds it, that is 2**63.
        message = (
            "Every integer here can be refused: the server casts this maximum to int64, where it overflows. Remove it."
        )
        yield Violation(BOUND_MISCAST, message, node.steps, None, node.schema["maximum"])
    elif 0 < node.schema.get("multipleOf", 1) < 1:
        message = (
            "Every whole number here is refused: for those, the server casts this multipleOf to 0. Use a CEL rule."
        )
        yield Violation(BOUND_MISCAST, message, node.steps, None, node.schema["multipleOf"])


@on_nodes(*_KEYWORDS_SINCE, "format")
def check_newer_keywords(node: LintNode, kube: KubeVersion) -> Iterator[Violation]:
    """Report schema keywords, formats and CEL rule keys that this Kubernetes is too old for."""
    if kube >= _NEWEST_FEATURE:
        return
    used = {key: since for key, since in _KEYWORDS_SINCE.items() if key in node.schema}
    used |= {f"format {name}": since for name, since in _FORMATS_SINCE.items() if node.schema.get("format") == name}
    for rule in node.schema.get(nodes.RULES, ()) if kube >= _KEYWORDS_SINCE[nodes.RULES] else ():
        used |= {f"a CEL rule's {key}": since for key, since in _RULE_KEYS_SINCE.items() if key in rule}
    too_new = (_report_too_new(name, since, kube) for name, since in used.items() if kube < since)
    yield from (violation._replace(steps=node.steps) for violation in too_new)


def check_newer_fields(crd: Crd, kube: KubeVersion) -> Iterator[Violation]:
    """Report the fields of a version that this Kubernetes is too old for."""
    for version in list_at(crd.body, "spec", "versions"):
        for key, since in _VERSION_KEYS_SINCE.items():
            if version.get(key) and kube < since:
                yield _report_too_new(key, since, kube)._replace(version=version.get("name"), keys=(key,))


FEATURE_TOO_NEW = Rule(
    "feature-too-new",
    "hazard",
    "The CRD uses a feature that `--kube-version` does not have by default.",
    "Raise the chart's `kubeVersion`, or template the feature out.",
)


def _report_too_new(name: str, since: KubeVersion, kube: KubeVersion) -> Violation:
    message = (
        f"Kubernetes {kube[0]}.{kube[1]} ignores or refuses {name}, which needs {since[0]}.{since[1]}. "
        "Raise the chart's kubeVersion, or leave it out for older clusters."
    )
    return Violation(FEATURE_TOO_NEW, message, None, None, name)


KEY_DROPPED = Rule(
    "key-dropped",
    "hazard",
    "The server does not know a key and drops it. Strict field validation can refuse the CRD instead.",
    "Remove the key, or correct its spelling.",
)


def check_unknown_keys(crd: Crd, kube: KubeVersion) -> Iterator[Violation]:
    """Report the keys that the server does not know and drops."""
    for keys in crd.decoded.unknown:
        version, steps, rest = crd.split_keys(keys)
        known = SCHEMA_KEYWORDS if steps is not None else VERSION_KEYS if version else SPEC_KEYS
        name = str(keys[-1])
        hint = did_you_mean(name, known, closeness=0.85) if len(rest) == 1 or rest[:-1] == ("spec",) else ""
        message = (
            f"The server drops the key {quote_value(name)}, and strict validation may refuse the CRD for it. Remove "
            f"it.{hint}"
        )
        yield Violation(KEY_DROPPED, message, steps, None, name, version=version, keys=rest)


KEY_DUPLICATED = Rule(
    "key-duplicated",
    "hazard",
    "A YAML key is written twice. The last wins, which can hide a whole CRD, and Flux refuses the file.",
    "Remove one, or add the missing `---`.",
)


def check_duplicate_keys(crd: Crd, kube: KubeVersion) -> Iterator[Violation]:
    """Report the YAML keys that are written twice."""
    for keys, _ in crd.document.duplicate_keys:
        version, steps, rest = crd.split_keys(keys)
        advice = "Is a --- missing between two objects?" if len(keys) == 1 else "Remove one."
        message = (
            f"The key {quote_value(keys[-1])} is written twice. Only the last counts, and Flux refuses the file. "
            f"{advice}"
        )
        yield Violation(KEY_DUPLICATED, message, steps, None, keys[-1], version=version, keys=rest)


def check_swallowed_crds(crd_set: CrdSet) -> Iterator[Violation]:
    """Report each CRD that is lost because a `---` is missing after it."""
    for document in crd_set.swallowed:
        message = f"A CRD is lost: {document.file} has two objects with no --- between them, and only the last counts."
        yield Violation(KEY_DUPLICATED, message, None, None, "kind")


def check_unkept_values(crd: Crd, kube: KubeVersion) -> Iterator[Violation]:
    """Report the empty or false values outside the schemas that the server omits, which Argo CD sees as a
    difference.
    """
    spec = crd.body.get("spec", {})
    if spec.get("preserveUnknownFields") is False and not crd.is_legacy:
        yield _report_unkept("preserveUnknownFields", False)._replace(keys=("spec", "preserveUnknownFields"))
    for key in ("shortNames", "categories"):
        if spec.get("names", {}).get(key) == []:
            yield _report_unkept(key, [])._replace(keys=("spec", "names", key))
    for version in spec.get("versions", []):
        written: dict[Steps, object] = {(key,): version[key] for key in _UNKEPT_IN_VERSION if key in version}
        for index, column in enumerate(version.get("additionalPrinterColumns", [])):
            written["additionalPrinterColumns", index, "priority"] = column.get("priority", 1)
        for keys, value in written.items():
            if not value:
                yield _report_unkept(str(keys[-1]), value)._replace(version=version.get("name"), keys=keys)


@on_nodes(*_UNKEPT_WHEN_EMPTY)
def check_empty_keywords(node: LintNode, kube: KubeVersion) -> Iterator[Violation]:
    """Report the empty or false schema keywords that the server omits, which Argo CD sees as a difference."""
    for keyword, value in node.schema.items():
        if not value and keyword in _UNKEPT_WHEN_EMPTY:
            yield _report_unkept(keyword, value)._replace(steps=node.steps)


VALUE_NOT_KEPT = Rule(
    "value-not-kept",
    "hazard",
    "The server omits `preserveUnknownFields: false`, empty lists and similar values, so Argo CD sees a "
    "difference that no sync removes.",
    "Remove the value.",
)


def _report_unkept(key: str, value: object) -> Violation:
    message = (
        f"The server does not keep {key}: {quote_value(value)}, so Argo CD can show the CRD out of sync for good. "
        "Remove it."
    )
    return Violation(VALUE_NOT_KEPT, message, None, None, {key: value})
