"""What helmfile does with a release that is new, renamed, patched or no longer listed."""

import shutil
import subprocess

import pytest

from tests.support.build import NAME, STRING, as_yaml, chart, crd, obj, packaged, widget, write
from tests.support.gitops import at_base, errors, put, review, run, umbrella

WIDGETS = crd(obj(a=STRING, b=STRING))
USES_A = {"objects/w.yaml": widget({"a": "a"})}
CHARTS = {
    "templated": {"templates/crd.yaml": WIDGETS},
    "subdirectory": {"templates/crds/crd.yaml": WIDGETS},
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


def release(chart_name, **fields):
    return {"name": chart_name, "namespace": "ops", "chart": f"charts/{chart_name}", "version": "1.0.0"} | fields


def add_own_operator():
    """Adds a release of a chart in the repository, which has a CRD and an object of it."""
    at_base({"helmfile.yaml": {"releases": []}})
    chart("operator", CHARTS["operator"], name="operator")
    put({"helmfile.yaml": {"releases": [{"name": "operator", "chart": "./operator"}]}})
    return review(code=0)[0]


EXAMPLES = {"release-before-crd": add_own_operator}


def rules(results):
    return {rule for result in results for rule, _, _ in errors(result)}


@pytest.mark.parametrize(
    ("releases", "expected"),
    [
        ([], set()),
        ([release("templated", installed=False)], {"crd-deleted-on-uninstall"}),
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
    at_base(state(release("subdirectory")), USES_A)
    put(state(release("subdirectory", jsonPatches=["patch.yaml"])) | {"patch.yaml": patch})
    assert rules(review(code=1)) == {"object-pruned"}


@pytest.mark.parametrize(("name", "is_deleted"), [("templated", True), ("subdirectory", False)])
def test_any_patch_takes_crds_out_of_the_templates_where_the_real_helmfile_does(state, name, is_deleted):
    config_map = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "c"}}
    patched = release(name, strategicMergePatches=[config_map | {"data": {"a": "b"}}])
    chart("real/chart", CHARTS[name] | {"templates/c.yaml": config_map})
    write("real/helmfile.yaml", {"releases": [patched | {"chart": "./chart"}]})
    rendered = subprocess.run(["helmfile", "template", "--skip-deps"], cwd="real", capture_output=True, check=True)
    assert (b"CustomResourceDefinition" not in rendered.stdout) == is_deleted
    shutil.rmtree("real")
    at_base(state(release(name)), USES_A)
    put(state(patched))
    assert ("crd-deleted-on-upgrade" in rules(review(code=int(is_deleted)))) == is_deleted


@pytest.mark.parametrize(
    ("name", "own", "is_deleted"), [("subdirectory", "templates", True), ("templated", "templates/crds", False)]
)
def test_a_patched_umbrella_decides_where_its_dependencies_crds_go(state, web, name, own, is_deleted):
    config_map = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "c"}}
    plain = {"name": "app", "chart": f"./apps/{name}"}
    patched = plain | {"strategicMergePatches": [config_map | {"data": {"a": "b"}}]}
    chart(f"real/apps/{name}", {f"{own}/c.yaml": config_map})
    chart(f"real/apps/{name}/charts/{name}", CHARTS[name], name=name)
    write("real/helmfile.yaml", {"releases": [patched]})
    rendered = subprocess.run(["helmfile", "template", "--skip-deps"], cwd="real", capture_output=True, check=True)
    assert (b"CustomResourceDefinition" not in rendered.stdout) == is_deleted
    shutil.rmtree("real")
    at_base(state(plain), umbrella(web.url, name, "1.0.0"), {f"apps/{name}/{own}/c.yaml": config_map}, USES_A)
    put(state(patched))
    assert ("crd-deleted-on-upgrade" in rules(review(code=int(is_deleted)))) == is_deleted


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
    said = run("gitops", "--base", "main", code=0).stdout
    assert [word for word in ("disableValidationOnInstall", "needs") if word in said] == advice


@pytest.mark.parametrize(("key", "code"), [("password", 0), ("installCRDs", 2)])
def test_of_encrypted_values_only_a_switch_is_a_change_that_was_not_checked(state, key, code):
    secrets = {"password": "ENC[AES256_GCM,data:a,type:str]", "installCRDs": "ENC[AES256_GCM,data:a,type:bool]"}
    at_base(state(release("templated", secrets=["secrets.yaml"])), {"secrets.yaml": secrets})
    put({"secrets.yaml": secrets | {key: secrets[key].replace("data:a", "data:b")}})
    review(code=code)
