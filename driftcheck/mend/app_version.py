"""Chart.yaml with another appVersion."""

import re

from driftcheck.crd import scalars
from driftcheck.crd.documents import split
from driftcheck.crd.outline import outline
from driftcheck.mend.text import Edit, Text, UnsafeError


def with_app_version(data: bytes, version: str) -> bytes:
    """Quoted as it was, or where helm would read a number. The rest of the line stays."""
    text = Text("Chart.yaml", data, is_template=False)
    tops = (outline(chunk) for chunk in split("\n".join(line.removesuffix("\r") for line in text.lines)))
    top = next(filter(None, tops), None)
    span = top and top.children.get("appVersion")
    quote = (span and span.style) or ("" if scalars.resolve(version) == version else '"')
    if not top or not top.is_block or (span and (span.last_line > span.line or span.anchor or quote in ("|", ">"))):
        raise UnsafeError(f"its appVersion at {text.at(span.line if span else 0)} is not a plain line. Set it by hand")
    if span is None:
        at = text.stop(top.children.get("version", top))
        return text.data(
            text.edited([Edit(at, at, text.ended([f"{' ' * top.column}appVersion: {quote}{version}{quote}"]))])
        )
    line = text.lines[span.line]
    key = re.sub(r":(\s*).*", lambda colon: ":" + (colon[1] or " "), line[: span.end_column], count=1)
    changed = f"{key}{quote}{version}{quote}{line[span.end_column :]}"
    return text.data(text.edited([Edit(span.line, span.line + 1, [changed])]))
