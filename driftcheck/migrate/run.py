"""Plans a migration. `plan_migration` names every step."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from driftcheck.engine.gaps import accept_gaps
from driftcheck.engine.options import CheckOptions
from driftcheck.manifests.api_groups import is_custom_group
from driftcheck.manifests.inventory import Inventory, build_inventory, inventory_at_base
from driftcheck.manifests.units import UnitForm
from driftcheck.migrate.built_objects import build_objects
from driftcheck.migrate.decision import Decider
from driftcheck.migrate.definitions import Definitions
from driftcheck.migrate.files import Edit, EditScope, apply_edits, open_workspace, read_texts
from driftcheck.migrate.gaps import list_chart_objects, list_undefined, list_unknown_kinds, list_unread, list_unrendered
from driftcheck.migrate.mentions import Mention, MentionFinder
from driftcheck.migrate.moves import Move, group_moves
from driftcheck.migrate.rebuild import take_back_harmful
from driftcheck.model import Unchecked
from driftcheck.releases.cluster import ClusterView
from driftcheck.releases.rendering import Releases
from driftcheck.runtime.changes import FileChange, FileChanges
from driftcheck.runtime.context import Runtime
from driftcheck.versions import DEFAULT_KUBE_VERSION, parse_kube_version

# The key, up to its value, in any style. An anchor may stand between them.
_API_VERSION_KEY = re.compile(r"apiVersion\W+(?:(?<=&)\S+\s+\W?)?")
_API_VERSION = re.compile(r"(?<![\w.-])([a-z0-9.-]{3,253}+)\\*/(v\d[a-z0-9-]*)(?![\w.])")


class MovePlan(NamedTuple):
    """The moves that are due, whether they can be made or not, and the changes that make them."""

    workspace: EditScope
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
) -> MovePlan:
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
    used = _list_used_groups(workspace, view.inventory, texts)
    definitions = Definitions(runtime, options, view, used, to=to, written_for=written_for)

    # 2. Each place that names an outdated version is found, and the objects that come of them are built.
    outdated = _list_outdated(definitions, named)
    groups = frozenset(group for group, _ in outdated)
    mentions = list(_find_mentions(view.inventory, texts, {version for _, version in outdated}))
    build = build_objects(view, groups)

    # 3. What must move together is grouped and judged.
    decider = Decider(workspace, texts, definitions, kube)
    moves = list(filter(decider.is_due, group_moves(mentions, build.objects)))
    for move in moves:
        decider.decide(move)

    # 4. The edited repository is built again. A move that changes more than versions is taken back.
    while edited := _edit_files(workspace, moves):
        inventory = inventory_at_base(view.inventory, checkout, checkout.tree.with_replaced(edited), edited)
        if not take_back_harmful(moves, build, build_objects(ClusterView(inventory, releases, config), groups)):
            break

    # 5. What was not looked at is listed.
    changes = {checkout.tree.top / name: FileChange(checkout.tree.read(name), data) for name, data in edited.items()}
    gaps += list_unread(workspace, view.inventory, texts, definitions)
    gaps += list_unrendered(workspace, build, outdated)
    notes = list_unknown_kinds(definitions, build.objects)
    if not to:
        gaps += list_undefined(view, definitions, used)
        notes += list_chart_objects(view, releases, definitions, outdated, build)
    return MovePlan(workspace, moves, changes, accept_gaps(gaps, config), notes)


def _list_used_groups(workspace: EditScope, inventory: Inventory, texts: dict[str, str]) -> set[str]:
    """Return the custom API groups that follow the word `apiVersion`, in the files below the path and their bases."""
    units = (unit for unit in inventory.units if workspace.may_change(unit.path))
    bases = {name for unit in units for name in inventory.applied.files(unit)}
    own = (text for name, text in texts.items() if name in bases or workspace.may_change(name))
    after_key = (part for text in own for part in _API_VERSION_KEY.split(text)[1:])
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
    patch_files = {name for each in staged for name in each.copies.values()}
    patch_files -= {name for each in staged for name in each.manifests}
    for name, text in texts.items():
        if any(version in text for version in versions):
            yield from MentionFinder(name, text, versions, is_patch_file=name in patch_files).find()


def _edit_files(workspace: EditScope, moves: list[Move]) -> dict[str, bytes]:
    """Return the new content of each file that the possible moves change."""
    edits: dict[str, set[Edit]] = {}
    for move in (each for each in moves if each.is_made):
        for mention in move.mentions:
            edits.setdefault(mention.file, set()).add(Edit(mention.offset, move.version, str(move.destination)))
    return {name: apply_edits(workspace.checkout.tree.read(name), each) for name, each in edits.items()}
