"""Finds the copies of a chart's CRDs that its render left out, such as a second set behind a switch."""

import re
from collections import Counter
from collections.abc import Iterator

from driftcheck.inputs.locate import Locator
from driftcheck.normalizer.definition import CrdSet
from driftcheck.runtime.files import Files

_CRD_KIND = re.compile(rb"""kind["']? *: *["']?CustomResourceDefinition""")
_PACKED_CRDS = re.compile(r"crd[^/]*\.(bz2|gz|tgz|xz|tar|zip)$", re.I)
_FOR_PEOPLE = re.compile(r"\.(md|gotmpl|txt)$|(^|/)(tests?|ci|docs?|examples?)/")


def list_unrendered_copies(files: Files, rendered: CrdSet, locator: Locator) -> list[str]:
    """List the chart's files that hold another copy of a rendered CRD.

    A copy in a file that was rendered, such as one under an `else`, is given as `FILE:LINE`.
    """
    if rendered.rendering is None:
        return []
    taken = Counter(crd.document.file for crd in rendered.crds)
    packed = [name for name in files if name not in taken and _PACKED_CRDS.search(name)]
    # Only a file that writes out more CRDs than were rendered from it is worth parsing.
    suspects = [
        name
        for name, data in files.items()
        if not _FOR_PEOPLE.search(name)
        and data.count(b"CustomResourceDefinition") > taken[name]
        and len(_CRD_KIND.findall(data)) > taken[name]
    ]
    return [*(copy for name in suspects for copy in _find_copies_in(name, rendered, locator)), *packed]


def _find_copies_in(file: str, rendered: CrdSet, locator: Locator) -> Iterator[str]:
    """Yield the places in a file that define a rendered CRD and were not rendered themselves."""
    unused: set[int] = set()
    is_rendered = False
    for name, copies in rendered.placements.items():
        lines = locator.list_definition_lines(file, name)
        if lines:
            used = {span.line for crd in copies for source, span in locator.find_sources(crd) if source == file}
            is_rendered = is_rendered or bool(used)
            unused.update(line for line in lines if line not in used)
    if unused and not is_rendered:
        yield file
    else:
        yield from (f"{file}:{line + 1}" for line in sorted(unused))
