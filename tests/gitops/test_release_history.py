"""gitops says what must be deployed first, and what the deployer's own rollback would do."""

import pytest

from tests.rollout.parts import GADGETS, IN_V2, OBJECT, SECOND, TEMPLATE, TWO_VERSIONS
from tests.rollout.test_ownership import INJECTED
from tests.rollout.test_records import HELD, V2_UNSERVED
from tests.support.build import chart, crd, rules, widget
from tests.support.gitops import argocd, at_base, errors, flux, helm_release, helmfile, put, review, run, serve_charts

CHARTS = {
    "widget": {"1.0.0": {TEMPLATE: TWO_VERSIONS}, "2.0.0": {TEMPLATE: V2_UNSERVED}},
    "app": {"1.0.0": {OBJECT: IN_V2}, "2.0.0": {OBJECT: widget("a")}},
    "growing": {"1.0.0": {TEMPLATE: crd()}, "2.0.0": {TEMPLATE: crd(), SECOND: GADGETS}},
    "hooked": {"1.0.0": {TEMPLATE: INJECTED}, "2.0.0": {TEMPLATE: crd()}},
}


@pytest.fixture
def url(web):
    return serve_charts(web, CHARTS)


def found_errors():
    return [error[0] for result in review() for error in errors(result)]


@pytest.mark.parametrize(
    ("way", "app_at_base", "expected"), [(flux, "1.0.0", [HELD]), (flux, "2.0.0", []), (argocd, "1.0.0", [])]
)
def test_a_published_charts_object_must_move_before_the_bump(url, way, app_at_base, expected):
    at_base(way(url, "widget", "1.0.0"), way(url, "app", app_at_base))
    put(way(url, "widget", "2.0.0") | way(url, "app", "2.0.0"))
    assert found_errors() == expected


@pytest.mark.parametrize("moved", [widget("a"), ""], ids=["moved", "removed"])
def test_a_local_charts_object_must_move_before_the_bump(url, moved):
    def pins(version):
        files = helmfile(url, "widget", version)
        files["helmfile.yaml"]["releases"].append({"name": "shop", "chart": "./shop"})
        return files

    chart("shop", {OBJECT: IN_V2}, name="shop")
    at_base(pins("1.0.0"))
    put(pins("2.0.0") | {f"shop/{OBJECT}": moved})
    assert found_errors() == [HELD]


@pytest.mark.parametrize(
    ("remediation", "warns"),
    [({}, False), ({"retries": 3}, True), ({"retries": 0}, False), ({"remediateLastFailure": True}, True)],
)
def test_a_rollback_that_flux_makes_by_itself(url, remediation, warns):
    at_base(flux(url, "growing", "1.0.0"))
    put({"apps/growing.yaml": helm_release("growing", "2.0.0", upgrade={"remediation": remediation})})
    (result,) = review()
    assert rules(result) == ["rollback-deletes-crd"] * warns
    assert "A rollback" in run("gitops", "--base", "main", code=0).stdout


def test_a_rollback_that_helmfile_makes_by_itself(url):
    at_base(helmfile(url, "growing", "1.0.0"))
    put({"helmfile.yaml": helmfile(url, "growing", "2.0.0")["helmfile.yaml"] | {"helmDefaults": {"atomic": True}}})
    assert rules(review()[0]) == ["rollback-deletes-crd"]


@pytest.mark.parametrize(("option", "fails"), [("ServerSideApply=true", True), ("Replace=true", False)])
def test_argo_cd_leaves_an_injected_ca_bundle_only_where_it_applies(url, option, fails):
    def pin(version):
        files = argocd(url, "hooked", version)
        files["apps/hooked.yaml"]["spec"]["syncPolicy"]["syncOptions"] = [option]
        return files

    at_base(pin("1.0.0"))
    put(pin("2.0.0"))
    assert found_errors() == ["injected-ca-bundle-remains"] * fails
