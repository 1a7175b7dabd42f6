"""Write values as YAML that Kubernetes reads back unchanged, for where there is no text to copy."""

import re
from typing import Any

import yaml

from driftcheck.normalizer import scalars


class _Dumper(yaml.SafeDumper):
    """A YAML dumper that never writes anchors or aliases."""

    def ignore_aliases(self, data: Any) -> bool:
        """Write every value out, even one that is repeated."""
        return True


def _represent_string(dumper: _Dumper, text: str) -> yaml.ScalarNode:
    """Choose the plain, block or quoted style in which a string reads back unchanged."""
    try:
        is_plain = scalars.resolve(text) == text
    except ValueError:
        is_plain = False
    # Blank lines at the end of a block would not survive a template's trimming of white space.
    is_block = "\n" in text and not text.endswith("\n\n") and text.strip() != ""
    needs_escapes = not is_plain or ("\n" in text and not is_block) or re.search("[\x85\u2028\u2029]", text)
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, '"' if needs_escapes else "|" if is_block else None)


_Dumper.add_representer(str, _represent_string)


def to_yaml(value: Any) -> str:
    """Dump a value as YAML, with its keys in their order and no line wrapped."""
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=2**30)
