"""gitops --list: what each reader finds."""

import hashlib
import json
import os
from pathlib import Path

import pytest
import yaml

from driftcheck.manifests.checkout import open_checkout
from driftcheck.manifests.inventory import build_inventory
from driftcheck.runtime.context import Runtime
from tests.support import gitops
from tests.support.build import as_yaml, chart, crd, write
from tests.support.gitops import application, flux_kustomization, flux_source, helm_release, manifest, pins, put, run

URL = "https://charts.example.test"
CHARTS = flux_source("HelmRepository", "charts", url=URL)


def found(*groups):
    for files in groups:
        put(files)
    with Runtime(offline=True) as runtime:
        checkout = open_checkout(runtime, ".")
        return build_inventory(runtime, checkout).pins()


def brief(*groups):
    return [(pin.name, pin.address, pin.version, pin.deployer.value) for pin in found(*groups)]


def layers(pin):
    return [value for value in map(yaml.safe_load, pin.release.values.files) if value]


@pytest.mark.parametrize("way", gitops.WAYS)
def test_each_way_is_listed_at_the_line_of_its_version_without_a_connection(way, web):
    (pin,) = pins(way(web.url, "keda", "2.14.0"))
    assert (pin["name"], pin["source"], pin["version"]) == ("keda", f"helm:{web.url}/keda", "2.14.0")
    assert "2.14.0" in Path(pin["location"]["file"]).read_text().splitlines()[pin["location"]["line"] - 1]
    assert pin["unresolved"] is None and web.requests == []
    assert "keda  2.14.0" in run("gitops", "--list", code=0).stdout


@pytest.mark.parametrize("way", [*gitops.WAYS, gitops.flux_oci])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_mark_and_windows_line_ends_change_nothing(way, encoding):
    files = way("oci://registry.example.test/charts", "keda", "2.14.0", {"a": 1})
    (clean,) = found(files)
    for name in files:
        write(name, Path(name).read_text().replace("\n", "\r\n").encode(encoding))
    (saved,) = found()
    assert (saved.location, saved.address, saved.version, layers(saved)) == (
        clean.location,
        "oci://registry.example.test/charts/keda",
        "2.14.0",
        [{"a": 1}],
    )


def test_flux_takes_the_policy_and_variables_from_its_parents_and_patches_from_an_overlay():
    policy = helm_release("_", "1") | {"spec": {"upgrade": {"crds": "CreateReplace"}}}
    inner = {"patches": [{"patch": json.dumps(policy), "target": {"kind": "HelmRelease"}}]}
    outer = {"patch": json.dumps(flux_kustomization("_", "x") | {"spec": inner}), "target": {"kind": "Kustomization"}}
    variables = {"substituteFrom": [{"kind": "ConfigMap", "name": "settings"}]}
    files = {
        "clusters/prod/all.yaml": flux_kustomization("all", "./apps", patches=[outer]),
        "apps/keda.yaml": [
            flux_kustomization("keda", "./keda/prod", postBuild=variables),
            manifest("v1", "ConfigMap", "settings", "flux-system", data={"KEDA": "2.14.0"}),
        ],
        "keda/base/kustomization.yaml": {"resources": ["release.yaml"]},
        "keda/base/release.yaml": [CHARTS, helm_release("keda", "1.0.0")],
        "keda/prod/kustomization.yaml": {"resources": ["../base"], "patches": [{"path": "version.yaml"}]},
        "keda/prod/version.yaml": helm_release("keda", "${KEDA}"),
    }
    (pin,) = found(files)
    assert (pin.version, pin.deployer, pin.home.cluster) == ("2.14.0", "flux-replace", "prod")
    assert pin.location.file == "keda/prod/version.yaml"


def test_flux_orders_values_and_names_the_release():
    sources = [
        {"kind": "ConfigMap", "name": "first"},
        {"kind": "Secret", "name": "one", "valuesKey": "key", "targetPath": "a.b"},
        {"kind": "Secret", "name": "elsewhere"},
    ]
    release = helm_release("keda", "2.x", valuesFrom=sources, values={"a": 2}, targetNamespace="scaling")
    first = manifest("v1", "ConfigMap", "first", "apps", data={"values.yaml": "a: 1"})
    (pin,) = found(
        {"all.yaml": [CHARTS, release, first, manifest("v1", "Secret", "one", "apps", data={"key": "eA=="})]}
    )
    assert (layers(pin), pin.release.values.set) == ([{"a": 1}, {"a": 2}], ("a.b=x",))
    assert (pin.release.name, pin.release.namespace) == ("scaling-keda", "scaling")
    assert "Secret elsewhere" in pin.release.gaps[0]


def test_flux_ends_a_long_release_name_with_a_hash():
    name = "a-very-lengthy-helm-release-with-a-nice-object-name"
    (pin,) = found({"all.yaml": [CHARTS, helm_release(name, "1.0.0", "keda", targetNamespace="production")]})
    hashed = hashlib.sha256(f"production-{name}".encode()).hexdigest()
    assert pin.release.name == f"production-a-very-lengthy-helm-release-w-{hashed[:12]}"


@pytest.mark.parametrize(
    ("upgrade", "rolls_back"),
    [
        ({}, False),
        ({"remediation": {"retries": -1}}, True),
        ({"remediation": {"remediateLastFailure": True}}, True),
        ({"remediation": {"retries": 2}, "strategy": {"name": "RetryOnFailure"}}, False),
    ],
)
def test_flux_rolls_back_where_it_remediates(upgrade, rolls_back):
    (pin,) = found({"all.yaml": [CHARTS, helm_release("keda", "1.0.0", upgrade=upgrade)]})
    assert pin.release.options.rolls_back == rolls_back


def test_a_pin_knows_its_place_in_the_order():
    later = gitops.argocd(URL, "later", "1.0.0")["apps/later.yaml"]
    later["metadata"]["annotations"] = {"argocd.argoproj.io/sync-wave": "-2"}
    release, app = found({"all.yaml": [CHARTS, helm_release("keda", "1.0.0", dependsOn=[{"name": "first"}]), later]})
    assert (release.flux_object.depends_on, app.sync_wave) == ((("apps", "first"),), -2)


@pytest.mark.parametrize(
    ("ref", "version"),
    [
        ({"tag": "1.0.0", "semver": "2.x"}, "2.x"),
        ({"semver": "2.x", "digest": "sha256:ab"}, "sha256:ab"),
        ({}, "latest"),
    ],
)
def test_an_oci_repositorys_digest_beats_its_range_and_that_its_tag(ref, version):
    files = gitops.flux_oci("oci://r.example.test", "keda", "")
    files["sources/keda.yaml"]["spec"]["ref"] = ref
    assert found(files)[0].version == version


def test_what_cannot_be_resolved_is_listed_with_its_reason_and_stops_no_other():
    releases = [
        helm_release("good", "1.0.0"),
        helm_release("lost", "1.0.0", source="gone"),
        helm_release("open", "${V}"),
    ]
    listed = pins({"all.yaml": [CHARTS, *releases], "broken.yaml": "apiVersion: v1\nkind: [\n"})
    assert [each["unresolved"] for each in listed] == [
        None,
        "its HelmRepository gone is not in this repository.",
        "its version has ${V}, whose value is not known here.",
    ]
    assert "Not read: broken.yaml:" in run("gitops", "--list", code=0).stdout


def test_argo_cd_takes_values_from_another_source_and_both_spellings_of_oci():
    helm = {"valueFiles": ["$values/values/keda.yaml"], "values": "a: 2", "skipCrds": True, "releaseName": "scaler"}
    helm["parameters"] = [{"name": "b", "value": "1,2"}]
    sources = [
        {"repoURL": "r.example.test/charts", "chart": "keda", "targetRevision": "2.*", "helm": helm},
        {"repoURL": "https://git.example.test/me/ops", "ref": "values"},
    ]
    whole = {"repoURL": "oci://r.example.test/charts/other", "path": ".", "targetRevision": "1.0.0"}
    keda, other = found(
        {"apps.yaml": [application("keda", sources=sources), application("other", source=whole)]},
        {"values/keda.yaml": {"a": 1}},
    )
    assert (keda.address, other.address) == ("oci://r.example.test/charts/keda", "oci://r.example.test/charts/other")
    assert (layers(keda), keda.release.values.set) == ([{"a": 1}, {"a": 2}], (r"b=1\,2",))
    assert (keda.deployer, keda.release.name, keda.release.values.skips_crds) == ("argocd", "scaler", True)


def application_set(generator, source, name="{{name}}", **spec):
    template = {"metadata": {"name": name}, "spec": {"source": source, "destination": {"name": "{{name}}"}} | spec}
    return application("set", "ApplicationSet", generators=[generator], template=template)


def test_an_application_set_makes_a_pin_for_each_element_and_file():
    source = {"repoURL": URL, "chart": "keda", "targetRevision": "{{version}}"}
    elements = [{"name": "one", "version": "1.0.0"}, {"name": "two", "version": "2.0.0"}]
    files = {"git": {"repoURL": "https://git.example.test/me/ops", "files": [{"path": "envs/*.json"}]}}
    listed = found(
        {"list.yaml": application_set({"list": {"elements": elements}}, source)},
        {"set.yaml": application_set(files, source), "envs/three.json": '{"name": "three",\n"version": "3.0.0"}'},
    )
    assert {(pin.name, pin.version, pin.home.cluster, pin.location.file) for pin in listed} == {
        ("one", "1.0.0", "one", "list.yaml"),
        ("two", "2.0.0", "two", "list.yaml"),
        ("three", "3.0.0", "three", "envs/three.json"),
    }


@pytest.mark.parametrize("is_in_values", [False, True])
def test_an_umbrella_has_the_deployer_that_leads_to_it(is_in_values):
    directories = {"git": {"repoURL": "https://git.example.test/me/ops", "directories": [{"path": "apps/*"}]}}
    made = application_set(
        directories, {"repoURL": "https://git.example.test/me/ops", "path": "{{path}}"}, "{{path.basename}}"
    )
    if is_in_values:
        put(gitops.umbrella(URL, "argocd-apps", "2.0.0", {"applicationsets": {"all": made["spec"]}}))
    else:
        put({"root.yaml": made})
    assert ("keda", f"helm:{URL}/keda", "2.14.0", "argocd") in brief(gitops.umbrella(URL, "keda", "2.14.0"))


def test_an_umbrellas_aliases_lock_and_global_values():
    dependencies = [{"name": "keda", "alias": "scaler", "version": "~1.10", "repository": URL}]
    chart(
        "app",
        {"values.yaml": {"scaler": {"a": 1}, "global": {"b": 2}, "other": 3}},
        extra=as_yaml({"dependencies": dependencies}).decode(),
    )
    (pin,) = found({"app/Chart.lock": {"dependencies": [{"name": "keda", "version": "1.10.3"}]}})
    assert (pin.name, pin.version, layers(pin)) == ("scaler", "1.10.3", [{"a": 1, "global": {"b": 2}}])


def test_kustomizes_urls_and_crds_in_files():
    release = "https://github.com/acme/gate/releases/download/v1.2.0/install.yaml"
    resources = [release, "github.com/acme/base/config/crd?ref=v2.0.0", "crds/widget.yaml"]
    body = crd()
    body["metadata"]["labels"] = {"app.kubernetes.io/version": "v3.0.0"}
    assert [each[:3] for each in brief({"kustomization.yaml": {"resources": resources}, "crds/widget.yaml": body})] == [
        ("crds", "crds", "v3.0.0"),
        ("gate", release, "v1.2.0"),
        ("base", "git:https://github.com/acme/base#config/crd", "v2.0.0"),
    ]


HELMFILE = f"""\
environments:
  prod: {{values: [prod.yaml]}}
  test: {{values: [{{version: 1.0.0}}]}}
---
repositories: [{{name: charts, url: "{URL}"}}]
releases:
- name: keda
  chart: charts/keda
  version: {{{{ .Values.version }}}}
  values: [values/keda.yaml.gotmpl]
"""


def test_helmfiles_environments_and_templates():
    values = '{{ tpl (readFile "more.yaml") . }}\nname: {{ .Release.Name | upper }}'
    files = {"helmfile.yaml.gotmpl": HELMFILE, "prod.yaml": {"version": "2.0.0"}, "values/keda.yaml.gotmpl": values}
    listed = found(files, {"values/more.yaml": "where: {{ .Environment.Name }}"})
    assert [(pin.home.cluster, pin.version, layers(pin)) for pin in listed] == [
        ("prod", "2.0.0", [{"name": "KEDA", "where": "prod"}]),
        ("test", "1.0.0", [{"name": "KEDA", "where": "test"}]),
    ]


@pytest.mark.parametrize(
    "action",
    [
        'exec "touch" (list "HERE/ran")',
        'tpl (print "{" "{ fetchSecret" "Value `ref+exec://touch?args=HERE/ran` }" "}") .',
        'fetchSecretValue "ref+file://HERE/secret"',
        """'`' }} " {{ fetchSecretValue `ref+file://HERE/secret` }} " {{ '`'""",
        'readFile "../secret"',
        'readFile "HERE/secret"',
        'env "TOKEN"',
    ],
)
def test_a_helmfile_runs_nothing_and_reads_nothing_outside(action, tmp_path):
    hook = {"events": ["prepare"], "command": "touch", "args": [str(tmp_path / "ran")]}
    files = gitops.helmfile(URL, "keda", "VERSION")["helmfile.yaml"] | {"hooks": [hook]}
    write("secret", "7.7.7")
    text = as_yaml(files).decode().replace("VERSION", f"{{{{ {action.replace('HERE', str(tmp_path))} }}}}")
    write("repo/helmfile.yaml.gotmpl", text)
    output = run("gitops", "repo", "--list", code=0, TOKEN="7.7.7").stdout
    assert "keda" in output and "7.7.7" not in output and not os.path.exists("ran")


def test_a_kustomization_runs_no_plugin_and_leaves_the_checkout_by_no_path_or_link(tmp_path):
    write("outside/kustomization.yaml", {"resources": ["release.yaml"]})
    put({"outside/release.yaml": [CHARTS, helm_release("outside", "1.0.0")]})
    os.chmod(write("repo/plugin.sh", f"#!/bin/sh\ntouch {tmp_path}/ran\n"), 0o755)
    plugin = manifest("example.test/v1", "Plugin", "p")
    plugin["metadata"]["annotations"] = {"config.kubernetes.io/function": "exec: {path: ./plugin.sh}"}
    os.symlink("../outside/release.yaml", "repo/link.yaml")
    resources = ["../outside", "link.yaml", str(tmp_path / "outside"), "own.yaml"]
    settings = {"resources": resources, "generators": ["plugin.yaml"], "nameSuffix": "-x"}
    put(
        {"repo/kustomization.yaml": settings, "repo/plugin.yaml": plugin, "repo/own.yaml": helm_release("own", "1.0.0")}
    )
    report = json.loads(run("gitops", "repo", "--list", "--format", "json", code=0).stdout)
    assert [pin["name"] for pin in report["pins"]] == ["own-x"] and not os.path.exists("ran")
    assert sum("leaves the checkout" in each["detail"] for each in report["unread"]) == 3


@pytest.mark.parametrize("address", ["file:///etc", "/etc", "ext::sh -c id", "-oProxyCommand=id", "s3://bucket"])
def test_no_address_leads_to_this_machines_files(address):
    in_git = application("git", source={"repoURL": address, "path": "chart", "targetRevision": "v1.0.0"})
    listed = found(gitops.flux(address, "keda", "1.0.0"), {"git.yaml": in_git})
    assert [pin.source for pin in listed] == [None, None]


def test_a_helmfile_sees_the_variables_that_it_is_allowed():
    write("helmfile.yaml.gotmpl", HELMFILE.partition("---\n")[2].replace(".Values.version", 'requiredEnv "KEDA"'))
    assert "name it in DRIFTCHECK_HELMFILE_ENV" in run("gitops", "--list", KEDA="2.14.0").stdout
    assert "2.14.0" in run("gitops", "--list", KEDA="2.14.0", DRIFTCHECK_HELMFILE_ENV="OTHER,KEDA").stdout
