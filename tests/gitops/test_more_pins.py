"""Bumps in ResourceSets, Terraform and k3s HelmCharts, with CRDs that a value switches on."""

import pytest

from tests.support.build import STRING, as_yaml, crd, obj, packaged, widget
from tests.support.gitops import at_base, errors, flux_source, helm_release, manifest, pins, put, review

HURT = {"objects/w.yaml": widget({"b": "1"})}
SCHEMAS = {"1.0.0": obj(a=STRING, b=STRING), "1.1.0": obj(a=STRING, b=STRING, c=STRING), "2.0.0": obj(a=STRING)}


def serve(web, more=None):
    """Serve the chart at each version. Its CRD is off by default."""
    for version, schema in SCHEMAS.items():
        template = b"{{ if .Values.crds.enabled }}\n" + as_yaml(crd(schema)) + b"{{ end }}"
        files = {"templates/crd.yaml": template, "values.yaml": {"crds": {"enabled": False}}} | (more or {})
        web.files[f"/{version}.tgz"] = packaged(files, version=version)
    entries = [{"name": "widget", "version": version, "urls": [f"{version}.tgz"]} for version in SCHEMAS]
    web.files["/index.yaml"] = as_yaml({"apiVersion": "v1", "entries": {"widget": entries}})
    return web.url


def resource_set(**spec):
    return manifest("fluxcd.controlplane.io/v1", "ResourceSet", "set", "apps", spec=spec)


def with_inputs(url, version):
    values = {"crds": {"enabled": "<< inputs.on >>"}, "text": "{{ .Release.Name }}"}
    made = [
        flux_source("HelmRepository", "charts", url=url),
        helm_release("widget", "<< inputs.v | quote >>", values=values),
    ]
    return {"set.yaml": resource_set(inputs=[{"v": version, "on": True}], resources=made)}


def with_provider(url, version):
    release = as_yaml(helm_release("widget", "VERSION", values={"crds": {"enabled": True}})).decode()
    template = "<<- range list 1 >>\n---\n" + release.replace("VERSION", "<< inputs.v >>") + "<<- end >>"
    given = {"type": "Static", "defaultValues": {"v": version}}
    return {
        "set.yaml": resource_set(inputsFrom=[{"name": "p"}], resourcesTemplate=template),
        "provider.yaml": manifest("fluxcd.controlplane.io/v1", "ResourceSetInputProvider", "p", "apps", spec=given),
        "source.yaml": flux_source("HelmRepository", "charts", url=url),
    }


def terraform(values):
    def files(url, version):
        text = f'resource "helm_release" "it" {{\nname = "widget"\nchart = "widget"\nrepository = "{url}"\n'
        return {
            "infra/main.tf": f"{text}version = var.v\n{values}\n}}\n",
            "infra/variables.tf": f'variable "v" {{ default = "{version}" }}',
            "infra/values.txt": "crds: {enabled: true}",
        }

    return files


def k3s(url, version):
    spec = {"repo": url, "chart": "widget", "version": version, "valuesContent": "crds: {enabled: false}"}
    config = {"valuesContent": "crds: {enabled: true}"}
    return {
        "chart.yaml": manifest("helm.cattle.io/v1", "HelmChart", "widget", "kube-system", spec=spec),
        "config.yaml": manifest("helm.cattle.io/v1", "HelmChartConfig", "widget", "kube-system", spec=config),
    }


WAYS = {
    "inputs": with_inputs,
    "provider": with_provider,
    "set": terraform('set {\nname = "crds.enabled"\nvalue = true\n}'),
    "file": terraform('values = [file("${path.module}/values.txt")]'),
    "yamlencode": terraform("values = [yamlencode({ crds = { enabled = true }, role = aws_iam_role.it.arn })]"),
    "k3s": k3s,
}


@pytest.mark.parametrize("way", WAYS)
def test_a_harmful_bump_names_its_victim(web, way):
    url = serve(web)
    at_base(WAYS[way](url, "1.0.0"), HURT)
    put(WAYS[way](url, "2.0.0"))
    (found,) = review(code=1)
    assert [each[:2] for each in errors(found)] == [("object-pruned", "Widget w")]
    assert not found["unchecked"]


def test_a_bump_is_checked_with_each_tfvars_file_that_gives_other_values(web):
    url, files = serve(web), terraform('set {\nname = "crds.enabled"\nvalue = var.crds\n}')
    variants = {
        "infra/crds.tf": 'variable "crds" {}',
        "infra/dev.tfvars": "crds = false",
        "infra/prod.tfvars": "crds = true",
    }
    at_base(files(url, "1.0.0"), variants, HURT)
    put(files(url, "2.0.0"))
    assert [each["status"] for each in review(code=1)] == ["pass", "fail"]


def test_a_change_to_a_helm_chart_config_alone_is_a_change_to_its_pin(web):
    files = k3s(serve(web), "1.0.0")
    at_base(files, HURT)
    put({"config.yaml": files["config.yaml"] | {"spec": {}}})
    assert "crd-deleted-on-upgrade" in [each[0] for each in errors(review(code=1)[0])]


def test_a_version_from_a_service_and_a_chart_that_k3s_brings_are_unresolved():
    made = [flux_source("HelmRepository", "charts", url="https://a.test"), helm_release("widget", "<< inputs.tag >>")]
    config = manifest("helm.cattle.io/v1", "HelmChartConfig", "traefik", "kube-system", spec={})
    found = pins({"a.yaml": resource_set(inputsFrom=[{"name": "tags"}], resources=made), "b.yaml": config})
    assert "inputs.tag" in found[0]["unresolved"] and "comes with k3s" in found[1]["unresolved"]


@pytest.mark.parametrize(
    ("body", "code"), [("<<-EOT\n" + as_yaml(widget({"b": "1"})).decode() + "EOT", 1), ("data.a.b.c", 2)]
)
def test_an_object_that_terraform_applies_is_tried_or_is_a_gap(web, body, code):
    url = serve(web)
    applied = {"objects/main.tf": f'resource "kubectl_manifest" "w" {{\nyaml_body = {body}\n}}\n'}
    at_base(WAYS["set"](url, "1.0.0"), applied, {"fine.yaml": widget({"a": "1"}, "fine")})
    put(WAYS["set"](url, "2.0.0"))
    review(code=code)


def test_a_release_that_terraform_replaces_is_not_called_safe(web):
    files = WAYS["set"](serve(web), "1.0.0")
    at_base(files, HURT)
    put({"infra/main.tf": files["infra/main.tf"].replace('name = "widget"', 'name = "renamed"')})
    assert [gap["what"] for gap in review(code=2)[0]["unchecked"]] == ["reinstall"]
