"""Compares the CRDs before and after a rehearsed upgrade, for templates that make them differently in a cluster."""

import json
from collections.abc import Iterator
from typing import Any

from driftcheck.differ.crds import compare
from driftcheck.inputs.findings import make_finding
from driftcheck.inputs.load import CheckInputs
from driftcheck.inputs.locate import Locator
from driftcheck.model import Finding
from driftcheck.normalizer import legacy
from driftcheck.normalizer.definition import Crd
from driftcheck.normalizer.documents import DocumentReader
from driftcheck.prove.client import ApiClient
from driftcheck.prove.rehearsal import HelmOutcome
from driftcheck.prove.trials import Trial, run_trials
from driftcheck.prove.with_objects import apply_outcomes
from driftcheck.rules.rule import DiffContext
from driftcheck.values import json_equal
from driftcheck.versions import parse_kube_version
from driftcheck.witness.build import build_witness


def compare_installed(
    server: ApiClient, run: HelmOutcome, inputs: CheckInputs, findings: list[Finding], locator: Locator
) -> list[Finding]:
    """Return the harm between the installed CRDs that no finding has yet, where the server confirms it."""
    known = set(map(_identify, findings))
    context = DiffContext("the old version", "the new version", parse_kube_version(server.version), is_upgrade=True)
    found = [each for each in _find_harm(run, inputs, context, locator) if _identify(each[0]) not in known]
    outcomes = run_trials(server, [trial for _, trial in found])
    tried = zip(found, outcomes, strict=True)
    proved = (apply_outcomes(finding, [(trial, outcome)]) for (finding, trial), outcome in tried)
    return [finding for finding in proved if finding.proof == "confirmed"]


def _find_harm(
    run: HelmOutcome, inputs: CheckInputs, context: DiffContext, locator: Locator
) -> Iterator[tuple[Finding, Trial]]:
    """Yield a finding and its trial for each harmful difference between the installed CRDs."""
    for name in filter(run.has_changed, run.before.keys() & run.after.keys() & inputs.old.keys() & inputs.new.keys()):
        rendered = inputs.old[name], inputs.new[name]
        old, new = _read_live_crd(run.before[name], rendered[0]), _read_live_crd(run.after[name], rendered[1])
        if json_equal(old.spec, rendered[0].spec) and json_equal(new.spec, rendered[1].spec):
            continue
        for violation in (
            violation for violation in compare(old, new, context) if violation.effect in ("pruned", "rejected")
        ):
            if shown := build_witness(violation.witness_goal, old.spec, new.spec, context.budget):
                installed = violation._replace(message=f"As Helm installs it on a cluster: {violation.message}")
                location = locator.locate_in_crd(rendered[1], violation)
                finding = make_finding(installed, location, witness=shown.sent, stored_witness=shown.stored)
                yield finding, Trial(old, new, shown.sent, shown.stored)


def _read_live_crd(body: dict[str, Any], rendered: Crd) -> Crd:
    """Read a CRD from the server, with the conversion webhook that the rehearsal took out."""
    spec = body["spec"] | {key: value for key, value in rendered.body.get("spec", {}).items() if key == "conversion"}
    head = {"apiVersion": legacy.V1, "kind": "CustomResourceDefinition", "metadata": {"name": rendered.name}}
    return Crd(DocumentReader().file(f"{rendered.name}.json", json.dumps(head | {"spec": spec}).encode())[0])


def _identify(finding: Finding) -> tuple[object, ...]:
    return finding.rule, finding.crd, finding.version, finding.path
