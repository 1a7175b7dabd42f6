"""Rules about the CRD's own labels and annotations. Most are only for people, but controllers act on some."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from driftcheck.apiserver import nodes
from driftcheck.differ.changes import find_changed_keys
from driftcheck.errors import join_names
from driftcheck.normalizer.definition import KEEP, Crd
from driftcheck.rules.rule import NOTHING_TO_DO, DiffContext, Rule, Violation
from driftcheck.values import pick_keys, quote_value

# Tools that install a CRD set these, so they are expected to differ.
_INSTALLERS = ("kubectl.kubernetes.io/", "meta.helm.sh/")


class MetadataChange(NamedTuple):
    """A change to some labels or annotations that a controller acts on, with its rule and message."""

    rule: Rule
    message: str
    keys: list[str]


CA_INJECTION_LOST = Rule(
    "ca-injection-lost",
    "hazard",
    "A CRD with a conversion webhook lost the annotation that has cert-manager or OpenShift fill in its `caBundle`.",
    "Restore the annotation, or ignore this if the operator fills in the `caBundle` itself.",
)
_INJECTORS = (
    "cert-manager.io/inject-ca-from",
    "cert-manager.io/inject-ca-from-secret",
    "cert-manager.io/inject-apiserver-ca",
    "service.beta.openshift.io/inject-cabundle",
)


def _check_ca_injection(old: Crd, new: Crd, context: DiffContext) -> Iterator[MetadataChange]:
    had, has = ([key for key in _INJECTORS if crd.annotations.get(key, "false") != "false"] for crd in (old, new))
    if not had or has or not nodes.has_webhook(new.spec) or nodes.has_one_version(new.spec):
        return
    client = new.body["spec"]["conversion"].get("webhook", {}).get("clientConfig", {})
    if client.get("caBundle", "") in ("", "Cg=="):  # Generators write a newline as a placeholder.
        message = (
            f"Conversion between versions fails unless something else fills in the webhook's caBundle: {context.new} "
            f"lacks the annotation {join_names(had)}."
        )
        yield MetadataChange(CA_INJECTION_LOST, message, had)


KEEP_POLICY_LOST = Rule(
    "keep-policy-lost",
    "hazard",
    "A CRD lost the annotation that stops Helm, Argo CD or Flux from deleting it, and with it all its objects.",
    "Restore the annotation.",
)
_KEEPERS = (
    (KEEP, "keep", "helm uninstall"),
    ("argocd.argoproj.io/sync-options", "Prune=false", "pruning by Argo CD"),
    ("argocd.argoproj.io/sync-options", "Delete=false", "deleting its Argo CD application"),
    ("kustomize.toolkit.fluxcd.io/prune", "disabled", "pruning by Flux"),
)


def _check_keep_policy(old: Crd, new: Crd, context: DiffContext) -> Iterator[MetadataChange]:
    for key, value, remover in _KEEPERS if context.is_upgrade else ():
        had, has = (value in re.split(r"\s*,\s*", str(crd.annotations.get(key)).strip()) for crd in (old, new))
        # Helm deletes only what is among its templates.
        if had and not has and (key != KEEP or new.placement in ("templates", None)):
            message = f"From now on {remover} deletes this CRD and all its objects: {context.new} lost {key}: {value}."
            yield MetadataChange(KEEP_POLICY_LOST, message, [key])


DISCOVERY_LABEL_LOST = Rule(
    "discovery-label-lost",
    "hazard",
    "A label is gone by which another controller finds this kind: Cluster API's contract, clusterctl's, Knative's "
    "duck types or Service Binding's.",
    "Restore the label. Projects often add it with kustomize, so copy the CRD from the built release.",
)
_CONTRACT = re.compile(r"cluster\.x-k8s\.io/v\d\w*")
_READERS = {
    _CONTRACT: "Cluster API",
    re.compile(r"cluster\.x-k8s\.io/provider|clusterctl\.cluster\.x-k8s\.io(/.*)?"): "clusterctl",
    re.compile(r"duck\.knative\.dev/.*"): "Knative",
    re.compile(r"servicebinding\.io/provisioned-service"): "Service Binding",
}


def _check_discovery_labels(old: Crd, new: Crd, context: DiffContext) -> Iterator[MetadataChange]:
    before, after = old.written_metadata("labels"), new.written_metadata("labels")
    for pattern, reader in _READERS.items():
        if lost := [key for key in before if pattern.fullmatch(key) and key not in after]:
            message = f"{reader} finds this kind by a label that {context.new} lacks: {join_names(lost)}."
            yield MetadataChange(DISCOVERY_LABEL_LOST, message, lost)
    for key in filter(_CONTRACT.fullmatch, sorted(before.keys() & after.keys())):
        had, has = (set(str(labels[key]).split("_")) for labels in (before, after))
        if had != has and (not context.is_upgrade or not has <= set(nodes.served_versions(new.spec))):
            contrast = context.contrast(quote_value(before[key]), f"the label {key}: {quote_value(after[key])}")
            message = f"Cluster API is pointed at other versions of this kind: {contrast}."
            yield MetadataChange(DISCOVERY_LABEL_LOST, message, [key])


GATEWAY_BUNDLE_CHANGED = Rule(
    "gateway-bundle-changed",
    "hazard",
    "A Gateway API CRD is of another channel or, except in an upgrade to a newer one, of another bundle version. "
    "Gateway controllers read both.",
    "Ship the channel and version that the cluster's controllers need, or leave Gateway API's CRDs out of the chart.",
)
_CHANNEL, _BUNDLE = "gateway.networking.k8s.io/channel", "gateway.networking.k8s.io/bundle-version"


def _check_gateway_bundle(old: Crd, new: Crd, context: DiffContext) -> Iterator[MetadataChange]:
    before, after = ({key: crd.annotations.get(key) for key in (_CHANNEL, _BUNDLE)} for crd in (old, new))
    changed = [key for key in before if before[key] not in (None, after[key])]
    had, has = ([int(part) for part in re.findall(r"\d{1,9}", str(each[_BUNDLE]))[:3]] for each in (before, after))
    if changed and not (changed == [_BUNDLE] and context.is_upgrade and has >= had):
        was, now = (
            f"channel {quote_value(each[_CHANNEL])} and bundle-version {quote_value(each[_BUNDLE])}"
            for each in (before, after)
        )
        message = f"Gateway controllers see another Gateway API: {context.contrast(was, now)}."
        yield MetadataChange(GATEWAY_BUNDLE_CHANGED, message, [_CHANNEL, _BUNDLE])


METADATA_CHANGED = Rule(
    "metadata-changed",
    "cosmetic",
    "The CRD's own labels or annotations differ, in keys that no known controller acts on.",
    NOTHING_TO_DO,
)
_RULES_BY_SECTION = {
    "labels": [_check_discovery_labels],
    "annotations": [_check_ca_injection, _check_keep_policy, _check_gateway_bundle],
}


def compare_metadata(old: Crd, new: Crd, context: DiffContext) -> Iterator[Violation]:
    """Compare the CRDs' labels and annotations. Changes that no known controller acts on are cosmetic."""
    for section, rules in _RULES_BY_SECTION.items():
        before, after = (
            {key: value for key, value in crd.written_metadata(section).items() if not key.startswith(_INSTALLERS)}
            for crd in (old, new)
        )
        changed = {str(keys[0]) for keys in find_changed_keys(before, after)}
        if not changed:
            continue
        for change in (change for rule in rules for change in rule(old, new, context)):
            values = pick_keys(before, *change.keys), pick_keys(after, *change.keys)
            yield Violation(change.rule, change.message, None, *values, keys=("metadata", section))
            changed -= set(change.keys)
        if rest := sorted(key for key in changed if (before.get(key), after.get(key)) != (None, None)):
            message = f"The CRD's {section} differ: {join_names(rest)}."
            yield Violation(METADATA_CHANGED, message, None, before, after, keys=("metadata", section))
