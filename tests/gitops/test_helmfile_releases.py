"""What helmfile does with a release that is new, renamed, patched or no longer listed."""

import pytest

from tests.support.build import NAME, STRING, as_yaml, crd, obj, packaged, widget
from tests.support.gitops import at_base, errors, put, review

WIDGETS = crd(obj(a=STRING, b=STRING))
USES_A = {"objects/w.yaml": widget({"a": "a"})}
CHARTS = {
    "templated": {"templates/crd.yaml": WIDGETS},
    "operator": {"crds/crd.yaml": WIDGETS, "templates/w.yaml": widget({})},
    "user": {"templates/w.yaml": widget({})},
    "empty": {},
}


@pytest.fixture
def state(web):
    """Serves CHARTS. Returns a function that makes a helmfile of releases."""
    for name, files in CHARTS.items():
        web.files[f"/{name}.tgz"] = packaged(files, name=name)
    entries = {name: [{"version": "1.0.0", "urls": [f"{name}.tgz"]}] for name in CHARTS}
    web.files["/index.yaml"] = as_yaml({"entries": entries})
    return lambda *releases: {
        "helmfile.yaml": {"repositories": [{"name": "charts", "url": web.url}], "releases": list(releases)}
    }


def release(chart, **fields):
    return {"name": chart, "namespace": "ops", "chart": f"charts/{chart}", "version": "1.0.0"} | fields


def rules(results):
    return {rule for result in results for rule, _, _ in errors(result)}


@pytest.mark.parametrize(
    ("releases", "expected"),
    [
        ([], set()),
        ([release("templated", installed=False)], {"crd-deleted-on-upgrade"}),
        ([release("templated", name="new")], {"crd-needs-adoption"}),
        ([release("templated", namespace="new")], {"crd-needs-adoption"}),
        ([release("templated", name="new", takeOwnership=True)], set()),
        ([release("templated", installed=False), release("templated", name="new")], {"crd-deleted-on-uninstall"}),
    ],
    ids=["unlisted", "uninstalled", "renamed", "moved", "taken over", "replaced"],
)
def test_a_release_goes_only_when_it_is_uninstalled(state, releases, expected):
    at_base(state(release("templated"), release("empty")), USES_A)
    put(state(*releases, release("empty")))
    found = rules(review(code=1 if expected else 0))
    assert {rule for rule in found if rule.startswith("crd-")} == expected


def test_a_patch_reaches_the_crds(state):
    path = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/x/properties/a"
    patch = {"target": {"kind": "CustomResourceDefinition", "name": NAME}, "patch": [{"op": "remove", "path": path}]}
    at_base(state(release("templated")), USES_A)
    put(state(release("templated", jsonPatches=["patch.yaml"])) | {"patch.yaml": patch})
    assert rules(review(code=1)) == {"object-pruned"}


@pytest.mark.parametrize(
    ("releases", "advice"),
    [
        ([release("operator")], ["disableValidationOnInstall"]),
        ([release("operator", disableValidationOnInstall=True)], []),
        ([release("templated"), release("user", disableValidation=True)], ["needs"]),
        ([release("templated"), release("user", needs=["ops/templated"])], ["disableValidationOnInstall"]),
    ],
)
def test_a_new_release_whose_objects_can_come_before_their_crd_is_a_warning(state, releases, advice):
    at_base(state(release("empty")))
    put(state(release("empty"), *releases))
    said = " ".join(each["message"] for result in review(code=0) for each in result["findings"])
    assert [word for word in ("disableValidationOnInstall", "needs") if word in said] == advice
