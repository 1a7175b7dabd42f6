"""report: saved reports as one."""

from dataclasses import replace

from driftcheck.config import Config
from driftcheck.fetch.files import read_file
from driftcheck.fetch.local import standard_input
from driftcheck.jobs.compare import blank_result
from driftcheck.jobs.run import judged
from driftcheck.model import FailOn, Report
from driftcheck.net.session import Session
from driftcheck.report import saved


def merge(session: Session, files: list[str], fail_on: FailOn | None, expected: Config | None) -> Report:
    """With a config, a target that no report covers is an error: its job may have died."""
    results = [
        result
        for file in files
        for result in saved.loads(file, standard_input(session) if file == "-" else read_file(file)).results
    ]
    if fail_on:
        results = [judged(result, fail_on) for result in results]
    if expected:
        present = {result.target for result in results}
        for target in (target for target in expected.targets if target.name not in present):
            results.append(
                replace(
                    blank_result(target, "check"),
                    status="error",
                    error=f"No report covers {target.name}. See the log of its job.",
                )
            )
        places = {target.name: index for index, target in enumerate(expected.targets)}
        results.sort(key=lambda result: places.get(result.target, len(places)))
    return Report(tuple(results))
