"""Plans a migration. `plan_migration` names every step."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from driftcheck.apiserver.admit import version_of
from driftcheck.engine.gaps import accept_gaps
from driftcheck.engine.options import CheckOptions
from driftcheck.errors import CheckError, join_names
from driftcheck.manifests.api_groups import is_custom_group
from driftcheck.manifests.inventory import Inventory, build_inventory, inventory_at_base
from driftcheck.manifests.units import UnitForm
from driftcheck.migrate.built_objects import Build, BuiltObject, build_objects
from driftcheck.migrate.decision import Decider
from driftcheck.migrate.definitions import Definitions
from driftcheck.migrate.files import Edit, Workspace, apply_edits, open_workspace, read_texts
from driftcheck.migrate.mentions import Mention, MentionFinder
from driftcheck.migrate.moves import Move, group_moves
from driftcheck.model import Unchecked
from driftcheck.releases.cluster import ClusterView
from driftcheck.releases.rendering import Releases
from driftcheck.runtime.changes import FileChange, FileChanges
from driftcheck.runtime.context import Runtime
from driftcheck.values import canonical_json
from driftcheck.versions import DEFAULT_KUBE_VERSION, parse_kube_version

_API_VERSION = re.compile(r"(?<![\w.-])([a-z0-9.-]{3,253}+)\\*/(v\d[a-z0-9-]*)(?![\w.])")
_CHANGES_BUILD = (
    "with the new version it would be built differently, as when a patch starts or stops matching it: change it by hand"
)


class Migration(NamedTuple):
    """The moves that are due, whether they can be made or not, and the changes that make them."""

    workspace: Workspace
    moves: list[Move]
    changes: FileChanges
    gaps: tuple[Unchecked, ...]
    notes: list[str]

    def exit_code(self, *, is_written: bool) -> int:
        """Return 1 if something is left to move, else 2 if something could not be looked at, else 0."""
        if any(not (move.is_made and is_written) for move in self.moves):
            return 1
        return 2 if any(gap.blocking for gap in self.gaps) else 0


def plan_migration(
    runtime: Runtime, options: CheckOptions, path: str, *, to: str | None, written_for: str | None
) -> Migration:
    """Work out which versions below `path` change. Nothing is written."""
    config = options.build_policy(runtime).config
    kube = parse_kube_version(options.kube_version or DEFAULT_KUBE_VERSION)

    # 1. The repository is read, and the CRDs are fetched.
    workspace = open_workspace(runtime, path)
    checkout = workspace.checkout.with_environments(config.environments)
    texts, gaps = read_texts(workspace)
    releases = Releases(runtime, options, checkout)
    view = ClusterView(build_inventory(runtime, checkout), releases, config)
    named = {api for text in texts.values() for api in _API_VERSION.findall(text)}
    used = _list_used_groups(text for name, text in texts.items() if workspace.may_change(name))
    definitions = Definitions(runtime, options, view, used, to=to, written_for=written_for)

    # 2. Each place that names an outdated version is found, and the objects that come of them are built.
    outdated = _list_outdated(definitions, named)
    groups = frozenset(group for group, _ in outdated)
    mentions = list(_find_mentions(view.inventory, texts, {version for _, version in outdated}))
    build = build_objects(view, groups)

    # 3. What must move together is grouped and judged.
    decider = Decider(workspace, definitions, kube)
    moves = list(filter(decider.is_due, group_moves(mentions, build.objects)))
    for move in moves:
        decider.decide(move)

    # 4. The edited repository is built again. A move that changes more than versions is taken back.
    while edited := _edit_files(workspace, moves):
        inventory = inventory_at_base(view.inventory, checkout, checkout.tree.with_replaced(edited), edited)
        if not _take_back_harmful(moves, build, build_objects(ClusterView(inventory, releases, config), groups)):
            break

    changes = {checkout.tree.top / name: FileChange(checkout.tree.read(name), data) for name, data in edited.items()}
    gaps += _list_unread(workspace, view.inventory, texts, definitions)
    gaps += (Unchecked("render", "", failure, blocking=True) for failure in dict.fromkeys(build.failures))
    if not to:
        gaps += _list_undefined(view, definitions, used)
    notes = _list_unknown_kinds(definitions, build.objects)
    return Migration(workspace, moves, changes, accept_gaps(gaps, config), notes)


def _list_used_groups(texts: Iterable[str]) -> set[str]:
    """Return the custom API groups that follow the word `apiVersion`, in any style and at any depth."""
    after_key = (part[:300] for text in texts for part in re.split(r"apiVersion\W+(?:(?<=&)\S+\s+\W?)?", text)[1:])
    return {found[1] for found in map(_API_VERSION.match, after_key) if found and is_custom_group(found[1])}


def _list_outdated(definitions: Definitions, named: set[tuple[str, str]]) -> set[tuple[str, str]]:
    """Return each group and version that some CRD deprecates or does not serve, of the groups that the files name."""
    return {
        (each.crd.group, version)
        for each in definitions.all
        if (versions := {version for group, version in named if group == each.crd.group})
        for version in (*versions, *each.crd.spec["versions"])
        if each.is_outdated(version)
    }


def _find_mentions(inventory: Inventory, texts: dict[str, str], versions: set[str]) -> Iterator[Mention]:
    staged = [inventory.applied.staged(unit) for unit in inventory.units if unit.form is UnitForm.MANIFESTS]
    patch_files = {name for each in staged for name in each.copies.values()}.difference(
        name for each in staged for name in each.manifests
    )
    for name, text in texts.items():
        if any(version in text for version in versions):
            yield from MentionFinder(name, text, versions, is_patch_file=name in patch_files).find()


def _edit_files(workspace: Workspace, moves: list[Move]) -> dict[str, bytes]:
    """Return the new content of each file that the possible moves change."""
    edits: dict[str, set[Edit]] = {}
    for move in (each for each in moves if each.is_made):
        for mention in move.mentions:
            edits.setdefault(mention.file, set()).add(Edit(mention.offset, move.version, str(move.destination)))
    return {name: apply_edits(workspace.checkout.tree.read(name), each) for name, each in edits.items()}


def _take_back_harmful(moves: list[Move], before: Build, after: Build) -> bool:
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


def _list_unread(
    workspace: Workspace, inventory: Inventory, texts: dict[str, str], definitions: Definitions
) -> Iterator[Unchecked]:
    """Yield a gap for each file below the path that cannot be read or built, and that may hold objects of the CRDs."""
    groups = {each.crd.group for each in definitions.all}
    for unit in (each for each in inventory.units if each.form is UnitForm.MANIFESTS):
        staged = inventory.applied.staged(unit)
        details = [(each.file, each.detail) for each in staged.problems if each.is_fault]
        for name in staged.manifests:
            try:
                inventory.applied.texts.resources(name)
            except CheckError as error:
                details += [(name, str(error))] if any(group in texts.get(name, "") for group in groups) else []
        yield from (Unchecked("file", "", text, blocking=True) for name, text in details if workspace.may_change(name))


def _list_undefined(view: ClusterView, definitions: Definitions, used: set[str]) -> Iterator[Unchecked]:
    """Yield the gaps for the API groups whose CRDs no pin installs, and for the pins that are out of reach."""
    if undefined := sorted(used - {each.crd.group for each in definitions.all}):
        detail = f"{join_names(undefined)}: no pin that was read installs their CRDs. Name those with --to."
        yield Unchecked("crd", "", detail, blocking=not definitions.all)
    if view.unreachable:
        names = sorted({pin.name for pin in view.unreachable})
        first = min(view.unreachable, key=lambda pin: pin.name)
        detail = f"the CRDs of {join_names(names)}. For {first.name}: {view.unreachable[first]}"
        yield Unchecked("pin", "", detail, blocking=True)


def _list_unknown_kinds(definitions: Definitions, objects: list[BuiltObject]) -> list[str]:
    """Return a note for each kind that has the group of these CRDs, and is none of theirs."""
    kinds = {(each.resource.group, each.resource.kind) for each in objects}
    return [
        f"{kind} of {group} was not judged: these CRDs have no such kind."
        for group, kind in sorted(kinds)
        if not definitions.find(group, kind)
    ]
