"""Parse a source's text into the kind of source that it names."""

import os
import re

from driftcheck.errors import CheckError, did_you_mean
from driftcheck.fetcher.local import LocalPath, StandardInput
from driftcheck.fetcher.source import Source
from driftcheck.fetcher.source_classes import KINDS, load_source_class
from driftcheck.runtime.access import redact


def parse_source(text: str) -> Source:
    """Parse a source's text. Text without a known prefix is a local path, and `-` is standard input."""
    text = text.strip()
    if not text or not text.isprintable():
        raise CheckError(
            f"{redact(text)!r} is not a source. Give a path, a URL, or a source such as github:OWNER/REPO."
        )
    word, colon, rest = re.sub(r"^(?i:helm):(?=oci://)", "", text).partition(":")
    if colon and word.lower() in KINDS:
        kind = load_source_class(word.lower())
        return kind.parse(f"{word.lower()}:{rest}".removeprefix(kind.prefix))
    if colon and re.fullmatch(r"[A-Za-z]{2,}", word) and not os.path.exists(text):
        raise CheckError(
            f"{redact(text)} is of no known kind of source.{did_you_mean(word, KINDS)} The kinds are "
            f"{', '.join(KINDS)}."
        )
    return StandardInput.parse(text) if text.partition("#")[0] == "-" else LocalPath.parse(text)
