"""The CRDs before and after a rehearsed upgrade, where a template made them otherwise than in a render."""

import json
from collections.abc import Iterator
from typing import Any

from driftcheck.apiserver.witness import build_witness
from driftcheck.crd import legacy
from driftcheck.crd.definition import Crd
from driftcheck.crd.documents import Reader
from driftcheck.model import Finding
from driftcheck.pipeline.findings import finding_of
from driftcheck.pipeline.load import Bundles
from driftcheck.pipeline.locate import Locator
from driftcheck.pipeline.tried import judged
from driftcheck.prove.client import Client
from driftcheck.prove.rehearsal import Run
from driftcheck.prove.trials import Trial, run_trials
from driftcheck.rules.drift.crds import compare
from driftcheck.rules.drift.site import Terms
from driftcheck.values import same
from driftcheck.versions import kube_minor


def as_installed(
    server: Client, run: Run, bundles: Bundles, findings: list[Finding], locator: Locator
) -> list[Finding]:
    """The harm between those CRDs that is not among the findings, if the server confirms it."""
    known = set(map(_place, findings))
    terms = Terms("the old version", "the new version", kube_minor(server.version), is_upgrade=True)
    found = [each for each in _harm(run, bundles, terms, locator) if _place(each[0]) not in known]
    outcomes = run_trials(server, [trial for _, trial in found])
    proved = (judged(finding, [(trial, outcome)]) for (finding, trial), outcome in zip(found, outcomes, strict=True))
    return [finding for finding in proved if finding.proof == "confirmed"]


def _harm(run: Run, bundles: Bundles, terms: Terms, locator: Locator) -> Iterator[tuple[Finding, Trial]]:
    for name in filter(run.has_changed, run.before.keys() & run.after.keys() & bundles.old.keys() & bundles.new.keys()):
        rendered = bundles.old[name], bundles.new[name]
        old, new = _live(run.before[name], rendered[0]), _live(run.after[name], rendered[1])
        if same(old.spec, rendered[0].spec) and same(new.spec, rendered[1].spec):
            continue
        for claim in (claim for claim in compare(old, new, terms) if claim.rule.effect in ("pruned", "rejected")):
            if shown := build_witness(claim.aim, old.spec, new.spec, terms.budget):
                finding = finding_of(
                    claim._replace(message=f"As Helm installs it on a cluster: {claim.message}"),
                    locator.in_crd(rendered[1], claim),
                    witness=shown.sent,
                    stored_witness=shown.stored,
                )
                yield finding, Trial(old, new, shown.sent, shown.stored)


def _live(body: dict[str, Any], rendered: Crd) -> Crd:
    """With the conversion webhook that the rehearsal took out."""
    spec = body["spec"] | {key: value for key, value in rendered.body.get("spec", {}).items() if key == "conversion"}
    head = {"apiVersion": legacy.V1, "kind": "CustomResourceDefinition", "metadata": {"name": rendered.name}}
    return Crd(Reader().file(f"{rendered.name}.json", json.dumps(head | {"spec": spec}).encode())[0])


def _place(finding: Finding) -> tuple[object, ...]:
    return finding.rule, finding.crd, finding.version, finding.path
