"""What is known of each field in the `spec` of Flux's objects."""

from driftcheck.manifests.field_tables import FieldTable, UncheckedField
from driftcheck.normalizer.resource import Resource
from driftcheck.values import map_at, omit_keys

_FETCHING = "accessFrom certSecretRef insecure interval provider proxySecretRef secretRef serviceAccountName timeout"
_WAITING = "healthCheckExprs healthChecks interval retryInterval timeout wait waitStrategy"
_CHART = "chart ignoreMissingValuesFiles sourceRef valuesFile valuesFiles version"
_CHART_FETCHING = "accessFrom interval reconcileStrategy verify"
_ACTION = "disableWait disableWaitForJobs timeout"
_UNMODELLED_IN_ACTION = "disableHooks disableOpenAPIValidation serverSideApply"


def _below(parent: str, fields: str) -> str:
    return " ".join(f"{parent}.{field}" for field in fields.split())


TABLES = {
    "HelmRelease": FieldTable(
        modelled=f"""
            {_below("chart.spec", _CHART)} chartRef commonMetadata dependsOn kubeConfig releaseName storageNamespace
            suspend targetNamespace values postRenderers.kustomize.patches
            postRenderers.kustomize.patchesJson6902 postRenderers.kustomize.patchesStrategicMerge
            {_below("valuesFrom", "kind literal name optional targetPath valuesKey")}
            {_below("install", "crds disableSchemaValidation disableTakeOwnership skipCRDs")}
            {_below("upgrade", "chartNameChangeStrategy crds disableSchemaValidation disableTakeOwnership")}
            upgrade.remediation upgrade.strategy
        """,
        # How a rollback is made matters only after an upgrade that has failed, which is already a finding.
        irrelevant=f"""
            {_WAITING} {_below("chart.spec", _CHART_FETCHING)} chart.metadata driftDetection maxHistory persistentClient
            postRenderers.kustomize.images rollback serviceAccountName test uninstall
            {_below("install", _ACTION)} install.createNamespace install.remediation install.replace install.strategy
            {_below("upgrade", _ACTION)} upgrade.cleanupOnFail
        """,
        unmodelled=f"""
            {_below("install", _UNMODELLED_IN_ACTION)} {_below("upgrade", _UNMODELLED_IN_ACTION)}
            postRenderStrategy upgrade.force upgrade.preserveValues
        """,
    ),
    "Kustomization": FieldTable(
        modelled="""
            commonMetadata components decryption deletionPolicy dependsOn ignoreMissingComponents images kubeConfig
            namePrefix nameSuffix patches patchesJson6902 patchesStrategicMerge path postBuild.substitute
            postBuild.substituteFrom postBuild.substituteStrategy prune sourceRef suspend targetNamespace
        """,
        # `force` acts only after the server has refused an update, which is already a finding.
        irrelevant=f"{_WAITING} buildMetadata force serviceAccountName validation",
        unmodelled="ignore",
    ),
    "HelmChart": FieldTable(modelled=_CHART, irrelevant=f"{_CHART_FETCHING} suspend"),
    "HelmRepository": FieldTable(modelled="type url", irrelevant=f"{_FETCHING} passCredentials suspend"),
    "OCIRepository": FieldTable(
        modelled="layerSelector ref.digest ref.semver ref.semverFilter ref.tag url",
        irrelevant=f"{_FETCHING} suspend verify",
        unmodelled="ignore",
    ),
    "GitRepository": FieldTable(
        modelled="ref.branch ref.commit ref.name ref.semver ref.tag url",
        irrelevant=f"{_FETCHING} gitImplementation suspend verify",
        unmodelled="ignore include recurseSubmodules sparseCheckout",
    ),
}
"""By kind. A pin whose source is of another kind is unresolved."""


def find_unchecked_fields(resource: Resource | str, *, but: tuple[str, ...] = ()) -> tuple[UncheckedField, ...]:
    """Return the fields of a Flux object that are not modelled, `but` those that the caller takes care of.

    A source that was not found, for which there is only a sentence, has none.
    """
    if isinstance(resource, str) or resource.kind not in TABLES:
        return ()
    spec = omit_keys(map_at(resource.body, "spec"), *but)
    return TABLES[resource.kind].find_unchecked(spec, f"{resource.kind} spec.")
