"""`audit` fetches the charts whose CRDs are in no record, or lists those CRDs as not checked."""

import hashlib
import json

from tests.audit.parts import CRDS, NEW, OLD, audit, create, found, install, message, run_commands
from tests.support.build import STRING, crd, obj, packaged

SUBCHART = packaged({CRDS: crd(NEW)}, name="sub")


def serve(web, name, archive):
    web.files[f"/charts/{name}.tgz"] = archive
    entry = {"name": name, "version": "1.0.0", "urls": [f"{name}.tgz"], "digest": hashlib.sha256(archive).hexdigest()}
    web.files["/charts/index.yaml"] = json.dumps({"apiVersion": "v1", "entries": {name: [entry]}}).encode()
    return f"{web.url}/charts"


def test_an_aliased_dependency_is_fetched_at_its_locked_version(cluster, web):
    dependency = {"name": "sub", "repository": serve(web, "sub", SUBCHART), "version": "1.0.0"}
    declared = json.dumps([dependency | {"version": "1.x", "alias": "other"}])
    files = {"charts/sub-1.0.0.tgz": SUBCHART, "Chart.lock": json.dumps({"dependencies": [dependency]})}
    cluster.apply(crd(OLD))
    install(cluster, "r", files, major=3, extra=f"dependencies: {declared}\n")

    gaps = audit("--offline", code=0)["other CRDs"]["unchecked"]
    assert {("chart", "widgets.example.test"), ("subchart", "")} <= {(gap["what"], gap["crd"]) for gap in gaps}
    run_commands(cluster, audit(code=1)["default/r"]["remedies"][0]["command"])
    assert audit(code=0)["default/r"]["crds"] == ["widgets.example.test"]


def test_a_vendored_subchart_is_found_through_its_helm_release(cluster, web):
    files, extra = {"charts/sub-1.0.0.tgz": SUBCHART}, "dependencies: [{name: sub, version: 1.0.0}]\n"
    url = serve(web, "widget", packaged(files, extra=extra))
    cluster.apply(crd(OLD))
    install(cluster, "r", files, major=3, extra=extra)
    create(cluster, "source.toolkit.fluxcd.io", "HelmRepository", {"url": url})
    chart = {"chart": "widget", "version": "*", "sourceRef": {"kind": "HelmRepository", "name": "r"}}
    create(cluster, "helm.toolkit.fluxcd.io", "HelmRelease", {"chart": {"spec": chart}})
    assert found(audit(code=1)["default/r"]) == ["field-missing"]


def test_an_application_is_rendered_with_its_values(cluster, web):
    template = "{{ if .Values.crds }}\n" + json.dumps(crd(NEW), indent=1) + "\n{{ end }}"
    url = serve(web, "widget", packaged({"templates/crd.yaml": template}))
    cluster.apply(crd(OLD))
    source = {"repoURL": url, "chart": "widget", "targetRevision": "1.0.0", "helm": {"valuesObject": {"crds": True}}}
    create(cluster, "argoproj.io", "Application", {"source": source, "destination": {"name": "in-cluster"}})
    assert found(audit(code=1)["default/r"]) == ["field-missing"]


def test_a_cure_does_not_undo_an_application(cluster, web):
    theirs = crd(obj(c=STRING))
    source = {"repoURL": serve(web, "widget", packaged({CRDS: theirs})), "chart": "widget", "targetRevision": "1.0.0"}
    status = {"resources": [{"kind": "CustomResourceDefinition", "name": "widgets.example.test"}]}
    cluster.apply(theirs)
    create(
        cluster, "argoproj.io", "Application", {"source": source, "destination": {"name": "in-cluster"}}, status=status
    )
    install(cluster, "older", {CRDS: crd(NEW)}, major=3)
    assert "what the release default/r needs" in message(audit(code=1)["default/older"], "cure-withheld")
