"""The public functions' arguments as options. No config is read."""

import os
from collections.abc import Callable, Mapping
from typing import Any, get_args

from driftcheck.engine.judge import build_error_report
from driftcheck.engine.options import CheckOptions
from driftcheck.errors import CheckError
from driftcheck.model import Command, FailOn, Report
from driftcheck.runtime.context import Runtime

_LISTS = ("set", "values", "manifests", "stored", "api_versions")
_SINGLE = ("kube_version", "fail_on", "offline", "deployer", "namespace", "release_name")


def _run(command: Command, keywords: Mapping[str, Any], job: Callable[[Runtime, CheckOptions], Report]) -> Report:
    """Turn a public function's keywords into options, and run its command. No config is read."""
    if unknown := keywords.keys() - {*_LISTS, *_SINGLE}:
        raise TypeError(f"{command}() got an unexpected keyword argument {min(unknown)!r}")
    if keywords.get("fail_on", "error") not in get_args(FailOn):
        raise ValueError(f"fail_on must be one of {get_args(FailOn)}")
    given: dict[str, Any] = {key: _as_texts(value) if key in _LISTS else value for key, value in keywords.items()}
    options = CheckOptions(reads_config=False, **given)
    try:
        with Runtime(offline=options.offline) as runtime:
            return runtime.secrets.hide(job(runtime, options))
    except CheckError as error:
        return build_error_report(command, error)


def _as_texts(value: Any) -> list[str]:
    """Return one path or text, or several, as a list of texts."""
    return [os.fspath(value)] if isinstance(value, str | os.PathLike) else list(map(os.fspath, value))
