"""What `gitops` does about pins that are out of reach, objects that live elsewhere and values that it lacks."""

import pytest

from tests.gitops.test_more_pins import HURT, serve
from tests.support import gitops
from tests.support.build import as_yaml, chart, widget, write
from tests.support.gitops import argocd, at_base, errors, flux, flux_source, helm_release, put, review, run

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


LABELLED = widget({"a": "1"}) | {"metadata": {"name": "w", "labels": {"team": "a"}}}


@pytest.mark.parametrize(("edited", "gaps"), [(widget({"a": "2"}), ["kind"]), (LABELLED, [])])
def test_an_edited_object_blocks_if_the_pin_that_may_define_it_is_out_of_reach(web, edited, gaps):
    at_base(flux(web.url, "widget", "1.0.0"), FINE)
    put({"objects/w.yaml": edited})
    (result,) = review(code=2 if gaps else 0)
    assert blocking([result]) == gaps and "may be defined by widget" in str(result["unchecked"])


@pytest.mark.parametrize(("version", "values", "gaps"), [("2.0.0", {}, []), ("1.0.0", {"a": "new"}, ["kind"])])
def test_a_rendered_object_that_could_not_be_tried_blocks_new_values_and_no_bump(web, version, values, gaps):
    made = {each: {"templates/w.yaml": widget({"a": "{{ .Values.a }}", "b": each})} for each in ("1.0.0", "2.0.0")}
    url = gitops.serve_charts(web, {"app": made})
    at_base(flux(url, "widget", "1.0.0"), flux(url, "app", "1.0.0"))
    put(flux(url, "app", version, values))
    assert blocking(review(code=2 if gaps else 0)) == gaps


@pytest.mark.parametrize("change", [{"README.md": "Words."}, {"objects/w.yaml": widget({"a": "2"})}])
def test_a_repository_without_pins_is_not_called_safe(change):
    at_base(FINE)
    put(change)
    assert blocking(review(code=2)) == ["no-pins"]


def test_crds_that_are_switched_off_are_not_said_to_be_absent(web):
    bump(serve(web), "1.1.0", FINE, {"crds": {"enabled": False}})
    text = run("gitops", "--base", "main", code=0).stdout
    assert "it renders no CRDs" in text and "Its chart has CRDs" in text


def test_a_version_that_no_application_takes_is_said_to_reach_no_release(web):
    (app,) = argocd(web.url, "widget", "{{ .Values.versions.widget }}").values()
    chart("apps", {"templates/app.yaml": as_yaml(app)})
    at_base({"apps/values.yaml": {"versions": {"widget": "1.0.0", "removed": "1.0.0"}}})
    put({"apps/values.yaml": {"versions": {"widget": "1.0.0", "removed": "2.0.0"}}})
    text = run("gitops", "--base", "main", code=0).stdout
    assert text.startswith("The change reaches no release") and "versions.removed in apps/values.yaml" in text
