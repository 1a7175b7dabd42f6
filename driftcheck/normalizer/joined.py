"""Objects that follow each other with no `---`, as `kubectl get -o yaml >> file` leaves them.

To a YAML parser they are one mapping whose keys are repeated, in which only the last object counts.
"""

import enum
import re
from itertools import pairwise
from typing import Any

from driftcheck.model import Steps

_LINE_END = re.compile("\r\n|[\r\n\x85\u2028\u2029]")
"""What libyaml counts as the end of a line."""


class Joined(enum.Enum):
    """Which joined objects are read one by one."""

    NONE = enum.auto()
    """For text that a deployer applies as it is, and in which the earlier objects really are lost."""
    DUMPS = enum.auto()
    """Lists, and objects that were read from a cluster."""
    ALL = enum.auto()

    def includes(self, value: Any) -> bool:
        """Tell whether the value is a whole object or list of the sort that is read by itself."""
        if not (isinstance(value, dict) and "apiVersion" in value and "kind" in value):
            return False
        metadata = value.get("metadata")
        if "items" in value and str(value["kind"]).endswith("List"):
            return True
        if not isinstance(metadata, dict):
            return False
        return self is Joined.ALL or "uid" in metadata or "resourceVersion" in metadata


def cut_at_repeated_keys(text: str, duplicate_keys: list[tuple[Steps, int]]) -> list[str]:
    """Cut the text before each top-level key that the part so far already has. Returns nothing if there is none."""
    first_lines: list[int] = []
    seen: set[Steps] = set()
    for keys, line in duplicate_keys:
        if len(keys) == 1:
            if keys in seen or not first_lines:
                first_lines.append(line)
                seen.clear()
            seen.add(keys)
    if not first_lines:
        return []
    line_starts = [0, *(end.end() for end in _LINE_END.finditer(text))]
    cuts = [0, *(line_starts[line] for line in first_lines), len(text)]
    return [text[start:stop] for start, stop in pairwise(cuts)]
