"""The public functions' arguments as a run. No config is read."""

import os
from collections.abc import Mapping
from typing import Any, get_args

from driftcheck.config import LIST_KEYS, Target
from driftcheck.errors import CheckError
from driftcheck.fetch.source import parse_source
from driftcheck.jobs.compare import error_report
from driftcheck.jobs.run import run
from driftcheck.jobs.settings import Settings
from driftcheck.model import FailOn, Report
from driftcheck.net.session import Session


def call(command: str, references: Any, candidate: Any, options: Mapping[str, Any]) -> Report:
    if unknown := options.keys() - {*LIST_KEYS, "kube_version", "fail_on", "offline"}:
        raise TypeError(f"{command}() got an unexpected keyword argument {min(unknown)!r}")
    if (fail_on := options.get("fail_on", "error")) not in get_args(FailOn):
        raise ValueError(f"fail_on must be one of {get_args(FailOn)}")
    if command != "lint" and not _texts(references):
        raise ValueError(f"{command}() needs something to compare with")
    try:
        lists: dict[str, Any] = {key: _texts(options.get(key, ())) for key in LIST_KEYS}
        sources = parse_source(os.fspath(candidate)), tuple(map(parse_source, _texts(references)))
        with Session(offline=options.get("offline", False)) as session:
            return run(
                session,
                [Target(*sources, kube_version=options.get("kube_version"), **lists)],
                command,
                Settings(fail_on),
            )
    except CheckError as error:
        return error_report(command, error)


def _texts(value: Any) -> tuple[str, ...]:
    return (os.fspath(value),) if isinstance(value, str | os.PathLike) else tuple(map(os.fspath, value))
