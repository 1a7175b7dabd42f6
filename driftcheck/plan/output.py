"""Writes a plan as text or as JSON."""

import json
import shlex
from collections.abc import Iterator, Sequence
from typing import Any

from driftcheck.plan.model import Step, UpgradePlan
from driftcheck.report.scripts import script_lines
from driftcheck.report.wording import printable
from driftcheck.values import pluralize

_MOST_DETAILS = 12


def write_json(plan: UpgradePlan) -> str:
    """Write a plan as one JSON object."""
    document = {
        "chart": plan.chart,
        "installed": plan.installed,
        "wanted": plan.wanted,
        "hops": [
            {"version": hop.version, "steps": list(map(_describe_step, hop.steps)), "command": hop.command or None}
            for hop in plan.hops
        ],
        "after": list(map(_describe_step, plan.after)),
        "furthest": plan.furthest,
        "obstacles": plan.obstacles,
        "skipped": [each._asdict() for each in plan.skipped],
        "unchecked": [{"what": gap.what, "crd": gap.crd, "detail": gap.detail} for gap in plan.unchecked],
        "notes": plan.notes,
        "proof": plan.proof,
        "error": plan.error,
    }
    return json.dumps(document, indent=2) + "\n"


def _describe_step(step: Step) -> dict[str, Any]:
    return {"text": "\n".join((step.text, *step.details)), "commands": step.commands}


def write_text(plan: UpgradePlan, *, verbose: bool) -> str:
    """Write a plan for a terminal: the answer first, then each hop, then what was passed over."""
    sections = [list(_summarize(plan))]
    for number, hop in enumerate(plan.hops, 1):
        title = f"{number}. Before the upgrade to {hop.version}:" if hop.steps else f"{number}. Nothing to prepare."
        upgrade = f"   {'Then upgrade' if hop.steps else 'Upgrade'} to {hop.version}{':' if hop.command else '.'}"
        command = [f"       {shlex.join(hop.command)}"] if hop.command else []
        sections.append([title, *_list_steps(hop.steps, verbose), upgrade, *command])
    if plan.after:
        title = "After the last upgrade:" if plan.hops else "Its CRDs are not up to date:"
        sections.append([title, *_list_steps(plan.after, verbose)])
    skipped = (f"{each.version}: {reason}" for each in plan.skipped for reason in _cut(each.reasons, verbose, 3))
    gaps = (f"{gap.crd}: {gap.detail}" if gap.crd else gap.detail for gap in plan.unchecked)
    lists = {
        "In the way:": _cut(plan.obstacles, verbose),
        "Passed over:": list(skipped),
        "Not checked:": _cut(list(gaps), verbose),
    }
    sections += ([title, *(f"  {line}" for line in lines)] for title, lines in lists.items() if lines)
    sections.append(list(plan.notes))
    return "\n\n".join("\n".join(map(printable, lines)) for lines in sections if lines) + "\n"


def _summarize(plan: UpgradePlan) -> Iterator[str]:
    installed = plan.installed or "the cluster"
    if plan.obstacles:
        yield f"{plan.chart}: no chain of stable versions leads from {installed} to {plan.wanted}."
    elif plan.hops:
        way = " -> ".join((installed, *(hop.version for hop in plan.hops)))
        yield f"{plan.chart}: {pluralize(len(plan.hops), 'upgrade')}, {way}"
    else:
        yield f"{plan.chart}: {plan.wanted} is installed already, so no upgrade is needed."
        return
    if plan.furthest:
        yield f"Safe today, with nothing to do by hand: {plan.furthest}"
    else:
        yield "No version is safe today without a step by hand."


def _list_steps(steps: Sequence[Step], verbose: bool) -> Iterator[str]:
    for step in steps:
        yield f"   - {step.text}"
        yield from (f"     {line}" for line in _cut(step.details, verbose))
        yield from (f"       {line}" for line in script_lines(step.commands))


def _cut(lines: Sequence[str], verbose: bool, most: int = _MOST_DETAILS) -> list[str]:
    """Return the first lines, and say how many more `--verbose` shows."""
    if verbose or len(lines) <= most + 1:
        return list(lines)
    return [*lines[:most], f"... and {len(lines) - most} more, which --verbose shows."]
