"""Writes the `[[ignore]]` entries that accept an upgrade's breaking changes, ready to paste."""

import itertools
import re
from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace

from driftcheck.config.ignore import format_ignore
from driftcheck.engine.check_run import CheckRun
from driftcheck.engine.upgrade_notes import select_breaks
from driftcheck.inputs.request import Policy
from driftcheck.model import Command, Finding, failing
from driftcheck.values import group_by

_MOST_ENTRIES = 3
# The findings that may share an entry, from the narrowest choice to the widest.
_GROUPINGS: tuple[Callable[[Finding], Hashable], ...] = (
    lambda finding: (finding.rule, finding.crd, finding.path),
    lambda finding: (finding.rule, finding.path),
    lambda finding: (finding.rule, finding.crd),
    lambda finding: finding.rule,
)


def offer_ignore_entries(upgrade: CheckRun, policy: Policy) -> CheckRun:
    """Add to a check of `diff` or `gitops` the entries that accept its breaks.

    Only a move from one version to another gets any, since no other entry would retire by itself.
    """
    new_version = upgrade.candidate.side.version if upgrade.candidate else None
    if upgrade.from_version in (None, new_version):
        return upgrade
    return replace(upgrade, ignore_entries=write_ignore_entries(upgrade, policy))


def write_ignore_entries(upgrade: CheckRun, policy: Policy, drift: Iterable[Finding] = ()) -> tuple[str, ...]:
    """Write the narrowest few entries that would let this upgrade pass.

    A change that is also in the `drift` from the release gets none, since the cure for that is to mend the chart.
    """
    level = "warning" if policy.fail_on == "warning" else policy.harm
    drifted = set(map(identify_change, failing(drift, level)))
    breaks = [each for each in failing(select_breaks(upgrade), level) if identify_change(each) not in drifted]
    for key_of in _GROUPINGS:
        groups = group_by(breaks, key_of)
        if len(groups) <= _MOST_ENTRIES:
            break
    is_pin = upgrade.request.command is Command.GITOPS
    is_named = is_pin or any(target.name == upgrade.name for target in policy.config.targets)
    return tuple(
        format_ignore(
            target=upgrade.name if is_named else None,
            from_version=upgrade.from_version,
            rule=findings[0].rule,
            crd=findings[0].crd if len({each.crd for each in findings}) == 1 else None,
            version=findings[0].version if len({each.version for each in findings}) == 1 else None,
            path=_find_common_path([each.path for each in findings]),
        )
        for findings in groups.values()
    )


def identify_change(finding: Finding) -> tuple[str | None, ...]:
    """Return what is equal for the same change in two comparisons."""
    return finding.rule, finding.crd, finding.version, finding.path


def _find_common_path(paths: list[str]) -> str:
    """Return the deepest path that all of these are at or below, or "" if there is none."""
    levels = zip(*(re.split(r"(?=\.)", path) for path in paths), strict=False)
    return "".join(steps[0] for steps in itertools.takewhile(lambda steps: len(set(steps)) == 1, levels))
