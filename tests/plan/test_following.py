"""Plans that are followed to the letter on a real server."""

import json

import pytest

from tests.plan.charts import THREE_APIS, fields, plan, serve, texts, way, widgets
from tests.support.build import NAME, crd, widget, write

STORED = widget("kept") | {"apiVersion": "example.test/v1alpha1"}
SECRET = "s3cr3t-t0ken"
NEEDS_TOKEN = """apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {token: '{{ required "no token" .Values.token }}'}
"""


def install(cluster, web, number, body, *flags, major=4):
    done = cluster.helm(
        "install", "w", "widget", "--repo", f"{web.url}/charts", "--version", number, *flags, major=major
    )
    assert done.returncode == 0, done.stderr
    cluster.settle()
    assert cluster.kubectl("apply", "-f", "-", stdin=json.dumps(body)).returncode == 0


def follow(cluster, steps):
    """Run the steps' commands, and return the first that fails."""
    done = (cluster.run(*command) for step in steps for command in step["commands"])
    return next((each for each in done if each.returncode), None)


@pytest.mark.parametrize(("directory", "major"), [("templates", 4), ("crds", 3)])
def test_every_hop_installs_and_nothing_is_lost(cluster, web, directory, major):
    chart = serve(web, THREE_APIS, directory)
    install(cluster, web, "1.0.0", STORED, major=major)
    found = plan("kube:", chart, "--stored", "kube:")
    assert (found["installed"], way(found)) == ("1.0.0", ["2.0.0", "3.1.0", "4.0.0"])
    assert "In use by Widget default/w" in texts(found["hops"][1])
    for hop in found["hops"]:
        assert follow(cluster, hop["steps"]) is None
        done = cluster.helm(*hop["command"][1:], major=major)
        assert done.returncode == 0, done.stderr
        cluster.settle()
    assert cluster.crds()[NAME]["status"]["storedVersions"] == ["v1"]
    assert cluster.call("GET", "/apis/example.test/v1/namespaces/default/widgets/w").body["spec"] == {"x": "kept"}


def test_a_step_stops_before_a_field_is_lost(cluster, web):
    chart = serve(web, {"1.0.0": crd(fields("a", "b")), "2.0.0": crd(fields("a"))}, "crds")
    install(cluster, web, "1.0.0", widget({"b": "kept"}))
    (hop,) = plan(f"{chart}@1.0.0", chart)["hops"]
    assert "would be lost" in follow(cluster, hop["steps"]).stderr
    assert cluster.call("GET", "/apis/example.test/v1/namespaces/default/widgets/w").body["spec"]["x"] == {"b": "kept"}


def test_a_migration_stops_at_a_history_that_the_plan_did_not_know(cluster, web):
    first = widgets("v1alpha1", x=fields("a", "b"))
    second = widgets("v1alpha1", "v1beta1", "v1", stored="v1beta1", unserved=["v1alpha1"], x=fields("a"))
    second["spec"]["versions"][0]["schema"] = first["spec"]["versions"][0]["schema"]
    chart = serve(web, {"1.0.0": first, "2.0.0": second, "3.0.0": widgets("v1", x=fields("a"))})
    install(cluster, web, "1.0.0", STORED | {"spec": {"x": {"b": "kept"}}})
    cluster.apply(second)
    (hop,) = plan(f"{chart}@2.0.0", chart)["hops"]
    assert "may also be stored as v1alpha1" in follow(cluster, hop["steps"]).stderr


def test_the_newest_release_can_still_have_stale_crds(cluster, web):
    chart = serve(web, {"1.0.0": crd(fields("a")), "2.0.0": crd(fields("a", "b"))}, "crds")
    install(cluster, web, "1.0.0", widget({"a": "1"}))
    assert cluster.helm("upgrade", "w", "widget", "--repo", f"{web.url}/charts").returncode == 0
    found = plan("kube:", chart)
    assert (found["hops"], len(found["after"])) == ([], 1)
    assert follow(cluster, found["after"]) is None
    assert plan("kube:", chart)["after"] == []


def test_prove_rehearses_the_chain_and_leaves_the_cluster_and_the_directory_alone(cluster, web, tmp_path):
    releases = {number: {"crds/crd.yaml": body, "templates/s.yaml": NEEDS_TOKEN} for number, body in THREE_APIS.items()}
    chart = serve(web, releases | {"4.0.0": THREE_APIS["4.0.0"]})
    install(cluster, web, "1.0.0", STORED, f"--set=token={SECRET}")
    write("stored.yaml", STORED | {"metadata": {"name": "other"}})
    before, files = cluster.crds(), set(tmp_path.iterdir())
    found = plan("kube:test", chart, "--stored", "stored.yaml", "--prove")
    assert (found["proof"], way(found)) == ("confirmed", ["2.0.0", "3.1.0", "4.0.0"]), found["obstacles"]
    assert "2 objects stored" in found["notes"][0]
    assert (cluster.crds(), set(tmp_path.iterdir())) == (before, files)


def test_the_releases_own_values_are_used_and_never_shown(cluster, web):
    def release(*names):
        switched = "{{ if .Values.gadgets }}\n" + json.dumps(crd(plural="gadgets"), indent=1) + "\n{{ end }}"
        return {"crds/crd.yaml": crd(fields(*names)), "templates/g.yaml": switched, "templates/s.yaml": NEEDS_TOKEN}

    refusing = release("a") | {"templates/no.yaml": '{{ fail (printf "%s is too short" .Values.token) }}'}
    chart = serve(web, {"1.0.0": release("a"), "1.5.0": refusing, "2.0.0": release("a", "b")})
    values = f"--set=gadgets=true,token={SECRET},registry={web.url}"
    assert cluster.helm("install", "w", "widget", f"--repo={web.url}/charts", "--version=1.0.0", values).returncode == 0

    found = plan("kube:", chart, "--stored", "kube:")
    (hop,) = found["hops"]
    assert (len(hop["steps"]), found["unchecked"]) == (1, [])
    assert SECRET not in json.dumps(found) and "too short" in found["skipped"][0]["reasons"][0]
    assert follow(cluster, [*hop["steps"], {"commands": [hop["command"]]}]) is None
    assert "gadgets.example.test" in cluster.crds() and '"b"' in json.dumps(cluster.crds()[NAME]["spec"])

    assert "Stop Helm from deleting" in plan("kube:", chart, "--set=gadgets=false")["after"][0]["text"]


def test_a_release_whose_record_was_not_read_says_that_its_values_were_not(cluster, web):
    cluster.apply(crd())
    assert "values" in [gap["what"] for gap in plan("kube:", serve(web, {"1.0.0": crd()}, "crds"))["unchecked"]]
