"""Parse a CRD's YAML so that a schema which both sides write alike is parsed only once.

Each schema's outermost `properties` block is cut out, parsed or found among those seen, and put back by an alias.
"""

import hashlib
import re

from driftcheck.normalizer import yaml_values
from driftcheck.normalizer.yaml_values import ParsedYaml, YamlError

Blocks = dict[bytes, ParsedYaml]
"""The blocks parsed so far, by the digest of their text."""

_WORTH_SHARING = 2000
_OPENING = re.compile(r"\n( +)properties:\n")
_OTHER_LINE_ENDS = "\r\x85\u2028\u2029"


def parse(text: str, most_nodes: int, seen: Blocks) -> ParsedYaml:
    """Parse one document as `yaml_values.parse` does, reusing the blocks in `seen`. Equal blocks may be one object."""
    if len(text) > _WORTH_SHARING and not any(end in text for end in _OTHER_LINE_ENDS):
        try:
            if parsed := _parse_in_parts(text, most_nodes, seen):
                return parsed
        except YamlError as error:
            # Any other fault is met again below, where its line is right.
            if str(error) == yaml_values.TOO_MANY:
                raise
    return yaml_values.parse(text, most_nodes)


def _parse_in_parts(text: str, most_nodes: int, seen: Blocks) -> ParsedYaml | None:
    """Parse the `properties` blocks apart from the rest. Return None if that might read differently than the whole."""
    kept: list[str] = []
    cut_out: dict[str, ParsedYaml] = {}
    position, nodes_left = 0, most_nodes
    while opening := _OPENING.search(text, position):
        indent = opening[1]
        following = re.compile(rf"\n(?!{indent} | *\n)").search(text, opening.end() - 1)
        stop = following.start() if following else len(text)
        block = _parse_block(text[opening.start() : stop + 1], nodes_left, seen)
        if block.has_anchors or block.duplicate_keys or not isinstance(block.value, dict):
            return None
        alias = f"driftcheck-{len(cut_out)}"
        cut_out[alias] = block
        kept += text[position : opening.end() - 1], f" *{alias}"
        position, nodes_left = stop, nodes_left - block.nodes
    parsed = yaml_values.parse("".join((*kept, text[position:])), most_nodes, given=cut_out)
    # An alias that is left over stood in a long text. Anchors and repeated keys need the whole.
    needs_whole = parsed.has_anchors or parsed.duplicate_keys or parsed.ignored_from is not None
    return None if cut_out or needs_whole else parsed


def _parse_block(text: str, most_nodes: int, seen: Blocks) -> ParsedYaml:
    """Parse a text that holds one `properties` entry and return its value, from `seen` if it is there."""
    key = hashlib.sha256(text.encode()).digest()
    if key not in seen:
        entry = yaml_values.parse(text, most_nodes)
        seen[key] = entry._replace(value=entry.value["properties"], nodes=entry.nodes - 2, height=entry.height - 1)
    return seen[key]
