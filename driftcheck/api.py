"""The three public functions. They read no config, and what cannot be checked is a result, not an exception."""

import os
from collections.abc import Callable, Sequence
from typing import Any, TypedDict, Unpack, get_args

from driftcheck.engine.judge import build_error_report
from driftcheck.engine.options import CheckOptions
from driftcheck.engine.run import run_check, run_diff, run_lint
from driftcheck.errors import CheckError
from driftcheck.model import Command, FailOn, Report
from driftcheck.runtime.context import Runtime

PathOrText = str | os.PathLike[str]


class Keywords(TypedDict, total=False):
    """The keywords that all three functions take. Each means what the command-line flag of that name does."""

    set: Sequence[str]
    values: Sequence[PathOrText]
    manifests: Sequence[PathOrText]
    stored: Sequence[PathOrText]
    deployer: str
    namespace: str
    release_name: str
    api_versions: Sequence[str]
    kube_version: str
    fail_on: FailOn
    offline: bool


_LIST_KEYWORDS = ("set", "values", "manifests", "stored", "api_versions")


def check(release: PathOrText | Sequence[PathOrText], chart: PathOrText, **options: Unpack[Keywords]) -> Report:
    """Compare a chart's CRDs with its release's.

    Args:
        release: Where the right CRDs are, such as `github:OWNER/REPO` or a file. It can be a list of such sources.
        chart: The chart to judge, such as a directory or `helm:URL/CHART@VERSION`.
        options: How the chart is rendered and judged. See `Keywords`.

    Example:
        report = driftcheck.check("release.yaml", "chart", set=["crds.install=true"])
    """
    releases, candidate = _as_texts(release), os.fspath(chart)
    if not releases:
        raise ValueError("check() needs something to compare with")
    return _run(Command.CHECK, options, run_check, release=releases, chart=candidate)


def diff(old: PathOrText, new: PathOrText, **options: Unpack[Keywords]) -> Report:
    """Say what an upgrade breaks.

    Args:
        old: What is installed: a chart, CRD files, or `kube:` for a live cluster.
        new: The chart or CRD files that replace it.
        options: How charts are rendered and judged. See `Keywords`.

    Example:
        report = driftcheck.diff("keda-2.13.2.tgz", "keda-2.14.0.tgz", manifests=["apps/"])
    """
    return _run(Command.DIFF, options, lambda runtime, given: run_diff(runtime, given, os.fspath(old), os.fspath(new)))


def lint(source: PathOrText, **options: Unpack[Keywords]) -> Report:
    """Say whether CRDs will install, and which traps they hold.

    Args:
        source: A chart, or CRD files.
        options: How a chart is rendered and judged. See `Keywords`.

    Example:
        report = driftcheck.lint("chart", kube_version="1.30")
    """
    return _run(Command.LINT, options, lambda runtime, given: run_lint(runtime, given, os.fspath(source)))


def _run(
    command: Command, keywords: Keywords, job: Callable[[Runtime, CheckOptions], Report], **sources: Any
) -> Report:
    """Turn a public function's keywords and sources into options, and run its command."""
    if unknown := keywords.keys() - Keywords.__annotations__.keys():
        raise TypeError(f"{command}() got an unexpected keyword argument {min(unknown)!r}")
    if keywords.get("fail_on", "error") not in get_args(FailOn):
        raise ValueError(f"fail_on must be one of {get_args(FailOn)}")
    given: dict[str, Any] = {
        key: _as_texts(value) if key in _LIST_KEYWORDS else value for key, value in keywords.items()
    }
    options = CheckOptions(reads_config=False, **given, **sources)
    try:
        with Runtime(offline=options.offline) as runtime:
            return runtime.secrets.hide(job(runtime, options))
    except CheckError as error:
        return build_error_report(command, error)


def _as_texts(value: Any) -> list[str]:
    """Return one path or text, or several, as a list of texts."""
    return [os.fspath(value)] if isinstance(value, str | os.PathLike) else list(map(os.fspath, value))
