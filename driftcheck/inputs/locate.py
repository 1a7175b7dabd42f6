"""Finds the file and line that a violation is about."""

from functools import cached_property

from driftcheck.fetcher.content import FetchedContent
from driftcheck.model import Location
from driftcheck.normalizer.definition import Crd
from driftcheck.normalizer.outline import CrdOutlines, Span
from driftcheck.normalizer.resource import Origin, Resource
from driftcheck.rules.rule import Violation
from driftcheck.runtime.files import Files
from driftcheck.values import decode


class Locator:
    """Finds lines in one side's files. Each file is read on first use, and then kept."""

    def __init__(self, content: FetchedContent) -> None:
        self._content = content
        self._definitions: dict[tuple[Crd, bool], tuple[str, Span] | None] = {}
        self._texts: dict[tuple[str, bool, bool], CrdOutlines] = {}

    @cached_property
    def _files(self) -> Files:
        return self._content.unpacked_files()

    def locate_in_crd(self, crd: Crd | None, violation: Violation) -> Location | None:
        """Return the place in the CRD's text that is nearest to what the violation is about."""
        if crd is None or not self._content.is_traceable:
            return None
        if violation.severity == "info":
            return Location(crd.document.file)  # Hidden findings are not worth the search for a line.
        keys = crd.document_keys(violation.version, violation.steps, violation.keys)
        found = self._find_definition(crd, with_schemas="openAPIV3Schema" in keys)
        if found is None:
            return Location(crd.document.file)
        file, place = found
        listed = place.find(("spec", "versions"))
        if keys[:2] == ("spec", "versions") and len(keys) > 2 and listed:
            # A template may leave versions out, so they are matched by name.
            index = next(
                (index for index, item in listed.children.items() if item.text_at("name") == violation.version), keys[2]
            )
            keys = (*keys[:2], index, *keys[3:])
        return Location(file, place.nearest(keys).line + 1)

    def _find_definition(self, crd: Crd, *, with_schemas: bool) -> tuple[str, Span] | None:
        """Return the file and span whose text defines the CRD. A template may only pull it in from another file."""
        if (crd, with_schemas) not in self._definitions:
            self._definitions[crd, with_schemas] = self._search_files(crd, with_schemas=with_schemas)
        return self._definitions[crd, with_schemas]

    def read_ahead(self, name: str) -> bool:
        """Outline the template that seems to define this CRD, before a line of it is needed.

        Tell whether there is one.
        """
        line = f"name: {name}".encode()
        templates = (file for file, data in self._files.items() if file.startswith("templates/") and line in data)
        return any(self._outline_file(file, is_template=True).spans(name) for file in templates)

    def locate_in_object(self, resource: Resource, violation: Violation) -> Location | None:
        """Return the place in a user's manifest that the violation is about."""
        return None if resource.origin is Origin.CLUSTER else resource.location_of(violation.keys)

    def _outline_file(self, file: str, *, is_template: bool, with_schemas: bool = True) -> CrdOutlines:
        key = file, is_template, with_schemas
        if key not in self._texts:
            self._texts[key] = CrdOutlines(
                decode(self._files[file]), is_template=is_template, with_schemas=with_schemas
            )
        return self._texts[key]

    def _search_files(self, crd: Crd, *, with_schemas: bool) -> tuple[str, Span] | None:
        """Look for the CRD's text in its own file, and then in those that a template could include."""
        own, is_template = crd.document.file, crd.placement in ("templates", "hook")
        plural = crd.name.partition(".")[0].encode()
        others = [
            name
            for name, data in self._files.items()
            if is_template and name != own and plural in data and b"openAPIV3Schema" in data
        ]
        # An aliased subchart is rendered under another name than its directory has.
        others.sort(key=lambda name: not name.endswith("/" + own.rpartition("/")[2]))
        for name in [own, *others] if own in self._files else others:
            for place in self._outline_file(name, is_template=is_template, with_schemas=with_schemas).places(crd.name):
                if is_template or place.line >= crd.document.line:
                    return name, place
        return None
