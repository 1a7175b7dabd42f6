"""Compare the objects that are built before and after the edits, in which only versions may differ."""

import re

from driftcheck.apiserver.admit import version_of
from driftcheck.migrate.built_objects import Build, BuiltObject
from driftcheck.migrate.moves import Move
from driftcheck.values import canonical_json

_CHANGES_BUILD = (
    "with the new version it would be built differently, as when a patch starts or stops matching it: change it by hand"
)


def take_back_harmful(moves: list[Move], before: Build, after: Build) -> bool:
    """Block the moves after which an object is not built as expected. Return whether there were any."""
    made = [move for move in moves if move.is_made]
    move_of = {built: move for move in made for built in move.objects}
    versions = {version for move in made for version in (move.version, str(move.destination))}
    any_version = re.compile(rf"\b(?:{'|'.join(map(re.escape, sorted(versions)))})\b")

    def describe(built: BuiltObject, version: str | None = None) -> object:
        body = built.resource.body
        # A reference inside the object may have moved too.
        return built.home, bool(built.failure), version or version_of(body), any_version.sub("", canonical_json(body))

    expected = {each: describe(each, move_of[each].destination if each in move_of else None) for each in before.objects}
    found = set(map(describe, after.objects))
    changed = [built for built, description in expected.items() if description not in found]
    if own := [built for built in changed if built in move_of]:
        for built in own:
            move_of[built].obstacles.append((built, _CHANGES_BUILD))
    elif changed:
        # A moved patch now reaches an object that was in the new version already.
        files = {name for built in changed for name in built.files}
        near = [move for move in made if any(mention.file in files for mention in move.mentions)]
        patching = [move for move in near if len(move.mentions) > len(move.sources)]
        for move in patching or near or made:
            reason = f"moving it would change {changed[0].resource.label} too: change it by hand"
            move.obstacles.append((move.mentions[-1], reason))
    return bool(changed)
