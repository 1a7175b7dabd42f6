"""A command's words as its typed options."""

import argparse
import re
from collections.abc import Sequence
from typing import NamedTuple, TypeVar

from driftcheck.cli.flags import Flag
from driftcheck.runtime.access import redact

T = TypeVar("T")


class Invocation(NamedTuple):
    name: str
    summary: str
    words: list[str]

    def parse(self, options: T, *flags: Flag) -> T:
        """Fills in `options`. Exits 2 on a wrong word, and 0 after --help."""
        positionals = " ".join(_usage(flag) for flag in flags if not flag.names[0].startswith("-"))
        parser = argparse.ArgumentParser(
            f"driftcheck {self.name}", f"%(prog)s [OPTIONS] {positionals}".strip(), self.summary, allow_abbrev=False
        )
        sections = {title: parser.add_argument_group(title) for title in dict.fromkeys(flag.section for flag in flags)}
        for flag in flags:
            sections[flag.section].add_argument(*flag.names, **flag.details)
        options, unknown = parser.parse_known_args(_arranged(self.words, flags), options)
        if unknown:
            # A misspelt --set, or a source too many, can hold a secret.
            shown = (re.sub(r"=.+", "=...", redact(word), flags=re.S) for word in unknown if word != "--")
            parser.error(f"unrecognized arguments: {' '.join(shown)}")
        return options


def _usage(flag: Flag) -> str:
    return {"*": "[{}]...", "+": "{}...", "?": "[{}]"}.get(flag.details.get("nargs", ""), "{}").format(
        flag.details["metavar"]
    )


def _arranged(words: list[str], flags: Sequence[Flag]) -> list[str]:
    """Flags first, each with its value. argparse takes neither a value that starts with - nor arguments among flags."""
    with_value = {name for flag in flags if "metavar" in flag.details for name in flag.names}
    named: list[str] = []
    positional: list[str] = []
    rest = iter(words)
    for word in rest:
        if word == "--":
            positional += rest
        elif word == "-" or not word.startswith("-"):
            positional.append(word)
        elif word.startswith("--") and word in with_value and (value := next(rest, None)) is not None:
            named.append(f"{word}={value}")
        elif re.fullmatch(r"-v*\w", word) and f"-{word[-1]}" in with_value:
            named.append(word + next(rest, ""))
        else:
            named.append(word)
    return [*named, "--", *positional] if positional else named
