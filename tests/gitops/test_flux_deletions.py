"""The CRDs that Flux deletes when HelmReleases and Kustomizations are renamed, moved or removed."""

import os
import shutil

import pytest

from tests.support.build import NAME, STRING, as_yaml, crd, git, obj, packaged, widget
from tests.support.gitops import at_base, flux_kustomization, flux_source, helm_release, put, review, run

WIDGETS = crd(obj(a=STRING))
KEEP = {"helm.sh/resource-policy": "keep"}
NO_PRUNING = {"kustomize.toolkit.fluxcd.io/prune": "disabled"}
UNINSTALLED, PRUNED = [("crd-deleted-on-uninstall", NAME)], [("crd-deleted-on-prune", NAME)]
OTHER = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "apps"}}
OBJECTS = {
    "clusters/prod/objects.yaml": flux_kustomization("objects", "./objects"),
    "objects/w.yaml": widget({"a": "a"}),
}


def with_metadata(body, **metadata):
    return body | {"metadata": body["metadata"] | metadata}


CHARTS = {
    "widget": {"templates/c.yaml": WIDGETS},
    "fork": {"templates/c.yaml": WIDGETS},
    "kept": {"templates/c.yaml": with_metadata(WIDGETS, annotations=KEEP)},
    "folder": {"crds/c.yaml": WIDGETS},
}


@pytest.fixture
def source(web):
    for name, files in CHARTS.items():
        web.files[f"/{name}.tgz"] = packaged(files, name=name, version="1.0.0")
    entries = {name: [{"version": "1.0.0", "urls": [f"{name}.tgz"]}] for name in CHARTS}
    web.files["/index.yaml"] = as_yaml({"entries": entries})
    return {"ops/source.yaml": flux_source("HelmRepository", "charts", url=web.url)}


def deployed(directory="ops", name=None, cluster="prod", **spec):
    body = flux_kustomization(name or directory, f"./{directory}", **{"prune": True} | spec)
    return {f"clusters/{cluster}/{directory}.yaml": body}


def release(name="widget", chart="widget", **spec):
    return {"ops/release.yaml": helm_release(name, "1.0.0", chart, **spec)}


def renaming(files):
    at_base(deployed(), files)
    put(deployed(name="renamed"))
    return review()[0]


def own_release(name):
    spec = {"chart": "./chart", "sourceRef": {"kind": "GitRepository", "name": "flux-system"}}
    return {"ops/release.yaml": helm_release(name, "") | {"spec": {"chart": {"spec": spec}}}}


def own_chart(name):
    chart = {"apiVersion": "v2", "name": name, "version": "1.0.0"}
    return {"chart/Chart.yaml": chart, "chart/templates/c.yaml": WIDGETS}


EXAMPLES = {
    "crd-deleted-on-uninstall": lambda: renaming(own_release("widget") | own_chart("widget")),
    "crd-deleted-on-prune": lambda: renaming({"ops/c.yaml": WIDGETS}),
}


def deletions():
    """The rule and the CRD of each deletion. The run must fail exactly if there is one."""
    results = review()
    found = [
        (each["rule"], each["crd"])
        for result in results
        for each in result["findings"]
        if each["effect"] == "deleted" and not each["object"]
    ]
    assert {result["status"] for result in results} - {"pass"} == ({"fail"} if found else set()), results
    return found


@pytest.mark.parametrize(
    "change",
    [
        release(releaseName="other"),
        release(targetNamespace="other", releaseName="widget"),
        release(targetNamespace="apps"),
        release(storageNamespace="other"),
        release(chart="fork"),
        release("other", releaseName="widget"),
        release("other", chart="fork"),
        release("other", commonMetadata={"annotations": KEEP}),
        deployed(targetNamespace="other"),
        deployed(name="renamed"),
    ],
)
def test_a_release_is_uninstalled_first(source, change):
    at_base(source, deployed(), release())
    put(change)
    assert deletions() == UNINSTALLED


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (release(), release(releaseName="widget", targetNamespace="apps", storageNamespace="apps")),
        (release(targetNamespace="ops"), release(targetNamespace="ops", releaseName="ops-widget")),
        (release(), release(chart="fork", upgrade={"chartNameChangeStrategy": "InPlaceUpdate"})),
        (release(chart="kept"), release("other", chart="kept")),
        (release(chart="folder"), release("other", chart="folder")),
        (release(commonMetadata={"annotations": KEEP}), release("other")),
        (release(suspend=True), release("other")),
        (release() | deployed(prune=False), release("other")),
        (release() | deployed(deletionPolicy="Orphan"), deployed(name="renamed")),
        ({"ops/release.yaml": with_metadata(helm_release("widget", "1.0.0"), labels=NO_PRUNING)}, release("other")),
    ],
)
def test_a_release_or_its_crds_survive(source, before, after):
    at_base(source, deployed(), before)
    put(after)
    assert deletions() == []


def test_the_report_names_the_cause_and_the_objects(source):
    at_base(source, deployed(), release(), OBJECTS)
    put(release(storageNamespace="other"))
    text = " ".join(run("gitops", "--base", "main", code=1).stdout.split())
    assert "not safe, 1 of 1 object affected" in text and "Widget w is deleted with its CRD" in text
    assert "the storage namespace of HelmRelease apps/widget changes" in text


@pytest.mark.parametrize("prune", [True, False])
@pytest.mark.parametrize("way", ["deleted", "unlisted", "undeployed"])
def test_a_removed_release_is_uninstalled_only_if_it_is_pruned(source, prune, way):
    listing = {"ops/kustomization.yaml": {"resources": ["source.yaml", "release.yaml"]}}
    at_base(source, deployed(prune=prune), release(), listing, OBJECTS)
    if way == "undeployed":
        os.remove("clusters/prod/ops.yaml")
    else:
        put({"ops/kustomization.yaml": {"resources": ["source.yaml"]}})
    if way == "deleted":
        os.remove("ops/release.yaml")
    assert deletions() == (UNINSTALLED if prune else [])


@pytest.mark.parametrize("change", ["release", "chart"])
def test_a_chart_of_the_repository_is_uninstalled_too(change):
    at_base(deployed(), own_release("widget"), own_chart("widget"))
    put(own_release("other") if change == "release" else own_chart("other"))
    assert deletions() == UNINSTALLED


@pytest.mark.parametrize("is_wrapping", [True, False])
@pytest.mark.parametrize(("name", "expected"), [("platform", UNINSTALLED), ("widget", [])])
def test_wrapping_a_chart_in_an_umbrella_changes_the_charts_name(source, web, is_wrapping, name, expected):
    dependencies = [{"name": "widget", "version": "1.0.0", "repository": web.url}]
    chart = {"apiVersion": "v2", "name": name, "version": "1.0.0", "dependencies": dependencies}
    wrapped = own_release("widget") | {"chart/Chart.yaml": chart}
    at_base(source, deployed(), release() if is_wrapping else wrapped)
    if not is_wrapping:
        shutil.rmtree("chart")
    put(wrapped if is_wrapping else release())
    assert deletions() == expected


@pytest.mark.parametrize("top", ["clusters", "overlays"])
def test_only_the_cluster_that_renames_a_release_loses_its_crds(source, top):
    def overlay(name, **settings):
        return {f"{top}/{name}/kustomization.yaml": {"resources": ["../../ops"]} | settings}

    listing = {"ops/kustomization.yaml": {"resources": ["source.yaml", "release.yaml"]}}
    at_base(source, release(), listing, overlay("prod"), overlay("test"))
    put(overlay("prod", namespace="other"))
    assert deletions() == UNINSTALLED


@pytest.mark.parametrize(
    "move", [("ops/release.yaml", "ops/r.yaml"), ("clusters/prod/ops.yaml", "clusters/prod/o.yaml"), ("ops", "infra")]
)
@pytest.mark.parametrize("is_bootstrapped", [True, False])
def test_files_that_move_within_their_kustomization_delete_nothing(source, move, is_bootstrapped):
    bootstrap = {"clusters/prod/sync.yaml": flux_kustomization("flux-system", "./clusters/prod", prune=True)}
    at_base(
        source, deployed(), release(chart="folder"), {"ops/crds/c.yaml": WIDGETS}, bootstrap if is_bootstrapped else {}
    )
    git("mv", *move)
    if move[0] == "ops":
        put({"clusters/prod/ops.yaml": flux_kustomization("ops", "./infra", prune=True)})
    assert deletions() == []


def test_a_renamed_cluster_directory_deletes_nothing():
    at_base(deployed(), {"ops/c.yaml": WIDGETS})
    git("mv", "clusters/prod", "clusters/main")
    assert deletions() == []


def test_a_crd_that_moves_to_another_directory_of_its_kustomization_stays():
    at_base(deployed(), {"ops/first/c.yaml": WIDGETS}, OBJECTS)
    git("mv", "ops/first", "ops/second")
    assert deletions() == []


@pytest.mark.parametrize(
    ("before", "expected"),
    [
        ({}, PRUNED),
        (deployed(prune=False), []),
        (deployed(commonMetadata={"annotations": NO_PRUNING}), []),
        ({"ops/c.yaml": with_metadata(WIDGETS, annotations=NO_PRUNING)}, []),
        ({"ops/c.yaml": with_metadata(WIDGETS, annotations=KEEP)}, PRUNED),
    ],
)
def test_a_crd_that_leaves_a_kustomization(before, expected):
    at_base(deployed(), {"ops/c.yaml": WIDGETS, "ops/other.yaml": OTHER}, OBJECTS, before)
    os.remove("ops/c.yaml")
    assert deletions() == expected


def test_a_patch_that_protects_the_crd_leaves_it_behind():
    patch = {
        "target": {"kind": "CustomResourceDefinition"},
        "patch": as_yaml(with_metadata(OTHER, labels=NO_PRUNING)).decode(),
    }
    at_base(deployed(patches=[patch]), {"ops/c.yaml": WIDGETS, "ops/other.yaml": OTHER})
    os.remove("ops/c.yaml")
    assert [(each["rule"], each["severity"]) for each in review(code=0)[0]["findings"]] == [("crd-missing", "warning")]


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ({}, PRUNED),
        ({"prune": False}, []),
        ({"prune": False, "deletionPolicy": "Delete"}, PRUNED),
        ({"deletionPolicy": "Orphan"}, []),
        ({"suspend": True}, []),
    ],
)
@pytest.mark.parametrize("way", ["renamed", "removed", "removed with its files"])
def test_a_kustomization_that_is_deleted_takes_its_crds(spec, expected, way):
    at_base(deployed(**spec), {"ops/c.yaml": WIDGETS})
    os.remove("clusters/prod/ops.yaml")
    if way == "renamed":
        put(deployed(name="renamed"))
    if way == "removed with its files":
        shutil.rmtree("ops")
    assert deletions() == expected


def test_a_renamed_kustomization_takes_the_kustomizations_that_it_applies():
    inner = {"all/ops.yaml": flux_kustomization("ops", "./ops", prune=True), "ops/c.yaml": WIDGETS}
    at_base(deployed("all"), inner)
    put(deployed("all", name="renamed"))
    assert deletions() == PRUNED


@pytest.mark.parametrize(
    ("spec", "expected"), [({}, PRUNED), ({"prune": False}, []), ({"dependsOn": [{"name": "crds"}]}, [])]
)
def test_a_crd_that_moves_to_another_kustomization_can_be_pruned_before_it_is_taken_over(spec, expected):
    files = {"ops/c.yaml": WIDGETS, "ops/other.yaml": OTHER, "crds/other.yaml": OTHER}
    at_base(deployed(**spec), deployed("crds"), files)
    git("mv", "ops/c.yaml", "crds")
    assert deletions() == expected


def test_a_cluster_with_a_like_name_does_not_take_a_crd_over():
    files = {"ops/c.yaml": WIDGETS, "ops/other.yaml": OTHER, "crds/other.yaml": OTHER}
    at_base(deployed(dependsOn=[{"name": "crds"}]), deployed("crds", cluster="prod-eu"), files)
    git("mv", "ops/c.yaml", "crds")
    assert deletions() == PRUNED


def test_a_crd_that_passes_from_a_kustomization_to_a_chart_is_pruned(source):
    at_base(source, deployed(), {"ops/c.yaml": WIDGETS})
    os.remove("ops/c.yaml")
    put(release())
    assert deletions() == PRUNED
