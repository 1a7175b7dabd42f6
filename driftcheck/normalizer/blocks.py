"""Parse a CRD's YAML so that a schema which is written twice, on one side or on both, is parsed only once.

A large `spec`, and each large `properties` block in it, is cut out, parsed or found among those seen, and put back by
an alias.
"""

import hashlib
import re

from driftcheck.normalizer import yaml_values
from driftcheck.normalizer.yaml_values import OTHER_LINE_ENDS, ParsedYaml, YamlError

Blocks = dict[bytes, ParsedYaml]
"""The blocks parsed so far, by the digest of their text."""

_WORTH_SHARING = 1000
_MOST_LEVELS = 7
"""Every level of blocks within blocks searches its text again."""
_OPENING = re.compile(r"\n(?:spec|( ++)properties):\n")


def parse(text: str, most_nodes: int, seen: Blocks) -> ParsedYaml:
    """Parse one document as `yaml_values.parse` does, reusing the blocks in `seen`. Equal blocks may be one object."""
    if len(text) > _WORTH_SHARING and "openAPIV3Schema" in text and not any(end in text for end in OTHER_LINE_ENDS):
        try:
            if parsed := _parse_in_parts(text, most_nodes, seen, 0):
                return parsed
        except YamlError as error:
            # Any other fault is met again below, where its line is right.
            if str(error) == yaml_values.TOO_MANY:
                raise
    return yaml_values.parse(text, most_nodes)


def _parse_in_parts(text: str, most_nodes: int, seen: Blocks, level: int) -> ParsedYaml | None:
    """Parse the large blocks apart from the rest. Return None if that might read differently than the whole."""
    kept: list[str] = []
    cut_out: dict[str, ParsedYaml] = {}
    kept_to, searched_to, nodes_left = 0, 1, most_nodes  # A block's text starts with its own opening.
    while level < _MOST_LEVELS and (opening := _OPENING.search(text, searched_to)):
        following = re.compile(rf"\n(?!{opening[1] or ''} | *\n)").search(text, opening.end() - 1)
        searched_to = following.start() if following else len(text)
        if searched_to - opening.start() < _WORTH_SHARING:
            continue
        block = _parse_block(text[opening.start() : searched_to + 1], nodes_left, seen, level + 1)
        if block is None:
            return None
        alias = f"driftcheck-{len(cut_out)}"
        cut_out[alias] = block
        kept += text[kept_to : opening.end() - 1], f" *{alias}"
        kept_to, nodes_left = searched_to, nodes_left - block.nodes
    parsed = yaml_values.parse("".join((*kept, text[kept_to:])), most_nodes, given=cut_out)
    # An alias that is left over stood in a long text. Anchors and repeated keys need the whole.
    needs_whole = parsed.has_anchors or parsed.duplicate_keys or parsed.ignored_from is not None
    return None if cut_out or needs_whole else parsed


def _parse_block(text: str, most_nodes: int, seen: Blocks, level: int) -> ParsedYaml | None:
    """Return the mapping in a text that holds one entry, from `seen` if it is there, or else None."""
    key = hashlib.sha256(text.encode()).digest()
    if key not in seen:
        entry = _parse_in_parts(text, most_nodes, seen, level)
        if entry is None:
            return None
        (mapping,) = entry.value.values()
        if not isinstance(mapping, dict):
            return None
        seen[key] = entry._replace(value=mapping, nodes=entry.nodes - 2, height=entry.height - 1)
    return seen[key]
