"""Tell what is known of an object whose text has a template's actions or Flux's variables in it."""

import re
from typing import Any

from driftcheck.apiserver.unknown import UnknownValue
from driftcheck.normalizer.outline import ACTION

# `mask_actions` turns an action, which has five characters or more, into as many of the letter x.
_PLACEHOLDER = re.compile(r"x{5,}|\{\{.*?\}\}|\$\{.*?\}|<<.*?>>|ENC\[.*")
_PRINTS_NOTHING = re.compile(r"\{\{-?\s*(/\*|(if|else|end|with|range|define)\b|\$\w+\s*:?=)")
_PRINTS_FIELDS = re.compile(r"\b(n?indent|toYaml|toJson)\b")
_METADATA = re.compile(r"^( *)metadata: *\n(?:\1 .*\n| *\{\{.*\n|\n)*", re.M)


def has_placeholder(text: str) -> bool:
    """Return whether a part of a text is filled in later."""
    return bool(_PLACEHOLDER.search(text))


def mark_unknown(value: Any) -> Any:
    """Return a value in which each string that is filled in later is an `UnknownValue`."""
    if isinstance(value, dict):
        return {key: mark_unknown(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(mark_unknown, value))
    return UnknownValue(value) if isinstance(value, str) and has_placeholder(value) else value


def can_become(written: str, built: str) -> bool:
    """Return whether filling in a written name can give the built one."""
    first, *rest = _PLACEHOLDER.split(written)
    return built.startswith(first) and built.endswith(rest[-1]) if rest else written == built


def prints_fields(template: str) -> bool:
    """Return whether a template prints whole fields, outside the `metadata` that every version treats alike."""
    text = _METADATA.sub(_keep_unindented_actions, template)
    for action in ACTION.finditer(text):
        starts_line = not text[text.rfind("\n", 0, action.start()) + 1 : action.start()].strip(" -")
        if not _PRINTS_NOTHING.match(action[0]) and (starts_line or _PRINTS_FIELDS.search(action[0])):
            return True
    return False


def _keep_unindented_actions(metadata: re.Match[str]) -> str:
    """Return the lines after `metadata:` whose actions may print the next field, such as `spec`."""
    depth = len(metadata[1])
    lines = metadata[0].splitlines(keepends=True)[1:]
    return "".join(line for line in lines if line[depth : depth + 2] == "{{" and not re.search(r"indent [1-9]", line))
