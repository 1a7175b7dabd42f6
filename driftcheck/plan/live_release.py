"""Finds the Helm release that a plan starts from in a cluster, and has the plan render with its values."""

import json
from dataclasses import replace

from driftcheck.config.target import ChartValues
from driftcheck.errors import CheckError, join_names
from driftcheck.helm.release_record import ReleaseRecord
from driftcheck.inputs.release_records import protect_values, read_release_records
from driftcheck.inputs.request import UpgradeRequest
from driftcheck.normalizer.definition import Crd
from driftcheck.normalizer.documents import Document
from driftcheck.rollout.deployers import DeploySettings, safe_argument
from driftcheck.runtime.context import Runtime


def find_record(runtime: Runtime, request: UpgradeRequest) -> ReleaseRecord | None:
    """Find the record of the chart's release in the cluster. Of several, take the one that owns CRDs."""
    target = request.target
    chart = target.chart.fetch(runtime).chart
    records = [
        record
        for (namespace, name), record in read_release_records(runtime, request.old.location).records.items()
        if chart and record.chart_metadata.get("name") == chart.name
        if target.release_name in (None, name) and target.namespace in (None, namespace)
    ]
    if len(records) > 1:
        live = request.old.fetch(runtime).unpacked_files()
        owners = {Crd(Document(json.loads(data), file)).owner for file, data in live.items()}
        records = [each for each in records if each.release in owners] or records
    if len(records) > 1:
        names = join_names(str(each.release) for each in records)
        raise CheckError(f"The chart is installed as {names}. Choose one with --release-name and --namespace.")
    return next(iter(records), None)


def add_release_values(runtime: Runtime, request: UpgradeRequest, record: ReleaseRecord) -> UpgradeRequest:
    """Put a release's values under those that the user gave, as `helm upgrade --reset-then-reuse-values` does."""
    if not record.values:
        return request
    protect_values(runtime.secrets, record)
    # Values often name the cluster or the registry, and the printed commands must keep what the user typed.
    runtime.secrets.add_public(lambda: [f"{request.old} {request.target.chart}".encode()])
    namespace, name = record.release
    settings = DeploySettings(context=request.old.location)
    command = settings.helm("get", "values", safe_argument(name), "--namespace", namespace, "--output", "yaml")
    own = ChartValues((json.dumps(record.values, ensure_ascii=False).encode(),), first_file_from=command)
    target = replace(request.target, values=own.extended(request.target.values))
    return replace(request, target=target, old_values=request.old_values or own)
