"""The rule about a new preferred version whose checks refuse the objects that are stored already."""

from collections.abc import Iterator

from driftcheck.apiserver import nodes
from driftcheck.apiserver.nodes import Spec
from driftcheck.differ.pair import VersionPair
from driftcheck.differ.surroundings import refine_with_solver
from driftcheck.rules.rule import DiffContext, Rule, Violation
from driftcheck.witness.build import WitnessGoal, build_witness
from driftcheck.witness.replay import Witness, simulate_label, store_whole

PREFERRED_VERSION_REFUSES = Rule(
    "preferred-version-refuses",
    "rejected",
    "kubectl now prefers a new version, and no webhook converts. A rule or default of that version refuses a stored "
    "object even where nothing of it changes, so `kubectl label` and `kubectl edit` fail.",
    "Let the version accept what the others store, or add a conversion webhook.",
    shown_by="label",
)


def check_preferred_version(old: Spec, new: Spec, context: DiffContext) -> Iterator[Violation]:
    """Report a new preferred version through which `kubectl label` fails for a stored object.

    Ratcheting forgives most of what a stricter version has against an object, so each witness is tried.
    """
    before, after = nodes.preferred_version(old), nodes.preferred_version(new)
    if after in nodes.served_versions(old) or nodes.has_webhook(old) or nodes.has_webhook(new):
        return
    in_its_place = new | {"versions": {before: new["versions"][after] | {"storage": True}}}
    refined = refine_with_solver([], VersionPair(old, in_its_place, before, context))
    witnesses = (violation.witness for violation in refined)
    # Any object will do where the version has a default that its own schema refuses.
    plain = build_witness(WitnessGoal("rejected", before, (), ()), old, None, context.budget)
    for body in (body for witness in (*witnesses, plain) if witness for body in witness if body):
        in_etcd = store_whole(body, old)
        worked = in_etcd and simulate_label(in_etcd, old, context.kube)
        if not (in_etcd and worked and worked.answer.stored):
            continue
        if (now := simulate_label(in_etcd, new, context.kube)) and now.answer.refusals:
            message = (
                f"kubectl label, or any other write through {after}, is refused for some stored objects: {context.new} "
                f"makes that the preferred version, and in it such an object {now.answer.refusals[0].reason}."
            )
            yield Violation(PREFERRED_VERSION_REFUSES, message, version=after, witness=Witness(body, now.sent))
            return
