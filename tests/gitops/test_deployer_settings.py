"""The settings of Flux, Argo CD and kustomize that change what a bump does."""

import json
import subprocess

import pytest
import yaml

from driftcheck.runtime.transport import free_ports
from tests.support import gitops, programs
from tests.support.build import NAME, STRING, as_yaml, chart, crd, obj, packaged, tgz, widget, write
from tests.support.gitops import (
    application,
    at_base,
    errors,
    flux_kustomization,
    flux_source,
    helm_release,
    manifest,
    put,
    review,
)

WIDE, NARROW = crd(obj(a=STRING, b=STRING)), crd(obj(b=STRING))
GADGETS = crd(plural="gadgets")
INVALID_GADGETS = crd({"type": "text"}, plural="gadgets")
GADGET = widget("x") | {"kind": "Gadget"}
KEEP = {"helm.sh/resource-policy": "keep"}
USES_A = {"objects/w.yaml": widget({"a": "a"})}
LOSES_A = [("object-pruned", "Widget w", "objects/w.yaml:7")]
CRDS = {"kind": "CustomResourceDefinition"}
X = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/x"
DROP_A = {"patch": json.dumps([{"op": "remove", "path": f"{X}/properties/a"}]), "target": CRDS}
SWITCHED = {
    "templates/c.yaml": b"{{ if .Values.slim }}\n%b{{ else }}\n%b{{ end }}" % (as_yaml(NARROW), as_yaml(WIDE)),
    "values.yaml": {"slim": False},
}


@pytest.fixture
def publish(web):
    """Serves the chart `widget` with these files, as 1.0.0, 2.0.0 and so on. Returns the repository's URL."""

    def publish(*charts, **details):
        entries = [{"version": f"{number}.0.0", "urls": [f"{number}.tgz"]} for number in range(1, len(charts) + 1)]
        for entry, files in zip(entries, charts, strict=True):
            web.files[f"/{entry['urls'][0]}"] = packaged(files, version=entry["version"], **details)
        web.files["/index.yaml"] = as_yaml({"entries": {"widget": entries}})
        return web.url

    return publish


def release(url, version, **spec):
    return {
        "ops/widget.yaml": [flux_source("HelmRepository", "charts", url=url), helm_release("widget", version, **spec)]
    }


def app(url, version, **helm):
    source = {"repoURL": url, "chart": "widget", "targetRevision": version, "helm": helm}
    return {"ops/widget.yaml": application("widget", source=source)}


def bump(way, url, *more, **settings):
    at_base(way(url, "1.0.0", **settings), *more)
    put(way(url, "2.0.0", **settings))


def rules(result, severity="error"):
    assert result["error"] is None
    return sorted({each["rule"] for each in result["findings"] if each["severity"] == severity})


@pytest.mark.parametrize(("action", "found"), [("upgrade", ["crd-needs-adoption"]), ("install", [])])
def test_flux_stops_at_a_crd_that_its_upgrade_may_not_take_over(publish, action, found):
    bump(
        release, publish({"crds/c.yaml": WIDE}, {"templates/c.yaml": WIDE}), **{action: {"disableTakeOwnership": True}}
    )
    assert rules(review(code=len(found))[0]) == found


@pytest.mark.parametrize(("policy", "code"), [("Create", 1), ("Skip", 0)])
def test_an_upgrade_creates_new_crds_though_the_install_skipped_them(publish, policy, code):
    url = publish({"crds/c.yaml": WIDE}, {"crds/c.yaml": NARROW, "crds/g.yaml": INVALID_GADGETS})
    bump(release, url, USES_A, install={"crds": "Skip"}, upgrade={"crds": policy})
    found = {each["crd"] for each in review(code=code)[0]["findings"]}
    assert found == ({"gadgets.example.test"} if code else set())


@pytest.mark.parametrize(("upgrade", "code"), [({"crds": "Skip"}, 1), ({}, 0)])
def test_an_object_is_refused_if_the_upgrade_skips_its_new_crd(publish, upgrade, code):
    bump(release, publish({"crds/c.yaml": WIDE}, {"crds/c.yaml": WIDE, "crds/g.yaml": GADGETS}), upgrade=upgrade)
    put({"objects/g.yaml": GADGET})
    assert [each[1] for each in errors(review(code=code)[0])] == ["Gadget w"] * code


def post_renderer(patch, target=None):
    return {"postRenderers": [{"kustomize": {"patches": [{"patch": json.dumps(patch), "target": target}]}}]}


@pytest.mark.parametrize(
    ("spec", "is_kept"),
    [
        ({"commonMetadata": {"annotations": KEEP}}, True),
        (post_renderer([{"op": "add", "path": "/metadata/annotations", "value": KEEP}], CRDS), True),
        (
            post_renderer(CRDS | {"apiVersion": WIDE["apiVersion"], "metadata": {"name": NAME, "annotations": KEEP}}),
            True,
        ),
        (post_renderer([{"op": "add", "path": "/metadata/annotations", "value": KEEP}], CRDS | {"name": "x"}), False),
    ],
)
def test_a_post_renderer_gives_the_keep_policy_to_the_crds_that_it_matches(publish, spec, is_kept):
    bump(release, publish({"templates/c.yaml": WIDE}, {"crds/c.yaml": WIDE}), **spec)
    assert rules(review()[0]) == ([] if is_kept else ["crd-deleted-on-upgrade"])


@pytest.mark.parametrize(("directory", "found"), [("templates", LOSES_A), ("crds", [])])
def test_a_post_renderer_changes_templates_and_not_the_crds_directory(publish, directory, found):
    url = publish({f"{directory}/c.yaml": WIDE})
    at_base(release(url, "1.0.0"), USES_A)
    put(release(url, "1.0.0", postRenderers=[{"kustomize": {"patches": [DROP_A]}}]))
    assert errors(review()[0]) == found


def test_a_patch_that_no_longer_applies_is_never_called_safe(publish):
    url = publish({"templates/c.yaml": WIDE}, {"templates/c.yaml": NARROW})
    bump(release, url, postRenderers=[{"kustomize": {"patches": [DROP_A]}}])
    assert "kustomize cannot apply the patches" in review(code=2)[0]["error"]


@pytest.mark.parametrize(("files", "code"), [(["prod.yaml"], 1), (["values.yaml", "prod.yaml"], 0)])
def test_flux_values_files_replace_the_charts_own(publish, files, code):
    template = b"{{ if .Values.crds }}\n%b{{ end }}" % as_yaml(WIDE)
    url = publish({"templates/c.yaml": template, "values.yaml": {"crds": True}, "prod.yaml": {"other": 1}})
    at_base(before := release(url, "1.0.0"))
    before["ops/widget.yaml"][1]["spec"]["chart"]["spec"]["valuesFiles"] = files
    put(before)
    assert rules(review(code=code)[0]) == ["crd-deleted-on-upgrade"] * code


@pytest.mark.parametrize(
    ("way", "settings", "code"),
    [
        (release, {"values": {"old": 1}, "upgrade": {"disableSchemaValidation": True}}, 0),
        (release, {"values": {"old": 1}, "install": {"disableSchemaValidation": True}}, 2),
        (app, {"valuesObject": {"old": 1}, "skipSchemaValidation": True}, 0),
    ],
)
def test_values_are_not_validated_where_the_upgrade_does_not(publish, way, settings, code):
    files = {"templates/c.yaml": WIDE, "values.schema.json": b'{"additionalProperties": false}'}
    bump(way, publish(files, files), **settings)
    assert bool(review(code=code)[0]["error"]) == bool(code)


def test_a_chart_is_rendered_for_the_kubernetes_that_the_pin_names(publish):
    files = {"templates/c.yaml": WIDE}
    bump(app, publish(files, files, extra='kubeVersion: ">=1.98.0"\n'), kubeVersion="1.99.0")
    assert review(code=0)[0]["crds"] == [NAME]


@pytest.mark.parametrize(
    ("files", "found"),
    [
        ({"chart/.argocd-source.yaml": {"helm": {"parameters": [{"name": "slim", "value": "true"}]}}}, LOSES_A),
        ({"chart/.argocd-source-widget.yaml": {"helm": {"valuesObject": {"slim": True}}}}, LOSES_A),
        ({"chart/.argocd-source-other.yaml": {"helm": {"valuesObject": {"slim": True}}}}, []),
        # A file's content is text, and to a template any text is true.
        ({"settings/slim": "false"}, LOSES_A),
        ({"settings/widget.yaml": {"slim": True}}, LOSES_A),
    ],
)
def test_argo_cd_reads_source_files_file_parameters_and_its_build_environment(files, found):
    chart("chart", SWITCHED)
    helm = {"valueFiles": ["/settings/$ARGOCD_APP_NAME.yaml"]}
    helm["fileParameters"] = [{"name": "slim", "path": "../settings/slim"}] if "settings/slim" in files else []
    settings = {"settings/slim": "", "settings/widget.yaml": {"other": 1}}
    at_base({"app.yaml": application("widget", source={"path": "chart", "helm": helm})}, settings, USES_A)
    put(files)
    assert errors(review()[0]) == found


@pytest.mark.parametrize("head", [{"crds/all.yaml": GADGETS}, {"crds/all.yaml": manifest("v1", "Namespace", "a")}])
def test_argo_cd_leaves_a_plain_crd_behind(head):
    at_base({"app.yaml": application("crds", source={"path": "crds"}), "crds/all.yaml": [WIDE, GADGETS]}, USES_A)
    put(head)
    assert rules(review(code=0)[0]) == []


@pytest.mark.parametrize("merge", ["merge", "override", "replace"])
@pytest.mark.parametrize("file", [{}, {"valuesFile": "mine.yaml"}])
def test_values_merge_gives_what_kustomize_gives(merge, file):
    chart("ops/charts/widget", SWITCHED)
    at_base({"ops/kustomization.yaml": {"helmCharts": [{"name": "widget"}]}, "ops/mine.yaml": {"other": 1}}, USES_A)
    entry = {"name": "widget", "valuesInline": {"slim": True}, "valuesMerge": merge} | file
    put({"ops/kustomization.yaml": {"helmCharts": [entry]}})
    built = subprocess.run(["kustomize", "build", "--enable-helm", "ops"], capture_output=True, check=True).stdout
    assert errors(review()[0]) == (LOSES_A if yaml.safe_load(built) == NARROW else [])


@pytest.mark.parametrize("place", ["base", "component", "overlay", "flux"])
@pytest.mark.parametrize("is_chart", [False, True])
def test_every_kustomization_above_a_crd_patches_it(publish, place, is_chart):
    def files(patches):
        base = gitops.kustomize(url, "widget", "1.0.0")["apps/widget/kustomization.yaml"]
        layers = {
            "base": base if is_chart else {"resources": ["c.yaml"]},
            "component": {"apiVersion": "kustomize.config.k8s.io/v1alpha1", "kind": "Component", "namePrefix": ""},
            "overlay": {"resources": ["../base"], "components": ["../component"]},
            "flux": {},
        }
        layers[place]["patches"] = patches
        top = {"clusters/prod/ops.yaml": flux_kustomization("ops", "./overlay", **layers.pop("flux"))}
        return top | {f"{name}/kustomization.yaml": settings for name, settings in layers.items()}

    url = publish({"crds/c.yaml": WIDE})
    at_base(files([]), {} if is_chart else {"base/c.yaml": WIDE}, USES_A)
    put(files([DROP_A]))
    assert [each for result in review(code=1) for each in errors(result)] == LOSES_A


@pytest.mark.parametrize(("name", "code"), [(NAME, 0), ("other", 1)])
def test_a_patch_has_argo_cd_apply_the_crds_that_it_matches_server_side(name, code):
    option = {"argocd.argoproj.io/sync-options": "ServerSideApply=true"}
    patch = CRDS | {"apiVersion": WIDE["apiVersion"], "metadata": {"name": name, "annotations": option}}
    settings = {"resources": ["c.yaml"], "patches": [{"path": "patch.yaml"}]}
    files = {"crds/kustomization.yaml": settings, "crds/patch.yaml": patch, "crds/c.yaml": WIDE}
    at_base({"app.yaml": application("crds", source={"path": "crds"})}, files)
    put({"crds/c.yaml": crd(obj(a=STRING, b=STRING | {"description": "long " * 60_000}))})
    assert rules(review(code=code)[0]) == ["too-big-for-apply"] * code


@pytest.mark.parametrize(
    ("way", "settings", "name"),
    [
        (release, {"upgrade": {"preserveValues": True}}, "HelmRelease spec.upgrade.preserveValues"),
        (release, {"tomorrow": {"a": 1}}, "HelmRelease spec.tomorrow"),
        (app, {"tomorrow": False}, "Application source.helm.tomorrow"),
    ],
)
def test_a_field_that_is_not_modelled_is_listed_by_name(publish, way, settings, name):
    bump(way, publish({"templates/c.yaml": WIDE}, {"templates/c.yaml": WIDE}), **settings)
    (entry,) = review(code=0)[0]["unchecked"]
    assert entry["what"] == "field" and name in entry["detail"]


def test_a_change_in_a_field_that_is_not_modelled_cannot_be_checked(publish):
    url = publish({"templates/c.yaml": WIDE})
    at_base(release(url, "1.0.0", tomorrow="hunter2"))
    put(release(url, "1.0.0", tomorrow="hunter3"))
    (entry,) = review(code=2)[0]["unchecked"]
    assert entry["blocking"] and "hunter" not in str(entry)


def test_a_plugin_for_a_directory_blocks_when_it_changes_or_may_hide_a_victim(publish):
    def objects(**source):
        return {"ops/objects.yaml": application("objects", source={"path": "objects"} | source)}

    def blocking(code):
        gaps = [each for result in review(code=code) for each in result["unchecked"]]
        return [each["blocking"] for each in gaps if "Application source.plugin does to objects" in each["detail"]]

    url = publish(*({"templates/c.yaml": body} for body in (WIDE, WIDE, NARROW)))
    at_base(app(url, "1.0.0"), objects(plugin={"name": "one"}), {"objects/w.yaml": widget({"b": "b"})})
    put(app(url, "2.0.0"))
    assert blocking(0) == []
    put(app(url, "3.0.0"))
    assert blocking(2) == [True]
    put(app(url, "1.0.0") | objects(plugin={"name": "two"}))
    assert blocking(2) == [True]


def in_chart_values(spec):
    return {"configs": {"cmp": {"plugins": {"build": spec}}}}


def in_config_map(spec):
    plugin = manifest("argoproj.io/v1alpha1", "ConfigManagementPlugin", "build", spec=spec)
    return manifest("v1", "ConfigMap", "plugins", data={"plugin.yaml": as_yaml(plugin).decode()})


@pytest.mark.parametrize(
    ("way", "script", "is_gap"),
    [
        (in_chart_values, "kustomize build --enable-helm", False),
        (in_config_map, "kustomize build .", False),
        (in_config_map, "kustomize build . | envsubst", True),
    ],
)
def test_a_plugin_that_only_runs_kustomize_is_no_gap(way, script, is_gap):
    source = {"path": "crds", "plugin": {"name": "build"}}
    put({"app.yaml": application("crds", source=source), "crds/kustomization.yaml": {"resources": ["c.yaml"]}})
    put({"crds/c.yaml": WIDE, "argocd.yaml": way({"generate": {"command": ["sh", "-c"], "args": [script]}})})
    assert ("source.plugin" in gitops.run("gitops", code=0).stdout) == is_gap


@pytest.fixture(scope="module")
def registry():
    (port,) = free_ports(1)
    with programs.serving(["crane", "registry", "serve", f"--address=127.0.0.1:{port}"], port) as host:
        yield host


def test_a_semver_filter_narrows_the_tags_in_a_range(registry):
    for version, body in (("1.0.0", WIDE), ("1.1.0", NARROW), ("1.2.0", WIDE)):
        programs.push(registry, write("chart.tgz", packaged({"templates/c.yaml": body}, version=version)))
    at_base(files := gitops.flux_oci(f"oci://{registry}/charts", "widget", "1.0.0"), USES_A)
    files["sources/widget.yaml"]["spec"]["ref"] = {"semver": "1.x", "semverFilter": r"^1\.[01]\."}
    put(files)
    assert errors(review(code=1)[0]) == LOSES_A


@pytest.mark.parametrize("path", [".", "crds"])
def test_an_applications_oci_source_can_hold_plain_manifests(registry, path):
    def pinned(tag):
        source = {"repoURL": f"oci://{registry}/plain", "path": path, "targetRevision": tag}
        return {"app.yaml": application("widget", source=source)}

    for tag, body in (("1.0.0", WIDE), ("2.0.0", NARROW)):
        layer = write("layer.tgz", tgz({"crds/c.yaml": as_yaml(body)}))
        subprocess.run(
            ["crane", "append", "-f", layer, "-t", f"{registry}/plain:{tag}"], capture_output=True, check=True
        )
    at_base(pinned("1.0.0"), USES_A)
    put(pinned("2.0.0"))
    assert errors(review(code=1)[0]) == LOSES_A
