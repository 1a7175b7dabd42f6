"""Values files that a repository's readers cannot see stay out of `gitops` reports, whichever pin they belong to."""

import json

import pytest

from tests.support import gitops
from tests.support.build import STRING, crd, obj, widget
from tests.support.gitops import at_base, put, run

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
