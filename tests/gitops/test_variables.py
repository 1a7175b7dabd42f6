"""Flux's variables in objects and CRDs."""

import pytest

from tests.support.build import STRING, crd, obj, widget
from tests.support.gitops import at_base, flux_kustomization, manifest, put, review

INTEGER = {"type": "integer"}
GIVEN = {"substitute": {"NUM": "3"}}
FILES = {"ops/c.yaml": crd(obj(count=INTEGER, text=STRING)), "ops/w.yaml": widget({"count": 1})}


def change(files, post_build=GIVEN, base=None):
    at_base({"clusters/prod/ops.yaml": flux_kustomization("ops", "./ops", postBuild=post_build)}, FILES, base or {})
    put(files)
    return review()


def severities(results):
    found = [each for result in results for each in result["findings"] if each["severity"] != "info"]
    assert any(result["status"] == "fail" for result in results) == any(each["severity"] == "error" for each in found)
    return [(each["rule"], each["severity"]) for each in found]


def controller(version, *arguments):
    container = {"name": "manager", "image": f"example.test/kustomize-controller:{version}", "args": list(arguments)}
    spec = {"template": {"spec": {"containers": [container]}}}
    return {"clusters/prod/flux.yaml": manifest("apps/v1", "Deployment", "kustomize-controller", spec=spec)}


EXAMPLES = {"variable-not-filled": lambda: change({"ops/w.yaml": widget({"text": "${a.b}"})})[-1]}


@pytest.mark.parametrize(
    ("flux", "severity"),
    [
        ({}, "warning"),
        (controller("v1.8.1"), "warning"),
        (controller("v1.8.1", "--feature-gates=StrictPostBuildSubstitutions=true"), "error"),
        (controller("v1.9.0"), "error"),
    ],
)
@pytest.mark.parametrize(
    "files",
    [
        {"ops/w.yaml": widget({"text": "a${GUEST}"})},
        {"ops/c.yaml": crd(obj(count=INTEGER, text=STRING | {"description": "Greets ${GUEST}, not $${HOST}."}))},
    ],
)
def test_an_undefined_variable_fails_where_flux_is_known_to_be_strict(files, flux, severity):
    assert severities(change(files, base=flux)) == [("variable-not-filled", severity)]


def test_a_kustomization_that_gains_variables_fails_on_a_crd_that_did_not_change():
    base = controller("v1.9.0") | {"ops/c.yaml": crd(obj(count=INTEGER | {"description": "As in ${HOME}."}))}
    files = {"clusters/prod/ops.yaml": flux_kustomization("ops", "./ops", postBuild=GIVEN)}
    assert severities(change(files, {}, base)) == [("variable-not-filled", "error")]


def test_a_variable_that_the_base_lacks_too_is_not_the_changes_fault():
    base = {"ops/w.yaml": widget({"text": "a${GUEST}"})}
    assert severities(change({"ops/w.yaml": widget({"text": "b${GUEST}"})}, base=base)) == []


def test_a_variable_may_come_from_a_secret_that_is_only_in_the_cluster():
    post_build = {"substituteFrom": [{"kind": "Secret", "name": "elsewhere"}]}
    assert severities(change({"ops/w.yaml": widget({"text": "${GUEST}"})}, post_build)) == []


def test_what_looks_like_a_variable_in_a_secret_is_not_quoted():
    secret = manifest("v1", "Secret", "s", stringData={"a": "x${hunter2}", "b": "${hunter.3}"})
    results = change({"ops/w.yaml": [widget({"count": 2}), secret]})
    assert len(severities(results)) == 2 and "hunter" not in str(results)


@pytest.mark.parametrize(("post_build", "is_filled"), [({"substituteStrategy": "Always"}, True), ({}, False)])
def test_defaults_are_filled_in_without_variables_only_with_always(post_build, is_filled):
    assert (severities(change({"ops/w.yaml": widget({"count": "${NUM:=2}"})}, post_build)) == []) == is_filled


def test_a_variable_in_a_crd_is_filled_in():
    (result,) = change({"ops/c.yaml": crd(obj(count=INTEGER | {"minimum": "${NUM}"}, text=STRING))})
    assert [(each["path"], each["candidate"]) for each in result["findings"] if not each["object"]] == [
        (".spec.x.count", 3)
    ]
