"""Fetch and render one pin, and say which CRDs and custom objects that release has. Each is done once in a run."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, TypeVar

from driftcheck.config.target import ChartValues, Target
from driftcheck.engine.options import CheckOptions
from driftcheck.errors import CheckError
from driftcheck.fetcher.content import FetchedContent
from driftcheck.fetcher.local import InMemorySource
from driftcheck.helm.render import FLAG_ADVICE
from driftcheck.inputs import fetch
from driftcheck.inputs.load import read_crd_set
from driftcheck.inputs.request import InstallRequest
from driftcheck.manifests.api_groups import is_custom_group
from driftcheck.manifests.checkout import Checkout
from driftcheck.manifests.stand_ins import describe_unknown_values, render_with_stand_ins
from driftcheck.manifests.texts import CRD_KIND, has_crds, is_named_as_data, is_not_crd
from driftcheck.manifests.units import Pin, UnitForm
from driftcheck.model import Command
from driftcheck.normalizer.definition import Crd
from driftcheck.normalizer.documents import DocumentReader, ParseCache, find_kinds
from driftcheck.releases import pin_sources
from driftcheck.runtime.cache import code_version, digest
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.failure import error_text
from driftcheck.values import Fields, decode, maps_at, text_at

T = TypeVar("T")

_QUOTED_API = re.compile(r'["`](([a-z0-9-]{1,63}(?:\.[a-z0-9-]{1,63}){1,9})/v\d\w*(?:/\w+)?)["`]')
_PACKED = (".gz", ".tgz", ".bz2", ".xz", ".zip")


class CrdSummary(NamedTuple):
    """What the rest of a cluster needs to know of one of a release's CRDs."""

    name: str
    group: str
    kind: str
    served_versions: list[str]
    placement: str | None
    file: str

    @property
    def apis(self) -> list[str]:
        """What Helm's `.Capabilities.APIVersions` has for it."""
        return [f"{self.group}/{version}{kind}" for version in self.served_versions for kind in ("", f"/{self.kind}")]


class RenderedPin(NamedTuple):
    """A pin that was fetched and, if it is a chart, rendered."""

    side: fetch.FetchedSide
    values: ChartValues


class Releases:
    """Fetches and renders pins. Every method raises CheckError for a pin that is out of reach."""

    def __init__(self, runtime: Runtime, options: CheckOptions, checkout: Checkout) -> None:
        self._runtime, self._options, self._checkout = runtime, options, checkout
        self._parsed = ParseCache()
        """A chart that is pinned for many clusters has the same CRDs in each of its renders."""

    def build_request(self, pin: Pin) -> InstallRequest:
        """Return the request for a first install of a pin, without its values and objects."""
        environment = self._checkout.find_environment(pin.home)
        target = Target(
            pin.source or InMemorySource(pin.address or pin.name),
            name=pin.name,
            deployer=pin.deployer,
            deploy_options=pin.release.options,
            namespace=pin.release.namespace or None,
            release_name=pin.release.name or None,
            kube_version=self._options.kube_version or (environment.kube_version if environment else "") or None,
            api_versions=(*pin.release.api_versions, *self._options.api_versions),
            anchor=self._checkout.with_local_path(pin.location),
        )
        return InstallRequest(target, Command.GITOPS, prove=self._options.prove, may_lack_crds=True)

    def render(self, pin: Pin) -> RenderedPin:
        """Fetch and render a pin's chart."""
        return self._once(("release", pin), lambda: self._render(pin))

    def list_crds(self, pin: Pin) -> list[CrdSummary]:
        """Return the CRDs that a pin installs."""

        def read() -> list[CrdSummary]:
            side = self.render(pin).side
            found = self._remember("crds", side.key, lambda: list(map(_summarize, read_crds(side, self._parsed))))
            return [CrdSummary(*each) for each in found]

        return self._once(("release's crds", pin), read)

    def list_custom_objects(self, pin: Pin) -> list[Fields]:
        """Return the custom objects that a pin makes. Those in the repository's own files are its unit's to build."""
        if is_in_repository(pin):
            return []
        side = self.render(pin).side
        key = ("release's objects", pin)
        return self._once(key, lambda: self._remember("objects", side.key, lambda: _read_custom_objects(side)))

    def list_crd_files(self, pin: Pin) -> dict[str, str]:
        """Return the digest of each of a pin's files that may hold CRDs, by name. Nothing is rendered for this."""

        def read(content: FetchedContent) -> dict[str, str]:
            files = content.unpacked_files().items()
            return {name: digest(data) for name, data in files if name.endswith(_PACKED) or has_crds(data)}

        return self._inspect(pin, "crd files", read)

    def holds_crds(self, pin: Pin) -> bool:
        """Return whether a pin's files plainly have a CRD, whether or not its values switch that on."""

        def read(content: FetchedContent) -> bool:
            files = content.unpacked_files().items()
            return any(CRD_KIND in find_kinds(decode(data)) for name, data in files if is_named_as_data(name))

        return self._inspect(pin, "holds crds", read)

    def list_unknown_values(self, pin: Pin) -> list[str]:
        """Say which of a pin's values that are not in the repository may bear on its custom objects."""
        question = f"unknown values {pin.release.gaps} {pin.release.unknown_keys}"
        return self._inspect(
            pin, question, lambda content: describe_unknown_values(pin.release, content.unpacked_files)
        )

    def mentions(self, pin: Pin, word: str) -> bool:
        """Return whether any of a pin's files or values has this word, or is packed and may. Nothing is rendered."""

        def read(content: FetchedContent) -> bool:
            files = content.unpacked_files()
            return any(name.endswith(_PACKED) or word in decode(data) for name, data in files.items())

        return word in join_values(pin) or self._inspect(pin, f"mentions {word}", read)

    def may_define(self, pin: Pin, group: str) -> bool:
        """Return whether a pin can have a CRD of this API group. Nothing is rendered for this."""
        return bool(self.list_crd_files(pin) or CRD_KIND in join_values(pin)) and self.mentions(pin, group)

    def list_asked_apis(self, pin: Pin) -> list[str]:
        """Return the custom APIs that a chart may ask its cluster about. Nothing is rendered for this."""

        def read(content: FetchedContent) -> list[str]:
            files = content.unpacked_files() if content.read_chart else {}
            texts = [decode(data) for name, data in files.items() if "templates/" in name]
            if not any("APIVersions" in text for text in texts):
                return []
            return sorted({api for text in texts for api, group in _QUOTED_API.findall(text) if is_custom_group(group)})

        return self._inspect(pin, "asked apis", read)

    def _render(self, pin: Pin) -> RenderedPin:
        if pin.source is None or pin.obstacle:
            raise _explain_unresolved(pin)
        source = pin_sources.resolve_tag(self._runtime, pin.source, pin.tag_filter)
        values = replace(pin_sources.resolve_values(self._runtime, source, pin.release), is_from_pin=True)
        # This comes first, so that only a render is tried again with stand-ins.
        content = source.fetch(self._runtime) if pin.release.gaps or pin.release.unknown_keys else None

        def render(given: ChartValues) -> RenderedPin:
            side = fetch.fetch_side(self._runtime, self.build_request(pin), source, values=given)
            if side.output:
                with source.named_in_errors():
                    side.output()
            return RenderedPin(side, given)

        return render_with_stand_ins(pin.release, values, content.unpacked_files, render) if content else render(values)

    def _inspect(self, pin: Pin, question: str, read: Callable[[FetchedContent], T]) -> T:
        """Answer a question about a pin's files, from the cache if it was asked of the same files before."""
        if (source := pin.source) is None:
            raise _explain_unresolved(pin)
        content = self._once(
            ("pin's files", source, pin.tag_filter),
            lambda: pin_sources.resolve_tag(self._runtime, source, pin.tag_filter).fetch(self._runtime),
        )
        return self._once((question, content.key), lambda: self._remember(question, content.key, lambda: read(content)))

    def _remember(self, question: str, key: object, compute: Callable[[], T]) -> T:
        answer: T = self._runtime.cache.get_or_compute([question, code_version(), key], compute)
        return answer

    def _once(self, key: tuple[object, ...], compute: Callable[[], T]) -> T:
        try:
            return self._runtime.memo.once(key, compute)
        except CheckError as error:
            raise CheckError(error_text(error).removesuffix(FLAG_ADVICE)) from None


def is_in_repository(pin: Pin) -> bool:
    """Return whether a pin is the repository's own chart or files of CRDs, and not an archive that it holds."""
    is_own_chart = pin.unit.form is UnitForm.CHART and pin.address == str(InMemorySource(pin.unit.path or "."))
    return isinstance(pin.source, InMemorySource) and (is_own_chart or "Chart.yaml" not in pin.source.files)


def join_values(pin: Pin) -> str:
    """Return all the values that the repository gives a pin, as one text to search in."""
    values = pin.release.values
    return "\n".join((*(decode(file) for file in values.files if isinstance(file, bytes)), *values.set))


def _explain_unresolved(pin: Pin) -> CheckError:
    return CheckError(f"{pin.name} ({pin.location.file}:{pin.location.line}): {pin.unresolved or pin.obstacle}")


def read_crds(side: fetch.FetchedSide | None, parsed: ParseCache | None = None) -> list[Crd]:
    """Return the CRDs of one side of a pin's check. A pin may have none, and a check may lack that side."""
    return read_crd_set(side, parsed, may_be_empty=True).crds if side else []


def _summarize(crd: Crd) -> CrdSummary:
    versions = maps_at(crd.document.body, "spec", "versions")
    served = [text_at(version, "name") for version in versions if version.get("served") is True]
    return CrdSummary(crd.name, crd.group, str(crd.kind), served, crd.placement, crd.document.file)


def _read_custom_objects(side: fetch.FetchedSide) -> list[Fields]:
    if side.output:
        files = {f"The render of {side.source}": side.output()}
    else:
        files = {name: data for name, data in side.content.unpacked_files().items() if is_named_as_data(name)}
    reader = DocumentReader()
    bodies = (document.body for name, data in files.items() for document in reader.file(name, data, is_not_crd))
    return [body for body in bodies if is_custom_group(text_at(body, "apiVersion").rpartition("/")[0])]
