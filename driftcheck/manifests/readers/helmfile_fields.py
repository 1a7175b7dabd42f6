"""What is known of each field of a helmfile, of its `helmDefaults` and of its releases."""

from driftcheck.manifests.field_tables import FieldTable

# Both a release and helmDefaults have these. They are about waiting, history, output and access to repositories.
_IRRELEVANT_SWITCHES = """
    cascade cleanupOnFail createNamespace deleteTimeout deleteWait disableAutoDetectedKubeVersionForDiff
    disableOpenAPIValidation helmStuckGrace historyMax insecureSkipTLSVerify keyring plainHttp recreatePods
    skipDeps skipRefresh suppressOutputLineRegex syncReleaseLabels timeout trackMode verify wait
    waitForJobs waitRetries
"""
_UNMODELLED_SWITCHES = "devel enableDNS force forceConflicts postRenderer postRendererArgs reuseValues serverSide"
_MODELLED_SWITCHES = "atomic disableValidation kubeContext rollbackOnFailure skipSchemaValidation takeOwnership"

RELEASE = FieldTable(
    modelled=f"""{_MODELLED_SWITCHES}
        apiVersions chart condition disableValidationOnInstall inherit installed installedTemplate jsonPatches
        kubeVersion labels missingFileHandler name namespace needs secrets set setString setTemplate
        strategicMergePatches values valuesPathPrefix valuesTemplate version
    """,
    irrelevant=f"""{_IRRELEVANT_SWITCHES}
        description forceGoGetter kubedogBurst kubedogQPS missingFileHandlerConfig skipKinds suppressDiff
        trackFailOnError trackFailedLogs trackKinds trackLogs trackResources trackTimeout unitTests verifyTemplate
        waitTemplate
    """,
    unmodelled=f"""{_UNMODELLED_SWITCHES}
        adopt chartPath conditionTemplate dependencies directory env forceNamespace hooks transformers updateStrategy
    """,
)
HELM_DEFAULTS = FieldTable(
    modelled=f"{_MODELLED_SWITCHES} skipCRDs",
    irrelevant=_IRRELEVANT_SWITCHES,
    unmodelled=f"{_UNMODELLED_SWITCHES} args diffArgs syncArgs templateArgs",
)
STATE = FieldTable(
    modelled="""
        apiVersions bases commonLabels defaultInherit environments helmDefaults helmfiles kubeContext kubeVersion
        lockFilePath missingFileHandler namespace releases repositories templates values
    """,
    irrelevant="helmBinary kustomizeBinary llm missingFileHandlerConfig",
    unmodelled="chart hooks",
)
