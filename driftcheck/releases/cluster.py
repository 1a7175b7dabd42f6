"""See the releases of one commit together: which define an API, what each is rendered with, and what they make."""

from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple, TypeVar

from driftcheck.apiserver.unknown import UnknownValue
from driftcheck.config.loading import Config
from driftcheck.errors import CheckError
from driftcheck.manifests.building import with_namespace
from driftcheck.manifests.inventory import Inventory
from driftcheck.manifests.senders import mark_from_pin
from driftcheck.manifests.stand_ins import STAND_IN
from driftcheck.manifests.substitution import map_strings
from driftcheck.manifests.units import Applier, Pin
from driftcheck.model import Unchecked
from driftcheck.normalizer.documents import Document
from driftcheck.normalizer.rendering import HOOK
from driftcheck.normalizer.resource import Resource, ResourceSet
from driftcheck.releases import pin_sources
from driftcheck.releases.ordering import DeployOrder
from driftcheck.releases.rendering import CrdSummary, Releases, RenderedPin, is_in_repository
from driftcheck.runtime.parallel import map_in_parallel
from driftcheck.values import Fields, canonical_json, text_at

T = TypeVar("T")


class Provider(NamedTuple):
    """A pin, with those of its CRDs that are in one API group."""

    pin: Pin
    crds: list[CrdSummary]


class ClusterView:
    """The releases of one commit of a repository. None is fetched or rendered until a question needs it."""

    def __init__(
        self, inventory: Inventory, releases: Releases, config: Config, earlier: "ClusterView | None" = None
    ) -> None:
        """`earlier` is the view of the base, if this is the head of a change."""
        self.inventory, self.order = inventory, DeployOrder(inventory)
        self._releases, self._earlier, self._runtime = releases, earlier, inventory.applied.runtime
        self._config = config
        self.unreachable: dict[Pin, str] = {}
        """The pins that a search for providers could not look into, each with the reason."""
        self._unsearched: set[tuple[str, Pin]] = set()

    @cached_property
    def pins(self) -> list[Pin]:
        """All the pins that something may deploy, and that the config does not skip."""
        deployed = (pin for pin in self.inventory.pins() if pin.unit.applier is not Applier.NOTHING)
        return [pin for pin in deployed if not self._config.find_skip(pin.name)]

    def find_providers(self, group: str) -> list[Provider]:
        """Return the pins, in any cluster, that install CRDs of an API group.

        Every chart is fetched for this, but only those that can have such a CRD are rendered.
        """

        def read(pin: Pin) -> Provider:
            try:
                may_define = self._releases.may_define(pin, group)
                crds = self._releases.list_crds(self._make_renderable(pin)) if may_define else []
            except CheckError as error:
                self.unreachable[pin], crds = pin.unresolved or str(error), []
                self._unsearched.add((group, pin))
            return Provider(pin, [crd for crd in crds if crd.group == group])

        def search() -> list[Provider]:
            return [provider for provider in self._map(read, self.pins) if provider.crds]

        return self._runtime.memo.once(("providers", id(self), group), search)

    def list_unsearched(self, group: str) -> list[Pin]:
        """Return the pins that may install CRDs of an API group, and that could not be fetched or rendered."""
        self.find_providers(group)
        return [pin for pin in self.pins if (group, pin) in self._unsearched]

    def render(self, provider: Pin) -> RenderedPin:
        """Return the render in which a provider's CRDs were found."""
        return self._releases.render(self._make_renderable(provider))

    def with_cluster_apis(self, pin: Pin) -> Pin:
        """Return a pin as its deployer renders it: with the APIs that it asks about and that other pins install.

        The other pins are searched only if the answer changes the chart's CRDs or custom objects.
        """
        asked = self._releases.list_asked_apis(pin)
        with suppress(CheckError):
            own = {crd.group for crd in self._releases.list_crds(pin)} if asked else set()
            asked = [api for api in asked if api.partition("/")[0] not in own]
            if not asked or self._render_alike(pin, _add_apis(pin, asked)):
                return pin
        return self._add_served_apis(pin, asked)

    def list_objects(self, pin: Pin, *, is_search_cheap: bool = False) -> list[Resource]:
        """Return the custom objects that a pin's release applies, placed at the pin.

        `is_search_cheap` says that all charts are fetched anyway, which spares the trial render.
        """
        ready = pin_sources.with_schema_validation(pin, is_upgrade=True)
        if is_search_cheap:
            ready = self._add_served_apis(ready, self._releases.list_asked_apis(ready))
        else:
            ready = self.with_cluster_apis(ready)
        return self.place_objects(ready)

    def place_objects(self, pin: Pin) -> list[Resource]:
        """Return the custom objects of a pin that has its cluster's APIs already. Helm's tests are left out."""
        bodies = self._releases.list_custom_objects(pin)
        return [self._place_object(pin, body) for body in bodies if not _find_hook(body).startswith("test")]

    def confirm_rivals(self, pin: Pin, groups: Collection[str]) -> None:
        """Render the other pins of a pin's chart, to see whether the objects beside them meet CRDs of their own."""

        def has_own_crds(other: Pin) -> bool:
            try:
                return any(crd.group in groups for crd in self._releases.list_crds(self._make_renderable(other)))
            except CheckError:
                return other.address_without_version == pin.address_without_version

        self.inventory.clusters.confirm_rivals(pin, has_own_crds)

    def gather_objects(self, pin: Pin, groups: Collection[str], others: Iterable[Pin] | None) -> ResourceSet:
        """Return the objects of these API groups that other releases make in a pin's cluster.

        Without `others`, every release of the cluster is rendered, and one that cannot be is listed as not checked.
        """
        candidates = self.pins if others is None else others
        near = [other for other in candidates if other != pin and self.inventory.clusters.serves(pin, other.home)]

        def read(other: Pin) -> ResourceSet:
            try:
                objects = self.list_objects(other, is_search_cheap=others is None)
            except CheckError as error:
                is_gap = others is None and self._may_make(other, groups)
                return ResourceSet((), (report_unseen(other, other.unresolved or str(error)),) if is_gap else ())
            unknown = self._list_unknown_values(other, groups) if others is None else []
            gaps = (report_unseen(other, f"{gap}.") for gap in unknown)
            return ResourceSet(tuple(each for each in objects if each.group in groups), tuple(gaps))

        found = self._map(read, near)
        resources = tuple(resource for each in found for resource in each.resources)
        return ResourceSet(resources, tuple(dict.fromkeys(gap for each in found for gap in each.unchecked)))

    def _list_unknown_values(self, pin: Pin, groups: Collection[str]) -> list[str]:
        """Say which of a release's unknown values may bear on objects of these API groups."""
        has_any = (pin.release.gaps or pin.release.unknown_keys) and not is_in_repository(pin)
        if not (has_any and self._may_make(pin, groups)):
            return []
        return self._releases.list_unknown_values(pin)

    def _may_make(self, pin: Pin, groups: Collection[str]) -> bool:
        """Return whether a release that could not be rendered may have objects of these API groups."""
        try:
            return any(self._releases.mentions(pin, group) for group in groups)
        except CheckError:
            return True

    def _make_renderable(self, pin: Pin) -> Pin:
        """Return a provider as it is rendered for its CRDs. One that needs other APIs is told that it has them."""
        pin = pin_sources.with_schema_validation(pin, is_upgrade=True)
        try:
            self._releases.render(pin)
        except CheckError:
            return _add_apis(pin, self._releases.list_asked_apis(pin))
        return pin

    def _render_alike(self, first: Pin, second: Pin) -> bool:
        """Tell whether two pins have the same CRDs and custom objects. Equal renders need not be parsed for that."""
        releases = self._releases
        outputs = [output and output() for output in (releases.render(pin).side.output for pin in (first, second))]
        readers = releases.list_crds, releases.list_custom_objects
        return outputs[0] == outputs[1] or all(read(first) == read(second) for read in readers)

    def _add_served_apis(self, pin: Pin, asked: Iterable[str]) -> Pin:
        """Give a pin the APIs of the groups that it asks about, as the cluster serves them when its turn comes."""
        served: set[str] = set()
        for group in {api.partition("/")[0] for api in asked}:
            providers = self._find_providers_for(pin, group)
            waiting = [each for each in providers if self.order.waits_for(each.pin, pin)]
            ready = [each for each in providers if each not in waiting]
            if waiting and self._earlier:
                ready += self._earlier._find_providers_for(pin, group)
            served.update(api for provider in ready for crd in provider.crds for api in crd.apis)
        return _add_apis(pin, sorted(served))

    def _find_providers_for(self, pin: Pin, group: str) -> list[Provider]:
        """Return the other pins that install CRDs of an API group in a pin's cluster."""
        others = (each for each in self.find_providers(group) if (each.pin.name, each.pin.home) != (pin.name, pin.home))
        return [each for each in others if self.inventory.clusters.serves(each.pin, pin.home)]

    def _place_object(self, pin: Pin, body: Fields) -> Resource:
        """Make one of the user's objects of what a pin rendered. What only the cluster fills in is unknown."""

        def mask(text: str) -> str:
            may_hold_variable = "${" in text and self.inventory.applied.may_substitute()
            is_unknown = "ENC[" in text or STAND_IN in text or may_hold_variable
            return UnknownValue(text) if is_unknown else text

        resource = Resource(Document(map_strings(body, mask), pin.location.file, pin.location.line or 0))
        if pin.release.namespace and not resource.namespace:
            resource = with_namespace(resource, pin.release.namespace)
        return mark_from_pin(resource, pin)

    def _map(self, job: Callable[[Pin], T], pins: Sequence[Pin]) -> list[T]:
        return map_in_parallel(job, pins, self._runtime.progress)


def report_unseen(pin: Pin, why: str) -> Unchecked:
    """Make the gap for a pin that could not be resolved, fetched or rendered, and that is not itself under review."""
    advice = "--stored kube: reads its objects from the cluster."
    return Unchecked("pin", "", f"{pin.name} ({pin.location.file}:{pin.location.line}), another pin: {why} {advice}")


def describe_content(resource: Resource) -> str:
    """Describe an object without its labels and annotations, which every bump changes and no CRD judges."""
    return canonical_json(resource.body | {"metadata": resource.label})


def _add_apis(pin: Pin, apis: Iterable[str]) -> Pin:
    return replace(pin, release=replace(pin.release, api_versions=(*pin.release.api_versions, *apis)))


def _find_hook(body: Fields) -> str:
    return text_at(body, "metadata", "annotations", HOOK)
