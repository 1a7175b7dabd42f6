"""Send a chart's own objects as Flux or Argo CD would, where no run of helm speaks for the deployer."""

from dataclasses import replace

from driftcheck.apiserver.apply.applier import ARGO_CD, FLUX_HELM
from driftcheck.apiserver.unknown import is_known
from driftcheck.inputs.load import CheckInputs
from driftcheck.model import Deployer, Finding
from driftcheck.normalizer.resource import Resource
from driftcheck.prove.client import ApiClient
from driftcheck.prove.trials import Trial, run_trials
from driftcheck.prove.verdicts import judge_trial
from driftcheck.rollout.refusals import CHART_OBJECT_REFUSED

_APPLIERS = {Deployer.FLUX: FLUX_HELM, Deployer.FLUX_REPLACE: FLUX_HELM, Deployer.ARGOCD_SSA: ARGO_CD}


def prove_chart_objects(server: ApiClient, inputs: CheckInputs, findings: tuple[Finding, ...]) -> tuple[Finding, ...]:
    """Confirm each finding that one of the chart's objects is refused, if the server refuses it as a new object.

    One that it takes stays unproven, since the refusal may depend on what the old chart left.
    """
    deployer, rendering = inputs.install.deployer, inputs.candidate.rendering
    if deployer is Deployer.HELM or rendering is None:
        return findings
    trials: dict[int, Trial] = {}
    for index, finding in enumerate(findings):
        if finding.rule == CHART_OBJECT_REFUSED.id and (crd := inputs.new.get(finding.crd)):
            for resource in (Resource(found.document) for found in rendering.objects(crd.group)):
                if resource.label == finding.reference and is_known(resource.body):
                    # The object is made from values, which may be secret.
                    trials[index] = Trial(None, crd, resource.body, is_private=True, applier=_APPLIERS.get(deployer))
    marked = list(findings)
    for (index, trial), outcome in zip(trials.items(), run_trials(server, list(trials.values())), strict=True):
        proof, words = judge_trial("rejected", trial, outcome)
        if proof == "confirmed":
            marked[index] = replace(findings[index], proof=proof, proof_detail=words)
    return tuple(marked)
