"""Ask the model of the API server whether an object means the same in another version."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from driftcheck.apiserver import nodes
from driftcheck.apiserver.admit import MISSING, Body, Spec, admit, format_keys, to_schema_steps, value_at, version_of
from driftcheck.apiserver.coerce import apply_defaults
from driftcheck.apiserver.refusal import shorten_rule
from driftcheck.apiserver.unknown import find_unknown_values
from driftcheck.migrate.templates import has_placeholder
from driftcheck.model import Schema, Steps, format_path
from driftcheck.objects.gaps import can_be_refused
from driftcheck.values import json_equal, omit_keys, quote_value
from driftcheck.versions import KubeVersion


class Verdict(NamedTuple):
    """What keeps an object from moving, and what its owner should know if it does move."""

    obstacles: list[str]
    notes: list[str]


class VersionChange:
    """One object under the schema of its own version, if that is known, and under that of a new one."""

    def __init__(self, body: Body, old: Spec | None, new: Spec, version: str, kube: KubeVersion) -> None:
        self._body = body
        self._from, self._to, self._kind = version_of(body), version, str(body.get("kind"))
        self._new = nodes.root_schema(new, version)
        self._old = nodes.root_schema(old, self._from) if old else None
        self._after = admit(body | {"apiVersion": f"{new['group']}/{version}"}, new, kube=kube)
        self._before = admit(body, _serve_only(old, self._from), kube=kube) if old else None

    def judge(self) -> Verdict:
        """Compare what the server makes of the object in the two versions."""
        verdict = Verdict([*self.list_pruned_fields(), *self._list_refusals()], [])
        if self._old is None:
            verdict.notes.append(
                f"The CRD of {self._kind} has no {self._from}, so its defaults were not compared with those of "
                f"{self._to}. Give the earlier CRDs with --from."
            )
            # Nothing serves the object as it is, so a doubt is no reason to keep it there.
            verdict.notes.extend(f"In a {self._kind}, {doubt}." for doubt in self._list_doubts())
        else:
            verdict.obstacles.extend(self._list_doubts())
            self._compare_defaults(self._old, verdict)
        verdict.notes.extend(
            f"A {self._kind} sets {self._format_field(keys)}, which neither {self._from} nor {self._to} keeps."
            for keys in self._list_dropped()
            if self._was_dropped(keys)
        )
        return verdict

    def list_pruned_fields(self) -> list[str]:
        """Name the fields that only the new version drops."""
        lost = (keys for keys in self._list_dropped() if not self._was_dropped(keys))
        return [f"{self._to} drops {format_keys(keys)}" for keys in lost]

    def _list_dropped(self) -> list[Steps]:
        """Return the dropped fields that hold a value. A key that a template prints is not known."""
        dropped = (keys for keys in self._after.dropped if not has_placeholder(str(keys[-1])))
        return [keys for keys in dropped if value_at(self._body, keys) not in (None, MISSING)]

    def _was_dropped(self, keys: Steps) -> bool:
        return bool(self._before and any(keys[: len(other)] == other for other in self._before.dropped))

    def _list_refusals(self) -> Iterator[str]:
        """Describe what only the new version refuses. No value is quoted, since it may be a secret."""
        known = {(each.keys, each.fault, each.rule) for each in self._before.refusals} if self._before else set()
        for refusal in self._after.refusals:
            if (refusal.keys, refusal.fault, refusal.rule) not in known and refusal.keys[:1] != ("metadata",):
                place = format_keys(refusal.keys) if refusal.keys else "it"
                yield f"{self._to} refuses it: {place} {refusal.discreet or refusal.reason}"

    def _list_doubts(self) -> Iterator[str]:
        """Describe the checks that only the new version makes, and that could not be run."""
        known = {each.rule for each in self._before.unchecked} if self._before else set()
        for each in self._after.unchecked:
            if each.rule not in known:
                yield f"the rule {shorten_rule(each.rule)} of {self._to} could not be run: {each.why}"
        for keys in find_unknown_values(self._body):
            is_alike = self._old and json_equal(_find_checks(self._old, keys), _find_checks(self._new, keys))
            if keys[0] != "metadata" and not is_alike and can_be_refused(keys, self._new):
                yield f"{self._to} may refuse {format_keys(keys)}, whose value is filled in later"

    def _compare_defaults(self, old: Schema, verdict: Verdict) -> None:
        """Add each field that the object leaves out, and that the two versions fill in differently."""
        body = omit_keys(self._body, "status")
        for keys, before, after in _find_differences(apply_defaults(body, old), apply_defaults(body, self._new)):
            if keys[0] == "status":
                continue
            if before is MISSING and _find_checks(old, keys) is None:
                added = f"{self._format_field(keys)} to {self._kind}, with the default {quote_value(after)}"
                verdict.notes.append(f"{self._to} adds {added}.")
            elif after is MISSING and _find_checks(self._new, keys) is None:
                field = format_path(to_schema_steps(keys, old))
                verdict.notes.append(
                    f"{self._kind} has no {field} in {self._to}. In {self._from} its default is {quote_value(before)}."
                )
            else:
                was, becomes = ("unset" if each is MISSING else quote_value(each) for each in (before, after))
                verdict.obstacles.append(
                    f"{format_keys(keys)} is {was} by default in {self._from}, and {becomes} in {self._to}: "
                    "write the value that you want"
                )

    def _format_field(self, keys: Steps) -> str:
        return format_path(to_schema_steps(keys, self._new))


def _serve_only(spec: Spec, version: str) -> Spec:
    """Return a CRD's spec with this one version, served and stored, to see what its own schema does."""
    return spec | {"versions": {version: spec["versions"][version] | {"served": True, "storage": True}}}


def _find_checks(schema: Schema, keys: Steps) -> Schema | None:
    """Return the schema at a place in an object without its description, or None if the server drops that place."""
    node = nodes.descend(schema, to_schema_steps(keys, schema))
    return None if node is None else omit_keys(node, "description")


def _find_differences(before: Any, after: Any, keys: Steps = ()) -> Iterator[tuple[Steps, Any, Any]]:
    """Yield each highest place at which two values differ, with both values. One that is absent is `MISSING`."""
    if isinstance(before, dict) and isinstance(after, dict):
        for key in before | after:
            yield from _find_differences(before.get(key, MISSING), after.get(key, MISSING), (*keys, key))
    elif isinstance(before, list) and isinstance(after, list) and len(before) == len(after):
        for index, pair in enumerate(zip(before, after, strict=True)):
            yield from _find_differences(pair[0], pair[1], (*keys, index))
    elif not json_equal(before, after):
        yield keys, before, after
