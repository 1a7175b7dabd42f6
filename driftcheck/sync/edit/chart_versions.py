"""Set the version or the appVersion in a Chart.yaml."""

import re

from driftcheck.normalizer import scalars
from driftcheck.normalizer.documents import split_documents
from driftcheck.normalizer.outline import parse_outline
from driftcheck.sync.edit.text import ChartText, LineEdit, UnsafeEditError


def set_version(data: bytes, field: str, version: str) -> bytes:
    """Return Chart.yaml with another value for `field`, which is version or appVersion. The rest of the line stays.

    The version is quoted if the old one was, or if helm would otherwise read a number.
    """
    text = ChartText("Chart.yaml", data, is_template=False)
    top = next(filter(None, map(parse_outline, split_documents(text.plain))), None)
    span = top and top.children.get(field)
    quote = (span and span.style) or ("" if scalars.resolve(version) == version else '"')
    if not top or not top.is_block or (span and (span.last_line > span.line or span.anchor or quote in ("|", ">"))):
        raise UnsafeEditError(
            f"its {field} at {text.file_line(span.line if span else 0)} is not a plain line. Set it by hand"
        )
    if span is None:
        at = text.end_of(top.children.get("version", top))
        added = text.with_endings([f"{' ' * top.column}{field}: {quote}{version}{quote}"])
        return text.to_bytes(text.apply_edits([LineEdit(at, at, added)]))
    line = text.lines[span.line]
    key = re.sub(r":(\s*).*", lambda colon: ":" + (colon[1] or " "), line[: span.end_column], count=1)
    changed = f"{key}{quote}{version}{quote}{line[span.end_column :]}"
    return text.to_bytes(text.apply_edits([LineEdit(span.line, span.line + 1, [changed])]))
