"""Many targets at once, and their verdicts."""

import os
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

from driftcheck.config import Target
from driftcheck.jobs.compare import run_target
from driftcheck.jobs.ignores import apply_ignores
from driftcheck.jobs.settings import Settings
from driftcheck.model import FailOn, Report, Result
from driftcheck.net.session import Session

T = TypeVar("T")


def run(session: Session, targets: list[Target], command: str, settings: Settings) -> Report:
    results = in_parallel(session, targets, lambda target: run_target(session, target, command, settings))
    results = apply_ignores(results, settings.config, reports_unused=command == "check" and not settings.base)
    results = [_unless_empty(result) for result in results]
    if settings.base:
        from driftcheck.jobs.baseline import without_known

        results = without_known(session, targets, results, settings)
    return Report(tuple(judged(result, settings.fail_on) for result in results))


def _unless_empty(result: Result) -> Result:
    """Ignores can hide that the sides have no CRD in common."""
    if result.status == "error" or result.crds_compared or result.active("error"):
        return result
    return replace(
        result,
        status="error",
        error=f"{result.target}: the two sides have no CRD in common, so nothing was compared. Check the sources.",
    )


def judged(result: Result, fail_on: FailOn) -> Result:
    result = replace(result, fail_on=fail_on)
    is_failing = bool(result.failing()) or any(item.outcome == "failed" for item in result.checklist)
    return replace(
        result, status="error" if result.status == "error" else "fail" if is_failing and fail_on != "never" else "pass"
    )


def in_parallel(session: Session, targets: Sequence[Target], job: Callable[[Target], T]) -> list[T]:
    """In the targets' order. Unlike an executor's, the workers are daemons, so Ctrl-C does not wait for them."""
    if len(targets) == 1:
        return [job(targets[0])]
    session.targets, session.targets_done = len(targets), 0
    pending = iter(list(enumerate(targets)))
    results: dict[int, T] = {}
    errors: list[BaseException] = []

    def work() -> None:
        try:
            for index, target in pending:
                if session.is_closed:
                    break
                results[index] = job(target)
                session.targets_done = len(results)
        except BaseException as error:
            errors.append(error)

    workers = [
        threading.Thread(target=work, daemon=True) for _ in range(min(len(targets), (os.cpu_count() or 1) + 1, 8))
    ]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    if errors:
        raise errors[0]
    return [results[index] for index in range(len(targets))]
