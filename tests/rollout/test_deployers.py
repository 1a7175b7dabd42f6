import json
from random import Random

import pytest

import driftcheck
from tests.rollout.parts import CRDS, GADGETS, GROWN, LOOKUP, OBJECT, TEMPLATE, examined, guarded, hook, said
from tests.support.build import STRING, chart, crd, result, rules, widget, write

DEPLOYERS = ("helm", "flux", "flux-replace", "argocd", "argocd-ssa")
CRD, OTHER = crd(), {"templates/g.yaml": GADGETS}
STALE, DELETED, UNSERVED = "crds-not-upgraded?", "crd-deleted-on-upgrade", "chart-object-unserved"
HELMS = DEPLOYERS[:3]


def big(word="word ", **details):
    return json.dumps(crd(STRING | {"description": word * 60_000}, **details))


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ({CRDS: CRD}, {CRDS: GROWN}, {"helm": STALE, "flux": STALE}),
        (OTHER, OTHER | {CRDS: CRD}, {"helm": STALE}),
        ({CRDS: CRD}, {TEMPLATE: CRD}, dict.fromkeys(HELMS, "rollback-deletes-crd?") | {"helm": "crd-needs-adoption"}),
        ({TEMPLATE: CRD}, {CRDS: CRD}, dict.fromkeys(HELMS, DELETED)),
        (OTHER | {TEMPLATE: CRD}, OTHER, dict.fromkeys(DEPLOYERS, "crd-missing?") | dict.fromkeys(HELMS, DELETED)),
        ({TEMPLATE: CRD}, {TEMPLATE: guarded(f"not ({LOOKUP})")}, dict.fromkeys(HELMS, DELETED)),
        (
            {TEMPLATE: hook("pre-install,pre-upgrade")},
            {TEMPLATE: hook("pre-install,pre-upgrade")},
            dict.fromkeys(DEPLOYERS, "hook-crd-exists?") | {"helm": "hook-crd-exists"},
        ),
        (None, {CRDS: CRD, TEMPLATE: CRD}, {"helm": "crd-shipped-twice"}),
        (None, {TEMPLATE: CRD, OBJECT: widget("a")}, dict.fromkeys(HELMS, UNSERVED)),
        (None, {CRDS: CRD, "files/a": Random(0).randbytes(800_000)}, dict.fromkeys(HELMS, "release-too-big")),
        (None, {CRDS: big()}, {"helm": "too-big-for-apply?", "argocd": "too-big-for-apply"}),
        ({TEMPLATE: big()}, {TEMPLATE: big("more ")}, {"argocd": "too-big-for-apply"}),
        (
            None,
            {CRDS: big(annotations={"argocd.argoproj.io/sync-options": "Prune=false, ServerSideApply=true"})},
            {"helm": "too-big-for-apply?"},
        ),
    ],
)
def test_each_deployer_has_its_own_rules(old, new, expected):
    found = {deployer: said(examined(old, new, deployer=deployer)) for deployer in DEPLOYERS}
    assert {deployer: " ".join(ids) for deployer, ids in found.items() if ids} == expected


def test_the_releases_name_and_namespace_reach_the_templates():
    source = chart("c", {TEMPLATE: guarded('and (eq .Release.Name "r") (eq .Release.Namespace "n")')})
    assert result("lint", source, "--release-name", "r", "--namespace", "n")["crds"] == ["widgets.example.test"]


def test_the_old_side_can_have_its_own_values():
    source = chart("c", OTHER | {TEMPLATE: guarded(".Values.wanted")})
    assert rules(result("diff", source, source, "--old-set", "wanted=true")) == [DELETED]
    assert rules(result("diff", source, source, "--old-values", write("v.yaml", "wanted: true\n"))) == [DELETED]
    assert rules(driftcheck.diff(source, source, set=["wanted=true"])) == []
