from functools import partial

import pytest

import driftcheck
from tests.support.build import crd, rules, version, webhook, write

INJECT = "cert-manager.io/inject-ca-from"
KEEP = {"helm.sh/resource-policy": "keep"}
CONTRACT = "cluster.x-k8s.io/v1beta1"
ARGO = "argocd.argoproj.io/sync-options"


def converted(annotations=None, **client):
    versions = [version(), version(name="v2", storage=False)]
    return crd(annotations=annotations, versions=versions, conversion=webhook(url="https://a.example.test", **client))


def labelled(labels):
    body = converted()
    return body | {"metadata": body["metadata"] | {"labels": labels}}


def gateway(channel, bundle):
    prefix = "gateway.networking.k8s.io/"
    return crd(annotations={f"{prefix}channel": channel, f"{prefix}bundle-version": bundle})


def diff(old, new):
    return driftcheck.diff(write("old.yaml", old), write("new.yaml", new))


ACTED_ON = [
    ("ca-injection-lost", converted({INJECT: "a/b"}), converted(), [INJECT]),
    ("keep-policy-lost", crd(annotations=KEEP), crd(), list(KEEP)),
    ("keep-policy-lost", crd(annotations={ARGO: "Replace=true, Prune=false"}), crd(), [ARGO, "Prune=false"]),
    ("discovery-label-lost", labelled({CONTRACT: "v1"}), labelled({}), [CONTRACT]),
    ("discovery-label-lost", labelled({CONTRACT: "v1"}), labelled({CONTRACT: "v1_v3"}), [CONTRACT, "v1_v3"]),
    ("gateway-bundle-changed", gateway("standard", "v1.10.0"), gateway("standard", "v1.9.0"), ["v1.10.0", "v1.9.0"]),
    ("gateway-bundle-changed", gateway("experimental", "v1.2.0"), gateway("standard", "v1.3.0"), ["experimental"]),
]


@pytest.mark.parametrize(("rule", "old", "new", "words"), ACTED_ON)
def test_what_a_controller_acts_on_is_one_warning_that_names_it(rule, old, new, words):
    (finding,) = diff(old, new).results[0].findings
    assert (finding.rule, finding.severity) == (rule, "warning")
    assert all(word in finding.message for word in words)


@pytest.mark.parametrize(
    ("old", "new", "key"),
    [
        (converted({INJECT: "a/b"}), converted({INJECT: "other/b"}), INJECT),
        (converted({INJECT: "a/b"}), converted({f"{INJECT}-secret": "a/b"}), INJECT),
        (crd(annotations={INJECT: "a/b"}), crd(), INJECT),
        (crd(), crd(annotations=KEEP), "helm.sh/resource-policy"),
        (labelled({CONTRACT: "v1"}), labelled({CONTRACT: "v1_v2"}), CONTRACT),
        (gateway("standard", "v1.9.0"), gateway("standard", "v1.10.0"), "bundle-version"),
    ],
)
def test_a_change_that_harms_nothing_is_cosmetic_and_names_its_keys(old, new, key):
    (finding,) = diff(old, new).results[0].findings
    assert finding.rule == "metadata-changed" and key in finding.message


def test_a_copy_must_be_of_the_releases_bundle():
    old, new = write("old.yaml", gateway("standard", "v1.9.0")), write("new.yaml", gateway("standard", "v1.10.0"))
    assert rules(driftcheck.check(old, new)) == ["gateway-bundle-changed"]


EXAMPLES = {rule: partial(diff, old, new) for rule, old, new, _ in ACTED_ON}
