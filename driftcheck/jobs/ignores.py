"""Ignores: applied, and themselves checked."""

import datetime
from dataclasses import replace

from driftcheck.config import Config, Ignore
from driftcheck.model import Finding, Result


def apply_ignores(results: list[Result], config: Config, *, reports_unused: bool) -> list[Result]:
    today = datetime.datetime.now(datetime.UTC).date()
    results = list(results)
    for ignore in config.ignores:
        in_scope = [index for index, result in enumerate(results) if ignore.target in (None, result.target)]
        matched = [index for index in in_scope if any(_applies(ignore, finding) for finding in results[index].findings)]
        if ignore.until and ignore.until < today:
            message = f"The ignore for {ignore.scope} expired on {ignore.until}. Its reason was: {ignore.reason}"
            for index in matched or in_scope[: int(reports_unused)]:
                results[index] = _with(results[index], "ignore-expired", message, ignore)
        elif matched:
            for index in matched:
                findings = (
                    replace(finding, ignored=finding.ignored or ignore.reason) if _applies(ignore, finding) else finding
                    for finding in results[index].findings
                )
                results[index] = replace(results[index], findings=tuple(findings))
        elif reports_unused and in_scope and _had_every_chance(ignore, [results[index] for index in in_scope], config):
            results[in_scope[0]] = _with(
                results[in_scope[0]],
                "ignore-unused",
                f"The ignore for {ignore.scope} matches no finding. Remove it.",
                ignore,
            )
    return results


def _applies(ignore: Ignore, finding: Finding) -> bool:
    # An ignore that only hides what is hidden anyway is no longer needed.
    is_shown = finding.severity != "info" or ignore.rule == finding.rule
    return is_shown and not finding.rule.startswith("ignore-") and ignore.covers(finding)


def _had_every_chance(ignore: Ignore, results: list[Result], config: Config) -> bool:
    """An ignore is unused only if all that it could be for was checked in this run."""
    from driftcheck.rules import UPGRADE_RULES

    targets = [target for target in config.targets if ignore.target in (None, target.name)]
    has_upgrade = any(result.command == "diff" for result in results)
    may_be_for_upgrade = ignore.rule in UPGRADE_RULES or any(target.previous for target in targets)
    has_all_targets = {target.name for target in targets} <= {result.target for result in results}
    return (
        has_all_targets
        and all(result.status != "error" for result in results)
        and (has_upgrade or not may_be_for_upgrade)
    )


def _with(result: Result, rule: str, message: str, ignore: Ignore) -> Result:
    finding = Finding(rule, "warning", "hazard", "", None, "", message, location=ignore.location)
    return replace(result, findings=(*result.findings, finding))
