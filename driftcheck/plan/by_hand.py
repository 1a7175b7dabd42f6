"""The steps that keep the CRDs which Helm would delete, and apply those which it does not send."""

from dataclasses import replace
from typing import NamedTuple

from driftcheck.normalizer.definition import KEEP, Crd, CrdSet
from driftcheck.plan.draft import HopDraft
from driftcheck.plan.model import Step
from driftcheck.plan.state import edit_crd
from driftcheck.report.scripts import Script, merge_scripts
from driftcheck.rollout.manual_upgrade import ManualUpgrade, Risks
from driftcheck.rollout.rollout import Rollout
from driftcheck.rollout.upgrade import check_deletions


class ManualApply(NamedTuple):
    """CRDs that the user applies, and the steps that do it."""

    crds: list[Crd]
    steps: list[Step]


def keep_crds(draft: HopDraft, rollout: Rollout, shipped: CrdSet, wanted: dict[str, Crd]) -> None:
    """Add the step that stops Helm from deleting the CRDs which leave the templates."""
    if not rollout.deleted:
        return
    commands = tuple(command for violation, _ in check_deletions(rollout, shipped) for command in violation.commands)
    text = (
        f"Stop Helm from deleting these CRDs with all their objects. They are not in the templates of {draft.version}:"
    )
    draft.steps.append(Step(text, commands, tuple(rollout.deleted)))
    kept = {}
    for name in rollout.deleted:
        crd = draft.state.crds[name]
        annotations = crd.annotations | {KEEP: "keep"}
        kept[name] = edit_crd(crd, metadata=crd.body["metadata"] | {"annotations": annotations})
        if name in wanted and not shipped.first(name):
            draft.drawbacks.append(f"{name}: It lacks this CRD, which the wanted version has.")
            draft.is_faulty = True
    draft.state = replace(draft.state, crds={**draft.state.crds, **kept})


def plan_applies(draft: HopDraft, rollout: Rollout, shipped: CrdSet) -> tuple[ManualApply, ManualApply]:
    """Find the CRDs that the upgrade does not send: those to apply before it, and those that must wait for it."""
    # Other steps come first, and stop the user wherever a CRD would erase a field or be refused.
    manual = ManualUpgrade(rollout, shipped, draft.state.crd_set, Risks({}, frozenset(), frozenset()))
    early, late = ManualApply([], []), ManualApply([], [])
    scripts: dict[tuple[bool, str], dict[str, Script]] = {}
    for violation, crd in manual.violations():
        assert isinstance(crd, Crd)
        must_wait = manual.must_wait(crd)
        (late if must_wait else early).crds.append(crd)
        scripts.setdefault((must_wait, violation.message), {})[crd.name] = violation.commands
        draft.can_be_rehearsed &= bool(violation.commands)
    for (must_wait, text), by_crd in scripts.items():
        (late if must_wait else early).steps.append(Step(text, merge_scripts(by_crd.values()), tuple(by_crd)))
    return early, late
