"""What is known of each field in the `spec` of Argo CD's Applications and ApplicationSets."""

from driftcheck.manifests.field_tables import FieldTable

APPLICATION = FieldTable(
    modelled="destination source sources sourceHydrator.drySource syncPolicy.syncOptions",
    irrelevant="""
        ignoreDifferences info project revisionHistoryLimit sourceHydrator.hydrateTo sourceHydrator.syncSource
        syncPolicy.automated syncPolicy.managedNamespaceMetadata syncPolicy.retry
    """,
)

SOURCE = FieldTable(
    modelled="""
        chart path ref repoURL targetRevision directory.exclude directory.include directory.recurse
        helm.apiVersions helm.fileParameters helm.ignoreMissingValueFiles helm.kubeVersion helm.namespace
        helm.parameters helm.releaseName helm.skipCrds helm.skipSchemaValidation helm.valueFiles helm.values
        helm.valuesObject
        kustomize.apiVersions kustomize.commonAnnotations kustomize.commonLabels kustomize.components
        kustomize.ignoreMissingComponents kustomize.images kustomize.kubeVersion kustomize.labelIncludeTemplates
        kustomize.labelWithoutSelector kustomize.namePrefix kustomize.nameSuffix kustomize.namespace kustomize.patches
    """,
    # `directory.jsonnet` only gives arguments to jsonnet files, each of which is reported as not read.
    irrelevant="""
        name directory.jsonnet helm.passCredentials helm.skipTests helm.version kustomize.forceCommonAnnotations
        kustomize.forceCommonLabels kustomize.replicas kustomize.version
    """,
    unmodelled="kustomize.commonAnnotationsEnvsubst plugin",
)
"""For `source`, each of `sources`, and `sourceHydrator.drySource`."""

SYNC_OPTIONS = FieldTable(
    modelled="Replace ServerSideApply",
    # Argo CD does not track CRDs, so nothing about pruning reaches them.
    irrelevant="""
        ApplyOutOfSyncOnly ClientSideApplyMigration CreateNamespace Delete DisableClientSideApplyMigration
        FailOnSharedResource Prune PruneLast PrunePropagationPolicy RespectIgnoreDifferences
        SkipDryRunOnMissingResource Validate
    """,
    unmodelled="Force",
)
"""For the `NAME=VALUE` entries of `syncPolicy.syncOptions`."""

APPLICATION_SET = FieldTable(
    modelled="generators goTemplate goTemplateOptions template templatePatch",
    irrelevant="applyNestedSelectors ignoreApplicationDifferences preservedFields strategy syncPolicy",
)

GENERATOR = FieldTable(
    modelled="""
        selector list.elements list.elementsYaml list.template matrix.generators matrix.template
        merge.generators merge.mergeKeys merge.template
        git.directories git.files git.pathParamPrefix git.repoURL git.revision git.template git.values
        clusters clusterDecisionResource plugin pullRequest scmProvider
    """,
    irrelevant="git.requeueAfterSeconds",
)
"""For each of `generators`, at any depth. Those that ask a cluster or a service give parameters of unknown value."""
