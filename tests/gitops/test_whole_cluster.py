"""A pin is judged with the other releases of its cluster: their objects, their APIs and their copies of its CRDs."""

import pytest

from tests.support import gitops
from tests.support.build import NAME, STRING, as_yaml, crd, obj, widget
from tests.support.gitops import at_base, errors, flux, flux_kustomization, helm_release, put, review

WIDE, NARROW = crd(obj(a=STRING, b=STRING)), crd(obj(b=STRING))
HAS_API = b'{{ if .Capabilities.APIVersions.Has "example.test/v1" }}\n'
USES_A = as_yaml(widget({"a": "a"}, "orders"))


def switched(body):
    return {"templates/c.yaml": b"{{ if .Values.crds }}\n" + as_yaml(body) + b"{{ end }}", "values.yaml": "crds: true"}


CHARTS = {
    "widget": {
        version: {"templates/c.yaml": body, "templates/extra.yaml": gitops.EXTRA_OBJECTS}
        for version, body in (("1.0.0", WIDE), ("1.1.0", WIDE), ("2.0.0", NARROW))
    },
    "shop": {
        "1.0.0": {"templates/w.yaml": USES_A},
        "1.1.0": {"templates/w.yaml": USES_A.replace(b"name: orders", b"name: orders\n  labels: {chart: newer}")},
        "2.0.0": {"templates/w.yaml": widget({"c": "c"}, "orders")},
    },
    "gated": {"1.0.0": {"templates/w.yaml": HAS_API + USES_A + b"{{ end }}"}},
    "needy": {
        version: {"templates/w.yaml": HAS_API + b'{{ else }}{{ fail "no API" }}{{ end }}'}
        for version in ("1.0.0", "2.0.0")
    },
    "broken": {"1.0.0": {"templates/w.yaml": '{{ fail "never" }}'}},
    "crds": {"1.0.0": {"templates/c.yaml": NARROW}, "2.0.0": {"templates/c.yaml": WIDE}},
    "folder": {"1.0.0": {"crds/c.yaml": NARROW}, "2.0.0": {"crds/c.yaml": WIDE, "templates/w.yaml": USES_A}},
    "switch": {"1.0.0": switched(NARROW), "2.0.0": switched(WIDE)},
}
HARMLESS = {"objects/w.yaml": widget({"b": "b"})}


@pytest.fixture
def url(web):
    return gitops.serve_charts(web, CHARTS)


def fetched(web):
    return {request.path[1:-4] for request in web.requests if request.path.endswith(".tgz")}


@pytest.mark.parametrize(("way", "other"), [(flux, "shop"), (gitops.argocd, "gated"), (gitops.kustomize, "shop")])
def test_a_breaking_bump_names_the_object_that_another_release_renders(url, way, other):
    at_base(way(url, "widget", "1.0.0"), way(url, other, "1.0.0"))
    put(way(url, "widget", "2.0.0"))
    ((rule, label, place),) = errors(review(code=1)[0])
    assert (rule, label.endswith("orders"), place.startswith(f"apps/{other}")) == ("object-pruned", True, True)
    assert place.rpartition(":")[2].isdigit()


def test_an_object_that_the_pins_own_values_give_as_text_is_tried(url):
    values = {"extraObjects": [USES_A.decode()]}
    at_base(flux(url, "widget", "1.0.0", values))
    put(flux(url, "widget", "2.0.0", values))
    assert [each[:2] for each in errors(review(code=1)[0])] == [("object-pruned", "Widget apps/orders")]


def test_a_release_out_of_reach_blocks_only_a_breaking_bump_that_it_could_hide(url, web):
    at_base(flux(url, "widget", "1.0.0"), flux(url, "gone", "1.0.0"), flux(url, "broken", "1.0.0"), HARMLESS)
    put(flux(url, "widget", "1.1.0"))
    assert review(code=0)[0]["unchecked"] == [] and fetched(web) == {"widget-1.0.0", "widget-1.1.0"}
    put(flux(url, "widget", "2.0.0"))
    (gap,) = review(code=2)[0]["unchecked"]
    assert gap["blocking"] and gap["detail"].startswith("gone (apps/gone.yaml:")


def test_an_applications_new_objects_are_tried_on_the_pinned_crds(url, web):
    at_base(flux(url, "widget", "1.0.0"), flux(url, "shop", "1.0.0"))
    put(flux(url, "shop", "1.1.0"))
    assert len(review(code=0)) == 1 and fetched(web) == {"shop-1.0.0", "shop-1.1.0"}
    put(flux(url, "shop", "2.0.0"))
    shop, operator = review(code=1)
    assert (shop["status"], [each[:2] for each in errors(operator)]) == (
        "pass",
        [("object-pruned", "Widget apps/orders")],
    )


@pytest.mark.parametrize(("provider", "code"), [({}, 0), ({"dependsOn": [{"name": "needy"}]}, 2)])
def test_a_chart_is_rendered_with_the_apis_of_the_pins_that_do_not_wait_for_it(url, provider, code):
    at_base({"sources/charts.yaml": gitops.flux_source("HelmRepository", "charts", url=url)})
    put(flux(url, "needy", "2.0.0") | {"apps/widget.yaml": helm_release("widget", "1.0.0", **provider)})
    needy, _ = review(code=code)
    assert ("no API" in (needy["error"] or "")) == bool(code)


@pytest.mark.parametrize("needs", [[{"name": "crds"}], []])
def test_a_chart_of_crds_that_is_upgraded_first_stands_in_for_the_operators_crds_directory(url, needs):
    def pinned(version):
        return flux(url, "crds", version) | {"apps/folder.yaml": helm_release("folder", version, dependsOn=needs)}

    at_base(pinned("1.0.0"))
    put(pinned("2.0.0"))
    rules = {each["rule"] for each in review()[1]["findings"] if each["severity"] != "info"}
    assert "crds-not-upgraded" in rules if not needs else not rules


@pytest.mark.parametrize("is_updated", [False, True])
def test_vendored_crds_are_compared_with_those_that_the_chart_would_install(url, is_updated):
    at_base(flux(url, "switch", "1.0.0", {"crds": False}), {"crds/c.yaml": NARROW})
    put(flux(url, "switch", "2.0.0", {"crds": False}) | {"crds/c.yaml": WIDE if is_updated else NARROW})
    warnings = [each for each in review(code=0)[0]["findings"] if each["severity"] == "warning"]
    assert [(each["crd"], each["path"]) for each in warnings] == ([] if is_updated else [(NAME, ".spec.x.a")])
    assert all("crds/c.yaml" in each["message"] for each in warnings)


def test_a_stale_vendored_copy_lets_no_gap_block_and_is_held_to_the_charts_defaults(web):
    def either(body):
        optional = as_yaml(crd(obj(a=STRING, b=STRING, old=STRING))).decode()
        text = f"{{{{ if .Values.crds.serveOld }}}}\n{optional}{{{{ else if not .Values.noCrds }}}}\n"
        return {
            "templates/c.yaml": f"{text}{as_yaml(body).decode()}{{{{ end }}}}",
            "values.yaml": "crds: {serveOld: false}",
        }

    url = gitops.serve_charts(web, {"switch": {"1.0.0": either(NARROW), "2.0.0": either(WIDE)}})
    unmodelled = {"objects.yaml": gitops.application("objects", source={"path": "objects", "plugin": {"name": "p"}})}
    at_base(flux(url, "switch", "1.0.0", {"noCrds": True}), {"crds/c.yaml": NARROW}, HARMLESS, unmodelled)
    put(flux(url, "switch", "2.0.0", {"noCrds": True}))
    assert [each["path"] for each in review(code=0)[0]["findings"]] == [".spec.x.a"]


@pytest.mark.parametrize(("place", "code"), [("clusters/global", 1), ("apps/test", 1), ("clusters/test/more", 0)])
def test_an_object_is_tried_in_each_cluster_that_it_could_be_in(url, place, code):
    def pinned(cluster, version):
        return {f"infra/{cluster}/{name}": body for name, body in flux(url, "widget", version).items()}

    entries = {
        f"clusters/{name}/infra.yaml": flux_kustomization("infra", f"./infra/{name}") for name in ("prod", "test")
    }
    at_base(entries, pinned("prod", "1.0.0"), pinned("test", "1.0.0"), HARMLESS, {f"{place}/w.yaml": USES_A})
    put(pinned("prod", "2.0.0"))
    assert len(errors(review(code=code)[0])) == code


@pytest.mark.parametrize(("version", "paths"), [("2.0.0", [".spec.x.a"]), ("1.0.0", [])])
def test_a_change_to_the_vendored_copy_alone_is_compared_with_the_charts(url, version, paths):
    at_base(flux(url, "switch", version, {"crds": False}), {"crds/c.yaml": WIDE}, HARMLESS)
    put({"crds/c.yaml": NARROW})
    findings = review(code=0)[0]["findings"]
    assert [each["path"] for each in findings if "switch, in apps/switch.yaml, relies" in each["message"]] == paths


def test_the_text_says_that_switched_off_crds_changed(url):
    at_base(flux(url, "switch", "2.0.0", {"crds": False}))
    put(flux(url, "switch", "1.0.0", {"crds": False}))
    assert "changed, but they are switched off" in " ".join(gitops.run("gitops", "--base", "main").stdout.split())
