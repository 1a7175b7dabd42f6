"""Rules about what the candidate does to one of the user's objects, and the reference does not."""

from collections.abc import Iterator
from functools import cached_property

from driftcheck.apiserver import nodes
from driftcheck.apiserver.admit import MISSING, Admission, format_keys, to_schema_steps, value_at, version_of
from driftcheck.apiserver.refusal import Refusal, RefusalKind
from driftcheck.model import Steps
from driftcheck.normalizer.definition import Crd
from driftcheck.objects.answers import RequestKind, simulate_attempt
from driftcheck.objects.applying import create
from driftcheck.objects.attempts import Attempt
from driftcheck.rules.rule import DiffContext, Rule, Violation

OBJECT_PRUNED = Rule(
    "object-pruned",
    "pruned",
    "A field of an object in `--manifests` or `--stored` is dropped by the candidate, and not by the reference.",
    "Mend the CRD, or the field's name in the manifest.",
)
OBJECT_REJECTED = Rule(
    "object-rejected",
    "rejected",
    "An object in `--manifests` is refused by the candidate, or one in `--stored` can no longer be read or updated. "
    "The reference does not refuse it for that field.",
    "Mend the CRD or the manifest.",
)
OBJECT_RATCHETED = Rule(
    "object-ratcheted",
    "hazard",
    "A stored object breaks the candidate's validation. The server lets it be updated only while that value stays as "
    "it is, and would refuse to create it again, as in a restore or a new cluster.",
    "Correct the value, or loosen the CRD.",
)

_REFUSED: dict[RequestKind, str] = {
    "create": "is refused",
    "read": "cannot be read",
    "update": "cannot be updated",
    "apply": "cannot be applied server-side",
    "status": "cannot have its status written",
}


class ObjectComparison:
    """One attempt under both CRDs. The reference is asked only if the candidate finds fault.

    With `blames_edits`, a fault that both CRDs find is excused only if the stored object had it too.
    """

    def __init__(
        self, attempt: Attempt, old: Crd | None, new: Crd | None, context: DiffContext, *, blames_edits: bool
    ) -> None:
        self._attempt, self._old, self._new = attempt, old, new
        self._context, self._blames_edits = context, blames_edits
        self.after = simulate_attempt(attempt, new.spec, old.spec if old else None, context.kube) if new else None

    def find_violations(self) -> Iterator[Violation]:
        """Yield what only the candidate refuses, ratchets or drops. Each violation's `keys` lead into the object."""
        if self.after is None:
            if self._before.stored is not None:
                what = _REFUSED["create" if self._attempt.manifest else "read"]
                yield self._build_violation(OBJECT_REJECTED, (), f"{what}: {self._context.new} lacks its CRD")
            return
        after = self.after.admission
        for refusal in after.refusals:
            if self._is_excused(refusal):
                continue
            if refusal.fault is RefusalKind.UNDECLARED and self._is_stored(refusal.keys):
                # One cause has two effects, and the loss is the worse.
                cause = f"{self._context.new} does not keep it, and refuses a server-side apply that has it"
                yield self._report_loss(refusal.keys, cause)
            else:
                what = _REFUSED["create" if after.code == 404 and self._attempt.manifest else self.after.step]
                found = self._report_refusal(OBJECT_REJECTED, refusal, what)
                yield found._replace(keys=("apiVersion",)) if self._is_unserved() else found
        for refusal in after.forgiven:
            others = (*self._before.forgiven, *self._before.refusals, *after.refusals)
            if all(refusal.keys != other.keys for other in others):
                what = "could not be created again, and can be updated only while this stays as it is"
                yield self._report_refusal(OBJECT_RATCHETED, refusal, what)
        undeclared = {refusal.keys for refusal in after.refusals if refusal.fault is RefusalKind.UNDECLARED}
        for keys in (keys for keys in after.dropped if keys not in undeclared and self._is_loss(keys)):
            yield self._report_loss(keys, f"{self._context.new} does not keep it")
        for field in after.erased:
            if field not in self._before.erased:
                cause = f"{field.owner} wrote it, and the next apply replaces the whole of what holds it"
                yield self._report_loss(field.keys, cause)

    def refused_by_both(self) -> Iterator[str]:
        """Describe each refusal that is not the candidate's fault."""
        refusals = self.after.admission.refusals if self.after else ()
        return (self._describe_refusal(refusal) for refusal in refusals if self._is_excused(refusal))

    @cached_property
    def _before(self) -> Admission:
        """The reference's response, against which the candidate's is judged."""
        attempt, old = self._attempt, self._old
        if old and not (self._blames_edits and self._new):
            return simulate_attempt(attempt, old.spec, old.spec, self._context.kube).admission
        if old and attempt.held:
            return create(attempt, attempt.held, old.spec, None, self._context.kube)
        return Admission(404, None, [], [])

    def _is_excused(self, refusal: Refusal) -> bool:
        """Tell whether the reference refuses the same field.

        That it refuses a manifest which was mended for the candidate does not excuse a fault in the stored object.
        """
        needs_same_fault = refusal.fault is RefusalKind.STORED and not self._blames_edits
        at_same_place = (other for other in self._before.refusals if other.keys == refusal.keys)
        return any(other.fault is refusal.fault or not needs_same_fault for other in at_same_place)

    def _is_unserved(self) -> bool:
        """Tell whether the object is a manifest in a version that the candidate does not serve."""
        manifest, new = self._attempt.manifest, self._new
        return bool(manifest and new and version_of(manifest.body) not in nodes.served_versions(new.spec))

    def _is_stored(self, keys: Steps) -> bool:
        """Tell whether the stored object has a value at this place."""
        return value_at(self._attempt.held, keys) not in (MISSING, None)

    def _is_loss(self, keys: Steps) -> bool:
        """Tell whether a dropped field held a value of the user's that the reference keeps."""
        values = [value_at(body, keys) for body in (self._attempt.subject.body, self._attempt.held)]
        value = next((value for value in values if value is not MISSING), MISSING)
        if value is MISSING or (value is None and self._before.stored is None):
            return False  # A null is how people write "not set", so it is lost only if the reference keeps it.
        return not any(keys[: len(other)] == other for other in self._before.dropped)

    def _describe_refusal(self, refusal: Refusal) -> str:
        """Word a refusal. Values are quoted only if they are written in the user's file: others may be secrets."""
        may_quote = self._attempt.subject.text and not self._blames_edits
        reason = refusal.reason if may_quote else refusal.discreet or refusal.reason
        return f"{format_keys(refusal.keys)} {reason}" if refusal.keys else f"it {reason}" if refusal.rule else reason

    def _report_refusal(self, rule: Rule, refusal: Refusal, what: str) -> Violation:
        return self._build_violation(rule, refusal.keys, f"{what}: {self._describe_refusal(refusal)}")

    def _report_loss(self, keys: Steps, cause: str) -> Violation:
        return self._build_violation(OBJECT_PRUNED, keys, f"loses {format_keys(keys)}: {cause}")

    def _build_violation(self, rule: Rule, keys: Steps, what: str) -> Violation:
        crd, subject = self._new or self._old, self._attempt.subject
        assert crd is not None
        version = version_of(subject.body)
        steps = to_schema_steps(keys, nodes.find_root_schema(crd.spec, version)) if keys else None
        return Violation(rule, f"{what}.", steps, crd=crd.name, version=version, keys=keys)
