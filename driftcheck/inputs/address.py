"""Works out how the reader of an upgrade's advice can get at the new chart's files."""

import os
import shlex

from driftcheck.config.target import ChartValues
from driftcheck.fetcher.helm_repository import HelmChart
from driftcheck.fetcher.oci import OciChart
from driftcheck.helm.options import RenderOptions
from driftcheck.inputs.fetch import FetchedSide
from driftcheck.inputs.request import CheckRequest
from driftcheck.model import Command, ShellCommand
from driftcheck.normalizer.definition import HelmReleaseId
from driftcheck.rollout.deployers import ChartAccess, list_item, safe_argument
from driftcheck.runtime.cache import digest

_CRD_KIND = "apiextensions.k8s.io/v1/CustomResourceDefinition"
_PIPE_NAME = "with-values"


def build_address(request: CheckRequest, side: FetchedSide, release: HelmReleaseId) -> ChartAccess:
    """Return the paths of the chart's files, and the `helm template` command that renders them."""
    content, values = side.content, request.target.values
    # A checklist's steps are for the chart's users, who do not have its author's directories.
    if request.command is Command.CHECKLIST or content.chart is None:
        return ChartAccess({})
    paths = {name: os.path.join(content.root, name) for name in content.files()} if content.root else {}
    chart = name_for_helm(side)
    if not chart:
        return ChartAccess(paths)
    # A pin's values may come from a Secret, and its report goes into a comment.
    settings = () if values.is_from_pin else values.set
    files = [file for file in values.files if isinstance(file, str)]
    # helm appends a hook to a file that is already there, so each chart and release gets a directory of its own.
    identity = (side.package.key if side.package else "", release, files)
    output = f"new-crds-{digest(repr(identity).encode())[-8:]}"
    template = (
        *("helm", "template", safe_argument(release.name), *chart, "--namespace", release.namespace),
        *(("--values", "-") if values.first_file_from else ()),
        *(word for file in files for word in ("--values", list_item(file))),
        *(word for text in settings for word in ("--set", text)),
        *("--kube-version", values.options.kube_version or request.kube_version),
        *("--api-versions", ",".join((*request.target.api_versions, _CRD_KIND))),
        *("--include-crds", "--output-dir", output),
    )
    is_plain = values.options == RenderOptions(kube_version=values.options.kube_version)
    given = len(files) + bool(values.first_file_from)
    has_all_values = is_plain and settings == values.set and given == len(values.files)
    return ChartAccess(paths, pipe_release_values(values, template), f"{output}/{content.chart.name}", has_all_values)


def pipe_release_values(values: ChartValues, command: ShellCommand) -> ShellCommand:
    """Give a command a live release's values on its standard input, if the chart was rendered with those.

    They are secret, so they go into no file and no argument. The command does not run if they cannot be read.
    """
    if not values.first_file_from:
        return command
    script = f'values=$({shlex.join(values.first_file_from)}) && printf "%s\\n" "$values" | "$@"'
    return ("sh", "-c", script, _PIPE_NAME, *command)


def strip_values_pipe(command: ShellCommand) -> ShellCommand:
    """Return the command that `pipe_release_values` was given. Any other is returned as it is."""
    return command[4:] if command[:2] == ("sh", "-c") and command[3:4] == (_PIPE_NAME,) else command


def name_for_helm(side: FetchedSide) -> tuple[str, ...]:
    """Return the arguments that name the chart for helm. A source with a password in it gets none."""
    source, version = side.source, ("--version", side.content.label or "")
    if source.selector or str(source) != source.text:
        return ()
    if isinstance(source, OciChart):
        return (source.location, *version)
    if isinstance(source, HelmChart):
        repository, _, name = source.location.rpartition("/")
        if "://" in repository:
            return (safe_argument(name), "--repo", repository, *version)
        return (safe_argument(source.location), *version)
    on_disk = side.content.root or (source.path if side.content.archive else None)
    return (safe_argument(on_disk),) if on_disk else ()
