"""The stages of a `gitops` run, from the files of a repository to the report."""

from functools import partial

from driftcheck.engine.gaps import list_breaking_changes
from driftcheck.engine.migration_advice import add_repository_migration
from driftcheck.engine.options import CheckOptions
from driftcheck.errors import CheckError
from driftcheck.fetcher.staging import FileProblem
from driftcheck.fetcher.tree import FileTree
from driftcheck.gitops import unchecked_fields
from driftcheck.gitops.accounting import FileAccount, account_for_changes, report_missing
from driftcheck.gitops.changes import PinChange, RepositoryDiff, diff_repository, without_repeats
from driftcheck.gitops.deletions import FluxDeletions
from driftcheck.gitops.given_objects import GivenObjects
from driftcheck.gitops.helmfile_releases import HelmfileChanges
from driftcheck.gitops.owners import find_owners, list_rendered_changes
from driftcheck.gitops.pin_check import CheckedPin, PinChecker
from driftcheck.gitops.repository_result import build_repository_result
from driftcheck.gitops.results import build_pin_results, build_report
from driftcheck.gitops.shared_crds import SharedCrds
from driftcheck.gitops.unused_changes import report_unused_changes
from driftcheck.gitops.variables import VariableCheck
from driftcheck.inputs.request import Policy
from driftcheck.manifests.checkout import Checkout
from driftcheck.manifests.inventory import build_inventory, inventory_at_base
from driftcheck.manifests.units import DeployUnit
from driftcheck.model import ChangedFile, Location, Report, Result, Unchecked
from driftcheck.releases.cluster import ClusterView, report_unseen
from driftcheck.releases.rendering import Releases
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.memo import Once
from driftcheck.runtime.parallel import map_in_parallel


class Review:
    """One run of `gitops` over a repository."""

    def __init__(
        self,
        runtime: Runtime,
        options: CheckOptions,
        policy: Policy,
        checkout: Checkout,
        base: tuple[FileTree, list[str]] | None,
    ) -> None:
        """`base` is the tree there, and the files that differ from it."""
        self._runtime, self._options, self._policy, self._checkout = runtime, options, policy, checkout
        self._releases = Releases(runtime, options, checkout)
        self._changed_files = set(base[1] if base else ())
        head = build_inventory(runtime, checkout)
        self._base = (
            ClusterView(inventory_at_base(head, checkout, *base), self._releases, policy.config) if base else None
        )
        self._head = ClusterView(head, self._releases, policy.config, self._base)
        self._account = FileAccount(head, checkout)

    def run(self) -> Report:
        """Check the pins, and report on each."""
        base, head = self._base.inventory if self._base else None, self._head.inventory

        # 1. The two commits are compared: which pins and objects differ, and what cannot be read.
        found = diff_repository(base, head, self._changed_files) if base else self._list_all_pins()
        changed = {pair.pin.name for pair in found.pairs}
        found = found._replace(pairs=[pair for pair in found.pairs if not self._policy.config.find_skip(pair.pin.name)])
        doubtful = Once(partial(head.units_with_gaps, found.untouched))
        doubtful.start()  # While the charts are fetched and rendered.

        # 2. Each changed pin is checked. If its change is breaking, so are the objects of its whole cluster.
        views = (self._base, self._head)
        given = GivenObjects(self._runtime, self._options)
        checker = PinChecker(self._runtime, self._checkout, self._releases, views, found.pairs, self._account, given)
        checked = map_in_parallel(checker.check, found.pairs, self._runtime.progress)
        shared = SharedCrds(self._head, self._releases, checked)
        checked = [shared.check_dependents(shared.check_kept_apart(each)) for each in checked]

        # 3. Each new or edited object, written or rendered, is tried on the unchanged pin that defines its kind.
        rendered = list_rendered_changes(self._base, self._head, checked) if self._base else ()
        objects = [*found.objects, *rendered]
        owners = find_owners(objects, checked, self._head, self._releases, self._checkout.missing_parts)
        pairs = without_repeats([PinChange(pin, pin) for pin in owners.pins])
        checked += map_in_parallel(checker.check, pairs, self._runtime.progress)

        # 4. The findings are corrected for what other pins ship, and for what each deployer really does.
        checked = self._correct_findings(checked, found)

        # 5. Every changed file is accounted for, and all that was not seen is listed.
        files, gaps = self._account_for_files(found)
        gaps += report_unused_changes(base, head, self._changed_files, found) if base else ()
        gaps += (*owners.gaps, *self._list_unseen(found, doubtful()))
        is_breaking = any(list_breaking_changes(each.run) for each in checked)
        base_units = base.units if base else ()
        fields = unchecked_fields.list_for_units(base_units, head.units, lists_all=is_breaking or not base)
        gaps += (*fields, *self._list_skipped(changed | {pin.name for pin in head.pins()} if is_breaking else changed))
        results = [
            add_repository_migration(result, each.run, self._policy.config, self._checkout.given)
            for result, each in zip(build_pin_results(checked, self._policy, fields), checked, strict=True)
        ]
        results += map(self._report_fault, found.faults)
        if base and not results and not (self._account.may_have_pins() or base.has_pins()):
            gaps.append(Unchecked("no-pins", "", self._describe_lack_of_pins(), blocking=True))
        results = results or [build_repository_result(self._checkout.given, self._options, self._policy)]
        return build_report(results, gaps, files, self._policy)

    def _list_all_pins(self) -> RepositoryDiff:
        """Treat every pin as newly added, for a run without `--base`."""
        pins, problems = self._head.inventory.pins(), self._head.inventory.problems()
        if not pins:
            raise CheckError(self._describe_lack_of_pins())
        return RepositoryDiff(without_repeats([PinChange(None, pin) for pin in pins]), [], [], problems, [], [])

    def _describe_lack_of_pins(self) -> str:
        problems = self._head.inventory.problems()
        advice = problems[0].detail if problems else "Give the directory of a GitOps repository."
        return (
            f"{self._checkout.given} has no pins of Flux, Argo CD, helmfile, kustomize or an umbrella chart. {advice}"
        )

    def _correct_findings(self, checked: list[CheckedPin], found: RepositoryDiff) -> list[CheckedPin]:
        """Add what the engine cannot know: shared CRDs, Flux's deletions and variables, and helmfile's releases."""
        base, head = self._base.inventory if self._base else None, self._head.inventory
        # It must see which pins have each CRD before those that pass from pin to pin are taken out of the findings.
        deletions = base and found.flux and FluxDeletions(found.flux, base, self._checkout, checked)
        checked = SharedCrds(self._head, self._releases, checked).check_overlaps(checked, has_base=bool(base))
        if deletions:
            checked = list(map(deletions.correct, checked))
        if base:
            checked = list(map(HelmfileChanges(head, checked).correct, checked))
        return VariableCheck(base, head, self._checkout).add_findings(checked, found.untouched)

    def _account_for_files(self, found: RepositoryDiff) -> tuple[list[ChangedFile], list[Unchecked]]:
        if not self._base:
            return [], self._account.list_unread_forms()
        earlier, problems = FileAccount(self._base.inventory, self._checkout), (*found.gaps, *found.faults)
        files, gaps = account_for_changes(earlier, self._account, self._checkout, self._changed_files, problems)
        # A fault has a result of its own.
        faults = {fault.detail for fault in found.faults}
        return files, [gap for gap in gaps if gap.detail not in faults]

    def _list_unseen(self, found: RepositoryDiff, doubtful: list[DeployUnit]) -> list[Unchecked]:
        """List what could not be read, resolved or fetched, and is no part of the change. None of this blocks."""
        head = self._head.inventory
        problems = (*found.gaps, *head.problems(doubtful))
        unresolved = {pin: pin.unresolved for pin in (*found.unresolved, *head.pins(doubtful)) if pin.unresolved}
        changed = {pair.new for pair in found.pairs}
        pins = (unresolved | self._head.unreachable).items()
        return [
            *(Unchecked("repository", "", problem.detail) for problem in problems),
            *(
                report_unseen(pin, why)
                for pin, why in sorted(pins, key=lambda each: each[0].name)
                if pin not in changed and not self._policy.config.find_skip(pin.name)
            ),
            *map(report_missing, self._checkout.missing_parts),
        ]

    def _list_skipped(self, names: set[str]) -> list[Unchecked]:
        """List those of these pins that the config skips."""
        skips = ((name, self._policy.config.find_skip(name)) for name in sorted(names))
        return [Unchecked("skipped", "", f"{name} is skipped.", ignored=skip.reason) for name, skip in skips if skip]

    def _report_fault(self, fault: FileProblem) -> Result:
        anchor = self._checkout.with_local_path(Location(fault.file))
        return build_repository_result(fault.file, self._options, self._policy, fault.detail, anchor)
