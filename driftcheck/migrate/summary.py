"""Say what a migration moves, what it leaves and why, and what it could not look at."""

from collections import Counter
from collections.abc import Iterator

from driftcheck.migrate.built_objects import BuiltObject
from driftcheck.migrate.files import EditScope
from driftcheck.migrate.mentions import Mention, Role
from driftcheck.migrate.moves import Move
from driftcheck.migrate.run import MovePlan
from driftcheck.migrate.templates import has_placeholder
from driftcheck.values import pluralize


def describe_migration(migration: MovePlan, *, is_written: bool) -> list[str]:
    """Return the lines that follow the patch."""
    made = [move for move in migration.moves if move.is_made]
    left = [move for move in migration.moves if not move.is_made]
    lines = list(_count_moved(made, "Moved" if is_written else "Can move"))
    for move in sorted(left, key=lambda move: [(each.file, each.line) for each in move.mentions]):
        lines += _describe_left(migration.workspace, move)
    notes = (*(note for move in migration.moves for note in move.notes), *migration.notes)
    lines += (f"note: {note}" for note in dict.fromkeys(notes))
    for gap in dict.fromkeys(migration.gaps):
        lines.append(f"Not checked: {gap.detail}" + (f" (ignored: {gap.ignored})" if gap.ignored else ""))
    if kinds := sorted({gap.what for gap in migration.gaps if gap.blocking}):
        lines.append(f"To accept that, give the config an [[ignore]] whose unchecked is: {', '.join(kinds)}.")
    return [*lines, _conclude(migration, left, is_written=is_written)]


def _count_moved(moves: list[Move], verb: str) -> Iterator[str]:
    """Yield a line for each pair of versions, with the number of each kind, and of the patches and references."""
    counts: dict[str, Counter[str]] = {}
    for move in moves:
        group = move.objects[0].resource.group if move.objects else move.mentions[0].group
        nouns = (each.kind if each.role is Role.OBJECT else each.role.value for each in move.mentions)
        counts.setdefault(f"{group}/{move.version} to {move.destination}", Counter()).update(nouns)
    for versions, nouns_counted in sorted(counts.items()):
        parts = (f"{noun} ({number})" for noun, number in sorted(nouns_counted.items()))
        yield f"{verb} from {versions}: {', '.join(parts)}."


def _describe_left(workspace: EditScope, move: Move) -> Iterator[str]:
    """Yield each thing that has an obstacle with its reasons, and then all that stays because of it."""
    reasons: dict[str, dict[str, None]] = {}
    for subject, reason in move.obstacles:
        reasons.setdefault(_name_subject(workspace, move, subject), {})[reason] = None
    for name, texts in reasons.items():
        yield f"Left at {move.version}: {name}"
        yield from (f"  {text}." for text in texts)
    others = dict.fromkeys(_name_subject(workspace, move, each) for each in move.mentions)
    yield from (f"  Stays with it: {name}" for name in others if name not in reasons)


def _name_subject(workspace: EditScope, move: Move, subject: Mention | BuiltObject) -> str:
    """Name an object or a mention, with its file and line."""
    if isinstance(subject, BuiltObject):
        if subject in move.sources:
            return _name_subject(workspace, move, move.sources[subject][0])
        document = subject.resource.document
        return f"{subject.resource.label} ({workspace.show(document.file)}:{max(document.line, 1)})"
    place = f"{workspace.show(subject.file)}:{subject.line}"
    if subject.role is not Role.OBJECT:
        preposition = {Role.UNKNOWN: "of", Role.REFERENCE: "to"}.get(subject.role, "for")
        return f"a {subject.role.value} {preposition} {subject.kind or subject.group} ({place})"
    name = "/".join(part for part in (subject.namespace, subject.name) if part and not has_placeholder(part))
    return " ".join(filter(None, (subject.kind, name, f"({place})")))


def _conclude(migration: MovePlan, left: list[Move], *, is_written: bool) -> str:
    """Write the last line: what was changed, and what is left to move."""
    files = pluralize(len(migration.changes), "file")
    parts = [f"Wrote {files}." if is_written else f"{files} would change; --write changes them."]
    parts = parts if migration.changes else []
    if left:
        places = sum(len(move.mentions) or len(move.objects) for move in left)
        parts.append(f"Left to move by hand: {pluralize(places, 'place')}.")
    if any(gap.blocking for gap in migration.gaps):
        parts.append("Could not check everything, so more may be left to move.")
    elif not left and (is_written or not migration.changes):
        parts.append("What was checked needs no further move." if migration.gaps else "Nothing is left to move.")
    return " ".join(parts)
