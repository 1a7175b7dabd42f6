"""A file for a CRD that the chart lacks, made like those that it has."""

import re

from driftcheck.crd.definition import KEEP, Crd
from driftcheck.mend.emit import to_lines
from driftcheck.values import decode

_GUARDED = re.compile(r"\s*(\{\{-?\s*if\b[^$\n]*?\}\})[ \t]*\n.*\{\{-?\s*end\s*-?\}\}\s*", re.S)


def new_file(wanted: Crd, sibling: Crd, sibling_text: bytes) -> bytes:
    """Under the condition that guards the sibling, and kept on uninstall if the sibling is."""
    is_template = sibling.placement != "crds"
    annotations = wanted.annotations | {key: value for key, value in sibling.annotations.items() if key == KEEP}
    metadata = {"name": wanted.name, "labels": wanted.written_metadata("labels"), "annotations": annotations}
    body = {key: wanted.document.body.get(key) for key in ("apiVersion", "kind")}
    body |= {"metadata": {key: value for key, value in metadata.items() if value}, "spec": wanted.document.body["spec"]}
    lines = to_lines(body, is_template=is_template)
    if is_template and (guard := _GUARDED.fullmatch(decode(sibling_text))):
        lines = [guard[1], *lines, "{{- end }}"]
    return "".join(line + "\n" for line in lines).encode()
