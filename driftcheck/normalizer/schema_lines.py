"""Find a line in a CRD's text, outlining only those blocks of its schemas that lie on the way."""

import re
from functools import lru_cache

from driftcheck.model import Steps
from driftcheck.normalizer.documents import Chunk
from driftcheck.normalizer.outline import Span, parse_outline

BlankedBlocks = dict[int, str]
"""The text of each block that was blanked, by the line of its key."""

_BLOCK = re.compile(r"\n( ++)(?:openAPIV3Schema|properties):\n(?P<block>(?>\1 .*+\n| *+(?:#.*+)?\n)++)")
_WORTH_BLANKING = 1000
_MOST_LEVELS = 12
"""Every level of blocks within blocks searches its text again."""


def blank_blocks(text: str) -> tuple[str, BlankedBlocks]:
    """Blank the lines of each large schema or `properties` block. They are nearly all of a CRD."""
    kept: list[str] = []
    blocks: BlankedBlocks = {}
    kept_to, line = 0, 0
    for found in _BLOCK.finditer(text):
        block = found["block"]
        if len(block) > _WORTH_BLANKING:
            before, height = text[kept_to : found.start("block")], block.count("\n")
            line += before.count("\n")
            blocks[line - 1] = block
            kept += before, "\n" * height
            kept_to, line = found.end(), line + height
    return "".join((*kept, text[kept_to:])), blocks


def find_nearest_line(span: Span, keys: Steps, blocks: BlankedBlocks, level: int = 0) -> int:
    """Return the line of the entry at these keys or, where it is missing, that of the closest parent."""
    span, keys = span.follow(keys)
    if keys and not span.children and span.line in blocks:
        inner, inner_blocks = _outline_block(blocks[span.line], is_whole=level >= _MOST_LEVELS)
        if inner and keys[0] in inner.children:
            return span.line + 1 + find_nearest_line(inner, keys, inner_blocks, level + 1)
    return span.line


@lru_cache(maxsize=256)
def _outline_block(text: str, *, is_whole: bool) -> tuple[Span | None, BlankedBlocks]:
    """Outline a block without those inside it, unless blanking them would cut a quoted text in two."""
    if not is_whole:
        blanked, blocks = blank_blocks(text)
        if outline := parse_outline(Chunk(blanked, 0)):
            return outline, blocks
    return parse_outline(Chunk(text, 0)), {}
