"""`audit` names the CRDs that are not their chart's, and its cures work and lose nothing. All on a real server."""

import json
import shlex

from tests.audit.parts import (
    CRDS,
    NEW,
    OLD,
    audit,
    found,
    install,
    install_stale,
    message,
    run_commands,
    run_in_shell,
    two_versions,
)
from tests.support.build import STRING, as_yaml, crd, obj, run, version, widget, write

SECRET = "s3cr3t-t0ken"
WIDGETS = "/apis/example.test/v1/namespaces/default/widgets"


def test_stale_and_edited_crds_are_named_and_cured(cluster):
    install(cluster, "fine", {CRDS: crd(plural="gizmos")}, major=3)
    install(cluster, "stale", {CRDS: crd(OLD)}, major=3)
    newer = {CRDS: crd(NEW), "crds/more.yaml": crd(plural="sprockets")}
    install(cluster, "stale", newer, major=3, verb="upgrade", version="2.0.0")
    assert cluster.call("POST", WIDGETS, widget({"a": "kept"})).code == 201
    templated = crd(obj(a=STRING | {"default": "{{ .Values.token }}"}, b=STRING), plural="gadgets")
    install(cluster, "edited", {"templates/crd.yaml": templated}, f"--set=token={SECRET}")
    patch = {"spec": {"versions": [version(OLD)]}}
    assert cluster.kubectl("patch", "crd/gadgets.example.test", "--type=merge", "-p", json.dumps(patch)).returncode == 0

    text = run("audit", code=1).stdout
    assert [line for line in text.splitlines() if line.startswith(("PASS ", "FAIL ", "  error"))] == [
        "PASS  default/fine: widget 1.0.0, 1 CRD",
        "PASS  other CRDs: 1 CRD",  # The test server's own.
        "FAIL  default/edited: widget 1.0.0, 1 CRD",
        "  error  gadgets.example.test prunes .spec.x.b (and 1 more difference)",
        "FAIL  default/stale: widget 2.0.0, 2 CRDs",
        "  error  widgets.example.test prunes .spec.x.b",
        "  error  sprockets.example.test: Every object of this kind is refused: the cluster lacks the CRD.",
        "FAIL  2 passed, 2 failed",
    ]
    saved = write("report.json", run("audit", "--format=json").stdout)
    for name in ("text", "json", "markdown", "sarif", "junit", "html"):
        shown = run("report", saved, f"--format={name}", "--verbose", code=1).stdout
        assert "default/edited" in shown
        assert SECRET not in shown

    for line in (line for line in text.splitlines() if "--print-cure" in line):
        done = run_in_shell(cluster, line)
        assert done.returncode == 0, done.stderr
        assert SECRET not in done.stdout + done.stderr
    cluster.settle()
    assert [found(each) for each in audit(code=0).values()] == [[], [], [], []]
    assert cluster.call("GET", f"{WIDGETS}/w").body["spec"] == {"x": {"a": "kept"}}
    for major in (4, 3):
        install(cluster, "edited", {"templates/crd.yaml": crd(NEW, plural="gadgets")}, major=major, verb="upgrade")


def test_a_cure_that_would_erase_a_stored_field_is_withheld(cluster):
    install_stale(cluster, "r", crd(OLD), crd(obj(b=STRING)))
    (cure,) = audit(code=1)["default/r"]["remedies"]
    assert cluster.call("POST", WIDGETS, widget({"a": "kept"})).code == 201

    # It was printed before the object existed.
    assert run_in_shell(cluster, shlex.join(cure["command"])).returncode == 1
    assert cluster.call("GET", f"{WIDGETS}/w").body["spec"] == {"x": {"a": "kept"}}
    result = audit(code=1)["default/r"]
    assert result["remedies"] == []
    assert "it would erase fields of Widget default/w (.spec.x.a)" in message(result, "cure-withheld")


def test_a_stored_version_is_migrated_before_the_cure_drops_it(cluster):
    install_stale(cluster, "r", two_versions("v1beta1"), crd(NEW))
    assert cluster.call("POST", WIDGETS, widget({"a": "kept"})).code == 201
    result = audit(code=1)["default/r"]
    assert result["remedies"] == []
    run_commands(cluster, *next(each["commands"] for each in result["findings"] if each["rule"] == "cure-withheld"))
    run_commands(cluster, audit(code=1)["default/r"]["remedies"][0]["command"])
    assert found(audit(code=0)["default/r"]) == []
    assert cluster.call("GET", f"{WIDGETS}/w").body["spec"] == {"x": {"a": "kept"}}


def test_a_cure_does_not_strand_a_release_or_undo_another(cluster):
    install_stale(cluster, "r", two_versions("v1"), crd(NEW))
    install(cluster, "app", {"templates/w.yaml": widget({}) | {"apiVersion": "example.test/v1beta1"}})
    assert "v1beta1, which is still used by default/app" in message(audit(code=1)["default/r"], "cure-withheld")

    install(cluster, "twin", {CRDS: two_versions("v1")}, major=3)
    result = audit(code=1)["default/r"]
    assert "what the release default/twin needs" in message(result, "cure-withheld")
    assert "default/r, default/twin each ship" in message(result, "crd-in-two-charts")


def test_a_cure_does_not_undo_a_release_in_another_namespace(cluster):
    install(cluster, "newer", {CRDS: crd(obj(c=STRING))}, "--namespace=other", "--create-namespace", major=3)
    install(cluster, "r", {CRDS: crd(NEW)}, major=3)
    assert "can safely have it" in run("audit", "--namespace=default", "--print-cure=default/r", code=2).stderr


def test_a_cure_keeps_what_the_owning_release_put_on_its_crd(cluster):
    kept = crd(OLD)
    kept["metadata"]["annotations"] = {"helm.sh/resource-policy": "keep"}
    install(cluster, "r", {CRDS: crd(NEW)}, "--skip-crds")
    install(cluster, "owner", {"templates/crd.yaml": kept})
    run_commands(cluster, audit(code=1)["default/r"]["remedies"][0]["command"])
    live = json.loads(cluster.kubectl("get", "crd/widgets.example.test", "--output=json").stdout)
    assert live["metadata"]["annotations"]["helm.sh/resource-policy"] == "keep"


def test_only_crds_are_exported_and_ignored_ones_are_left(cluster):
    settings = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "beside"}}
    install(cluster, "r", {CRDS: as_yaml(crd(OLD), crd(OLD, plural="gadgets"))})
    install(cluster, "r", {CRDS: as_yaml(crd(NEW), crd(NEW, plural="gadgets"), settings)}, verb="upgrade")
    write("driftcheck.toml", '[[ignore]]\nreason = "meant"\ncrd = "gadgets.example.test"\n')
    exported = json.loads(run("audit", "--namespace=default", "--print-cure=default/r", code=0).stdout)
    assert [each["metadata"]["name"] for each in exported["items"]] == ["widgets.example.test"]
