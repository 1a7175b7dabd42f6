"""The command line of `plan`."""

import sys
from dataclasses import replace
from typing import Annotated, Literal

from driftcheck.cli import flags
from driftcheck.cli.console import open_runtime, say, write_output
from driftcheck.cli.diff import OldValueFlags
from driftcheck.cli.flags import REPORT, VERDICT, argument, option
from driftcheck.plan.command import run_plan
from driftcheck.plan.model import UpgradePlan
from driftcheck.plan.output import write_json, write_text
from driftcheck.runtime.failure import error_text
from driftcheck.runtime.secret_values import SecretValues

_SHORTENED = "The commands leave out values that may be secret. Before you run one, complete each --set as you gave it."


def run(
    old: Annotated[str, argument("OLD", "This is what is installed: a chart, or kube: for a live cluster.")],
    new: Annotated[
        str, argument("NEW", "This is the chart in its repository, at the wanted version or else the newest.")
    ],
    rendering: flags.RenderFlags,
    old_side: OldValueFlags,
    objects: flags.ObjectFlags,
    config: flags.Config = None,
    offline: flags.Offline = False,
    prove: Annotated[
        bool, option("--prove", VERDICT, "Rehearse every upgrade and step on a throw-away API server, with real helm.")
    ] = False,
    format: Annotated[
        Literal["text", "json"], option("--format", REPORT, "Write the plan in this format. The default is text.")
    ] = "text",
    output: Annotated[
        str | None, option("--output -o FILE", REPORT, "Write the plan to this file instead of standard output.")
    ] = None,
    verbose: Annotated[
        bool, option("--verbose -v", REPORT, "List every object and change that a step is for.")
    ] = False,
) -> int:
    """Find the fewest upgrades from OLD to NEW, and what to do before each."""
    options = flags.build_options(rendering, old_side, objects, config=config, offline=offline, prove=prove)
    is_for_terminal = format == "text" and output in (None, "-") and sys.stdout.isatty()
    try:
        with open_runtime(offline=offline) as runtime:
            plan = _hide_secrets(runtime.secrets, run_plan(runtime, options, old, new), keeps_flags=is_for_terminal)
    except Exception as error:
        plan = UpgradePlan(chart="", error=error_text(error))
        say(f"error: {plan.error}")
    if format == "json":
        write_output(write_json(plan), output)
    elif not plan.error:
        write_output(write_text(plan, verbose=verbose), output)
    return plan.exit_code


def _hide_secrets(secrets: SecretValues, plan: UpgradePlan, *, keeps_flags: bool) -> UpgradePlan:
    """Take the secret values out of a plan, and say so if that leaves a command incomplete."""
    hidden = secrets.hide(plan, keeps_flags=keeps_flags)
    is_whole = (hidden.hops, hidden.after) == (plan.hops, plan.after)
    return hidden if is_whole else replace(hidden, notes=(*hidden.notes, _SHORTENED))
