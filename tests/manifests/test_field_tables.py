"""The tables of fields, held against the deployers' real schemas."""

import gzip
import subprocess

import pytest
import yaml

from driftcheck.manifests.field_tables import FieldTable
from driftcheck.manifests.readers import argocd_fields, flux_fields
from driftcheck.manifests.readers.kustomize import HELM_CHART
from tests.support.build import write
from tests.support.corpus import CORPUS, IS_PROMISED
from tests.support.toolbox import need

ARGO_CD = CORPUS / "pairs" / "argo-cd" / "10.1.1" / "release.yaml.gz"
# Fields of older API versions, and of controllers that are newer than the flux command that the tests run.
NOT_IN_THIS_FLUX = {
    "HelmRelease": {
        *("chart.spec.accessFrom", "chart.spec.valuesFile", "healthChecks", "postRenderStrategy", "retryInterval"),
        *("postRenderers.kustomize.patchesJson6902", "postRenderers.kustomize.patchesStrategicMerge", "wait"),
        *("upgrade.chartNameChangeStrategy", "valuesFrom.literal"),
    },
    "Kustomization": {
        *("buildMetadata", "ignore", "patchesJson6902", "patchesStrategicMerge", "postBuild.substituteStrategy"),
        *("validation", "waitStrategy"),
    },
    "HelmChart": {"accessFrom", "valuesFile"},
    "HelmRepository": {"proxySecretRef", "serviceAccountName"},
    "OCIRepository": {"accessFrom"},
    "GitRepository": {"accessFrom", "certSecretRef", "gitImplementation", "insecure"},
}


def read_specs(text):
    """The schema of `spec` in the last version of each CRD, by kind."""
    crds = (each for each in yaml.load_all(text, yaml.CSafeLoader) if each and "versions" in each.get("spec", {}))
    return {
        each["spec"]["names"]["kind"]: each["spec"]["versions"][-1]["schema"]["openAPIV3Schema"]["properties"]["spec"]
        for each in crds
    }


def properties(schema):
    return schema.get("items", schema).get("properties", {})


def list_paths(table, schema, start=""):
    """The schema's fields, down to those that the table speaks of."""
    for key, inner in properties(schema).items():
        path = start + key
        has_entries_below = any(each.startswith(f"{path}.") for each in table.statuses)
        yield from list_paths(table, inner, f"{path}.") if has_entries_below else [path]


def test_every_field_of_flux_is_accounted_for():
    need("flux")
    specs = read_specs(subprocess.run(["flux", "install", "--export"], capture_output=True, check=True).stdout)
    for kind, table in flux_fields.TABLES.items():
        assert set(list_paths(table, specs[kind])) == table.statuses.keys() - NOT_IN_THIS_FLUX[kind], kind


@pytest.mark.skipif(not (IS_PROMISED or ARGO_CD.exists()), reason="there is no corpus")
def test_every_field_of_argo_cd_is_accounted_for():
    specs = read_specs(gzip.decompress(ARGO_CD.read_bytes()))
    application, application_set = specs["Application"], specs["ApplicationSet"]
    for table, schema in (
        (argocd_fields.APPLICATION, application),
        (argocd_fields.APPLICATION, properties(properties(application_set)["template"])["spec"]),
        (argocd_fields.SOURCE, properties(application)["source"]),
        (argocd_fields.SOURCE, properties(application)["sources"]),
        (argocd_fields.APPLICATION_SET, application_set),
        (argocd_fields.GENERATOR, properties(application_set)["generators"]),
    ):
        assert set(list_paths(table, schema)) == table.statuses.keys()


def test_kustomize_knows_every_field_in_the_table_of_helm_charts():
    """kustomize publishes no schema, but it refuses a field that it does not know."""

    def complaint(fields):
        write("kustomization.yaml", {"helmCharts": [dict.fromkeys(fields)]})
        return subprocess.run(["kustomize", "build", "."], capture_output=True, text=True, check=False).stderr

    assert "unknown field" not in complaint(HELM_CHART.statuses)
    assert "unknown field" in complaint(["other"])


def test_a_field_is_unchecked_if_it_is_unknown_or_is_unmodelled_and_set():
    table = FieldTable(modelled="a list.b", irrelevant="c.d", unmodelled="off on")
    fields = {"a": {"any": 1}, "list": [{"b": 1}, {"new": 1}], "c": {"d": 1, "new": False}, "off": False, "on": True}
    found = table.find_unchecked(fields | {"empty": None}, "Kind spec.")
    assert [field.name for field in found] == ["Kind spec.c.new", "Kind spec.list.new", "Kind spec.on"]
    assert table.find_unchecked({"new": 1}, "") != table.find_unchecked({"new": 2}, "")
