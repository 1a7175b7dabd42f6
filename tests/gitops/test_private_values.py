"""Values files that a repository's readers cannot see stay out of `gitops` reports, whichever pin they belong to."""

import base64
import json

import pytest

from tests.support import gitops
from tests.support.build import STRING, crd, obj, widget
from tests.support.gitops import at_base, helm_release, manifest, put, run

SECRET = "s3cr3t-t0ken"
OBJECT = widget({"a": "1"}) | {"metadata": {"name": "{{ .Values.token }}"}}
CHARTS = {
    "operator": {
        "1.0.0": {"templates/crd.yaml": crd(obj(a=STRING))},
        "2.0.0": {"templates/crd.yaml": crd(obj(b=STRING))},
    },
    "app": {"1.0.0": {"templates/w.yaml": json.dumps(OBJECT)}},
}


@pytest.mark.parametrize(
    ("settings", "is_shown"),
    [({".gitattributes": "app/own.yaml filter=crypt\n"}, False), ({".gitignore": "own.yaml\n"}, False), ({}, True)],
)
def test_a_filtered_or_ignored_values_file_is_secret(web, settings, is_shown):
    url = gitops.serve_charts(web, CHARTS)
    chart = {"name": "app", "repo": url, "version": "1.0.0", "valuesFile": "own.yaml"}
    app = {"app/kustomization.yaml": {"helmCharts": [chart]}, "app/own.yaml": {"token": SECRET}}
    at_base(settings, app, gitops.flux(url, "operator", "1.0.0"))
    put(gitops.flux(url, "operator", "2.0.0"))
    shown = run("gitops", "--base", "main", "--format", "json", code=1).stdout
    assert "Widget" in shown
    assert (SECRET in shown) == is_shown


LIMITED = crd(obj(a=STRING | {"enum": ["1"]}))
QUOTING = {
    "operator": {"1.0.0": {"templates/crd.yaml": crd(obj(a=STRING))}, "2.0.0": {"templates/crd.yaml": LIMITED}},
    "app": {"1.0.0": {"templates/w.yaml": json.dumps(widget({"a": "{{ .Values.token }}"}))}},
    "failing": {"1.0.0": {"templates/w.yaml": "# example.test/v1\n{{ fail .Values.token }}"}},
}


def with_secret(chart_name):
    secret = manifest("v1", "Secret", "s", "apps", data={"t": base64.b64encode(SECRET.encode()).decode()})
    reference = {"kind": "Secret", "name": "s", "valuesKey": "t", "targetPath": "token"}
    return {"other.yaml": [secret, helm_release(chart_name, "1.0.0", valuesFrom=[reference])]}


@pytest.mark.parametrize(
    ("files", "said"),
    [
        (with_secret("app"), "Widget apps/w"),
        (with_secret("failing"), "<value of token>"),
        ({"w.yaml": widget({"a": f"ENC[AES256_GCM,data:{SECRET},type:str]"}) | {"sops": {"mac": SECRET}}}, "Widget w"),
    ],
    ids=["another pin's object", "another pin's error", "encrypted"],
)
def test_a_secret_that_meets_a_changed_crd_is_not_quoted(web, files, said):
    url = gitops.serve_charts(web, QUOTING)
    at_base(files, gitops.flux(url, "operator", "1.0.0"))
    put(gitops.flux(url, "operator", "2.0.0"))
    for _cache in ("empty", "warm"):
        shown = run("gitops", "--base", "main", "--format", "json").stdout
        assert said in shown and SECRET not in shown


def test_a_manifest_that_a_filter_decrypts_is_secret(web):
    url = gitops.serve_charts(web, CHARTS)
    app = gitops.flux(url, "app", "1.0.0", {"token": SECRET})
    at_base({".gitattributes": "apps/app.yaml filter=sops\n"}, app, gitops.flux(url, "operator", "1.0.0"))
    put(gitops.flux(url, "operator", "2.0.0"))
    shown = run("gitops", "--base", "main", "--format", "json", code=1).stdout
    assert "<value of spec.values.token>" in shown and SECRET not in shown
