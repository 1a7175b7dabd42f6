"""Finds the file and line that a violation is about."""

from functools import cached_property
from typing import NamedTuple

from driftcheck.errors import CheckError
from driftcheck.fetcher.content import FetchedContent
from driftcheck.helm.included_files import match_rendered_name, rank_included_files
from driftcheck.model import Location
from driftcheck.normalizer.collect import read_crd_documents
from driftcheck.normalizer.definition import Crd, is_crd
from driftcheck.normalizer.documents import DocumentReader
from driftcheck.normalizer.outline import CrdOutlines, Span, mask_actions
from driftcheck.normalizer.resource import Origin, Resource
from driftcheck.normalizer.schema_lines import BlankedBlocks, blank_blocks, find_nearest_line
from driftcheck.rules.rule import Violation
from driftcheck.runtime.files import Files
from driftcheck.values import decode

WrittenPlace = tuple[str, Span]
"""A file, and the span in it that defines a CRD."""


class _FileOutline(NamedTuple):
    """The outlines of a file's CRDs, and the text of the schemas that they leave out."""

    crds: CrdOutlines
    blocks: BlankedBlocks


class Locator:
    """Finds lines in one side's files. Each file is read on first use, and then kept."""

    def __init__(self, content: FetchedContent) -> None:
        self._content = content
        self._definitions: dict[Crd, list[WrittenPlace]] = {}
        self._parsed: dict[str, list[Crd]] = {}
        self._outlines: dict[tuple[str, bool], _FileOutline] = {}

    @cached_property
    def _files(self) -> Files:
        return self._content.unpacked_files()

    @cached_property
    def _including_files(self) -> set[str]:
        """The files that may pull in others with `.Files`."""
        return {name for name, data in self._files.items() if b".Files" in data}

    def locate_in_crd(self, crd: Crd | None, violation: Violation) -> Location | None:
        """Return the place in the CRD's text that is nearest to what the violation is about."""
        if crd is None or not self._content.is_traceable:
            return None
        if violation.severity == "info":
            return Location(crd.document.file)  # Hidden findings are not worth the search for a line.
        keys = crd.document_keys(violation.version, violation.steps, violation.keys)
        found = self.find_sources(crd)
        if not found:
            return Location(crd.document.file)
        file, place = found[0]
        listed = place.find(("spec", "versions"))
        if keys[:2] == ("spec", "versions") and len(keys) > 2 and listed:
            # A template may leave versions out, so they are matched by name.
            named = (index for index, item in listed.children.items() if item.text_at("name") == violation.version)
            index = next(named, keys[2])
            keys = (*keys[:2], index, *keys[3:])
        blocks = self._outline_file(file, is_template=self._is_template(crd)).blocks
        return Location(file, find_nearest_line(place, keys, blocks) + 1)

    def find_sources(self, crd: Crd) -> list[WrittenPlace]:
        """Return the place whose text defines the CRD, or several if nothing tells them apart.

        A template may only pull it in from another file.
        """
        if crd not in self._definitions:
            self._definitions[crd] = self._search_files(crd)
        return self._definitions[crd]

    def list_definition_lines(self, file: str, name: str) -> list[int]:
        """Return the line, from 0, of each place in a file that defines the named CRD for today's Kubernetes."""
        places = self._outline_file(file, is_template=True).crds.places(name)
        return [place.line for place in places if place.text_at("apiVersion") != "apiextensions.k8s.io/v1beta1"]

    def locate_in_object(self, resource: Resource, violation: Violation) -> Location | None:
        """Return the place in a user's manifest that the violation is about."""
        return None if resource.origin is Origin.CLUSTER else resource.location_of(violation.keys)

    def _outline_file(self, file: str, *, is_template: bool) -> _FileOutline:
        if (file, is_template) not in self._outlines:
            text = decode(self._files[file])
            blanked, blocks = blank_blocks(mask_actions(text) if is_template else text)
            self._outlines[file, is_template] = _FileOutline(CrdOutlines(blanked, is_template=False), blocks)
        return self._outlines[file, is_template]

    def _is_template(self, crd: Crd) -> bool:
        is_mounted_file = crd.placement == "job" and crd.document.file in self._including_files
        return crd.placement in ("templates", "hook") or is_mounted_file

    def _search_files(self, crd: Crd) -> list[WrittenPlace]:
        """Look for the CRD's text in its own file, and then in those that a template could include."""
        own, is_template = crd.document.file, self._is_template(crd)

        def list_places(names: list[str]) -> list[WrittenPlace]:
            outlines = {name: self._outline_file(name, is_template=is_template).crds for name in names}
            return [(name, place) for name in names for place in outlines[name].places(crd.name)]

        searched = match_rendered_name(self._files, own)
        found = list_places(searched)
        if not is_template:
            return [(name, place) for name, place in found if place.line >= crd.document.line][:1]
        if found and found[0][0] not in self._including_files:
            return self._keep_rendered(crd, found)
        plural = crd.name.partition(".")[0].encode()
        unsearched = (item for item in self._files.items() if item[0] not in searched)
        others = [name for name, data in unsearched if plural in data and b"openAPIV3Schema" in data]
        groups = (group for name in searched for group in rank_included_files(self._files, name, others))
        for group in groups:
            if found := found + list_places(group):
                break
        return self._keep_rendered(crd, found)

    def _keep_rendered(self, crd: Crd, places: list[WrittenPlace]) -> list[WrittenPlace]:
        """Of several places, as under `if` and `else`, keep those whose text has the rendered spec, if any has."""
        if len(places) < 2:
            return places
        matching = []
        for name in dict.fromkeys(name for name, _ in places):
            spans = [span for file, span in places if file == name]
            for written in self._parse_file(name):
                if written.name == crd.name and written.has_spec_of(crd):
                    matching += [(name, span) for span in spans if span.line >= written.document.line][:1]
        return matching or places

    def _parse_file(self, name: str) -> list[Crd]:
        """Parse the CRDs that are written in a file, without running its template actions."""
        if name not in self._parsed:
            text = mask_actions(decode(self._files[name])).encode()
            try:
                self._parsed[name] = list(map(Crd, filter(is_crd, read_crd_documents(DocumentReader(), name, text))))
            except CheckError:
                self._parsed[name] = []
        return self._parsed[name]
