"""What `gitops` does about pins that are out of reach, objects that live elsewhere and values that it lacks."""

import pytest

from tests.gitops.test_more_pins import HURT, serve
from tests.support.build import widget, write
from tests.support.gitops import at_base, errors, flux, flux_source, helm_release, put, review, run

ON = {"crds": {"enabled": True}}
FINE = {"objects/w.yaml": widget({"a": "1"})}
LOGIN = 'apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData: {t: {{ required "no token" .Values.token }}}'
WHOLE = {"kind": "Secret", "name": "login"}


def bump(url, version, objects, values=ON, secret=None):
    def files(version):
        release = helm_release("widget", version, values=values, valuesFrom=[secret] if secret else [])
        return {"source.yaml": flux_source("HelmRepository", "charts", url=url), "release.yaml": release}

    at_base(files("1.0.0"), objects)
    put(files(version))


def blocking(results):
    return [gap["what"] for result in results for gap in result["unchecked"] if gap["blocking"]]


@pytest.mark.parametrize(
    ("secret", "version", "gaps"),
    [(WHOLE, "1.1.0", []), (WHOLE, "2.0.0", ["values"]), (WHOLE | {"targetPath": "token"}, "2.0.0", [])],
)
def test_a_required_value_gets_a_stand_in_and_blocks_only_where_it_may_matter(web, secret, version, gaps):
    bump(serve(web, {"templates/login.yaml": LOGIN}), version, FINE, secret=secret)
    assert blocking(review(code=2 if gaps else 0)) == gaps


@pytest.mark.parametrize(
    ("values", "version", "code"), [({}, "2.0.0", 2), ({}, "1.1.0", 0), ({"crds": {"enabled": False}}, "2.0.0", 0)]
)
def test_crds_that_a_secret_may_switch_on_block_a_breaking_bump(web, values, version, code):
    bump(serve(web), version, HURT, values, WHOLE)
    assert blocking(review(code=code)) == ["values"] * bool(code)


def test_a_render_that_no_stand_in_mends_names_the_secret(web):
    bump(serve(web, {"templates/t.yaml": '{{ fail "never" }}'}), "1.1.0", FINE, secret=WHOLE)
    assert "Secret login" in review(code=2)[0]["error"]


@pytest.mark.parametrize("flag", ["--stored", "--manifests"])
def test_objects_that_live_elsewhere_close_the_gap(web, tmp_path_factory, flag):
    bump(serve(web), "2.0.0", {})
    assert blocking(review(code=2)) == ["objects"]
    file = tmp_path_factory.mktemp("elsewhere") / "w.yaml"
    review(flag, write(file, widget({"a": "1"})), code=0)
    (found,) = review(flag, write(file, widget({"b": "1"})), code=1)
    assert errors(found)[0][:2] == ("object-pruned", "Widget w")


def test_the_entry_that_an_unreachable_pin_prints_skips_it(web):
    at_base(flux(web.url, "widget", "1.0.0"))
    put(flux(web.url, "widget", "2.0.0"))
    text = run("gitops", "--base", "main", "--format", "markdown", code=2).stdout
    write("driftcheck.toml", text.split("```toml")[1].split("```")[0])
    web.requests.clear()
    text = run("gitops", "--base", "main", code=0).stdout
    assert "widget is skipped" in text and "No pin changed" not in text and not web.requests


def test_a_value_that_only_the_cluster_knows_is_named_by_its_key_if_it_can_matter(web):
    bump(serve(web), "1.1.0", FINE, {"crds": {"enabled": "${ON}"}, "host": "${DOMAIN}"})
    (gap,) = review(code=0)[0]["unchecked"]
    assert gap["detail"].startswith("only the cluster knows its value for crds.enabled.")
